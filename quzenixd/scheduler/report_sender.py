"""Sends the report on its schedule."""

import asyncio
from contextlib import suppress
from functools import partial
from math import inf

from quzenixd.config.settings import InForce, ReportSettings
from quzenixd.core.calendar.schedule import INSTANT
from quzenixd.core.model import totals
from quzenixd.core.model.alerts import Alert
from quzenixd.core.model.totals import DAYS_KEPT
from quzenixd.errors import Unavailable
from quzenixd.host.clock import Clock
from quzenixd.host.tasks import Wakeup
from quzenixd.scheduler.alerter import Alerter
from quzenixd.store import actions
from quzenixd.store import totals as stored
from quzenixd.store.database import Connection, Database

_LONGEST_SLEEP_SECONDS = 60  # the clock may jump
_PRUNE_EVERY_SECONDS = 6 * 3600


class ReportSender:
    """One node sends each report. After downtime it sends one."""

    def __init__(self, in_force: InForce, database: Database, alerter: Alerter, clock: Clock) -> None:
        self._in_force, self._database, self._alerter, self._clock = in_force, database, alerter, clock
        self.wakeup = Wakeup()

    async def run(self) -> None:
        while True:
            report = self._in_force.config.report
            seconds: float | None = _LONGEST_SLEEP_SECONDS if report else None
            if report:
                with suppress(Unavailable):
                    seconds = min(await self._send_if_due(report), _LONGEST_SLEEP_SECONDS)
            await self.wakeup.sleep(seconds)

    async def prune_totals(self) -> None:
        while True:
            await asyncio.sleep(_PRUNE_EVERY_SECONDS)
            await self._database.persist(partial(stored.prune, today=totals.day_of(self._clock.now())))
            await self._database.persist(partial(actions.prune, now=self._clock.now()))

    async def _send_if_due(self, report: ReportSettings) -> float:
        """Sends the report if it is due, and returns the seconds until the next one."""
        assert report.slots
        now, schedule = self._clock.now(), f"{report.slots.text} {report.slots.zone.key}"
        cursor = await self._database.persist(partial(_cursor, schedule, now))
        if due := report.slots.between(cursor, now):
            from quzenixd.scheduler.reviews import summarise

            summary = await summarise(self._database, self._in_force.config, _period_start(report, due.first), now)
            alert = self._alerter.report(summary, report.notify)
            if await self._database.persist(partial(self._claim, (schedule, cursor), due.last, alert)):
                self._alerter.announce(alert)
        return (report.slots.next_after(now) or inf) - self._clock.now()

    async def _claim(self, expected: tuple[str, float], slot: float, alert: Alert, tx: Connection) -> bool:
        if await stored.report_cursor(tx) != expected:
            return False  # another node was first
        await stored.move_report_cursor(tx, expected[0], slot)
        await self._alerter.store(alert, tx)
        return True


async def _cursor(schedule: str, now: float, tx: Connection) -> float:
    """A new or changed schedule counts from now."""
    stored_schedule, cursor = await stored.report_cursor(tx)
    if stored_schedule == schedule:
        return cursor
    await stored.move_report_cursor(tx, schedule, now)
    return now


def _period_start(report: ReportSettings, slot: float) -> float:
    """Returns the slot before this one, but goes back at least a day."""
    assert report.slots
    earlier = report.slots.between(slot - DAYS_KEPT * 86400, slot - INSTANT)
    return min(earlier.last, slot - 86400) if earlier else slot - 7 * 86400
