"""Makes an alert of what a decision has reported about a job."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote

from msgspec.structs import replace

from quzenixd.core.model.alerts import Alert, AlertEvent
from quzenixd.core.model.decision import Decision
from quzenixd.core.model.domain_events import (
    IncidentNotification,
    LastFailureNotification,
    Notification,
    OutputNotification,
    RerunNotification,
    WarningNotification,
)
from quzenixd.core.model.job import Job
from quzenixd.core.model.job_state import Incident, JobState
from quzenixd.core.model.reasons import BadFile, CleanupFailed
from quzenixd.core.model.runs import Attempt
from quzenixd.core.model.troubles import NoSuccess, RunFailed, Unattended, kind_of
from quzenixd.core.policy import terminal
from quzenixd.core.policy.relevance import Present
from quzenixd.text import incident_alerts, quotes, reasons, troubles
from quzenixd.text import output as output_words
from quzenixd.text.formats import command, duration, listed, local, plural
from quzenixd.text.incident_alerts import MOST_NAMED, Advice, Facts
from quzenixd.text.safety import one_line, printable

_ALWAYS_WHOLE_BYTES = 1000  # a push may cut an output that is longer
_EVENTS: dict[str, AlertEvent] = {
    "reminder": "reminder",
    "escalated": "escalated",
    "recovered": "recovered",
    "mended": "recovered",
    "closed": "closed",
    "standing_by": "closed",
}
_WHY_NO_INCIDENT = {
    "removed_job": "The job was removed or disabled while it ran, so no message will follow this one.",
    "chosen_values": "It ran with other values than the defaults, so it opens no incident, and no message follows.",
    "left_cleanup": "This clean-up was made up for after an outage or a restore. No message will follow this one.",
}


class Sender(NamedTuple):
    node: str
    cli_options: str  # what a command line needs in order to find this config
    public_url: str | None


class _Wording(NamedTuple):
    event: AlertEvent
    title: str
    story: str
    cause: str = ""
    output: str = ""


def compose(
    notification: Notification,
    job: Job,
    decision: Decision,
    sender: Sender,
    now: float,
    behind: Sequence[str],
    left_undone: Sequence[str] = (),
) -> Alert:
    """Makes the alert, with the words that the log and `why` show.

    `decision` is the one that reported it. `behind` has the jobs that cannot run while this one fails, and
    `left_undone` those that have skipped a slot for it, which its recovery does not start.
    """
    link = f"{sender.public_url.rstrip('/')}/jobs/{quote(job.name)}" if sender.public_url else None
    extras = {"About": job.description, "Runbook": job.runbook, "Details": link}
    about = "".join(f"\n{label}: {value}" for label, value in extras.items() if value)
    alert = Alert(
        notification.alert_id, "failed", job.name, sender.node, "", "", now, run_id=notification.run_id, link=link
    )
    if isinstance(notification, IncidentNotification):
        facts = _facts(notification, job, decision, behind)
        facts = replace(facts, left_undone=tuple(left_undone), cli_options=sender.cli_options, about=about)
        return _of_incident(alert, notification.incident, facts, decision)

    writer = _Writer(job, sender)
    if isinstance(notification, OutputNotification):
        event, title, story, cause, output = writer.output(notification)
    elif isinstance(notification, WarningNotification):
        event, title, story, cause, output = writer.warning(notification)
    elif isinstance(notification, RerunNotification):
        event, title, story, cause, output = writer.rerun_failed(notification)
    else:
        event, title, story, cause, output = writer.last_failure(notification)
    return replace(alert, event=event, title=title, cause=cause, text=printable(story + about).strip(), output=output)


def _of_incident(alert: Alert, incident: Incident, facts: Facts, decision: Decision) -> Alert:
    alert.event = _EVENTS.get(facts.kind) or kind_of(incident.trouble)
    alert.incident, alert.facts = incident.id, incident_alerts.encode(facts)
    if not alert.ends_incident:
        alert.cause = troubles.cause(facts.incident.trouble)
        alert.output = quotes.added_to(troubles.output_end(incident.output), incident.trouble)
    state = replace(decision.state, incident=None if alert.ends_incident else incident)
    return incident_alerts.worded(alert, facts, Present({state.name: state}), alert.raised_at)


def _facts(notification: IncidentNotification, job: Job, decision: Decision, behind: Sequence[str]) -> Facts:
    state, incident = decision.state, notification.incident
    return Facts(
        kind=notification.kind,
        incident=replace(incident, output="", trouble=quotes.without(incident.trouble)),
        timezone=job.timezone.key,
        failures=state.failures,
        last_success_at=state.last_success_at,
        definition_changed=_has_changed(job, state),
        flap_seconds=job.flap_seconds,
        held_back=listed(behind, MOST_NAMED),
        output_is_cut=isinstance(incident.trouble, RunFailed)
        and _is_cut(incident.output, incident.trouble.output_bytes),
        advice=_advice(incident, job, decision),
    )


def _has_changed(job: Job, state: JobState) -> bool | None:
    """Returns None if the job may differ in a secret, or if an upgrade has wiped the success's digest."""
    if state.last_success_digest is None:
        return None
    if not job.digest:  # it stands in for a job of another node, or for a command that only its calls know
        return True if state.last_success_digest != state.digest and not state.wrapped else None
    if state.last_success_digest == job.exact_digest:
        return False
    return True if state.last_success_digest != job.digest else None


