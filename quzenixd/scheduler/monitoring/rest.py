"""When a poll need not write, which spares a flash disk most of an idle daemon's wear."""

from functools import partial

from quzenixd.host.clock import Clock
from quzenixd.scheduler.monitoring.duty import AfterCommit, Poll
from quzenixd.store import scans
from quzenixd.store.database import Connection, Database

_LONGEST_SECONDS = 900


class Rest:
    """A poll writes down that the daemon is alive. While nothing is pending, no rule depends on how recent that is."""

    def __init__(self, database: Database, clock: Clock) -> None:
        self._database, self._clock = database, clock
        self._until = 0.0  # by the steady clock
        self._witnessed = 0

    @property
    def goes_on(self) -> bool:
        is_undisturbed = self._clock.steady() < self._until and self._database.witnessed == self._witnessed
        return is_undisturbed and self._database.looks_writable()

    def end(self) -> None:
        self._until = 0

    async def check(self, tx: Connection, poll: Poll) -> AfterCommit:
        if poll.renewal.others or await scans.has_work_pending(tx) or await self._database.lacks_a_commit(tx):
            return self.end
        return partial(self._begin, self._database.witnessed) if poll.renewal.is_written else lambda: None

    def _begin(self, witnessed: int) -> None:
        self._until, self._witnessed = self._clock.steady() + _LONGEST_SECONDS, witnessed
