"""What an alert says. A title never holds anything that a job or a server wrote."""

from datetime import datetime
from urllib.parse import quote
from zoneinfo import ZoneInfo

from quzenixd.core.records import Alert, AlertEvent, Attempt, Failure, Incident, Run
from quzenixd.core.step import Here, Step
from quzenixd.core.words import clip, duration, local, plural, printable, relative

_ATTEMPT_LINES = 25
_OUTPUT_LINES = 30
_OUTPUT_BYTES = 2000


def output_end(output: bytes) -> str:
    lines = printable(output.decode(errors="replace")).rstrip().split("\n")
    return clip("\n".join(lines[-_OUTPUT_LINES:]), _OUTPUT_BYTES, keep_end=True)


def failure(earlier: Failure | None, attempt: Attempt, zone: ZoneInfo) -> Failure:
    started = datetime.fromtimestamp(attempt.started_at, zone)
    line = f"Attempt {attempt.number} at {started:%H:%M:%S}: {attempt.cause} ({duration(attempt.duration)})"
    lines = [*(earlier.lines if earlier else ()), line][-_ATTEMPT_LINES:]
    return Failure(attempt.finished_at, attempt.cause, lines, output_end(attempt.output))


def failure_story(step: Step, run: Run, failure: Failure) -> str:
    return "\n".join(
        [
            f"The run of {local(run.scheduled_at, step.job.timezone)} gave up: {run.reason}.",
            *(f"  {line}" for line in failure.lines),
        ]
    )


def hang_story(step: Step, run: Run) -> str:
    started = run.started_at or step.now
    return (
        f"Attempt {run.attempt} started on {run.node} at {local(started, step.job.timezone)} "
        f"and was still running after {duration(step.now - started)}."
    )


def owed_story(step: Step) -> str:
    since = local(step.state.owed_since or step.now, step.job.timezone)
    if step.job.watched:
        return f"A ping has been due since {since}."
    waiting = next((run for run in step.live() if run.state == "waiting"), None)
    if waiting is None:
        why = "The scheduler was not running then, and the slot is too old to catch up."
    elif any(run.trigger == "manual" and run.state == "running" for run in step.runs):
        why = "It is waiting for a run by hand to end."
    elif waiting.lock:
        why = f"It is waiting for the lock {waiting.lock}."
    else:
        why = "It is waiting for an earlier run to end, for a free place or for one of its nodes."
    return f"An attempt has been due since {since}. {why}"


def unlisted_story(step: Step, since: float) -> str:
    return (
        f"It has been due since {local(since, step.state.slots.zone)}, and the nodes that list it are down. "
        "Start one of them. To remove the job instead, list it with `enabled: false` on a running node, and reload."
    )


def opened(step: Step, incident: Incident) -> Alert:
    what = "failed" if incident.kind == "failed" else "is overdue"
    title = f"{step.state.name} {what} on {step.here.node}: {incident.cause}"
    story = incident.story
    if incident.flapping:
        story += (
            "\nThe job is flapping: it had only just come back. You will hear that it is well again "
            f"once no run has failed for {duration(step.job.flap_seconds)}."
        )
    alert = _alert(step, incident.kind, title, incident.cause, story + _standing(step), incident)
    alert.id, alert.output = incident.id, incident.output
    return alert


def reminder(step: Step, incident: Incident) -> Alert:
    what = "still failing" if incident.kind == "failed" else "still overdue"
    story = f"The incident has been open since {_when(step, incident.since)}.\n{incident.story}{_standing(step)}"
    story += f"\nTo stop these reminders: {_command(step, 'ack')}"
    alert = _alert(
        step, "reminder", f"{step.state.name} is {what} on {step.here.node}", incident.cause, story, incident
    )
    alert.output = incident.output
    return alert


def recovered(step: Step, incident: Incident) -> Alert:
    story = (
        f"It succeeded at {local(step.state.last_success_at or step.now, step.job.timezone)}. "
        f"The incident lasted {duration(step.now - incident.since)}; its last cause was: {incident.cause}.\n"
    )
    return _alert(step, "recovered", f"{step.state.name} recovered on {step.here.node}", "", story, incident)


def output(step: Step, run: Run, attempt: Attempt) -> Alert:
    story = f"The run of {local(run.scheduled_at, step.job.timezone)} succeeded in {duration(attempt.duration)}.\n"
    alert = _alert(step, "output", f"{step.state.name} output on {step.here.node}", "", story, None)
    alert.output = printable(attempt.output.decode(errors="replace")).rstrip()
    return alert


def about_daemon(here: Here, now: float, headline: str, text: str, channels: tuple[str, ...]) -> Alert:
    title = f"quzenixd on {here.node}: {headline}"
    text = f"{printable(text)}\n\nNext: quzenixd status{here.cli_options}"
    return Alert(here.new_id(), "daemon", None, here.node, title, headline, now, text, channels=channels)


def _alert(step: Step, event: AlertEvent, title: str, cause: str, story: str, incident: Incident | None) -> Alert:
    job, here = step.job, step.here
    link = f"{here.public_url.rstrip('/')}/jobs/{quote(job.name)}" if here.public_url else None
    extras = {"About": job.description, "Runbook": job.runbook, "Details": link}
    text = story + "".join(f"\n{label}: {value}" for label, value in extras.items() if value)
    alert = Alert(here.new_id(), event, job.name, here.node, title, cause, step.now, printable(text).strip())
    alert.incident, alert.link, alert.channels = incident.id if incident else None, link, job.notify
    return alert


def _standing(step: Step) -> str:
    state = step.state
    lines = ["", "", f"Job: {state.name} on {step.here.node}, {plural(state.failures, 'failure')} in a row"]
    if state.last_success_at is None:
        lines.append("Last success: never")
    else:
        changed = "has changed" if state.last_success_digest != step.job.digest else "is unchanged"
        lines.append(f"Last success: {_when(step, state.last_success_at)}; the definition {changed} since then")
    lines.append(f"Next: {_command(step, 'why')}")
    if not (state.wrapped or step.job.watched):
        hanging = any(run.warned or (run.trigger == "manual" and run.state == "running") for run in step.live())
        lines.append(f"To end it: {_command(step, 'cancel')}" if hanging else f"After a fix: {_command(step, 'retry')}")
    return "\n".join(lines)


def _command(step: Step, verb: str) -> str:
    name, options = step.state.name, step.here.cli_options
    return f"quzenixd {verb}{options} -- {name}" if name.startswith("-") else f"quzenixd {verb} {name}{options}"


def _when(step: Step, instant: float) -> str:
    return f"{local(instant, step.job.timezone)} ({relative(instant, step.now)})"
