"""Works out slots and windows as the manual describes them, for the simple forms that histories use."""

from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from tests.oracle.spans import Spans

_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_POLISH_HOLIDAYS = {(12, 24), (12, 25), (12, 26), (1, 1), (1, 6)}  # all those of a winter


def listed(value):
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def slots(schedules, zone, since, until):
    """Those after `since`, up to and including `until`."""
    found = {slot for schedule in listed(schedules) for slot in _slots(schedule, ZoneInfo(zone), since, until)}
    return sorted(slot for slot in found if since < slot <= until)


def window(periods, zone, since, until):
    """It is complete from `since` to `until`."""
    return Spans(stretch for period in listed(periods) for stretch in _stretches(period, zone, since, until))


def _slots(schedule, zone, since, until):
    word, _, rest = schedule.partition(" ")
    if word == "@manual":
        return []
    if word == "@at":
        return [_instant(rest, zone)]
    if word == "@every":
        step = int(rest.removesuffix("m")) * 60
        return range(int(since // step * step), int(until) + 1, step)
    minutes, hours, *days = schedule.split()
    assert days == ["*"] * 3
    times = [time(hour, minute) for hour in _field(hours, 24) for minute in _field(minutes, 60)]
    return [datetime.combine(day, each, zone).timestamp() for day in _days(zone, since, until) for each in times]


def _field(text, size):
    if text.startswith("*"):
        return range(0, size, int(text[2:] or 1))
    return [int(number) for number in text.split(",")]


def _stretches(period, files_zone, since, until):
    zone = ZoneInfo(period.get("timezone", files_zone))
    opens, closes = period.get("from", "00:00"), period.get("to", "00:00")
    if " " in closes:
        yield _instant(opens, zone), _instant(closes, zone)
        return
    for day in _days(zone, since, until):
        if _matches(period, day):
            last_day = day if closes > opens else day + timedelta(days=1)
            yield _instant(f"{day} {opens}", zone), _instant(f"{last_day} {closes}", zone)


def _matches(period, day):
    if "days" in period and _DAYS[day.weekday()] not in listed(period["days"]):
        return False
    if "dates" in period and day not in map(date.fromisoformat, listed(period["dates"])):
        return False
    return "holidays" not in period or (day.month, day.day) in _POLISH_HOLIDAYS


def _days(zone, since, until):
    first, last = (datetime.fromtimestamp(each, zone).date() for each in (since - 86400, until))
    return [first + timedelta(days=number) for number in range((last - first).days + 1)]


def _instant(text, zone):
    return datetime.fromisoformat(text).replace(tzinfo=zone).timestamp()
