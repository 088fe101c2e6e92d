"""What an alert about a job's incident says. It is worded from its facts and the present, each time that it is sent."""

import json
from dataclasses import dataclass
from typing import Literal
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from quzenixd.core.model.alerts import Alert
from quzenixd.core.model.job_state import Incident
from quzenixd.core.model.reasons import MaybeDone
from quzenixd.core.model.troubles import RunFailed, kind_of, same_cause
from quzenixd.core.policy.relevance import Present
from quzenixd.text import output as output_words
from quzenixd.text import quotes, troubles
from quzenixd.text.formats import command, duration, listed, local, plural, relative
from quzenixd.text.safety import one_line, printable

Advice = Literal["cancel", "retry", "accept", "clean_up", "start"]

LATE_SECONDS = 60  # an alert that has waited longer says so
MOST_NAMED = 50
_ADVICE = {
    "cancel": ("To end it", "cancel", ""),
    "retry": ("After a fix", "retry", ""),
    "accept": ("After a fix, `retry`. If the smaller file is right", "retry", " --accept"),
    "clean_up": ("After a fix, this repeats only the clean-up", "retry", ""),
    "start": ("After a fix", "start", ""),
}


class Facts(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """These are the facts as they were when the alert was raised. They are stored, so a field keeps its name."""

    kind: Literal["opened", "reminder", "escalated", "recovered", "mended", "closed", "standing_by"]
    incident: Incident  # without its output and its quotations, which the alert has
    timezone: str
    failures: int
    last_success_at: float | None
    definition_changed: bool | None = False  # since that success. None if that is not known
    changes: tuple[str, ...] = ()  # since that success too. They are added when the alert is sent
    flap_seconds: float = 0
    held_back: str = ""
    left_undone: tuple[str, ...] = ()  # at the end: the jobs that have skipped a slot since they need this one
    output_is_cut: bool = False
    advice: Advice | None = None
    cli_options: str = ""
    about: str = ""  # the job's description, runbook and link


def encode(facts: Facts) -> str:
    return json.dumps(msgspec.to_builtins(facts), separators=(",", ":"))


def facts_of(alert: Alert) -> Facts:
    assert alert.facts
    return msgspec.convert(json.loads(alert.facts), Facts)


def worded(alert: Alert, facts: Facts, present: Present, now: float) -> Alert:
    writer = _IncidentWriter(alert, facts, present, now)
    title, story = writer.end() if alert.ends_incident else writer.trouble()
    text = "\n".join([*writer.since_then(), story]) + facts.about
    return replace(alert, title=title, text=printable(text).strip())


def _cause(incident: Incident) -> str:
    return troubles.cause(quotes.without(incident.trouble))


@dataclass
class _IncidentWriter:
    alert: Alert
    facts: Facts
    present: Present
    now: float

    def __post_init__(self) -> None:
        self._job, self._zone = self.alert.job or "", ZoneInfo(self.facts.timezone)
        self._then, self._open = self.facts.incident, self.present.incident(self.alert)
        self._cause = _cause(self._then)
        self._is_late = self.now - self.alert.raised_at >= LATE_SECONDS
        self._goes_on = self._open is not None and not self._open.healed
        self._is_acked = self._open is not None and self._open.acked_until > self.now
        self._is_unchanged = (
            self._goes_on
            and self._open is not None
            and same_cause(quotes.without(self._open.trouble), self._then.trouble)
        )

    def trouble(self) -> tuple[str, str]:
        """Returns the title and the story of an opening, a reminder or an escalation."""
        incident, where = self._then, f"on {self.alert.node}"
        is_failure, be = kind_of(incident.trouble) == "failed", "is" if self._is_unchanged else "was"
        what = "failed" if is_failure else f"{be} overdue"
        story = troubles.story(incident.trouble, self._zone)
        if self.facts.kind == "opened":
            return f"{self._job} {what} {where}: {self._cause}", story + self._flapping() + self._assessment()

        is_unanswered = self._goes_on and not self._is_acked
        opened = f"The incident {'has been open since' if self._open else 'opened at'} {self._when(incident.since)}"
        if self.facts.kind == "reminder":
            title = f"{self._job} {be} still {'failing' if is_failure else 'overdue'} {where}"
            hint = "To stop these reminders"
        else:
            how = "nobody has acknowledged it" if is_unanswered else "it was escalated"
            title = f"{self._job} {what} {where}, and {how}: {self._cause}"
            opened += ", and is not acknowledged" if is_unanswered else ""
            hint = "To say that you have seen it"
        story = f"{opened}.\n{story}{self._assessment()}"
        return title, f"{story}\n{hint}: {self._command('ack')}" if is_unanswered else story

    def end(self) -> tuple[str, str]:
        lasted = duration(max(self.alert.raised_at - self._then.since, 0))
        summary = f"The incident lasted {lasted}; its last cause was: {self._cause}.\n"
        if self.facts.kind == "closed":
            story = f"It was removed or disabled, so nobody watches it any more. {summary}"
            return f"{self._job} is no longer scheduled on {self.alert.node}", story
        if self.facts.kind == "standing_by":
            story = f'Only its condition holds it now, which says "not now". {summary}'
            return f"{self._job} is standing by again on {self.alert.node}", story
        succeeded_at = local(self.facts.last_success_at or self.alert.raised_at, self._zone)
        how = "A rerun has done its work." if self.facts.kind == "mended" else f"It succeeded at {succeeded_at}."
        return f"{self._job} recovered on {self.alert.node}", f"{how} {summary}{self._left_undone()}"

    def _left_undone(self) -> str:
        names = self.facts.left_undone
        if not names:
            return ""
        retry = command("retry", names[0] if len(names) == 1 else "JOB", self.facts.cli_options)
        return f"\nSkipped meanwhile for want of it: {listed(names, MOST_NAMED)}\nTo make up for that: {retry}\n"

    def since_then(self) -> list[str]:
        """Returns what has happened since the alert was raised. It comes first, as it changes what the rest means."""
        lines, incident = [], self._open
        if end := self.present.end(self.alert):
            how = "the job recovered" if end.event == "recovered" else "the incident was closed"
            lines.append(f"This is over: {how} at {self._when(end.raised_at)}.")
        elif relapse := self.present.relapse(self.alert):
            lines.append(f"It has a new incident since {self._when(relapse.since)}: {_cause(relapse)}.")
        elif incident and incident.healed:
            lines.append("It has succeeded since. The recovery follows if it stays well.")
        elif incident and not self._is_unchanged:
            lines.append(f"The cause is now another: {_cause(incident)}.")
        if incident and self._is_acked:
            note = f": {one_line(incident.ack_note)}" if incident.ack_note else "."
            lines.append(f"{incident.acked_by or 'Somebody'} has acknowledged it{note}")
        if self._is_late:
            lines.append(f"This alert was raised at {self._when(self.alert.raised_at)}.")
        return [*lines, ""] if lines else []

    def _flapping(self) -> str:
        if not (self._open and self._then.flapping and self.alert.id == self._then.id):
            return ""
        return (
            "\nThe job is flapping: it had only just recovered. You will hear that it is well again "
            f"once no run has failed for {duration(self.facts.flap_seconds)}."
        )

    def _assessment(self) -> str:
        facts, trouble = self.facts, self._then.trouble
        lines = ["", "", *self._standing()]
        if isinstance(trouble, RunFailed) and trouble.run_id and facts.output_is_cut:
            lines.append(output_words.rest(self._job, trouble.run_id, trouble.output_bytes, facts.cli_options))
        lines.append(f"Next: {self._command('why')}")
        if facts.advice and self._is_unchanged:
            lead, verb, option = _ADVICE[facts.advice]
            if facts.advice == "retry" and isinstance(trouble, RunFailed) and isinstance(trouble.cause, MaybeDone):
                lead = "If the work was not done"
            lines.append(f"{lead}: {self._command(verb, option)}")
        return "\n".join(lines)

    def _standing(self) -> list[str]:
        facts, job = self.facts, f"Job: {self._job} on {self.alert.node}"
        if not self._goes_on:
            return [job]
        state = self.present.jobs[self._job]
        last_success = self._when(state.last_success_at) if state.last_success_at is not None else "never"
        is_same_success = state.last_success_at is not None and state.last_success_at == facts.last_success_at
        if is_same_success and facts.definition_changed is not None:
            last_success += (
                f"; the definition {'has changed' if facts.definition_changed else 'is unchanged'} since then"
            )
        failures = state.failures if self._is_late else facts.failures  # a prompt retry says the same again
        lines = [f"{job}, {plural(failures, 'failure')} in a row", f"Last success: {last_success}"]
        lines += facts.changes
        return [*lines, f"Held back: {facts.held_back}"] if facts.held_back else lines

    def _command(self, verb: str, option: str = "") -> str:
        return command(verb, self._job, option + self.facts.cli_options)

    def _when(self, instant: float) -> str:
        return f"{local(instant, self._zone)} ({relative(instant, self.now)})"
