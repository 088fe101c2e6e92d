"""Finds the slots that an edit moves across the present, and so would lose or run twice.

A slot is known by the time that it is set for. If two schedules both have that time, it is one slot, wherever their
windows and zones put it.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from quzenixd.core.calendar import moving
from quzenixd.core.calendar.schedule import DAY, MOVED, Cron, Every, Schedule, instants_of, reading_at

# A job with more slots than this in two weeks has others for a moved one to meet.
_MOST_SLOTS = 300
_REACHES_IN_DAYS = (moving.MOST_DAYS, 31, 7)
_REACH_OF_ZONES_IN_DAYS = (2,)


class Crossings(NamedTuple):
    to_the_past: list[float]  # as the new schedule has them
    to_the_future: dict[float, float]  # each new slot, with the time that it had


class _Slot(NamedTuple):
    place: float
    has_fixed_time: bool


def find(old: Schedule, new: Schedule, now: float, done_ahead: Mapping[float, float]) -> Crossings:
    """`done_ahead` has the coming slots of the old schedule that have had their run, with the time of that."""
    has_windows = done_ahead or MOVED in old.text + new.text
    if not (has_windows or any(map(_has_fixed_time, old.parts))):
        return Crossings([], {})
    reaches = _REACHES_IN_DAYS if has_windows else _REACH_OF_ZONES_IN_DAYS
    moves = {(done_ahead.get(before, before), after) for before, after in _moves(old, new, now, reaches)}
    backwards = _forwards({(after, before) for before, after in moves}, now)
    return Crossings(sorted(set(backwards.values())), _forwards(moves, now))


def _moves(old: Schedule, new: Schedule, now: float, reaches: Sequence[int]) -> Iterator[tuple[float, float]]:
    """Yields each slot's old and new place. One that only the new schedule has stays where it is."""
    before, after = _by_written_time(old, now, reaches), _by_written_time(new, now, reaches)
    added = dict(after)
    for written, slot in before.items():
        counterpart = written
        if written not in after and slot.has_fixed_time:
            counterpart = instants_of(reading_at(written, old.zone), new.zone)[0]
        if counterpart in after:
            added.pop(counterpart, None)
            yield slot.place, after[counterpart].place
    for slot in added.values():
        yield slot.place, slot.place


def _by_written_time(schedule: Schedule, now: float, reaches: Sequence[int]) -> dict[float, _Slot]:
    slots = {}
    for index, part in enumerate(schedule.parts):
        for written in _slots_around(part, now, reaches):
            slots[written] = _Slot(moving.place_of(written, schedule, index), _has_fixed_time(part))
    return slots


def _has_fixed_time(part: Schedule) -> bool:
    """As for daylight saving, any other schedule just follows the clock."""
    return part.fixed_time if isinstance(part, Cron) else not isinstance(part, Every)


def _slots_around(part: Schedule, now: float, reaches: Sequence[int]) -> list[float]:
    for days in reaches:
        span = part.between(now - days * DAY, now + days * DAY)
        if span and span.slots <= _MOST_SLOTS:
            return list(islice(part.slots_after(now - days * DAY), span.slots))
    return []


def _forwards(moves: set[tuple[float, float]], now: float) -> dict[float, float]:
    """Slots that meet are one, so a slot has not crossed if it leaves or joins one that stays on its side."""
    left_behind = {before for before, after in moves if after <= now}
    coming_anyway = {after for before, after in moves if before > now}
    return {
        after: before
        for before, after in sorted(moves)
        if before <= now < after and before not in left_behind and after not in coming_anyway
    }
