"""Reads the section `windows`."""

import time
from calendar import isleap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from itertools import chain
from math import inf
from typing import Any
from zoneinfo import ZoneInfo

from quzenixd.config.calendar_values import A_LEAP_YEAR, Edge, NumberedWeekday, TimeOfWeek, YearlyDate
from quzenixd.config.reader import Reader, Unknown
from quzenixd.config.tree import Node
from quzenixd.core.calendar import regions
from quzenixd.core.calendar.parsing import suggestion
from quzenixd.core.calendar.schedule import A_LEAP_YEAR_START, Schedule, first_instant
from quzenixd.core.calendar.windows import DAY, MOST_STEPS, Period, Windows
from quzenixd.core.model.keys import key, keys_of
from quzenixd.text.formats import local

MOST_PERIODS = 1000
# A search that finds nothing is long. After this much of them the config is refused anyway, so the rest are left out.
_MOST_PERIODS_SEARCHED_IN_VAIN = 50
_YEARS_UNTIL_WEEKDAYS_REPEAT = 28
_NOTHING_MATCHES = "this period is empty, because all its keys must match at once: make it a list of periods"


@dataclass(frozen=True, kw_only=True)
class PeriodKeys:
    days: tuple[int, ...] = key("weekdays", "Days of the week: sun, mon-fri, or tue#2 for the second one", ())
    dates: tuple[date, ...] = key("dates", "Dates, such as 2027-12-24, or 12-24 for each year", ())
    holidays: tuple[str, ...] = key("regions", "The public holidays of a region or country: DE-BY, DE-national, PL", ())
    categories: tuple[str, ...] = key("names", "Further kinds of holidays, such as catholic or bank", ())
    from_: Edge | None = key("edge", "Such as 22:00, fri 18:00, 12-24 or 2027-03-06 20:00; by default midnight", None)
    to: Edge | None = key("edge", "The same for the end, which is not included", None)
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
        """A time that is over stays valid, whatever windows come later. Within a day it may still be caught up."""
        for instant in schedule.one_offs:
            if instant > time.time() - DAY and (window := self.of(names).at(instant)):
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
        for problem in filter(None, map(regions.why_unfit, found.get("holidays") or ())):
            reader.refuse(entries["holidays"].line, f"{where}.holidays", problem)
    return periods, lacks_a_value


def _period(found: Mapping[str, Any], files_zone: ZoneInfo) -> Period:
    if all(found.get(name) is None for name in keys_of(PeriodKeys) if name != "timezone"):
        raise ValueError("this period is empty: give it days, dates, holidays, or from and to")
    days = {day for days in found.get("days") or () for day in days}
    dates = set(found.get("dates") or ())
    period = Period(
        zone=found.get("timezone") or files_zone,
        weekdays=tuple(sorted(day for day in days if isinstance(day, int))),
        numbered_weekdays=tuple(sorted(day for day in days if isinstance(day, NumberedWeekday))),
        dates=tuple(sorted(each for each in dates if isinstance(each, date))),
        yearly_dates=tuple(sorted(each for each in dates if isinstance(each, YearlyDate))),
        holidays=regions.find(found.get("holidays") or (), found.get("categories") or ()),
    )
    period = _with_ends(period, found.get("from"), found.get("to"))
    if not _ever_open(period):
        raise ValueError(_NOTHING_MATCHES)
    return period


def _with_ends(period: Period, start: Edge | None, end: Edge | None) -> Period:
    if isinstance(start, TimeOfWeek) and isinstance(end, TimeOfWeek):
        return _across_days(period, start, end)
    if isinstance(start, YearlyDate) and isinstance(end, YearlyDate):
        return _each_year(period, start, end)
    if isinstance(start, int | None) and isinstance(end, int | None):
        opens, closes = start or 0, DAY if end is None else end
        if opens in (closes, DAY):
            raise ValueError(
                "this period is empty, since it ends when it starts: for the whole day, remove from and to"
            )
        return replace(period, opens=opens, closes=closes if closes > opens else closes + DAY)

    if not (isinstance(start, datetime | None) and isinstance(end, datetime)):
        raise ValueError("from and to are both a time of day, or both have a date or a weekday, in the same form")
    since = first_instant(start, period.zone) if start else -inf
    until = first_instant(end, period.zone)
    if since >= until:
        raise ValueError("this period is empty: to must be later than from")
    return replace(period, since=since, until=until)


def _across_days(period: Period, start: TimeOfWeek, end: TimeOfWeek) -> Period:
    """The period's other keys choose among the days on which it can start."""
    length = ((end.weekday - start.weekday) * DAY + end.seconds - start.seconds) % (7 * DAY)
    if not length:
        raise ValueError("this period is empty, since it ends when it starts")
    period = replace(period, opens=start.seconds, closes=start.seconds + length)
    if start.weekday in period.weekdays or not (period.weekdays or period.numbered_weekdays):
        return replace(period, weekdays=(start.weekday,), numbered_weekdays=())
    numbered = tuple(each for each in period.numbered_weekdays if each[0] == start.weekday)
    if not numbered:
        raise ValueError("this period is empty, because days lacks the day of from: remove days")
    return replace(period, weekdays=(), numbered_weekdays=numbered)


def _each_year(period: Period, start: YearlyDate, end: YearlyDate) -> Period:
    if period.dates or period.yearly_dates:
        raise ValueError("from and to already give the dates: put dates into a period of its own")
    if start == end:
        raise ValueError("this period is empty, since to is not included: for one day, use dates")
    year = (date(A_LEAP_YEAR, 1, 1) + timedelta(days=number) for number in range(366))
    days = [(day.month, day.day) for day in year]
    if start < end:
        return replace(period, yearly_dates=tuple(day for day in days if start <= day < end))
    return replace(period, yearly_dates=tuple(day for day in days if not end <= day < start))


def _ever_open(period: Period) -> bool:
    days: Sequence[date] = period.dates
    if period.yearly_dates and period.since == -inf:
        # The keys can match if they do in some year. Which years have a holiday there is not known in advance.
        period = replace(period, holidays=(), until=inf)
        years = range(A_LEAP_YEAR, A_LEAP_YEAR + _YEARS_UNTIL_WEEKDAYS_REPEAT)
        yearly = (
            date(year, *each) for year in years for each in period.yearly_dates if isleap(year) or each != (2, 29)
        )
        return any(map(period.stretches_of, chain(days, yearly)))
    if (period.yearly_dates or not days) and period.since > -inf:
        first = datetime.fromtimestamp(period.since, period.zone).date()
        count = min(int((period.until - period.since) // DAY) + 2, MOST_STEPS)
        days = [first + timedelta(days=number) for number in range(count)]
    if any(not each.of_year(day.year) for each in period.holidays for day in days):
        return True  # a later release of the package may have a holiday there
    return not days or any(map(period.stretches_of, days))
