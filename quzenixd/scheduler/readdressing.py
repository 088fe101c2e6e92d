"""Brings the outbox into line with the channels that the config has."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import partial

from quzenixd.alerts.delivery import Delivery
from quzenixd.alerts.routes import route_name
from quzenixd.config.settings import Config, InForce
from quzenixd.host.clock import Clock
from quzenixd.host.logs import Log
from quzenixd.scheduler import endpoint_watch
from quzenixd.store import history, outbox, receivers
from quzenixd.store.database import Connection, Database


class Readdresser:
    def __init__(
        self,
        in_force: InForce,
        database: Database,
        delivery: Delivery,
        clock: Clock,
        log: Log,
        keyed_digest: Callable[[str], str],
    ) -> None:
        self._in_force, self._database, self._delivery = in_force, database, delivery
        self._clock, self._log, self._keyed_digest = clock, log, keyed_digest

    async def readdress(self, channels_elsewhere: Collection[str] = ()) -> None:
        """A renamed channel keeps all that it had, and alerts for one that is gone move to their job's present ones.

        Refused alerts get another try.
        """
        await self._database.persist(partial(self._readdress, channels_elsewhere))
        self._delivery.wake_all()

    async def _follow_renames(self, tx: Connection) -> None:
        """A new channel that reaches those whom a vanished one reached is that one."""
        channels, key_id = self._in_force.config.channels, self._keyed_digest("")
        before = await receivers.read(tx, key_id)
        digests = {name: digest for name, digest in before.items() if name in channels}
        gone = {name: digest for name, digest in sorted(before.items()) if name not in channels}
        for name, channel in sorted(channels.items()):
            if channel.fault or not channel.address:  # a secret is lacking, so it is not known whom it reaches
                continue
            digests[name] = self._keyed_digest(channel.address)
            former = next((each for each, digest in gone.items() if digest == digests[name]), None)
            if former and name not in before:
                del gone[former]
                await _rename(tx, former, name, channel.recipients)
        if digests != before:
            await receivers.write(tx, key_id, digests)

    async def _readdress(self, channels_elsewhere: Collection[str], tx: Connection) -> None:
        await self._follow_renames(tx)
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


async def _rename(tx: Connection, former: str, name: str, recipients: Sequence[str]) -> None:
    for old, new in [(former, name), *((route_name(former, each), route_name(name, each)) for each in recipients)]:
        await receivers.rename_route(tx, old, new)
        await endpoint_watch.follow_rename(tx, old, new)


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
