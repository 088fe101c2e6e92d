"""Notices when no daemon was scheduling, and why."""

from quzenixd.core.records import Downtime
from quzenixd.scheduler.context import Context
from quzenixd.scheduler.health import Health
from quzenixd.store import owners, uptime
from quzenixd.store.database import Connection

GAP_SECONDS = 30
_NOTE_EVERY_SECONDS = 5


class Uptime:
    def __init__(self, context: Context, health: Health) -> None:
        self._context, self._health = context, health
        self._checked: tuple[float, float] | None = None  # by the wall clock and the steady one

    @property
    def in_doubt(self) -> bool:
        """There may have been a gap, and nothing must be decided before it is known."""
        return self._checked is not None and self._context.clock.now() - self._checked[0] > GAP_SECONDS

    async def check(self, tx: Connection) -> Downtime | None:
        """Returns the latest downtime. Call `confirm` after the commit."""
        now = self._context.clock.now()
        seen_at, latest = await uptime.read(tx)
        if self._health.stopping:
            return latest
        if seen_at and (found := await self._gap(tx, seen_at, now)):
            await uptime.note_downtime(tx, found)
            return found
        if abs(now - seen_at) >= _NOTE_EVERY_SECONDS:
            await uptime.note_seen(tx, now)
        return latest

    def confirm(self, checked_at: float, downtime: Downtime | None) -> None:
        self._checked = checked_at, self._context.clock.steady()
        self._context.note_downtime(downtime)

    async def _gap(self, tx: Connection, seen_at: float, now: float) -> Downtime | None:
        long = now - seen_at > GAP_SECONDS
        if self._checked is None:
            others = [owner for owner in await owners.daemons(tx) if owner.id != self._context.here.owner]
            if now <= seen_at or not others or (not long and any(owner.ending is None for owner in others)):
                return None
            return Downtime(seen_at, now, max(others, key=lambda owner: owner.renewed_at).ending or "died")
        if not long:
            return None
        if self._health.database_is_away:
            return Downtime(seen_at, now, "database")
        time_passed = self._context.clock.steady() - self._checked[1] > GAP_SECONDS
        return Downtime(seen_at, now, "asleep" if time_passed else "clock")
