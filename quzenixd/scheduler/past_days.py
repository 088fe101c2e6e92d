"""What each job did in the days of a period that have ended.

Adding them up takes longer with each day of history. They no longer change, so a reader who comes back can keep them.
"""

import asyncio
from copy import copy
from typing import NamedTuple

from quzenixd.core.model import totals
from quzenixd.core.model.totals import DAYS_KEPT, Totals
from quzenixd.core.policy.findings import BASELINE_DAYS
from quzenixd.store import totals as stored
from quzenixd.store.database import Connection

SETTLED_SECONDS = 60  # after midnight, a slow commit or another node's clock may still add to the day before
_MOST_KEPT = 8


class DayRange(NamedTuple):
    first: int
    today: int

    @classmethod
    def since(cls, instant: float, now: float) -> "DayRange":
        today = totals.day_of(now)
        return cls(min(max(totals.day_of(instant), today - DAYS_KEPT), today), today)

    @property
    def middle(self) -> int:
        return (self.first + self.today + 1) // 2


class Figures(NamedTuple):
    """The fields are those of a `Review`."""

    period: Totals
    later: Totals
    earlier: Totals

    def plus(self, day: Totals, of: DayRange) -> "Figures":
        period, later, earlier = self
        if day.day >= of.first:
            period = _sum(period, day)
        if day.day >= of.middle:
            later = _sum(later, day)
        elif day.day >= of.first - BASELINE_DAYS:
            earlier = _sum(earlier, day)
        return Figures(period, later, earlier)


NOTHING = Figures(Totals(), Totals(), Totals())


class PastDays(NamedTuple):
    by_job: dict[str, Figures]
    from_records: stored.FromRecords | None


class KeptDays:
    """It serves one view of the database, since a token with `jobs` must not get another's."""

    def __init__(self) -> None:
        self._kept: dict[DayRange, PastDays] = {}

    async def read(self, tx: Connection, period: DayRange, now: float, names: set[str]) -> PastDays:
        """`names` are the jobs on record. If one has gone, it was renamed or forgotten along with its days."""
        past = self._kept.get(period)
        if past is None or not past.by_job.keys() <= names:
            past = await _read(tx, period)
        if now % 86400 >= SETTLED_SECONDS:
            others = [each for each in self._kept.items() if each[0] != period and each[0].today == period.today]
            self._kept = dict([*others, (period, past)][-_MOST_KEPT:])
        return past


async def _read(tx: Connection, period: DayRange) -> PastDays:
    sums = await stored.since(tx, period.first, period.middle)
    baselines = await stored.successes(tx, period.first - BASELINE_DAYS, period.first)
    latest_days = await stored.latest_days(tx)

    def figures(name: str) -> Figures:
        whole, (count, seconds) = sums.get(name) or (Totals(), (0, 0))
        count_before, seconds_before = baselines.get(name, (0, 0))
        later = Totals(succeeded=count, duration_sum=seconds)
        earlier = Totals(
            succeeded=count_before + whole.succeeded - count,
            duration_sum=seconds_before + whole.duration_sum - seconds,
        )
        found, latest = Figures(whole, later, earlier), latest_days[name]
        # A day that has ended stays in its job's row until the job next runs.
        return found.plus(latest, period) if latest and latest.day < period.today else found

    by_job = await asyncio.to_thread(lambda: {name: figures(name) for name in latest_days})
    return PastDays(by_job, await stored.from_records(tx, period.first))


def _sum(one: Totals, other: Totals) -> Totals:
    found = copy(one)
    found.add(other)
    return found
