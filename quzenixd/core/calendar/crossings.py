"""Finds the slots that an edit moves across the present, and so would lose or run twice.

A slot is known by the time that it is set for: a fixed time by what the wall clock reads, and any other by its instant.
If two schedules both have that time, it is one slot, wherever their windows and zones put it.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from quzenixd.core.calendar import moving
from quzenixd.core.calendar.schedule import (
    DAY,
    MOVED,
    Cron,
    Every,
    Schedule,
    instants_of,
    reading_at,
    stored_schedule,
    times_of_day,
)

# A job with more slots than this in two weeks has others for a moved one to meet.
_MOST_SLOTS = 300
_REACHES_IN_DAYS = (moving.MOST_DAYS, 31, 7)
REACH_OF_ZONES_IN_DAYS = 2


class Crossings(NamedTuple):
    to_the_past: list[float]  # as the new schedule has them
    to_the_future: dict[float, float]  # each new slot, with the time that it had
    within_the_past: dict[float, float]  # likewise


class _Slot(NamedTuple):
    place: float
    part: Schedule


def find(old: Schedule, new: Schedule, now: float, on_record: Mapping[float, float]) -> Crossings:
    """`on_record` has the slots of the old schedule that the record has at another time, with that time."""
    has_windows = MOVED in old.text + new.text
    if not (has_windows or on_record or any(map(_has_fixed_time, old.parts))):
        return Crossings([], {}, {})
    reaches = [*_REACHES_IN_DAYS] if has_windows or on_record else []
    if not has_windows:
        reaches.append(REACH_OF_ZONES_IN_DAYS)
    moves = {(on_record.get(before, before), after) for before, after in _moves(old, new, now, reaches)}
    backwards = _forwards({(after, before) for before, after in moves}, now)
    past = {after: before for before, after in sorted(moves) if before != after and max(before, after) <= now}
    return Crossings(sorted(set(backwards.values())), _forwards(moves, now), past)


def _moves(old: Schedule, new: Schedule, now: float, reaches: Sequence[int]) -> Iterator[tuple[float, float]]:
    """Yields each slot's old and new place. One that only the new schedule has stays where it is."""
    before, after = _by_written_time(old, now, reaches), _by_written_time(new, now, reaches)
    # A schedule may be rewritten for its new zone, so that its slots stay at their instants.
    is_rewritten = _texts(old) != _texts(new) and _near(before, now) == _near(after, now)
    added = dict(after)
    for written, slot in before.items():
        counterparts = [written]
        is_kept = written in after and (is_rewritten or old.zone.key == new.zone.key)
        if _has_fixed_time(slot.part) and not is_kept:
            by_reading = (instants_of(reading, new.zone)[0] for reading in _readings(slot.part, written))
            counterparts = [each for each in by_reading if each in after] or counterparts
        for counterpart in after.keys() & counterparts:
            added.pop(counterpart, None)
            yield slot.place, after[counterpart].place
    for slot in added.values():
        yield slot.place, slot.place


def _texts(schedule: Schedule) -> set[str]:
    return {part.text for part in schedule.parts}


def _near(slots: Mapping[float, _Slot], now: float) -> set[float]:
    return {written for written in slots if abs(written - now) < REACH_OF_ZONES_IN_DAYS * DAY}


def _readings(part: Schedule, written: float) -> list[float]:
    """Returns the readings that a slot is set for. At the end of a skipped hour, those lie in that hour."""
    since, until = reading_at(written - 1, part.zone), reading_at(written, part.zone)
    if until - since <= 1:
        return [until]
    readings = stored_schedule(part.text, "UTC").slots_after(since)
    return list(takewhile(lambda reading: reading <= until, readings))


def _by_written_time(schedule: Schedule, now: float, reaches: Sequence[int]) -> dict[float, _Slot]:
    slots = {}
    for index, part in enumerate(schedule.parts):
        for written in _slots_around(part, now, reaches):
            slots[written] = _Slot(moving.place_of(written, schedule, index), part)
    return slots


def _has_fixed_time(part: Schedule) -> bool:
    """As for daylight saving, any other schedule just follows the clock. So does one that lists every hour."""
    if not isinstance(part, Cron):
        return not isinstance(part, Every)
    return part.fixed_time and len(times_of_day("0", part.text.split()[1])) < 24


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
