"""What the monitor and its duties know of each other."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from quzenixd.scheduler.lease import Renewal
from quzenixd.scheduler.recovery import Inventory
from quzenixd.store.database import Connection
from quzenixd.store.locks import FirstInLine

IN_COMPANY_SECONDS = 1  # between polls, while other processes use the database
ALONE_SECONDS = 10

AfterCommit = Callable[[], None]


class Poll(NamedTuple):
    """A poll holds what the monitor has read in this transaction before any duty."""

    renewal: Renewal
    inventory: Inventory
    at_locks: list[FirstInLine]

    @property
    def now(self) -> float:
        return self.renewal.me.renewed_at


class Duty(Protocol):
    async def check(self, tx: Connection, poll: Poll) -> AfterCommit:
        """The commit may fail, so all that changes this process's memory is left to the function that it returns."""
