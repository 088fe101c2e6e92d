"""Reads the section `windows`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from math import inf
from typing import Any
from zoneinfo import ZoneInfo

from quzenixd.config import holidays
from quzenixd.config.reader import Reader, Unknown
from quzenixd.config.tree import Node
from quzenixd.core.calendar.parsing import suggestion
from quzenixd.core.calendar.schedule import A_LEAP_YEAR_START, Schedule, first_instant
from quzenixd.core.calendar.windows import DAY, MOST_STEPS, Period, Windows
from quzenixd.core.model.keys import key, keys_of
from quzenixd.text.formats import local

MOST_PERIODS = 1000
# A search that finds nothing is long. After this much of them the config is refused anyway, so the rest are left out.
_MOST_PERIODS_SEARCHED_IN_VAIN = 50


@dataclass(frozen=True, kw_only=True)
class PeriodKeys:
    days: tuple[int, ...] = key("weekdays", "Days of the week, such as sun or mon-fri", ())
    dates: tuple[date, ...] = key("dates", "Dates, such as 2027-12-24", ())
    holidays: tuple[str, ...] = key("regions", "The public holidays of a region or country: DE-BY, DE-national, PL", ())
    categories: tuple[str, ...] = key("names", "Further kinds of holidays, such as catholic or bank", ())
    from_: int | datetime | None = key("edge", "A time of day, or a date and time; by default midnight", None)
    to: int | datetime | None = key("edge", "The same for the end, which is not included", None)
    timezone: ZoneInfo | None = key("zone", "The period's time zone; by default the file's", None)


class Calendars:
    """Jobs and channels that name the same windows share one calendar, and so all that it has worked out."""

    def __init__(self, windows: Mapping[str, Sequence[Period]]) -> None:
        self._windows = windows
        self._whole: dict[tuple[str, ...], Windows] = {}
        self._repeating: dict[tuple[str, ...], Windows] = {}
        self._verdicts: dict[tuple[tuple[str, ...], Schedule | None], bool] = {}
        self._searched_in_vain = 0

    def of(self, names: tuple[str, ...]) -> Windows:
        if names not in self._whole:
            self._whole[names] = Windows({name: self._windows.get(name, ()) for name in names})
        return self._whole[names]

    def repeating(self, names: tuple[str, ...]) -> Windows:
        """Leaves out the periods that end, so that a file's validity does not depend on the date."""
        if names not in self._repeating:
            periods = {name: [each for each in self._windows.get(name, ()) if each.repeats] for name in names}
            self._repeating[names] = Windows(periods)
        return self._repeating[names]

    def unknown(self, names: Sequence[str]) -> str | None:
        """Returns what is wrong with the names, if anything."""
        for name in names:
            if name not in self._windows:
                return f"unknown window {name}{suggestion(name, self._windows) or ': define it under windows'}"
        return None

    def unfit_for_quiet(self, names: tuple[str, ...]) -> str | None:
        if problem := self.unknown(names):
            return problem
        if self._leave_nothing(names, None):
            return "these windows never end, so no alert would ever be sent: shorten them"
        return None

    def unfit_for_slots(self, names: tuple[str, ...], schedule: Schedule) -> str | None:
        if problem := self.unknown(names):
            return problem
        if self._leave_nothing(names, None) or (schedule.repeats and self._leave_nothing(names, schedule)):
            hint = "change the schedule or the windows. To stop a job, set enabled: false"
            return f"these windows leave the job no slot at all: {hint}"
        return None

    def close_every_channel(self, of_job: tuple[str, ...], of_channels: Iterable[tuple[str, ...]]) -> bool:
        """Returns whether, at each moment, the job is quiet or all its channels are."""
        together = {tuple(sorted({*of_job, *names})) for names in of_channels}
        return bool(together) and all(
            not self.unknown(names) and self._leave_nothing(names, None) for names in together
        )

    def one_off_inside(self, names: tuple[str, ...], schedule: Schedule) -> str | None:
        for instant in schedule.one_offs:
            if window := self.of(names).at(instant):
                hint = "choose another time, or take this job out of the window with skip_during: []"
                return f"{local(instant, schedule.zone)} is in the window {window}, so it would never run: {hint}"
        return None

    def _leave_nothing(self, names: tuple[str, ...], schedule: Schedule | None) -> bool:
        """Returns whether the windows leave no slot of the schedule or, without one, no moment at all."""
        if (names, schedule) in self._verdicts:
            return self._verdicts[names, schedule]
        if self._searched_in_vain >= _MOST_PERIODS_SEARCHED_IN_VAIN:
            return False

        windows = self.repeating(names)
        if schedule is None:
            in_vain = windows.end(A_LEAP_YEAR_START) == inf
        else:
            in_vain = windows.next_slot(schedule, A_LEAP_YEAR_START) is None
        if in_vain:
            self._searched_in_vain += sum(len(self._windows[name]) for name in names)
        self._verdicts[names, schedule] = in_vain
        return in_vain


