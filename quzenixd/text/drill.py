"""A drill in words: what it assumes, its timeline, and who is told first."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple
from zoneinfo import ZoneInfo

from quzenixd.core.model.alerts import INCIDENT_ENDS
from quzenixd.core.model.job import Job
from quzenixd.core.model.job_state import Incident, JobState
from quzenixd.core.model.reasons import Reason
from quzenixd.core.plan.drill import Failed, HeldStep, Told, failure_of
from quzenixd.text import concerns, reasons
from quzenixd.text.formats import duration, listed, on_the_clock, plural

_MOST_ROWS = 60
_MOST_NAMED = 5
_NEWS = {
    "failed": "failed",
    "reminder": "still failing",
    "overdue": "overdue",
    "escalated": "not acknowledged",
    "missed": "lost slots",
}


class Subject(NamedTuple):
    """A subject is a job that is made to fail."""

    job: Job
    above: Sequence[Job]
    seconds: float  # that an attempt takes
    incident: Incident | None  # that the record has
    at_the_end: JobState
    last_skip: Reason | None


class _Row(NamedTuple):
    at: float
    text: str  # empty for a failure that is only counted


@dataclass
class DrillStory:
    subjects: Sequence[Subject]
    first_slot: float | None
    span: tuple[float, float, float]  # where it begins, where it ended, and where it should have
    failures: Sequence[Failed]
    held: Sequence[HeldStep]
    told: Sequence[Told]

    def __post_init__(self) -> None:
        self.zone: ZoneInfo = self.subjects[0].job.timezone
        begins, self._until, self._asked_until = self.span
        self._length = duration(max(self._until - begins, 0))
        self._alarms = [each for each in self.told if each.event not in INCIDENT_ENDS]

    def opening(self, *, is_far: bool) -> list[str]:
        lines = [] if self._alarms else [f"{self._nobody()}: {self._why_nobody()}."]
        first, names = self.subjects[0], listed([subject.job.name for subject in self.subjects], _MOST_NAMED)
        if self.first_slot:
            how = f"{reasons.cause(failure_of(first.job).cause)} after {duration(first.seconds)}"
            each = f"each attempt of {names}" if not first.job.watched else f"each run of {names}"
            lines.append(f"From the slot of {self._at(self.first_slot, '%Z')} on, {each} fails: {how}.")
            lines.append(f"This looks ahead {self._length}, in which nobody acts and each channel works.")
        if is_far and self.first_slot:
            lines.append("It takes each job to be well until then.")
        if first.incident and self.first_slot:
            lines.append(f"{first.job.name} already has an incident, since {self._at(first.incident.since)}.")
        return lines

    def doubts(self, faults: Mapping[str, str | None], errors: Mapping[str, str]) -> list[str]:
        """By channel, `faults` has what this process lacks for it, and `errors` why its last delivery failed."""
        lines = []
        if self._until < self._asked_until:
            end = self._at(self._until)
            lines.append(f"The drill ends early, at {end}, because there are so many slots or alerts.")
        jobs = [subject.job for subject in self.subjects]
        if any(job.jitter for job in jobs) and any(not each.in_a_row for each in self.failures):
            lines.append("Its retries have jitter, so the times will differ.")
        if self.failures and not self._alarms and any(job.ping_fail_url for job in jobs):
            lines.append("Its monitor is pinged, and may tell somebody.")
        for channel in dict.fromkeys(each.channel for each in self._alarms):
            if channel in errors:
                lines.append(concerns.failing_channel(channel, errors[channel]))
            elif faults[channel]:
                lines.append(f"The channel {channel} cannot be used from here: {faults[channel]}")
        return lines

    def timeline(self) -> list[tuple[str, str]]:
        rows = sorted([*self._attempts(), *self._holds(), *self._messages()], key=lambda row: round(row.at, 3))
        lines = []
        for is_spelled_out, group in groupby(rows, key=lambda row: bool(row.text)):
            of_group = list(group)
            if is_spelled_out:
                lines += [(self._at(row.at), row.text) for row in of_group]
            elif len(of_group) == 1:
                lines.append((self._at(of_group[0].at), "1 more run fails"))
            else:
                lines.append((self._at(of_group[-1].at), f"{len(of_group):,} more runs have failed"))
        if len(lines) > _MOST_ROWS:
            lines[_MOST_ROWS:] = [("later", f"--json has all {plural(len(self.told), 'alert')}")]
        return lines

    def conclusion(self) -> str:
        if not self._alarms:
            return f"{self._nobody()}."
        failed_at = self.failures[0].at if self.failures else None
        since_failure = [each for each in self._alarms if failed_at and each.at >= failed_at]
        first = (since_failure or self._alarms)[0]
        channels = [each.channel for each in self._alarms if each.at == first.at]
        answer = f"{_are_told(channels)} first, at {self._at(first.at, '%Z')}"
        if not (since_failure and failed_at):
            return f"{answer}, before any attempt has failed."
        gap = round(first.at - failed_at)
        return f"{answer}, {duration(gap)} after the first failure." if gap else f"{answer}, as soon as it fails."

    def _attempts(self) -> Iterator[_Row]:
        """Spells out the first run of the first few jobs, and counts the other runs."""
        ended: dict[str, bool] = {}
        for at, job, attempt, in_a_row in self.failures:
            if len(ended) < _MOST_NAMED:
                ended.setdefault(job, False)
            if ended.get(job, True):
                yield from [_Row(at, "")] * bool(in_a_row)
                continue
            ended[job] = bool(in_a_row)
            sequel = f"with no retry ({in_a_row:,} in a row)" if in_a_row else "and a retry follows"
            yield _Row(at, f"{job}: attempt {attempt.number} fails, {sequel}")

    def _holds(self) -> Iterator[_Row]:
        for at, group in groupby(self.held, key=lambda each: each.at):
            names = [each.job for each in group]
            yield _Row(at, f"{listed(names, _MOST_NAMED)} {'is' if len(names) == 1 else 'are'} held back")

    def _messages(self) -> Iterator[_Row]:
        """Channels that get the same news at one instant share a row."""
        for at, group in groupby(self.told, key=lambda each: each.at):
            jobs: dict[tuple[str, str], list[str]] = defaultdict(list)
            for each in group:
                jobs[each.channel, each.event] += filter(None, [each.job])
            channels = defaultdict(list)
            for (channel, event), names in jobs.items():
                news = _NEWS.get(event, event)
                channels[f"{news} ({listed(names, _MOST_NAMED)})" if names else news].append(channel)
            yield from (_Row(at, f"{_are_told(names)}: {news}") for news, names in channels.items())

    def _nobody(self) -> str:
        return f"Nobody would be told within {self._length}"

    def _why_nobody(self) -> str:
        whys = [self._why_untold(subject) for subject in self.subjects[:_MOST_NAMED]]
        return "; ".join(dict.fromkeys(whys))

    def _why_untold(self, subject: Subject) -> str:
        job, state = subject.job, subject.at_the_end
        failures = [each for each in self.failures if each.job == job.name]
        for each in (job, *subject.above):
            if not each.enabled:
                return f"{each.name} is disabled"
        if not failures and subject.last_skip:
            return f"no attempt of {job.name} starts ({reasons.reason(subject.last_skip, self.zone)})"
        if not failures:
            return f"no attempt of {job.name} ends in that time" if self.first_slot else f"{job.name} has no next slot"
        if not job.notify:
            return f"{job.name} has no channel, so its alerts are only logged"
        if state.incident is None and not any(each.in_a_row for each in failures):
            return f"{job.name} is still being retried then"
        if state.incident is None:
            needed = f"an alert takes {job.notify_after_failures:,} in a row (notify_after_failures)"
            return f"{job.name} has {plural(state.failures, 'failure')} by then, and {needed}"
        if subject.incident and subject.incident.id == state.incident.id:
            why = "is acknowledged" if state.incident.acked_until >= self._until else "gets no reminder in that time"
            return f"the incident of {job.name} is already open, and {why}"
        return f"the alert about {job.name} still waits for a quiet window to end"

    def _at(self, instant: float, zone_form: str = "") -> str:
        return on_the_clock(round(instant, 3), self.zone, f"%a %Y-%m-%d %H:%M:%S {zone_form}".rstrip())


def _are_told(channels: Sequence[str]) -> str:
    *others, last = dict.fromkeys(channels)
    return f"{', '.join(others)} and {last} are told" if others else f"{last} is told"
