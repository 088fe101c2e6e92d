"""Follows the other nodes of a shared database as they come, go and reload."""

from collections.abc import Callable
from functools import partial

from quzenixd.config.settings import InForce
from quzenixd.core.model.alerts import Alert
from quzenixd.core.model.events import NodesDown
from quzenixd.scheduler.alerter import Alerter
from quzenixd.scheduler.chains import Chains
from quzenixd.scheduler.config_sync import ConfigSync
from quzenixd.scheduler.inbox import Inbox
from quzenixd.scheduler.monitoring.duty import AfterCommit, Poll
from quzenixd.store import daemon_incidents
from quzenixd.store.database import Connection
from quzenixd.text import daemon_alerts


class NodeFollower:
    def __init__(
        self,
        in_force: InForce,
        config_sync: ConfigSync,
        chains: Chains,
        inbox: Inbox,
        alerter: Alerter,
        draw_id: Callable[[], int],
    ) -> None:
        self._in_force, self._config_sync, self._chains = in_force, config_sync, chains
        self._inbox, self._alerter, self._draw_id = inbox, alerter, draw_id
        self._digests: dict[str, int] = {}  # of the other owners' configs

    async def check(self, tx: Connection, poll: Poll) -> AfterCommit:
        alerts = [*await self._tell_of_the_gone(tx, poll), *await self._tell_of_returns(tx, poll)]
        return partial(self._follow, poll, alerts)

    async def _tell_of_the_gone(self, tx: Connection, poll: Poll) -> list[Alert]:
        renewal, alerts = poll.renewal, []
        for owner in renewal.found_dead:
            if owner.role == "daemon" and owner.node != renewal.me.node:
                alert = self._alerter.alert(daemon_alerts.node_gone(owner, self._in_force.config.timezone))
                if await self._alerter.incidents.add_beginning(tx, f"node {owner.node}", alert):
                    alerts.append(alert)
        return alerts

    async def _tell_of_returns(self, tx: Connection, poll: Poll) -> list[Alert]:
        """A node says itself that it is back, since only it is sure of that."""
        node = poll.renewal.me.node
        if poll.renewal.me.role != "daemon" or f"node {node}" not in await daemon_incidents.topics(tx, "node "):
            return []
        alert = await self._alerter.incidents.add_end(tx, f"node {node}", daemon_alerts.node_back(node))
        return [alert] if alert else []

    def _follow(self, poll: Poll, alerts: list[Alert]) -> None:
        for alert in alerts:
            self._alerter.announce(alert)

        renewal = poll.renewal
        digests = {owner.id: owner.digest for owner in renewal.others}
        if digests != self._digests or renewal.rejoined:
            self._config_sync.review()
        self._digests = digests
        others_differ = any(digest != renewal.me.digest for digest in digests.values())
        self._chains.configs_differ = others_differ or bool(self._config_sync.unattended)

        live_nodes = frozenset(owner.node for owner in (renewal.me, *renewal.others))
        for first in poll.at_locks:
            if first.node not in live_nodes:
                self._inbox.submit(first.job, NodesDown(self._draw_id(), live_nodes))
