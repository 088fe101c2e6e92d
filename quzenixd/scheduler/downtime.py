"""Notices when no daemon was scheduling, and why."""

from typing import NamedTuple

from quzenixd.core.model.decision import Process
from quzenixd.core.model.job import WRONG_CLOCK_SECONDS
from quzenixd.core.model.runs import Downtime
from quzenixd.host.clock import Clock
from quzenixd.scheduler.health import Health
from quzenixd.store import clock as stored_clock
from quzenixd.store import owners
from quzenixd.store.database import Connection, Database

GAP_SECONDS = 30
_NOTE_EVERY_SECONDS = 5


class DowntimeCheck(NamedTuple):
    at: float
    at_steady: float
    latest: Downtime | None


class Downtimes:
    def __init__(self, database: Database, health: Health, clock: Clock, process: Process) -> None:
        self._database, self._health, self._clock, self._process = database, health, clock, process
        self._checked: DowntimeCheck | None = None

    async def latest(self) -> Downtime | None:
        """Asks the database only if there may have been a gap since the last check."""
        if self._checked and abs(self._clock.now() - self._checked.at) > GAP_SECONDS:
            async with self._database.transaction() as tx:
                check = await self.check(tx)
            self.confirm(check)
        return self._checked.latest if self._checked else None

    async def check(self, tx: Connection, *, writes: bool = True) -> DowntimeCheck:
        """Looks for a gap in scheduling. Call `confirm` after the commit."""
        now, steady = self._clock.now(), self._clock.steady()
        seen_at, latest = await stored_clock.uptime(tx)
        if latest and latest.until - now > WRONG_CLOCK_SECONDS:  # it is about to be dropped with the correction
            latest = None
        if self._health.stopping:
            return DowntimeCheck(now, steady, latest)
        last_seen = max(seen_at, self._checked.at) if self._checked else seen_at  # at rest, it is not written down
        if seen_at and (gap := await self._gap(tx, last_seen, now)):
            await stored_clock.note_downtime(tx, gap)
            return DowntimeCheck(now, steady, gap)
        if writes and abs(now - seen_at) >= _NOTE_EVERY_SECONDS:
            await stored_clock.note_seen(tx, now)
        return DowntimeCheck(now, steady, latest)

    def confirm(self, check: DowntimeCheck) -> None:
        self._checked = check

    async def _gap(self, tx: Connection, seen_at: float, now: float) -> Downtime | None:
        if self._checked is None:
            return await self._gap_before_start(tx, seen_at, now)
        if now - seen_at <= GAP_SECONDS:
            return None
        if self._health.database_is_away:
            return Downtime(seen_at, now, "database")
        if self._clock.steady() - self._checked.at_steady > GAP_SECONDS:
            return Downtime(seen_at, now, "asleep")
        return Downtime(seen_at, now, "clock")

    async def _gap_before_start(self, tx: Connection, seen_at: float, now: float) -> Downtime | None:
        """Returns the gap before this start however short it was, since a ping may have come in it."""
        others = [daemon for daemon in await owners.daemons(tx) if daemon.id != self._process.owner]
        another_is_up = now - seen_at <= GAP_SECONDS and any(
            daemon.ending is None and daemon.node != self._process.node for daemon in others
        )
        if not others or another_is_up or now <= seen_at:
            return None
        last = max(others, key=lambda daemon: daemon.renewed_at)
        return Downtime(seen_at, now, last.ending or "died")
