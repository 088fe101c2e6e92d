"""Raises alerts about quzenixd itself."""

from collections.abc import Callable
from functools import partial

from quzenixd.alerts.delivery import Delivery
from quzenixd.config.settings import InForce
from quzenixd.core.ids import as_uuid
from quzenixd.core.records import Alert
from quzenixd.host.clock import Clock
from quzenixd.scheduler.environment import Role
from quzenixd.store import outbox, pruning
from quzenixd.store.database import Connection, Database
from quzenixd.text import daemon_alerts
from quzenixd.text.alerts import Sender
from quzenixd.text.daemon_alerts import Notice


class Notices:
    def __init__(
        self,
        role: Role,
        in_force: InForce,
        database: Database,
        delivery: Delivery,
        clock: Clock,
        draw_id: Callable[[], int],
    ) -> None:
        self._role, self._in_force, self._database = role, in_force, database
        self._delivery, self._clock, self._draw_id = delivery, clock, draw_id

    @property
    def sender(self) -> Sender:
        config = self._in_force.config
        return Sender(config.node, self._role.cli_options, config.web.public_url if config.web else None)

    def alert(self, notice: Notice) -> Alert:
        channels = tuple(self._in_force.config.channels)
        return daemon_alerts.compose(notice, as_uuid(self._draw_id()), self.sender, self._clock.now(), channels)

    async def raise_alert(self, notice: Notice) -> None:
        """Waits for the database."""
        alert = self.alert(notice)
        await self._database.persist(partial(_store, alert))
        self._delivery.announce(alert)

    def report_outage(self, error: str) -> None:
        if notice := self._role.outage_notice(error):
            self._delivery.raise_from_memory(self.alert(notice))


async def _store(alert: Alert, tx: Connection) -> None:
    await outbox.add_once(tx, alert)
    await pruning.prune_alerts(tx, None)
