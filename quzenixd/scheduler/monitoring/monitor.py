"""At intervals, renews the lease and has each duty check the record, all in one transaction."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from quzenixd.errors import Misconfigured, Unavailable
from quzenixd.host.clock import Clock
from quzenixd.host.tasks import Wakeup, to_next_beat
from quzenixd.scheduler.environment import Role
from quzenixd.scheduler.health import Health
from quzenixd.scheduler.lease import Lease
from quzenixd.scheduler.monitoring.duty import ALONE_SECONDS, IN_COMPANY_SECONDS, Duty, Poll
from quzenixd.scheduler.monitoring.rest import Rest
from quzenixd.scheduler.recovery import Recovery
from quzenixd.store import clock as stored_clock
from quzenixd.store import locks
from quzenixd.store.database import RETRY_SECONDS, Connection, Database


class Monitor:
    def __init__(
        self,
        role: Role,
        database: Database,
        clock: Clock,
        health: Health,
        lease: Lease,
        recovery: Recovery,
        duties: Sequence[Duty],
    ) -> None:
        self._role, self._database, self._clock = role, database, clock
        self._health, self._lease, self._recovery, self._duties = health, lease, recovery, duties
        self._rest = Rest(database, clock)
        if not database.shared:
            self._duties = [*duties, self._rest]
        self.wakeup = Wakeup()
        self._in_company = False

    async def join(self, prepare: Callable[[], Awaitable[None]]) -> None:
        """Makes the first poll, for as long as the database takes to appear. `prepare` comes before each try."""
        while not await self._try_poll(prepare):
            self._role.on_turn()
            await asyncio.sleep(2 * RETRY_SECONDS)

    async def run(self) -> None:
        seconds = self._interval()
        while True:
            await self.wakeup.sleep(seconds)
            worked = await self._try_poll()
            seconds = self._interval() if worked else min(self._interval(), 2 * RETRY_SECONDS)

    def _interval(self) -> float:
        if self._database.shared:
            return min(IN_COMPANY_SECONDS, self._lease.seconds / 10)
        if self._in_company or not self._role.daemon:
            return IN_COMPANY_SECONDS
        return to_next_beat(ALONE_SECONDS)

    async def _try_poll(self, prepare_to_join: Callable[[], Awaitable[None]] | None = None) -> bool:
        began = self._clock.steady()
        try:
            if prepare_to_join:
                await prepare_to_join()
            self._lease.is_resting = resting = self._rest.goes_on
            self._lease.show_presence()
            async with self._database.transaction() if resting else self._database.witnessed_transaction() as tx:
                if resting:
                    await tx.reuse_answers()
                poll = await self._poll(tx)
                after_commit = [await duty.check(tx, poll) for duty in self._duties]
        except OSError as error:
            self._rest.end()
            self._health.failed("monitor", f"cannot use the state folder: {error.strerror}", began)
            return False
        except Unavailable as error:
            if prepare_to_join and isinstance(error, Misconfigured):
                raise
            self._rest.end()
            self._lease.renewal_failed()
            self._health.failed("monitor", str(error), began)
            return False

        self._lease.confirm(poll.renewal)
        for act in after_commit:
            act()
        self._in_company = bool(poll.renewal.others or poll.at_locks)
        self._health.worked("monitor")
        return True

    async def _poll(self, tx: Connection) -> Poll:
        inventory = await self._recovery.take_inventory(tx)
        renewal = await self._lease.renew(tx, inventory.owners_with_commands_here)
        if renewal.is_written:
            await stored_clock.note_time(tx, renewal.me.renewed_at)
        return Poll(renewal, inventory, await locks.first_in_each_line(tx))
