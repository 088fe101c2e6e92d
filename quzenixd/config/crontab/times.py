"""A line's time fields, as the schedule that cron really followed."""

import re
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

from quzenixd.core.calendar.cron_fields import FIELDS, hashed_for_random, with_numbers
from quzenixd.core.calendar.schedule import MANUAL, NeverFires, parse_schedule

_NOT_CRONS = ("@every", "@at", "@manual")
_DAY, _WEEKDAY = 2, 4
_LONGEST = 500


@dataclass
class Times:
    schedule: str
    enabled: bool = True
    notes: list[str] = field(default_factory=list)


def read_times(text: str, zone: ZoneInfo) -> Times:
    """Reads the times of a crontab's line, or raises ValueError."""
    if text.lower().startswith(_NOT_CRONS):
        raise ValueError(f"cron has no {text}: add this job to the config by hand")
    if len(text) > _LONGEST:
        raise ValueError(f"a schedule takes at most {_LONGEST} characters")
    times, fields = Times(text), text.split()
    if len(fields) == len(FIELDS):
        for position in range(len(fields)):
            fields[position] = _without_random(fields[position], position, times)
            fields[position] = _without_long_step(fields[position], position, times)
            fields[position] = _without_backward_ranges(fields, position, times)
        times.schedule = " ".join(fields)
    try:
        parse_schedule(times.schedule, zone)
    except NeverFires:
        times.notes.append(f"no date matches {text}, so the job is @manual: it runs only when you start it")
        times.schedule = MANUAL
    return times


def _without_random(text: str, position: int, times: Times) -> str:
    hashed = ",".join(hashed_for_random(term, position) or term for term in text.split(","))
    if hashed != text:
        times.notes.append(f"{text} is now {hashed}, which picks one time from the job's name and keeps it")
    return hashed


def _without_long_step(text: str, position: int, times: Times) -> str:
    """To cron, a step longer than its field means the field's first value."""
    size = FIELDS[position].size
    if re.fullmatch(r"\*/[0-9]{1,9}", text) and int(text[2:]) > size:
        times.notes.append(f"cron read {text} as */{size}, and so does the config: was @every meant?")
        return f"*/{size}"
    return text


def _without_backward_ranges(fields: list[str], position: int, times: Times) -> str:
    """To Debian's cron, a range such as 23-1 matches nothing. Here it would go round."""
    terms = fields[position].split(",")
    backward = [term for term in terms if _is_backward(term, position)]
    if not backward:
        return fields[position]
    left = [term for term in terms if not _is_backward(term, position)]
    other_day_field = {_DAY: fields[_WEEKDAY], _WEEKDAY: fields[_DAY]}.get(position, "*")
    if left or (other_day_field[0] != "*" and not _is_backward(other_day_field, _DAY + _WEEKDAY - position)):
        times.notes.append(f"{','.join(backward)} is left out, since Debian's cron ignores a range that goes backward")
        return ",".join(left) or "*"
    times.enabled = False
    times.notes.append(
        f"Debian's cron never ran this line, since {fields[position]} goes backward. The job is disabled. "
        "If you enable it, the range wraps around. Do that if your cron ran it, as cronie does for sat-sun"
    )
    return fields[position]


def _is_backward(term: str, position: int) -> bool:
    ends = re.fullmatch(r"([0-9]{1,9})-([0-9]{1,9})(/[0-9]+)?", with_numbers(term.lower(), position))
    return bool(ends and int(ends[1]) > int(ends[2]))
