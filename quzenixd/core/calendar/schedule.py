"""When a job's slots fall. Instants are seconds since the Unix epoch."""

from abc import ABC, abstractmethod
from array import array
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cache, lru_cache
from itertools import islice, pairwise, product
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from croniter import CroniterBadDateError, croniter

from quzenixd.core.calendar.cron_fields import normal_form
from quzenixd.core.calendar.parsing import parse_date_and_time, parse_duration, suggestion

DAY = 86400
EXACT_COUNT = 10_000
INSTANT = 0.0005  # less than any two slots are apart, so `slot - INSTANT` is just before the slot
A_LEAP_YEAR_START = 1_830_297_600  # any instant will do to see whether a schedule ever fires
REBOOT, MANUAL, AFTER = "@reboot", "@manual", "@after "
MOVED = " | "  # between a schedule and the windows that its slots are moved out of
_SEPARATOR = "; "  # between the parts of a list


class NeverFires(ValueError):
    pass


class Span(NamedTuple):
    """A span is a series of consecutive slots."""

    slots: int
    first: float
    last: float

    @classmethod
    def of(cls, slot: float) -> "Span":
        return cls(1, slot, slot)


@dataclass(frozen=True, eq=False)
class Schedule(ABC):
    text: str  # the normal form: this and the zone are all that the database stores
    zone: ZoneInfo

    @property
    def parts(self) -> "tuple[Schedule, ...]":
        return (self,)

    @property
    def at_boot(self) -> bool:
        return REBOOT in self.text

    @property
    def repeats(self) -> bool:
        return any(isinstance(part, ByDay | Every) for part in self.parts)

    @property
    def one_offs(self) -> list[float]:
        return list(self._one_offs_with_text())

    def added_one_offs(self, former: "Schedule") -> list[float]:
        """Leaves out those that the former schedule had, wherever its windows and its zone put them."""
        instants, texts = former.one_offs, {part.text for part in former.parts}
        return [at for at, text in self._one_offs_with_text().items() if at not in instants and text not in texts]

    def _one_offs_with_text(self) -> dict[float, str]:
        return {part.instant: part.text for part in self.parts if isinstance(part, Once)}

    @property
    def parent(self) -> str | None:
        return self.text.removeprefix(AFTER) if self.text.startswith(AFTER) else None

    def is_over(self, instant: float) -> bool:
        """Returns whether the schedule has only one-offs, and none after `instant`."""
        return all(isinstance(part, Once) for part in self.parts) and max(self.one_offs) <= instant

    @property
    def least_gap(self) -> float:
        """Returns a time that no two slots are closer than, as far as that is known without working any out."""
        return 0

    @abstractmethod
    def next_after(self, instant: float) -> float | None: ...

    def between(self, after: float, until: float) -> Span | None:
        """Returns the slots in (after, until], in bounded time however long that is."""
        first = self.next_after(after)
        if first is None or first > until:
            return None
        second = self.next_after(first)
        return Span(1, first, first) if second is None or second > until else self._span(first, until)

    @abstractmethod
    def _span(self, first: float, until: float) -> Span: ...

    def slots_after(self, instant: float) -> Iterator[float]:
        while (slot := self.next_after(instant)) is not None:
            yield slot
            instant = slot


class Never(Schedule):
    """This schedule has no slots by the clock.

    It serves `@reboot`, `@manual`, a job that follows another, and a wrapped command.
    """

    def next_after(self, instant: float) -> float | None:
        return None

    def _span(self, first: float, until: float) -> Span:
        return Span(1, first, first)


@dataclass(frozen=True, eq=False)
class Once(Never):
    instant: float

    def next_after(self, instant: float) -> float | None:
        return self.instant if self.instant > instant else None


