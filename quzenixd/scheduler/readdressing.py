"""Brings the outbox into line with the channels that the config has."""

from collections import defaultdict
from collections.abc import Collection
from functools import partial

from quzenixd.alerts.delivery import Delivery
from quzenixd.config.settings import InForce
from quzenixd.host.clock import Clock
from quzenixd.host.logs import Log
from quzenixd.store import outbox
from quzenixd.store.database import Connection, Database


class Readdresser:
    def __init__(self, in_force: InForce, database: Database, delivery: Delivery, clock: Clock, log: Log) -> None:
        self._in_force, self._database, self._delivery = in_force, database, delivery
        self._clock, self._log = clock, log

    async def readdress(self, channels_elsewhere: Collection[str] = ()) -> None:
        """Alerts for a channel that is gone move to their job's present ones, and refused ones get another try."""
        await self._database.persist(partial(self._readdress, channels_elsewhere))
        self._delivery.wake_all()

    async def _readdress(self, channels_elsewhere: Collection[str], tx: Connection) -> None:
        config, reason = self._in_force.config, "the channel was removed"
        dropped: dict[str, list[int]] = defaultdict(list)
        moved, escalated = [], set()
        for each in await outbox.stranded(tx, {*config.routes.channels, *channels_elsewhere}):
            dropped[each.channel].append(each.alert)
            job = config.job_or_stand_in(each.job or "")
            present = list(job.notify if each.job else config.daemon_notify)
            if each.event == "escalated" or each.incident in escalated:
                escalated.add(each.incident)
                present += [name for step in job.escalate[:1] for name in step.notify]
            moved += [each._replace(channel=to) for to in present]
        for channel, alerts in dropped.items():
            await outbox.settle(tx, channel, alerts, "dropped", self._clock.now(), reason)
            self._log.warning("alert_dropped", channel=channel, count=len(alerts), reason=reason)
        await outbox.readdress(tx, moved)
        await outbox.retry_at_once(tx)
