"""What each job did in the earlier days of a period: all but yesterday and today.

Adding them up takes longer with each day of history, but they no longer change. So where there are many, the daemon
stores the sums for the usual periods a day ahead. Whatever is not stored, a reader adds up for itself.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress

from quzenixd.core.model import totals
from quzenixd.core.model.totals import DayRange, Figures
from quzenixd.errors import Unavailable
from quzenixd.host.clock import Clock
from quzenixd.host.tasks import Wakeup
from quzenixd.store import period_totals, renames
from quzenixd.store.database import Database
from quzenixd.store.period_totals import Sums

USUAL_PERIODS = {7: "Week", 1: "Day", 30: "Month", 365: "Year"}  # by their days, the most wanted first

_ROWS_WORTH_STORING = 20_000  # of one job and one day. They take about 25 ms
_JOBS_AT_ONCE = 500  # a year of them takes up to 0.25 s. Smaller parts take longer in all
_SETTLED_SECONDS = 600  # after midnight, a slow commit or another node's clock may still add to the day before
_DELAY_SECONDS = 10  # a start or a reload has more urgent work
_LOOK_EVERY_SECONDS = 3600


async def add_up(database: Database, period: DayRange, names: list[str]) -> dict[str, Figures]:
    return {name: figures async for part in _in_parts(database, period, names) for name, figures in part.by_job.items()}


async def _in_parts(database: Database, period: DayRange, names: list[str]) -> AsyncIterator[Sums]:
    """Other readers get their turn between the parts, and no query outlasts PostgreSQL's timeout."""
    for start in range(0, len(names), _JOBS_AT_ONCE):
        async with database.reading() as tx:
            part = await period_totals.add_up(tx, period, names[start : start + _JOBS_AT_ONCE])
        yield part


class PeriodKeeper:
    def __init__(self, database: Database, clock: Clock, wait_for_quiet: Callable[[], Awaitable[None]]) -> None:
        self._database, self._clock, self._wait_for_quiet = database, clock, wait_for_quiet
        self.wakeup = Wakeup()

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_DELAY_SECONDS)
            with suppress(Unavailable):
                await self.catch_up()
            await self.wakeup.sleep(_LOOK_EVERY_SECONDS)

    async def catch_up(self) -> None:
        today = totals.day_of(self._clock.now() - _SETTLED_SECONDS)
        wanted = [DayRange(day - days, day) for day in (today, today + 1) for days in USUAL_PERIODS]
        async with self._database.reading() as tx:
            outdated = [period for period in await period_totals.periods(tx) if period not in wanted]
            jobs, oldest_day = await period_totals.extent(tx)
        for period in outdated:
            await self._wait_for_quiet()
            async with self._database.transaction() as tx:
                await period_totals.remove(tx, period)
        for period in wanted:
            days = range(max(period.earlier_days.start, oldest_day or today), period.earlier_days.stop)
            if jobs * len(days) > _ROWS_WORTH_STORING:
                await self._store(period)

    async def _store(self, period: DayRange) -> None:
        async with self._database.reading() as tx:
            last_rename, names = await renames.last(tx), await period_totals.jobs_without(tx, period)
        async for part in _in_parts(self._database, period, names):
            await self._wait_for_quiet()
            async with self._database.transaction() as tx:
                still_there = await period_totals.lock_jobs(tx, list(part.by_job))
                if await renames.last(tx) != last_rename:  # a name may now stand for other days
                    self.wakeup.wake()
                    return
                await period_totals.write(tx, period, part, still_there)
