"""Ends, by their age, the alerts that no event will end: one-off pages, and those of a node that stays away."""

import asyncio
from contextlib import suppress

from quzenixd.config.settings import InForce
from quzenixd.core.model.alerts import Alert
from quzenixd.errors import Unavailable
from quzenixd.host.clock import Clock
from quzenixd.scheduler.alerter import Alerter
from quzenixd.store import owners, pages
from quzenixd.store.database import Connection, Database
from quzenixd.text import daemon_alerts

_PAGE_SECONDS = 86400  # long enough for a pager to find somebody
_NODE_SECONDS = 7 * 86400
_POLL_SECONDS = 600
# An end goes ahead of a new page, so they come no faster than a channel sends.
_PAGES_AT_ONCE = 10
_BUSY_POLL_SECONDS = 60


class AlertExpiry:
    def __init__(self, in_force: InForce, database: Database, alerter: Alerter, clock: Clock) -> None:
        self._in_force, self._database, self._alerter, self._clock = in_force, database, alerter, clock

    async def run(self) -> None:
        while True:
            more_may_wait = await self.close_pages()
            if self._database.shared:
                await self._give_up_nodes()
            await asyncio.sleep(_BUSY_POLL_SECONDS if more_may_wait else _POLL_SECONDS)

    async def close_pages(self) -> bool:
        """Returns whether there may be more. While the database is away, they wait for the next time."""
        routes, old = self._in_force.config.routes.channels, []
        with suppress(Unavailable):
            async with self._database.reading() as tx:
                old = await pages.of_old_one_offs(tx, routes, self._clock.now(), _PAGE_SECONDS, _PAGES_AT_ONCE)
            if old:
                async with self._database.transaction() as tx:
                    closings = await self._add_closings(tx, old)
                for alert in closings:
                    self._alerter.announce(alert)
        return len(old) == _PAGES_AT_ONCE

    async def _add_closings(self, tx: Connection, old: list[pages.Page]) -> list[Alert]:
        closings = []
        for page in old:
            if await pages.release_one_offs(tx, page):
                alert = daemon_alerts.as_closing(self._alerter.alert(daemon_alerts.page_expired(page.title)), page.key)
                alert.channels = (page.route,)
                await self._alerter.store(alert, tx)
                closings.append(alert)
        return closings

    async def _give_up_nodes(self) -> None:
        latest = {}
        with suppress(Unavailable):
            async with self._database.reading() as tx:
                latest = {daemon.node: daemon for daemon in await owners.daemons(tx)}
        for node, daemon in latest.items():
            if daemon.ended_at is not None and self._clock.now() - daemon.ended_at >= _NODE_SECONDS:
                await self._alerter.incidents.end_all_of(node, daemon_alerts.node_given_up(node))
