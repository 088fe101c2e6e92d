"""Finds the stored jobs that no node's config has enabled any more, and drops them."""

from collections.abc import Callable
from functools import partial

from quzenixd.config.settings import Config, InForce
from quzenixd.core.model.decision import Process
from quzenixd.core.model.events import Dropped
from quzenixd.scheduler.inbox import Inbox
from quzenixd.store import listings, scans
from quzenixd.store.database import Database


class Removals:
    def __init__(
        self, process: Process, in_force: InForce, database: Database, inbox: Inbox, draw_id: Callable[[], int]
    ) -> None:
        self._process, self._in_force, self._database = process, in_force, database
        self._inbox, self._draw_id = inbox, draw_id

    async def exchange_listings(self, config: Config) -> listings.Others:
        """Says what this node lists, and returns what the others do."""
        if not self._database.shared:
            return listings.Others(set(), set(), set())
        enabled, channels = config.enabled_jobs, set(config.routes.channels)
        ours = listings.Listing({*enabled, *config.outdated_names}, config.jobs.keys() - enabled, channels)
        exchange = partial(listings.exchange, owner=self._process.owner, node=self._process.node, ours=ours)
        return await self._database.persist(exchange)

    async def drop(self, config: Config, scheduled: set[str], others: listings.Others) -> None:
        """Drops the jobs that no node has enabled. `scheduled` has those that the database has as scheduled."""
        # A job that was disabled before it was removed may still have a run by hand waiting.
        waiting = await self._database.persist(scans.waiting_for_a_daemon)
        dropped = ((scheduled - config.enabled_jobs) | (waiting - config.jobs.keys())) - others.jobs
        if dropped and config is self._in_force.config:  # another node may have renamed one of them meanwhile
            dropped -= (await self.exchange_listings(config)).jobs
        if config is self._in_force.config:  # or the round for the next config sees to it
            await self._inbox.submit_in_turns([(name, Dropped(self._draw_id())) for name in sorted(dropped)])
