"""What an alert about a job says."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote

from quzenixd.core.model.decision import Decision
from quzenixd.core.model.domain_events import (
    LastFailureNotification,
    Notification,
    OutputNotification,
    RerunNotification,
)
from quzenixd.core.model.job import Job
from quzenixd.core.model.records import Alert, AlertEvent, Incident
from quzenixd.core.model.troubles import RunFailed, Unattended, kind_of
from quzenixd.text import output as output_words
from quzenixd.text import reasons, troubles
from quzenixd.text.formats import command, duration, listed, local, plural, relative, size
from quzenixd.text.safety import printable

_MOST_HELD_BACK = 50
_ALWAYS_WHOLE_BYTES = 1000  # a push may cut an output that is longer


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
    notification: Notification, job: Job, decision: Decision, sender: Sender, now: float, below: Sequence[str]
) -> Alert:
    """Words a notification as an alert.

    `decision` is the one that reported it, and `below` has the jobs further down the chain.
    """
    writer = _Writer(job, decision, sender, now, below)
    incident_id = None
    if isinstance(notification, OutputNotification):
        wording = writer.output(notification)
    elif isinstance(notification, RerunNotification):
        wording = writer.rerun_failed(notification)
    elif isinstance(notification, LastFailureNotification):
        wording = writer.last_failure(notification)
    else:
        incident_id = notification.incident.id
        write = {
            "opened": writer.opened,
            "reminder": writer.reminder,
            "escalated": writer.escalated,
            "recovered": writer.recovered,
            "mended": writer.mended,
            "closed": writer.closed,
        }[notification.kind]
        wording = write(notification.incident)
    link = f"{sender.public_url.rstrip('/')}/jobs/{quote(job.name)}" if sender.public_url else None
    extras = {"About": job.description, "Runbook": job.runbook, "Details": link}
    text = wording.story + "".join(f"\n{label}: {value}" for label, value in extras.items() if value)
    return Alert(
        id=notification.alert_id,
        event=wording.event,
        job=job.name,
        node=sender.node,
        title=wording.title,
        cause=wording.cause,
        raised_at=now,
        text=printable(text).strip(),
        output=wording.output,
        incident=incident_id,
        run_id=notification.run_id,
        link=link,
    )


def _is_cut(output: str, output_bytes: int) -> bool:
    return output_bytes > _ALWAYS_WHOLE_BYTES or troubles.output_end(output) != printable(output).rstrip()


@dataclass
class _Writer:
    job: Job
    decision: Decision
    sender: Sender
    now: float
    below: Sequence[str]

    def opened(self, incident: Incident) -> _Wording:
        kind, cause = kind_of(incident.trouble), troubles.cause(incident.trouble)
        what = "failed" if kind == "failed" else "is overdue"
        story = troubles.story(incident.trouble, self.job.timezone)
        if incident.flapping and incident.since == self.now:
            story += (
                "\nThe job is flapping: it had only just recovered. You will hear that it is well again "
                f"once no run has failed for {duration(self.job.flap_seconds)}."
            )
        title = f"{self.job.name} {what} on {self.sender.node}: {cause}"
        return _Wording(kind, title, story + self._assessment(incident), cause, troubles.output_end(incident.output))

    def reminder(self, incident: Incident) -> _Wording:
        what = "still failing" if kind_of(incident.trouble) == "failed" else "still overdue"
        story = f"The incident has been open since {self._when(incident.since)}.\n"
        story += troubles.story(incident.trouble, self.job.timezone)
        story += self._assessment(incident)
        story += f"\nTo stop these reminders: {self._command('ack')}"
        title = f"{self.job.name} is {what} on {self.sender.node}"
        cause = troubles.cause(incident.trouble)
        return _Wording("reminder", title, story, cause, troubles.output_end(incident.output))

    def escalated(self, incident: Incident) -> _Wording:
        what = "failed" if kind_of(incident.trouble) == "failed" else "is overdue"
        cause = troubles.cause(incident.trouble)
        story = f"The incident has been open since {self._when(incident.since)}, and is not acknowledged.\n"
        story += troubles.story(incident.trouble, self.job.timezone)
        story += self._assessment(incident)
        story += f"\nTo say that you have seen it: {self._command('ack')}"
        title = f"{self.job.name} {what} on {self.sender.node}, and nobody has acknowledged it: {cause}"
        return _Wording("escalated", title, story, cause, troubles.output_end(incident.output))

    def recovered(self, incident: Incident) -> _Wording:
        succeeded_at = local(self.decision.state.last_success_at or self.now, self.job.timezone)
        story = f"It succeeded at {succeeded_at}. {self._summary(incident)}"
        return _Wording("recovered", f"{self.job.name} recovered on {self.sender.node}", story)

    def mended(self, incident: Incident) -> _Wording:
        story = f"A rerun has done its work. {self._summary(incident)}"
        return _Wording("recovered", f"{self.job.name} recovered on {self.sender.node}", story)

    def closed(self, incident: Incident) -> _Wording:
        story = f"It was removed or disabled, so nobody watches it any more. {self._summary(incident)}"
        return _Wording("closed", f"{self.job.name} is no longer scheduled on {self.sender.node}", story)

    def last_failure(self, notification: LastFailureNotification) -> _Wording:
        cause = troubles.cause(notification.trouble)
        story = troubles.story(notification.trouble, self.job.timezone)
        story += "\nThe job was removed or disabled while it ran, so no message will follow this one."
        story += f"\n\nNext: {self._command('why')}"
        title = f"{self.job.name} failed on {self.sender.node}: {cause}"
        return _Wording("failed", title, story, cause, troubles.output_end(notification.output))

    def _summary(self, incident: Incident) -> str:
        lasted = duration(self.now - incident.since)
        return f"The incident lasted {lasted}; its last cause was: {troubles.cause(incident.trouble)}.\n"

    def output(self, notification: OutputNotification) -> _Wording:
        slot, took = local(notification.slot, self.job.timezone), duration(notification.attempt.duration)
        story = f"The run of {slot} succeeded in {took}.\n"
        output = printable(notification.attempt.output.decode(errors="replace")).rstrip()
        if (notification.attempt.output_bytes or 0) > _ALWAYS_WHOLE_BYTES:
            story += self._rest_of_output(notification.run_id, notification.attempt.output_bytes or 0) + "\n"
        if notification.attempt.output_offset:
            output = "…" + output
        return _Wording("output", f"{self.job.name} output on {self.sender.node}", story, output=output)

    def rerun_failed(self, notification: RerunNotification) -> _Wording:
        series, failed, zone = notification.series, notification.failed, self.job.timezone
        cause, slot = reasons.cause(failed.attempt.cause), local(series.slot or 0, zone)
        lines = [
            f"{series.by} asked to run {plural(series.total, 'slot')} of {self.job.name} again.",
            f"At number {series.begun:,}, the slot of {slot}, {failed.job} failed: {cause}.",
            f"The series has ended, with {plural(series.total - series.begun, 'slot')} not begun.",
            "",
            f"Next: {output_words.command(failed.job, failed.run_id, options=self.sender.cli_options)}",
        ]
        title = f"a rerun of {self.job.name} failed on {self.sender.node}: {cause}"
        output = troubles.output_end(failed.attempt.output.decode(errors="replace"))
        return _Wording("rerun_failed", title, "\n".join(lines), cause, output)

    def _assessment(self, incident: Incident) -> str:
        state = self.decision.state
        lines = ["", "", f"Job: {state.name} on {self.sender.node}, {plural(state.failures, 'failure')} in a row"]
        if state.last_success_at is None:
            lines.append("Last success: never")
        else:
            digest = self.job.digest or state.digest  # a stand-in for a job of another node has none
            changed = "is unchanged" if state.last_success_digest == digest else "has changed"
            lines.append(f"Last success: {self._when(state.last_success_at)}; the definition {changed} since then")
        trouble = incident.trouble
        if self.below:
            lines.append(f"Held back: {listed(self.below, _MOST_HELD_BACK)}")
        if isinstance(trouble, RunFailed) and trouble.run_id and _is_cut(incident.output, trouble.output_bytes):
            lines.append(self._rest_of_output(trouble.run_id, trouble.output_bytes))
        lines.append(f"Next: {self._command('why')}")
        if state.wrapped or self.job.watched or isinstance(incident.trouble, Unattended):
            return "\n".join(lines)
        running = [run for run in self.decision.runs if run.state == "running"]
        if any(run.warned or not run.behaviour.counts for run in running):
            lines.append(f"To end it: {self._command('cancel')}")
        else:
            lines.append(f"After a fix: {self._command('retry')}")
        return "\n".join(lines)

    def _rest_of_output(self, run_id: str, output_bytes: int) -> str:
        line = output_words.command(self.job.name, run_id, options=self.sender.cli_options)
        return f"It printed {size(output_bytes)}. For all that is kept: {line}"

    def _command(self, verb: str) -> str:
        return command(verb, self.job.name, self.sender.cli_options)

    def _when(self, instant: float) -> str:
        return f"{local(instant, self.job.timezone)} ({relative(instant, self.now)})"
