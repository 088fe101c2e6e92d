"""Finds the runs and the commands that dead processes have left behind."""

from functools import partial

from quzenixd.scheduler.environment import Role
from quzenixd.scheduler.monitoring.duty import AfterCommit, Poll
from quzenixd.scheduler.recovery import Recovery
from quzenixd.store.database import Connection


class OrphanFinder:
    def __init__(self, role: Role, recovery: Recovery) -> None:
        self._role, self._recovery = role, recovery

    async def check(self, tx: Connection, poll: Poll) -> AfterCommit:
        orphans = await self._recovery.find_orphans(tx, poll.inventory, poll.renewal.gone_from_here)
        if self._role.daemon:
            await self._recovery.clear_strays(tx, poll.inventory)
        return partial(self._recovery.reconcile, poll.inventory.owned, orphans)