@dataclass(frozen=True, eq=False)
class Several(Schedule):
    """This schedule joins several. An instant that two of them share is one slot."""

    schedules: tuple[Schedule, ...]

    @property
    def parts(self) -> tuple[Schedule, ...]:
        return self.schedules

    @lru_cache(maxsize=4096)  # noqa: B019
    def next_after(self, instant: float) -> float | None:
        coming = (part.next_after(instant) for part in self.schedules)
        return min((slot for slot in coming if slot is not None), default=None)

    @lru_cache(maxsize=256)  # noqa: B019
    def _span(self, first: float, until: float) -> Span:
        spans = (part.between(first, until) for part in self.schedules)
        newest = max(span.last for span in spans if span)
        count, last = 1, first
        for slot in islice(self.slots_after(first), EXACT_COUNT):
            count, last = count + 1, slot
            if slot == newest:
                break
        return Span(1 + round((count - 1) * (newest - first) / (last - first)), first, newest)


@dataclass(frozen=True, eq=False)
class Every(Schedule):
    milliseconds: int
    start: int | None = None  # its first slot, in milliseconds. Without one it counts from 1970

    @lru_cache(maxsize=256)  # noqa: B019 (schedules live for ever anyway)
    def next_after(self, instant: float) -> float:
        index = self._index(instant) + 1
        return self._slot(index if self.start is None else max(index, 0))

    def _span(self, first: float, until: float) -> Span:
        last = self._index(until)
        return Span(last - self._index(first) + 1, first, self._slot(last))

    def _slot(self, index: int) -> float:
        return ((self.start or 0) + index * self.milliseconds) / 1000

    def _index(self, instant: float) -> int:
        """Returns the index of the latest slot at or before `instant`, whichever way the floats round."""
        index = (round(instant * 1000) - (self.start or 0)) // self.milliseconds
        return index if self._slot(index) <= instant else index - 1


class ByDay(Schedule):
    """This schedule works out its slots one day at a time."""

    @abstractmethod
    def _days_from(self, instant: float) -> Iterator[Sequence[float]]:
        """Yields the sorted slots of each day, and leaves out none after `instant`."""

    @lru_cache(maxsize=4096)  # noqa: B019
    def next_after(self, instant: float) -> float | None:
        for slots in self._days_from(instant):
            if slots and slots[-1] > instant:
                return slots[bisect_right(slots, instant)]
        return None

    def slots_after(self, instant: float) -> Iterator[float]:
        for slots in self._days_from(instant):
            if slots and slots[-1] > instant:
                yield from slots[bisect_right(slots, instant) :]
                instant = slots[-1]

    def _span(self, first: float, until: float) -> Span:
        count, last = 1, first
        for slots in self._days_from(first):
            start, end = bisect_right(slots, last), bisect_right(slots, until)
            if end > start:
                count, last = count + end - start, slots[end - 1]
            if end < len(slots):
                break
            if count > EXACT_COUNT:
                newest = self._newest(last, until)
                return Span(1 + round((count - 1) * (newest - first) / (last - first)), first, newest)
        return Span(count, first, last)

    def _newest(self, known: float, until: float) -> float:
        reach = 60.0
        while until - reach > known and (self.next_after(until - reach) or until + 1) > until:
            reach *= 2
        for slot in self.slots_after(max(known, until - reach)):
            if slot > until:
                break
            known = slot
        return known


@dataclass(frozen=True, eq=False)
class EveryDays(ByDay):
    """An interval of whole days with a start keeps that start's time on the wall clock."""

    readings: Every  # what the clock reads at each slot

    def _days_from(self, instant: float) -> Iterator[Sequence[float]]:
        for each in self.readings.slots_after(reading_at(instant, self.zone) - 2 * DAY):
            yield instants_of(each, self.zone)


