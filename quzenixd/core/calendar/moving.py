"""`in_window`: a schedule whose slots inside a window move to the same time on the nearest open day.

A slot moves by the time that it was set for, and not by the one that daylight saving gave it. So this module works
with readings of a clock. A day is the number of days that the clock has counted since 1970, and a set of times of day
is an integer with one bit for each second.
"""

from array import array
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

from quzenixd.core.calendar import stored_windows
from quzenixd.core.calendar.schedule import (
    DAY,
    INSTANT,
    MOVED,
    ByDay,
    Cron,
    Every,
    EveryDays,
    Once,
    Schedule,
    Several,
    instants_of,
    reading_at,
    stored_schedule,
)
from quzenixd.core.calendar.windows import Windows

MOST_DAYS = 366  # a slot that would have to move further stays where it is, and so is skipped
_MOST_LOOKED_AT = 200  # a job with more slots than this has others for a moved one to meet
_STEPS = {"before": -1, "after": 1}
_ALL_DAY = (1 << DAY) - 1


def moved(schedule: Schedule, windows: Windows | None, in_window: str) -> Schedule:
    """Returns the schedule as `in_window` makes it, or raises ValueError."""
    if windows is None or in_window not in _STEPS or not (schedule.repeats or schedule.one_offs):
        return schedule
    if any(isinstance(part, Every) and part.milliseconds < 60_000 for part in schedule.parts):
        raise ValueError("slots that are less than a minute apart cannot be moved: set in_window: skip for this job")
    return stored_schedule(f"{schedule.text}{MOVED}{in_window} {stored_windows.to_text(windows)}", schedule.zone.key)


def from_text(text: str, zone: ZoneInfo) -> Schedule:
    written, _, how = text.partition(MOVED)
    parts = stored_schedule(written, zone.key).parts
    return Moved(text, zone, tuple(_moved_part(part, how) for part in parts), parts)


def place_of(written: float, schedule: Schedule, index: int) -> float:
    """Returns where the schedule has put a slot of its part with this index."""
    part = schedule.schedules[index] if isinstance(schedule, Moved) else None
    return part.place_of(written) if isinstance(part, _MovedPart) else written


def first_move(schedule: Schedule, since: float, until: float) -> tuple[float, float] | None:
    """Returns the first slot that is set for a time from `since` to `until` and has moved, with its new time."""
    if not isinstance(schedule, Moved):
        return None
    moves = []
    for index, part in enumerate(schedule.parts):
        for written in islice(
            takewhile(lambda slot: slot <= until, part.slots_after(since - INSTANT)), _MOST_LOOKED_AT
        ):
            if (place := place_of(written, schedule, index)) != written:
                moves.append((written, place))
                break
    return min(moves, default=None)


def _moved_part(part: Schedule, how: str) -> Schedule:
    zone, fixed_time, readings = part.zone, True, part
    if isinstance(part, Cron):
        readings, fixed_time = stored_schedule(part.text, "UTC"), part.fixed_time
    elif isinstance(part, EveryDays):
        readings = part.readings
    elif isinstance(part, Once):
        readings = Once(part.text, zone, reading_at(part.instant, zone))
    else:  # an interval follows no wall clock, and its slots would miss each other after a change of the clock
        zone = ZoneInfo("UTC")
    return _MovedPart(part.text, zone, readings, fixed_time, _open_days(how, zone))


@dataclass(frozen=True, eq=False)
class Moved(Several):
    written: tuple[Schedule, ...]

    @property
    def parts(self) -> tuple[Schedule, ...]:
        return self.written

    def _one_offs_with_text(self) -> dict[float, str]:
        pairs = zip(self.written, self.schedules, strict=True)
        return {slot: part.text for part, after in pairs if isinstance(part, Once) for slot in _all_slots(part, after)}


def _all_slots(one_off: Once, after_moving: Schedule) -> Iterator[float]:
    return after_moving.slots_after(one_off.instant - (MOST_DAYS + 2) * DAY)


