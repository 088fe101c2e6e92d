"""Windows as text, so that a stored schedule needs no config to be understood."""

import json
from dataclasses import fields
from datetime import date
from functools import lru_cache
from typing import Any
from zlib import crc32
from zoneinfo import ZoneInfo

from quzenixd.core.calendar import regions
from quzenixd.core.calendar.windows import Period, Windows

_MOST_CHARACTERS = 2000  # in a job's row, which is written at each of its slots


@lru_cache(maxsize=256)
def to_text(windows: Windows) -> str:
    """Neither the windows' names nor their order is part of the text, since they move no slot."""
    periods = {json.dumps(_written(period), separators=(",", ":"), sort_keys=True) for period in windows.periods}
    return f"[{','.join(sorted(periods))}]"


def from_text(text: str) -> Windows:
    return Windows({"stored": [_read(period) for period in json.loads(text)]})


@lru_cache(maxsize=256)
def in_short(windows: Windows) -> str:
    """Returns the text or, in place of a long one, a number that only tells whether it has changed."""
    text = to_text(windows)
    return text if len(text) <= _MOST_CHARACTERS else str(crc32(text.encode()))


@lru_cache(maxsize=256)
def from_short(text: str) -> Windows | None:
    return None if text.isdigit() else from_text(text)


def _written(period: Period) -> dict[str, Any]:
    values = {each.name: getattr(period, each.name) for each in fields(period)}
    given = [each.name for each in fields(period) if values[each.name] != each.default]
    values["zone"] = period.zone.key
    values["dates"] = [day.isoformat() for day in period.dates]
    values["holidays"] = sorted(each.region for each in period.holidays)
    return {name: values[name] for name in given}


def _read(values: dict[str, Any]) -> Period:
    values["zone"] = ZoneInfo(values["zone"])
    values["weekdays"] = tuple(values.get("weekdays", ()))
    values["dates"] = tuple(map(date.fromisoformat, values.get("dates", ())))
    values["holidays"] = tuple(map(regions.named, values.get("holidays", ())))
    for pairs in ("numbered_weekdays", "yearly_dates"):
        values[pairs] = tuple(map(tuple, values.get(pairs, ())))
    return Period(**values)
