"""Opens and ends incidents about the daemon. Each has a topic, and is told once across restarts and nodes."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress

from quzenixd.alerts.routes import channel_of
from quzenixd.config.settings import InForce
from quzenixd.core.model.alerts import Alert
from quzenixd.errors import Unavailable
from quzenixd.store import daemon_incidents, outbox, pruning
from quzenixd.store.daemon_incidents import DaemonIncident
from quzenixd.store.database import Connection, Database
from quzenixd.text import daemon_alerts
from quzenixd.text.daemon_alerts import Notice


class DaemonIncidents:
    def __init__(
        self,
        in_force: InForce,
        database: Database,
        adding: Callable[[Connection], AbstractAsyncContextManager[list[Alert]]],
        compose: Callable[[Notice], Alert],
        announce: Callable[[Alert], None],
    ) -> None:
        self._in_force, self._database, self._compose, self._announce = in_force, database, compose, announce
        self._adding = adding
        self._in_turn = asyncio.Lock()  # while the database is away, an end must not pass its beginning
        self.joined = asyncio.Event()  # the checks of a database at the start need to be its only user

    def of_this_node(self, topic: str) -> str:
        """Returns the topic for a trouble that each node can have by itself."""
        return f"{topic} on {self._in_force.config.node}" if self._database.shared else topic

    async def begin(self, topic: str, notice: Notice, *, again: bool = False) -> None:
        """Tells a person, unless the topic is open. `again` tells of a change within an open one too."""
        alert = self._compose(notice)
        async with self._in_turn:
            if await self._database.persist(lambda tx: self.add_beginning(tx, topic, alert, again=again)):
                self._announce(alert)

    async def end(self, topic: str, notice: Notice) -> None:
        """Gives the all-clear to those who were told, if the topic is open."""
        async with self._in_turn:
            if topic not in await self.topics(topic):
                return
            if alert := await self._database.persist(lambda tx: self.add_end(tx, topic, notice)):
                self._announce(alert)

    async def end_all_of(self, node: str, notice: Notice) -> None:
        """Ends the incident about a node's absence, and those that only the node itself could have ended."""
        for topic in await self.topics(""):
            if topic == f"node {node}" or f" on {node} " in f"{topic} ":
                await self.end(topic, notice)

    async def topics(self, prefix: str) -> list[str]:
        """Returns the open topics that start with the prefix."""
        await self.joined.wait()
        with suppress(Unavailable):
            async with self._database.reading() as tx:
                return await daemon_incidents.topics(tx, prefix)
        return await self._database.persist(lambda tx: daemon_incidents.topics(tx, prefix))

    async def add_beginning(self, tx: Connection, topic: str, alert: Alert, *, again: bool = False) -> bool:
        """Does the work of `begin` in a transaction. Returns whether the alert is to be announced."""
        async with self._adding(tx) as added:
            incident = await daemon_incidents.lock(tx, topic)
            if incident is None:
                incident = DaemonIncident(topic, alert.id, alert.raised_at, ",".join(alert.channels))
                await daemon_incidents.add(tx, incident)
            elif incident.id != alert.id and not again:
                return False
            alert.incident = incident.id
            added.append(alert)
        await pruning.prune_alerts(tx, None)
        return True

    async def add_end(self, tx: Connection, topic: str, notice: Notice) -> Alert | None:
        """Does the work of `end` in a transaction. Returns the alert to announce, if any."""
        async with self._adding(tx) as added:
            incident = await daemon_incidents.lock(tx, topic)
            if incident is None:
                return None
            await daemon_incidents.remove(tx, topic)
            alert = daemon_alerts.as_end(self._compose(notice), incident.id)
            told = (await outbox.told(tx, [incident.id])).get(incident.id, [])
            channels = dict.fromkeys([*incident.channels.split(","), *map(channel_of, told)])
            alert.channels = tuple(name for name in channels if name in self._in_force.config.channels)
            added.append(alert)
        return alert
