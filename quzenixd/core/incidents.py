"""When a person is told: one alert for an outage, bounded reminders and one recovery."""

from collections.abc import Iterator
from typing import Literal

from quzenixd.core import alert_text
from quzenixd.core.records import Attempt, Failure, Incident, Run
from quzenixd.core.step import Step

_DURATIONS_KEPT = 10


def succeeded(step: Step, run: Run, attempt: Attempt) -> None:
    state, job = step.state, step.job
    state.failures, state.last_success_at, state.last_success_digest = 0, run.finished_at, job.digest
    state.durations = " ".join([*state.durations.split()[1 - _DURATIONS_KEPT :], str(round(attempt.duration))])
    step.ping(job.ping_url)
    if state.incident:
        state.incident.healed = True
        _recover_if_settled(step, state.incident)
    if job.notify_on_output and attempt.output.strip():
        step.alerts.append(alert_text.output(step, run, attempt))


def failed(step: Step, run: Run) -> None:
    state, job = step.state, step.job
    state.failures += 1
    step.ping(job.ping_fail_url)
    if state.incident is None and state.failures < job.notify_after_failures:
        return
    known = state.incident
    failure = run.failure or Failure(step.now, "failed", [], "")
    _trouble(step, "failed", failure.cause, alert_text.failure_story(step, run, failure), failure.output)
    every = job.remind_every_failures
    if known and every and state.failures % every == 0 and not _silenced(step, known):
        _remind(step, known)


def review(step: Step) -> None:
    """Act on the deadlines that have passed."""
    state = step.state
    for run in step.runs:
        if (deadline := _hang_deadline(step, run)) is not None and deadline <= step.now:
            step.touch(run).warned = 1
            _trouble(step, "overdue", "an attempt is taking too long", alert_text.hang_story(step, run))
    if (deadline := _owed_deadline(step)) is not None and deadline <= step.now:
        cause = "no ping has come" if step.job.watched else "it has not started"
        _trouble(step, "overdue", cause, alert_text.owed_story(step))
    if incident := state.incident:
        if incident.healed:
            _recover_if_settled(step, incident)
        elif (deadline := _reminder_deadline(step, incident)) is not None and deadline <= step.now:
            _remind(step, incident)


def deadlines(step: Step) -> Iterator[float | None]:
    """When `review` will next have something to do."""
    for run in step.runs:
        yield _hang_deadline(step, run)
    yield _owed_deadline(step)
    if incident := step.state.incident:
        yield _settled_at(step, incident) if incident.healed else _reminder_deadline(step, incident)


def warn_after(step: Step) -> float:
    if step.job.warn_after_seconds is not None:
        return step.job.warn_after_seconds
    return max(step.job.grace_seconds, 3 * max(map(int, step.state.durations.split()), default=0))


def _hang_deadline(step: Step, run: Run) -> float | None:
    if run.state != "running" or run.warned or run.trigger == "manual" or run.started_at is None:
        return None
    return run.started_at + warn_after(step)


def _owed_deadline(step: Step) -> float | None:
    state = step.state
    if state.owed_since is None or (state.incident and not state.incident.healed):
        return None
    return state.owed_since + step.job.grace_seconds


def _reminder_deadline(step: Step, incident: Incident) -> float | None:
    if not step.job.remind_after_seconds:
        return None
    paused_until = step.state.pause.until if step.state.pause else 0
    return max(incident.told_at + step.job.remind_after_seconds, incident.acked_until, paused_until)


def _settled_at(step: Step, incident: Incident) -> float:
    return incident.troubled_at + step.job.flap_seconds


def _silenced(step: Step, incident: Incident) -> bool:
    return incident.acked_until > step.now or step.state.paused(step.now) is not None


def _trouble(step: Step, kind: Literal["failed", "overdue"], cause: str, story: str, output: str = "") -> None:
    """Open an incident, or bring the open one up to date without a word."""
    state, now = step.state, step.now
    if incident := state.incident:
        incident.kind, incident.cause, incident.story, incident.output = kind, cause, story, output
        incident.troubled_at, incident.healed = now, False
        return
    state.incident = Incident(step.here.new_id(), kind, now, cause, story, output, told_at=now, troubled_at=now)
    state.incident.flapping = state.recovered_at is not None and 0 <= now - state.recovered_at < step.job.flap_seconds
    step.alerts.append(alert_text.opened(step, state.incident))


def _remind(step: Step, incident: Incident) -> None:
    incident.told_at = step.now
    step.alerts.append(alert_text.reminder(step, incident))


def _recover_if_settled(step: Step, incident: Incident) -> None:
    still_hanging = any(run.warned and run.state == "running" for run in step.runs)
    if still_hanging:
        incident.healed = False
    elif not incident.flapping or _settled_at(step, incident) <= step.now:
        step.state.incident, step.state.recovered_at = None, step.now
        step.alerts.append(alert_text.recovered(step, incident))
