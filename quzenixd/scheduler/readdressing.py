"""Brings the outbox into line with the channels that the config has."""

from collections import defaultdict
from collections.abc import Collection
from functools import partial

from quzenixd.alerts.delivery import Delivery
from quzenixd.config.settings import Config, InForce
from quzenixd.host.clock import Clock
from quzenixd.host.logs import Log
from quzenixd.scheduler.channel_names import ChannelNames
from quzenixd.store import history, outbox
from quzenixd.store.database import Connection, Database


class Readdresser:
    def __init__(
        self,
        in_force: InForce,
        database: Database,
        delivery: Delivery,
        clock: Clock,
        log: Log,
        names: ChannelNames,
    ) -> None:
        self._in_force, self._database, self._delivery = in_force, database, delivery
        self._clock, self._log, self._names = clock, log, names

    async def readdress(self, channels_elsewhere: Collection[str] = ()) -> None:
        """A renamed channel keeps all that it had, and alerts for one that is gone move to their job's present ones.

        Refused alerts get another try.
        """
        await self._database.persist(partial(self._readdress, channels_elsewhere))
        self._delivery.wake_all()

    async def _readdress(self, channels_elsewhere: Collection[str], tx: Connection) -> None:
        await self._names.note(tx)
        config, reason = self._in_force.config, "the channel was removed"
        dropped: dict[str, list[int]] = defaultdict(list)
        stranded = await outbox.stranded(tx, {*config.routes.channels, *channels_elsewhere})
        states = await history.jobs(
            tx, sorted({each.job for each in stranded if each.job and each.event == "escalated"})
        )
        moved, steps = [], {}
        for each in stranded:
            dropped[each.channel].append(each.alert)
            if each.event == "escalated":
                incident = states[each.job].incident if each.job in states else None
                steps[each.incident] = max(incident.escalations if incident else 0, 1)
            moved += [each._replace(channel=to) for to in _heirs(config, each, steps.get(each.incident, 0))]
        for channel, alerts in dropped.items():
            await outbox.settle(tx, channel, alerts, "dropped", self._clock.now(), reason)
            self._log.warning("alert_dropped", channel=channel, count=len(alerts), reason=reason)
        await outbox.readdress(tx, moved)
        await outbox.retry_at_once(tx)


def _heirs(config: Config, alert: outbox.Stranded, steps_reached: int) -> tuple[str, ...]:
    """Returns the channels that would get such an alert if it were raised now."""
    if alert.job:
        job = config.job_or_stand_in(alert.job)
        channels = (*job.notify, *(name for step in job.escalate[:steps_reached] for name in step.notify))
        return config.routes.calm(channels) if alert.event == "warning" else channels
    if alert.event == "report" and config.report:
        return config.report.notify
    if alert.event in ("report", "missed"):
        return config.routes.calm(config.daemon_notify or config.template.notify or tuple(config.channels))
    return config.daemon_notify
