"""Tells a person, once, that the dates of a window's holidays run out."""

import asyncio
from uuid import NAMESPACE_OID, uuid5

from quzenixd.config.settings import InForce
from quzenixd.host.clock import Clock
from quzenixd.scheduler.alerter import Alerter
from quzenixd.store import scans
from quzenixd.store.database import Connection, Database
from quzenixd.text import holidays
from quzenixd.text.daemon_alerts import Notice

_POLL_SECONDS = 3600


class HolidayWatch:
    def __init__(self, in_force: InForce, database: Database, alerter: Alerter, clock: Clock) -> None:
        self._in_force, self._database, self._alerter, self._clock = in_force, database, alerter, clock

    async def run(self) -> None:
        told: set[Notice] = set()
        while True:
            for notice in list(holidays.ending(self._in_force.config.windows, self._clock.now())):
                if notice not in told:
                    await self._tell(notice)
                    told.add(notice)
            await asyncio.sleep(_POLL_SECONDS)

    async def _tell(self, notice: Notice) -> None:
        alert = self._alerter.alert(notice)
        # The same alert has the same id, by which the record knows it after a restart, and from another node.
        alert.id = str(uuid5(NAMESPACE_OID, notice.text))

        async def add_if_new(tx: Connection) -> bool:
            if await scans.has_daemon_alert(tx, alert.id):
                return False
            await self._alerter.store(alert, tx)
            return True

        if await self._database.persist(add_if_new):
            self._alerter.announce(alert)