def read_window(reader: Reader, node: Node, where: str, zone: ZoneInfo) -> tuple[list[Period], bool]:
    """Returns a window's periods, and whether a value that one of them needs is out of reach."""
    nodes = node.value if isinstance(node.value, list) else [node]
    if not 0 < len(nodes) <= MOST_PERIODS:
        reader.error(node.line, where, f"a window has from 1 to {MOST_PERIODS:,} periods")
        return [], False

    periods, lacks_a_value = [], False
    for each in nodes:
        entries = reader.entries(each, where)
        found = reader.section(entries, keys_of(PeriodKeys), where)
        unread = [value for value in found.values() if isinstance(value, Unknown)]
        if any(value.why for value in unread):  # without it, jobs would run when they must not
            lacks_a_value = True
            reader.refuse(
                each.line,
                where,
                "a window needs this value, and it is not available: write it here, not as a reference",
            )
        if unread or len(found) < len(entries) or not (isinstance(each.value, dict) or each.null):
            continue
        try:
            periods.append(_period(found, zone))
        except ValueError as error:
            reader.error(each.line, where, str(error))
            continue
        for problem in filter(None, map(holidays.why_unfit, found.get("holidays") or ())):
            reader.refuse(entries["holidays"].line, f"{where}.holidays", problem)
    return periods, lacks_a_value


def _period(found: Mapping[str, Any], files_zone: ZoneInfo) -> Period:
    if all(found.get(name) is None for name in keys_of(PeriodKeys) if name != "timezone"):
        raise ValueError("this period is empty: give it days, dates, holidays, or from and to")
    period = Period(
        zone=found.get("timezone") or files_zone,
        weekdays=tuple(sorted({day for days in found.get("days") or () for day in days})),
        dates=tuple(sorted(found.get("dates") or ())),
        holidays=holidays.find(found.get("holidays") or (), found.get("categories") or ()),
    )
    period = _with_ends(period, found.get("from"), found.get("to"))
    if not _ever_open(period):
        raise ValueError("this period is empty, because all its keys must match at once: make it a list of periods")
    return period


def _with_ends(period: Period, start: int | datetime | None, end: int | datetime | None) -> Period:
    if not (isinstance(start, datetime) or isinstance(end, datetime)):
        opens, closes = start or 0, DAY if end is None else end
        if opens in (closes, DAY):
            raise ValueError(
                "this period is empty, since it ends when it starts: for the whole day, remove from and to"
            )
        return replace(period, opens=opens, closes=closes if closes > opens else closes + DAY)

    if isinstance(start, int) or not isinstance(end, datetime):
        raise ValueError("from and to are both a time of day, or both have a date")
    since = first_instant(start, period.zone) if start else -inf
    until = first_instant(end, period.zone)
    if since >= until:
        raise ValueError("this period is empty: to must be later than from")
    return replace(period, since=since, until=until)


def _ever_open(period: Period) -> bool:
    days: Sequence[date] = period.dates
    if not days and period.since > -inf:
        first = datetime.fromtimestamp(period.since, period.zone).date()
        count = min(int((period.until - period.since) // DAY) + 2, MOST_STEPS)
        days = [first + timedelta(days=number) for number in range(count)]
    if any(not each.of_year(day.year) for each in period.holidays for day in days):
        return True  # a later release of the package may have a holiday there
    return not days or any(map(period.stretches_of, days))
