"""Times, durations and names, as people type them."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import datetime, timedelta, tzinfo

LONGEST_DURATION = 100 * 365 * 86400
URL_CHARACTERS = "%/?:@!$&'()*+,;=[]|^{}`\\\"<>"  # these go on the wire as they are

_LEAST_LIKENESS = 0.75  # two letters swapped in a word of four. A far-fetched hint is worse than none
_UNITS = {
    name: seconds
    for seconds, names in {
        0.001: "ms",
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86400: "d day days",
        604800: "w week weeks",
    }.items()
    for name in names.split()
}
_NUMBER = r"(?:[0-9]{1,12}(?:\.[0-9]{1,12})?|\.[0-9]{1,12})"
_PLAIN_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")  # most are, and a config can have 100,000
_PART = re.compile(rf"({_NUMBER})\s*([a-z]+)\s*")


def parse_duration(text: str) -> float:
    """Returns the seconds in `90`, `90s`, `5m` or `1h30m`."""
    text = text.strip().lower()
    if re.fullmatch(_NUMBER, text):
        text += "s"
    parts = _PART.findall(text) if len(text) <= 64 and not _PART.sub("", text) else []
    if not parts or any(unit not in _UNITS for _, unit in parts):
        raise ValueError("write a number of seconds, or a time such as 90s, 5m, 1h30m or 2d")
    seconds = sum(float(number) * _UNITS[unit] for number, unit in parts)
    if seconds > LONGEST_DURATION:
        raise ValueError("that is more than 100 years")
    return round(seconds, 6)


def parse_time(text: str, zone: tzinfo, now: float) -> float:
    """Parses an ISO 8601 time, or a time of day, meaning the latest one that has passed."""
    text = text.strip()
    try:
        if clock := re.fullmatch(r"([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}))?", text):
            hour, minute, second = (int(part or 0) for part in clock.groups())
            today, yesterday = (
                datetime.fromtimestamp(day, zone).replace(hour=hour, minute=minute, second=second, microsecond=0)
                for day in (now, now - 86400)
            )
            return (today if today.timestamp() <= now else yesterday).timestamp()
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError("write a time such as 02:30, 2027-01-31 02:30 or 2027-01-31T02:30:00+01:00") from None
    if not 1970 <= moment.year <= 9000:
        raise ValueError("the year must be between 1970 and 9000")
    return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()


def parse_since(text: str, zone: tzinfo, now: float) -> float:
    """Parses a time as `parse_time` takes it, or how long ago, such as `7d`."""
    if text.strip().isalpha():
        raise ValueError("write how long ago, such as 2h or 7d, or a time, such as 02:30 or 2027-01-31")
    if re.fullmatch(r"[0-9. a-z]*[a-z]", text.strip().lower()):
        return now - parse_duration(text)
    return parse_time(text, zone, now)


def parse_until(text: str, zone: tzinfo, now: float) -> float:
    """Parses like `parse_time`, but a time of day means the next one."""
    instant = parse_time(text, zone, now)
    if instant <= now and "-" not in text:
        return (datetime.fromtimestamp(instant, zone) + timedelta(days=1)).timestamp()
    return instant


def is_pattern(name: str) -> bool:
    return any(character in name for character in "*?[")


def parse_date_and_time(text: str) -> datetime:
    """Parses `2027-03-06 03:00`, with optional seconds and offset."""
    mistake = ValueError("write a date that exists and a time, such as 2027-03-06 03:00")
    form = r"([0-9]{4}-[0-9]{2}-[0-9]{2})(?:T|\s+)([0-9]{1,2})(:[0-9]{2}(?::[0-9]{2})?(?:Z|[-+][0-9:]{2,5})?)"
    typed = re.fullmatch(form, text.strip())
    if not typed:
        raise mistake
    try:
        moment = datetime.fromisoformat(f"{typed[1]}T{typed[2]:0>2}{typed[3]}")
    except ValueError:
        raise mistake from None
    if not 1971 <= moment.year < 9000:
        raise ValueError("the year must be between 1971 and 8999")
    return moment


def suggestion(word: str, known: Iterable[str]) -> str:
    """Returns `; did you mean X?`, or nothing if no known word is near."""
    from difflib import get_close_matches  # which only a mistake needs

    folded = {name.casefold(): name for name in known}
    word = word[:100].casefold()
    near = [name for name in folded if name.startswith(word + "_")]
    near = near or get_close_matches(word, folded, 1, _LEAST_LIKENESS)
    return f"; did you mean {folded[near[0]]}?" if near else ""


def parse_name(text: str) -> str:
    """Returns a job's, channel's or lock's name, in one Unicode form however it was typed."""
    if _PLAIN_NAME.fullmatch(text):
        return text
    name = unicodedata.normalize("NFC", text)
    fits = 0 < len(name) <= 100 and name.strip(".")
    if not fits or not all(c.isalnum() or c in "._-" or unicodedata.category(c)[0] == "M" for c in name):
        raise ValueError("a name takes letters, digits, '.', '_' and '-', and at most 100 characters")
    return name


def slug(name: str) -> str:
    """Returns the name with only what Healthchecks allows: a to z, digits, `-` and `_`."""
    unaccented = "".join(c for c in unicodedata.normalize("NFKD", name.casefold()) if not unicodedata.combining(c))
    return re.sub(r"[^a-z0-9_-]+", "-", unaccented).strip("-")
