"""Finds the jobs that skip most of their slots behind themselves. No single skip is an alert, so this is a concern."""

from collections import Counter

from quzenixd.core.calendar.windows import DAY
from quzenixd.core.model.job_state import LATELY_SECONDS
from quzenixd.core.model.totals import Totals, day_of
from quzenixd.store import totals
from quzenixd.store.database import Connection
from quzenixd.store.history import LiveRun


async def skipping_jobs(tx: Connection, only: str | None, live: list[LiveRun], now: float) -> dict[str, float]:
    """Returns each job that has skipped over half of the last day's slots, with that share."""
    latest = await totals.running_days(tx, now - LATELY_SECONDS, only)
    names = sorted(latest)
    yesterday = await totals.of_day(tx, names, day_of(now) - 1) if names else {}
    under_way = Counter(run.job for run in live)

    shares = {}
    for name in names:
        days = [day for day in (yesterday.get(name), latest[name]) if day]
        skipped = sum(_weight(day, now) * (day.lost - day.missed) for day in days)
        slots = sum(_weight(day, now) * (day.lost + day.runs) for day in days) + under_way[name]
        if skipped > slots / 2:
            shares[name] = skipped / slots
    return shares


def _weight(day: Totals, now: float) -> float:
    """Totals are kept by the day, so yesterday's count by the part of it that lies within the last 24 hours."""
    return min(max(day.day + 2 - now / DAY, 0), 1)
