"""Times, durations and foreign text, as people write and read them."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import UTC, datetime, tzinfo
from difflib import get_close_matches

LONGEST_DURATION = 100 * 365 * 86400
URL_CHARACTERS = "%/?:@!$&'()*+,;=[]|^{}`\\\"<>"  # these go on the wire as they are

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
_PART = re.compile(rf"({_NUMBER})\s*([a-z]+)\s*")
_ESCAPES = re.compile(r"\x1b\[[0-?]{0,32}[ -/]{0,2}[@-~]|\x1b\][^\x07\x1b\n]{0,512}(?:\x07|\x1b\\)")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def parse_duration(text: str) -> float:
    """Seconds in `90`, `90s`, `5m` or `1h30m`."""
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


def duration(seconds: float, units: int = 2) -> str:
    """`250 ms`, `4.2 s`, `1 h 30 min`: no more than the largest `units` units."""
    if 0 < seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{round(seconds, 1):g} s"
    left = round(seconds)
    parts: list[str] = []
    for size, name in ((86400, "d"), (3600, "h"), (60, "min"), (1, "s")):
        amount, left = divmod(left, size)
        if amount or parts:
            parts.append(f"{amount} {name}" if amount else "")
    return " ".join(part for part in parts[:units] if part)


def relative(instant: float, now: float) -> str:
    """`in 3 min`, `2 h ago`."""
    gap = round(abs(instant - now))
    if gap == 0:
        return "now"
    return f"in {duration(gap, 1)}" if instant > now else f"{duration(gap, 1)} ago"


def iso(instant: float, zone: tzinfo = UTC) -> str:
    moment = datetime.fromtimestamp(instant, zone)
    return moment.isoformat(timespec="milliseconds" if moment.microsecond else "seconds")


def local(instant: float, zone: tzinfo = UTC) -> str:
    return f"{datetime.fromtimestamp(instant, zone):%Y-%m-%d %H:%M:%S %Z}"


def parse_time(text: str, zone: tzinfo, now: float) -> float:
    """An ISO 8601 time, or a time of day, meaning the latest one that has passed."""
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


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """Text that cannot steer a terminal. Newlines and tabs stay."""
    return _CONTROLS.sub("\ufffd", _ESCAPES.sub("", text).replace("\r\n", "\n").replace("\r", "\n"))


def one_line(text: str, most: int = 300) -> str:
    line = " ".join(printable(text[: most * 4]).split())
    return line if len(line) <= most else line[: most - 1] + "…"


def clip(text: str, most_bytes: int, *, keep_end: bool = False) -> str:
    """Cut at a character, so that the UTF-8 form fits."""
    data = text.encode()
    if len(data) <= most_bytes:
        return text
    room = most_bytes - len("…".encode())
    if room < 0:
        return ""
    if keep_end:
        return "…" + data[len(data) - room :].decode(errors="ignore")
    return data[:room].decode(errors="ignore") + "…"


def suggestion(word: str, known: Iterable[str]) -> str:
    """`; did you mean X?`, or nothing if no known word is near."""
    folded = {name.casefold(): name for name in known}
    word = word[:100].casefold()
    near = [name for name in folded if name.startswith(word + "_")] or get_close_matches(word, folded, 1)
    return f"; did you mean {folded[near[0]]}?" if near else ""


def parse_name(text: str) -> str:
    """A job's, channel's or lock's name, in one Unicode form however it was typed."""
    name = unicodedata.normalize("NFC", text)
    fits = 0 < len(name) <= 100 and name.strip(".")
    if not fits or not all(c.isalnum() or c in "._-" or unicodedata.category(c)[0] == "M" for c in name):
        raise ValueError("a name takes letters, digits, '.', '_' and '-', and at most 100 characters")
    return name
