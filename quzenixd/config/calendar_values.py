"""Days, dates and times in a window, as people type them. An error says how to mend it."""

import re
from contextlib import suppress
from datetime import date, datetime, time

from quzenixd.core.calendar.parsing import parse_date_and_time
from quzenixd.core.calendar.windows import DAY

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def weekdays(text: str) -> tuple[int, ...]:
    """Parses `sun`, `Sunday`, or a range such as `fri-mon`."""
    first, *others = map(_weekday, text.split("-", 1))
    length = (others[0] - first) % 7 if others else 0
    return tuple((first + step) % 7 for step in range(length + 1))


def _weekday(text: str) -> int:
    word = text.strip().lower()
    for number, name in enumerate(_WEEKDAYS):
        if len(word) >= 3 and name.startswith(word):
            return number
    raise ValueError("write a day's name such as sun, or a range such as mon-fri")


def day(text: str) -> date:
    with suppress(ValueError):
        if re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", text.strip()) and "1971" <= text.strip() < "9000":
            return date.fromisoformat(text.strip())
    raise ValueError("write a date that exists, such as 2027-12-24. For a range of dates, use from and to")


def edge(text: str) -> int | datetime:
    """Parses a period's edge into seconds after midnight, or a date and time."""
    if "-" in text:
        return parse_date_and_time(text) if ":" in text else datetime.combine(day(text), time())
    if clock := re.fullmatch(r"([0-9]{1,2}):([0-5][0-9])(?::([0-5][0-9]))?", text.strip()):
        hours, minutes, seconds = (int(part or 0) for part in clock.groups())
        if (total := 3600 * hours + 60 * minutes + seconds) <= DAY:
            return total
    raise ValueError("write a time of day such as 22:00, or a date and time such as 2027-03-06 20:00")


def region(text: str) -> str:
    country, dash, subdivision = text.strip().replace("_", "-").partition("-")
    if not re.fullmatch("[A-Za-z]{2,3}", country) or len(subdivision) > 50:
        raise ValueError("write a country's ISO code, such as PL, or with a region, such as DE-BY")
    return country.upper() + dash + (subdivision.upper() if len(subdivision) <= 3 else subdivision)
