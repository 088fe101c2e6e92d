"""What a config will do, in sentences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import NamedTuple

from quzenixd.core.calendar.moving import first_move
from quzenixd.core.model import reasons
from quzenixd.core.plan.planning import REBOOT_SECONDS
from quzenixd.core.plan.rehearsal import RehearsedJob, Tally
from quzenixd.text.formats import duration, listed, plural

_MOST_LINES = 20  # of one kind
_LONG_WAIT_SECONDS = 60
_SKIPS = {
    reasons.JobBusy: "behind its own run",
    reasons.Superseded: "behind its own run",
    reasons.InWindow: "in a window",
    reasons.Paused: "in a pause",
    reasons.HeldBack: "because its parent has no success",
    reasons.NeedUnmet: "because a job that it needs has no success",
}


class ChangedJob(NamedTuple):
    name: str
    keys: list[str]
    before: Tally | None
    after: Tally | None
    part: RehearsedJob
    assumed: bool
    former: str | None = None  # its name, if this config renames it

    def gained_and_lost(self) -> tuple[int, int]:
        if self.before is self.after:
            return 0, 0
        if not (self.before and self.after):
            return len(self.after.slots) if self.after else 0, len(self.before.slots) if self.before else 0
        if self.before.slots == self.after.slots:
            return 0, 0
        before, after = ({round(slot, 2) for slot in each.slots} for each in (self.before, self.after))
        return len(after - before), len(before - after)


@dataclass
class PlanStory:
    changes: Sequence[ChangedJob]
    settings: list[str] | None  # the other top-level keys that change. None: no config was ever accepted
    gaps: Sequence[tuple[float, float]]
    zone: tzinfo
    now: float
    until: float
    asked_seconds: float
    notes: Sequence[str] = ()  # about jobs that are renamed or removed

    def sentences(self) -> Iterator[str]:
        seconds = self.until - self.now
        yield f"This looks ahead {duration(seconds)}, until {self._at(self.until)}."
        if seconds < self.asked_seconds - 1:
            yield f"That is less than {duration(self.asked_seconds)}, because there are so many slots."
        yield from self._differences()
        yield from self.notes
        yield from _capped(self._skips(), "with skipped slots")
        yield from _capped(self._moves(), "with a slot that moves")
        yield from _capped(self._waits(), "with a long wait")
        yield self._quiet()
        if asking := [
            each.name for each in self.changes if each.part.job.condition and each.after and each.after.slots
        ]:
            yield f"These have a condition, which is assumed to say go: {listed(asking, 10)}."
        if assumed := [each.name for each in self.changes if each.assumed and each.after and each.after.slots]:
            yield f"With no success on record, these are assumed to take 1 s: {listed(assumed, 10)}."

    def _differences(self) -> Iterator[str]:
        if self.settings is None:
            yield "No config has been accepted with this state yet, so every job is new."
            return
        lines = [line for change in self.changes if (line := _difference(change))]
        yield from _capped(lines, "that change")
        if self.settings:
            yield f"These settings change: {', '.join(self.settings)}."
        if not (lines or self.settings):
            yield "Nothing differs from the config that was last accepted."

    def _skips(self) -> list[str]:
        """Lists the skips, and first those behind a run, since nobody asked for them."""
        found = []
        for change in self.changes:
            counts: dict[str, int] = {}
            for kind, count in change.after.skipped.items() if change.after else ():
                if kind in _SKIPS:
                    counts[_SKIPS[kind]] = counts.get(_SKIPS[kind], 0) + count
            if counts:
                how = ", ".join(f"{plural(count, 'slot')} {why}" for why, count in counts.items())
                found.append((-counts.get(_SKIPS[reasons.JobBusy], 0), f"{change.name} will skip {how}."))
        return [line for _, line in sorted(found)]

    def _moves(self) -> list[str]:
        schedules = {each.name: each.part.job.slots for each in self.changes if each.after}
        moves = {slots: first_move(slots, self.now, self.until) for slots in set(schedules.values())}
        return [
            f"{name} has a slot in a window, which moves from {self._at(move[0])} to {self._at(move[1])}."
            for name, slots in schedules.items()
            if (move := moves[slots])
        ]

    def _waits(self) -> list[str]:
        waits = [(each.after.longest_wait, each) for each in self.changes if each.after]
        return [
            f"{change.name} will wait up to {duration(wait)} for the lock {change.part.job.lock}."
            for wait, change in sorted(waits, key=lambda pair: -pair[0])
            if wait >= _LONG_WAIT_SECONDS
        ]

    def _quiet(self) -> str:
        if not self.gaps:
            return "There is no moment in which nothing runs."
        since, until = self.gaps[0]
        if until - since < REBOOT_SECONDS:
            return (
                f"No gap is as long as the {duration(REBOOT_SECONDS)} that a reboot should have. "
                f"The longest is {duration(until - since)}, at {self._at(since)}."
            )
        gaps = (f"\n  {self._at(since)}, for {duration(until - since)}" for since, until in self.gaps)
        return f"Nothing runs at these times, so they suit a reboot:{''.join(gaps)}"

    def _at(self, instant: float) -> str:
        return f"{datetime.fromtimestamp(instant, self.zone):%a %Y-%m-%d %H:%M:%S %Z}"


def _difference(change: ChangedJob) -> str | None:
    gained, lost = change.gained_and_lost()
    if change.before is None and change.former:
        return f"{change.former} is renamed to {change.name}, with {plural(gained, 'run')}."
    if change.before is None:
        return f"{change.name} is added, with {plural(gained, 'run')}."
    if change.after is None:
        return f"{change.name} is removed, and loses {plural(lost, 'run')}."
    effect = f"gains {plural(gained, 'slot')} and loses {lost:,}" if gained or lost else "keeps its slots"
    if change.former:
        also = f", changes ({', '.join(change.keys)})" if change.keys else ""
        return f"{change.former} is renamed to {change.name}{also}, and {effect}."
    if change.keys:
        return f"{change.name} changes ({', '.join(change.keys)}), and {effect}."
    return f"{change.name} is unchanged, but through other jobs it {effect}." if gained or lost else None


def _capped(lines: Sequence[str], what: str) -> Iterator[str]:
    yield from lines[:_MOST_LINES]
    if len(lines) > _MOST_LINES:
        yield f"There are {len(lines) - _MOST_LINES:,} more jobs {what}. --json has them all."