def _advice(incident: Incident, job: Job, decision: Decision) -> Advice | None:
    state, trouble = decision.state, incident.trouble
    if state.wrapped or job.watched or isinstance(trouble, Unattended):
        return None
    if any(run.state == "running" and (run.warned or not run.behaviour.counts) for run in decision.runs):
        return "cancel"
    if isinstance(trouble, NoSuccess) and not state.failed_key:
        return None if job.after else "start"  # which is refused for a step
    cause = trouble.cause if isinstance(trouble, RunFailed) else None
    if isinstance(cause, BadFile) and cause.problem == "shrunk":
        return "accept"
    return "clean_up" if isinstance(cause, CleanupFailed) and state.unfinished else "retry"


def _is_cut(output: str, output_bytes: int) -> bool:
    return output_bytes > _ALWAYS_WHOLE_BYTES or troubles.output_end(output) != printable(output).rstrip()


def _output_end(attempt: Attempt) -> str:
    return troubles.output_end(attempt.output.decode(errors="replace"))


@dataclass
class _Writer:
    """This words the alerts that belong to no incident. Each tells of one past event, so it stays true."""

    job: Job
    sender: Sender

    def last_failure(self, notification: LastFailureNotification) -> _Wording:
        trouble = quotes.without(notification.trouble)
        cause = troubles.cause(trouble)
        lines = [troubles.story(trouble, self.job.timezone), _WHY_NO_INCIDENT[notification.about]]
        if notification.chosen:
            values = ", ".join(f"{name}={value}" for name, value in notification.chosen.items())
            lines.append(f"Values: {one_line(values)}")
        title = f"{self.job.name} failed on {self.sender.node}: {cause}"
        story = "\n".join([*lines, "", self._next()])
        output = quotes.added_to(troubles.output_end(notification.output), notification.trouble)
        return _Wording("failed", title, story, cause, output)

    def output(self, notification: OutputNotification) -> _Wording:
        attempt = notification.attempt
        story = f"The run of {local(notification.slot, self.job.timezone)} succeeded in {duration(attempt.duration)}.\n"
        output = printable(terminal.shown(attempt.output.decode(errors="replace"))).rstrip()
        if (printed := attempt.output_bytes or 0) > _ALWAYS_WHOLE_BYTES:
            story += output_words.rest(self.job.name, notification.run_id, printed, self.sender.cli_options) + "\n"
        if attempt.output_offset:
            output = "…" + output
        return _Wording("output", f"{self.job.name} output on {self.sender.node}", story, output=output)

    def warning(self, notification: WarningNotification) -> _Wording:
        cause = f"exit code {notification.attempt.exit_code}"
        lines = [
            f"The run of {local(notification.slot, self.job.timezone)} ended with {cause}, which is in warning_codes.",
            "That counts as a success. Further warnings in a row are not told.",
            "",
            self._next(),
        ]
        title = f"{self.job.name} succeeded with a warning on {self.sender.node}: {cause}"
        return _Wording("warning", title, "\n".join(lines), cause, _output_end(notification.attempt))

    def rerun_failed(self, notification: RerunNotification) -> _Wording:
        series, failed, zone = notification.series, notification.failed, self.job.timezone
        if attempt := failed.attempt:
            verb, cause = "failed", reasons.cause(quotes.without(attempt.cause))
            output = quotes.added_to(_output_end(attempt), attempt.cause)
            next_command = output_words.command(failed.job, failed.run_id, options=self.sender.cli_options)
        else:
            assert failed.unmet
            verb, cause, output = "did not run", reasons.reason(failed.unmet, zone), ""
            next_command = command("why", failed.job, self.sender.cli_options)
        lines = [
            f"{series.by} asked to run {plural(series.total, 'slot')} of {self.job.name} again.",
            f"At number {series.begun:,}, the slot of {local(series.slot or 0, zone)}, {failed.job} {verb}: {cause}.",
            f"The series has ended, with {plural(series.total - series.begun, 'slot')} not begun.",
            "",
            f"Next: {next_command}",
        ]
        title = f"a rerun of {self.job.name} failed on {self.sender.node}: {cause}"
        return _Wording("rerun_failed", title, "\n".join(lines), cause, output)

    def _next(self) -> str:
        return f"Next: {command('why', self.job.name, self.sender.cli_options)}"