class Cron(ByDay):
    """croniter picks days and times on a calendar with no zone; daylight saving is applied here."""

    @property
    def fixed_time(self) -> bool:
        minute, hour, _ = self.text.split(maxsplit=2)
        return minute[0] != "*" and hour[0] != "*"

    @property
    def least_gap(self) -> float:
        """It leaves aside the night on which the clock skips an hour."""
        minute, hour, _ = self.text.split(maxsplit=2)
        return DAY if minute.isdigit() and hour.isdigit() else _least_gap_of_minutes(minute)

    def _days_from(self, instant: float) -> Iterator[Sequence[float]]:
        day: date | None = datetime.fromtimestamp(instant, self.zone).date()
        barren = 0  # days whose every slot falls into a daylight-saving gap
        while day and barren < 60:
            slots, day = _first_day_from(self, day)
            barren = 0 if slots else barren + 1
            yield slots


@lru_cache(maxsize=50_000)
def _first_day_from(schedule: Cron, start: date) -> tuple[Sequence[float], date | None]:
    """Returns the slots of the first matching day from `start` on, and the day after that one."""
    minute, hour, calendar = schedule.text.split(maxsplit=2)
    day = _matching_day(calendar, start)
    if day is None:
        return (), None
    fixed_time = schedule.fixed_time
    walls = (datetime.combine(day, moment, schedule.zone) for moment in times_of_day(minute, hour))
    slots = {instant for wall in walls for instant in _instants(wall, fixed_time)}
    return array("d", sorted(slots)), day + timedelta(days=1)


def first_instant(moment: datetime, zone: ZoneInfo) -> float:
    """Returns when the zone's clock first reads the moment or has passed it, unless that has an offset of its own."""
    return _instants(moment if moment.tzinfo else moment.replace(tzinfo=zone), fixed_time=True)[0]


def reading_at(instant: float, zone: ZoneInfo) -> float:
    """Returns what the zone's clock reads at the instant, in seconds since it read 1970-01-01."""
    return datetime.fromtimestamp(instant, zone).replace(tzinfo=UTC).timestamp()


def instants_of(reading: float, zone: ZoneInfo, fixed_time: bool = True) -> tuple[float, ...]:
    """Returns when a slot falls that is set for this reading of the zone's clock."""
    return _instants(datetime.fromtimestamp(reading, UTC).replace(tzinfo=zone), fixed_time)


def _instants(wall: datetime, fixed_time: bool) -> tuple[float, ...]:
    """Applies Debian's rule: a fixed time fires exactly once, and any other follows the clock as it reads."""
    first, second = wall.timestamp(), wall.replace(fold=1).timestamp()
    if first <= second:
        return (first,) if fixed_time else (first, second)
    if not fixed_time:
        return ()
    while wall.timestamp() > wall.replace(fold=1).timestamp():
        wall += timedelta(minutes=1)
    return (wall.timestamp(),)


@lru_cache(maxsize=2048)
def _least_gap_of_minutes(field: str) -> float:
    minutes = [moment.minute for moment in times_of_day(field, "0")]
    return 60 * min(later - earlier for earlier, later in pairwise([*minutes, minutes[0] + 60]))


@lru_cache(maxsize=2048)
def times_of_day(minute: str, hour: str) -> list[time]:
    minutes, hours = croniter.expand(f"{minute} {hour} * * *")[0][:2]
    if "*" in hours:
        hours = list(range(24))
    if "*" in minutes:
        minutes = list(range(60))
    return [time(int(h), int(m)) for h in hours for m in minutes]


@lru_cache(maxsize=4096)
def _matching_day(calendar: str, start: date) -> date | None:
    days, months, weekdays = calendar.split()
    if "*" in (days[0], weekdays[0]):
        pairs = list(product(_separable(days), _separable(weekdays)))
    else:  # croniter's own "either day field" turns into "both" beside W and #
        pairs = [*product(_separable(days), "*"), *product("*", _separable(weekdays))]
    eve = datetime.combine(start, time()) - timedelta(minutes=1)
    found = []
    for day, weekday in pairs:
        with suppress(CroniterBadDateError):
            found.append(croniter(f"0 0 {day} {months} {weekday}", eve, day_or=False).get_next(datetime).date())
    return min(found, default=None)


