"""Has the outbox delivered, and tells `Health` of what has reached nobody."""

from quzenixd.alerts.delivery import Delivery
from quzenixd.config.settings import Config, InForce
from quzenixd.core.policy import routing
from quzenixd.scheduler.channel_names import ChannelNames
from quzenixd.scheduler.environment import Role
from quzenixd.scheduler.health import Health
from quzenixd.scheduler.monitoring.duty import AfterCommit, Poll
from quzenixd.store import dispatch, outbox, scans
from quzenixd.store.database import Connection


class BacklogWatch:
    def __init__(self, role: Role, in_force: InForce, delivery: Delivery, health: Health, names: ChannelNames) -> None:
        self._names = names
        self._role, self._in_force, self._delivery, self._health = role, in_force, delivery, health

    async def check(self, tx: Connection, poll: Poll) -> AfterCommit:
        if self._role.daemon or (self._role.sends_backlog and not poll.renewal.others):
            await self._names.follow_renames(tx)
        backlog = await outbox.backlog(tx)
        if backlog.channels:
            await dispatch.release_from_the_dead(tx)

        config, incident = self._in_force.config, None
        if self._role.daemon and not config.channels:
            incident = await _oldest_unheard_incident(tx, config, poll.now)

        def act() -> None:
            if self._role.sends_backlog:
                self._delivery.wake(backlog.channels)
            self._health.note_unheard(backlog.oldest_unheard, incident)

        return act


async def _oldest_unheard_incident(tx: Connection, config: Config, now: float) -> tuple[float, str] | None:
    """Returns since when a channel would have had it, if there were one, and its job."""
    unheard = []
    for name, wrapped, incident in await scans.open_incidents(tx):
        job = config.template if wrapped else config.jobs.get(name)
        if job is None or job.log_is_enough or incident.healed or incident.acked_until > now:
            continue
        due_at = routing.hold_end(incident.since, [job.quiet] if job.quiet else [], incident.since)
        unheard.append((due_at, name))
    return min(unheard, default=None)
