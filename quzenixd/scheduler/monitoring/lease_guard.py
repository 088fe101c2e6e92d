"""Lets attempts go on for as long as the lease lasts, and no longer."""

import asyncio

from quzenixd.host.tasks import to_next_beat
from quzenixd.scheduler.lease import Lease
from quzenixd.scheduler.monitoring.duty import ALONE_SECONDS, AfterCommit, Poll
from quzenixd.scheduler.recovery import Recovery
from quzenixd.store.database import RETRY_SECONDS, Connection


class LeaseGuard:
    def __init__(self, lease: Lease, recovery: Recovery) -> None:
        self._lease, self._recovery = lease, recovery

    async def check(self, tx: Connection, poll: Poll) -> AfterCommit:
        """This is a duty only where nodes share the database. Elsewhere a lease never runs out."""
        return lambda: self._recovery.lease_renewed(self._lease.until)

    async def run(self) -> None:
        """This is a loop of its own, since a poll can hang on the database."""
        while True:
            self._lease.show_presence()
            left = self._lease.seconds_left()
            if left <= 0:
                self._recovery.lease_lost()
                left = RETRY_SECONDS
            await asyncio.sleep(min(self._lease.seconds / 4, to_next_beat(ALONE_SECONDS), left))