def _separable(field: str) -> list[str]:
    """Splits a field, since croniter takes `15W`, `5#3` and `L5` only alone in theirs."""
    terms = set(field.split(","))
    special = {term for term in terms if set(term) & set("w#l")}
    return [*special, ",".join(terms - special)] if terms - special else list(special)


def parse_schedule(text: str, zone: ZoneInfo, job: str = "") -> Schedule:
    """Equal schedules are one object, so that their slots are computed once."""
    if len(text) > 500:
        raise ValueError("a schedule takes at most 500 characters")
    hashed = "h" in text.lower() and not text.lstrip().startswith("@")
    return stored_schedule(_normal_form(text.strip(), job if hashed else ""), zone.key)


def union(schedules: Sequence[Schedule]) -> Schedule:
    texts = sorted({schedule.text for schedule in schedules})
    if len(texts) > 1 and MANUAL in texts:
        raise ValueError("@manual means no slots at all, so it cannot be in a list: remove it")
    return stored_schedule(_SEPARATOR.join(texts), schedules[0].zone.key)


@lru_cache(maxsize=4096)
def _normal_form(text: str, job: str) -> str:
    words = text.lower().split(maxsplit=1)
    if words in ([REBOOT], [MANUAL]):
        return words[0]
    if words[:1] == ["@at"]:
        return f"@at {parse_date_and_time(''.join(words[1:]).upper()).isoformat()}"
    if words[:1] != ["@every"]:
        return normal_form(text, job)
    interval, has_start, start = "".join(words[1:]).partition("from")
    seconds = parse_duration(interval)
    if seconds < 1:
        raise ValueError("@every takes 1s or more")
    every = f"@every {seconds:.3f}".rstrip("0").rstrip(".") + "s"
    if not has_start:
        return every
    moment = parse_date_and_time(start.upper() if ":" in start else f"{start} 00:00")
    return f"{every} from {moment.isoformat()}"


@cache
def stored_schedule(text: str, zone_name: str) -> Schedule:
    zone = ZoneInfo(zone_name)
    if text in ("", REBOOT, MANUAL) or text.startswith(AFTER):
        return Never(text, zone)
    if MOVED in text:
        from quzenixd.core.calendar import moving  # which builds on this module, and few configs need

        return moving.from_text(text, zone)
    if _SEPARATOR in text:
        return Several(text, zone, tuple(stored_schedule(part, zone_name) for part in text.split(_SEPARATOR)))
    if text.startswith("@at "):
        return Once(text, zone, first_instant(datetime.fromisoformat(text.removeprefix("@at ")), zone))
    if text.startswith("@every"):
        return _every(text, zone)
    schedule = Cron(text, zone)
    if schedule.next_after(A_LEAP_YEAR_START) is None:
        raise NeverFires("it never fires: no date and time match it. For a job that runs only by hand, write @manual")
    return schedule


def _every(text: str, zone: ZoneInfo) -> Schedule:
    interval, _, start = text.removeprefix("@every").partition(" from ")
    milliseconds = round(parse_duration(interval) * 1000)
    if not start:
        return Every(text, zone, milliseconds)
    moment = datetime.fromisoformat(start)
    if milliseconds % (DAY * 1000):
        return Every(text, zone, milliseconds, round(first_instant(moment, zone) * 1000))
    on_the_wall = moment.astimezone(zone) if moment.tzinfo else moment
    reading = on_the_wall.replace(tzinfo=UTC).timestamp()
    return EveryDays(text, zone, Every(text, ZoneInfo("UTC"), milliseconds, round(reading * 1000)))


@cache
def parse_zone(name: str) -> ZoneInfo:
    name = name.strip()
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(name)
    known = {zone.casefold(): zone for zone in available_timezones()}
    if name.casefold() not in known:
        places = (zone for zone in known.values() if "/" in zone)  # EST is no mend for CEST
        raise ValueError(f"write an IANA zone such as Europe/Berlin{suggestion(name, places)}")
    return ZoneInfo(known[name.casefold()])
