"""Notices a restore of a shared database also while this node has nothing to commit."""

from quzenixd.errors import Unavailable
from quzenixd.host.tasks import Wakeup
from quzenixd.scheduler.monitoring.duty import AfterCommit, Poll
from quzenixd.store.database import Connection
from quzenixd.store.lineage import NodeLine


class LineGuard:
    def __init__(self, line: NodeLine, wakeup: Wakeup) -> None:
        """`wakeup` is that of the loop, which makes the repair between its commits."""
        self._line, self._wakeup = line, wakeup

    async def check(self, tx: Connection, poll: Poll) -> AfterCommit:
        """This is the first duty, so that no other acts on an old copy."""
        try:
            await self._line.verify(tx)
        except Unavailable:
            self._wakeup.wake()
            raise
        return lambda: None
