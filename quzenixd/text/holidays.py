"""What a window's holidays will do, in words."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta

from quzenixd.core.calendar.holidays import Holidays, NamedDays
from quzenixd.core.calendar.windows import Period
from quzenixd.text.daemon_alerts import Notice

_DAY = timedelta(days=1)
_LISTED = timedelta(days=365)
_HINT = "upgrade it and restart quzenixd, or list the days in dates instead"


def coming_year(windows: Mapping[str, Sequence[Period]], now: float) -> Iterator[str]:
    for window, holidays, today in _in_use(windows, now):
        years = (today.year, today.year + 1)
        days = _listed([holidays.of_year(year) for year in years], today)
        yield f"The window {window} has these holidays of {holidays.region} in the coming year: {days or 'none'}."
        if not holidays.of_year(last_year := (today + _LISTED).year):
            yield f"That list ends early: the holidays package lacks the dates of {holidays.region} for {last_year}."

        left_out = [holidays.left_out(year) for year in years]
        for category in left_out[0]:
            if days := _listed([of_year[category] for of_year in left_out], today):
                yield f"It leaves out these, unless you add {category} to categories: {days}."


def ending(windows: Mapping[str, Sequence[Period]], now: float) -> Iterator[Notice]:
    """Yields a notice for each window whose dates have ended, or soon will. Its words stay the same all that year."""
    for window, holidays, today in _in_use(windows, now):
        if (year := holidays.unknown_year(today)) is None:
            continue
        headline = f"the holidays of {holidays.region} in the window {window} run out"
        text = (
            f"The holidays package lacks the dates of {holidays.region} for {year}. In that year, "
            f"jobs that skip the window {window} fail without starting, and it holds back no alert. "
            f"To mend this, {_HINT}."
        )
        yield Notice(headline, text)


def unknown(window: str, region: str) -> str:
    """Says why an attempt did not start."""
    return f"the holidays package lacks this year's dates of {region}, so it may be in the window {window}"


def _in_use(windows: Mapping[str, Sequence[Period]], now: float) -> Iterator[tuple[str, Holidays, date]]:
    for window, periods in windows.items():
        zones = {holidays: period.zone for period in periods if period.until > now for holidays in period.holidays}
        for holidays, zone in zones.items():
            yield window, holidays, datetime.fromtimestamp(now, zone).date()


def _listed(years: Sequence[NamedDays], today: date) -> str:
    """Days in a row that have one name, as school holidays do, are one item."""
    names = {day: name for days in years for day, name in days.items() if today <= day <= today + _LISTED}
    items = []
    for first, name in sorted(names.items()):
        if names.get(first - _DAY) == name:
            continue
        last = first
        while names.get(last + _DAY) == name:
            last += _DAY
        items.append(f"{first} {name}" if last == first else f"{first} to {last} {name}")
    return ", ".join(items)