@dataclass(frozen=True, eq=False)
class _OpenDays:
    """This class knows which times of day move between which days. Jobs with the same windows share one."""

    windows: Windows
    zone: ZoneInfo
    step: int

    def arriving(self, day: int) -> Iterator[tuple[int, int]]:
        """Yields each day from which slots can move to this one, with the times that do."""
        times = _ALL_DAY ^ self.closed(day)
        for distance in range(1, MOST_DAYS + 1):
            source = day - distance * self.step
            times &= self.closed(source)
            if not times:
                return
            yield source, times

    @lru_cache(maxsize=64)  # noqa: B019
    def leaving(self, day: int) -> int:
        """Returns the times that are closed on this day, and open on one within reach."""
        stuck = self.closed(day)
        for distance in range(1, MOST_DAYS + 1):
            if not stuck:
                break
            stuck &= self.closed(day + distance * self.step)
        return self.closed(day) ^ stuck

    def closed(self, day: int) -> int:
        return _as_bits(self._closed_hours(day))

    @lru_cache(maxsize=8192)  # noqa: B019
    def _closed_hours(self, day: int) -> tuple[tuple[int, int], ...]:
        def instant(second: int) -> float:
            return instants_of(day * DAY + second, self.zone)[0]

        first, last = instant(0), instant(DAY - 1)

        def second(edge: float) -> int:
            if last - first == DAY - 1:
                return int(edge - first)
            return bisect_left(range(DAY), edge, key=instant)  # the clock changes on this day

        return tuple((second(each.since), second(each.until)) for each in self.windows.stretches(first, last + 1))


@cache
def _open_days(how: str, zone: ZoneInfo) -> _OpenDays:
    direction, _, windows = how.partition(" ")
    return _OpenDays(stored_windows.from_text(windows), zone, _STEPS[direction])


@lru_cache(maxsize=64)
def _as_bits(hours: tuple[tuple[int, int], ...]) -> int:
    return sum((1 << until) - (1 << since) for since, until in hours)


def _has(times: int, time: float) -> bool:
    return bool(times >> int(time) & 1)


@dataclass(frozen=True, eq=False)
class _MovedPart(ByDay):
    readings: Schedule  # what the clock reads at each slot, before any has moved
    fixed_time: bool
    days: _OpenDays

    def place_of(self, written: float) -> float:
        day, time = divmod(reading_at(written, self.zone), DAY)
        open_day = int(day)
        if not _has(self.days.leaving(open_day), time):
            return written
        while _has(self.days.closed(open_day), time):
            open_day += self.days.step
        return instants_of(open_day * DAY + time, self.zone)[0]

    def _days_from(self, instant: float) -> Iterator[Sequence[float]]:
        day = int(reading_at(instant, self.zone) // DAY) - 1
        # A slot that is far away can only move so near, and the days until then need no look.
        while (coming := self.readings.next_after((day - MOST_DAYS) * DAY - INSTANT)) is not None:
            start = max(day, int(coming // DAY) - MOST_DAYS)
            for day in range(start, start + MOST_DAYS):
                yield self._slots_on(day)
            day += 1

    @lru_cache(maxsize=4096)  # noqa: B019
    def _slots_on(self, day: int) -> Sequence[float]:
        slots: set[float] = set()
        for time in self._times_on(day):
            for slot in instants_of(day * DAY + time, self.zone, self.fixed_time):
                if not (self.days.windows.at(slot) and _has(self.days.leaving(day), time)):
                    slots.add(slot)
        for source, times in self.days.arriving(day):
            arrived = (time for time in self._times_on(source) if _has(times, time))
            slots.update(instants_of(day * DAY + time, self.zone)[0] for time in arrived)
        return array("d", sorted(slots))

    def _times_on(self, day: int) -> Iterator[float]:
        readings = self.readings.slots_after(day * DAY - INSTANT)
        return (each - day * DAY for each in takewhile(lambda each: each < (day + 1) * DAY, readings))
