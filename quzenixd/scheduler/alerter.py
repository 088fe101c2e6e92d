"""Raises alerts: about jobs, and about quzenixd itself."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Protocol

from quzenixd.alerts.routes import channel_of
from quzenixd.config.settings import InForce
from quzenixd.core.model.alerts import Alert, LostSlots
from quzenixd.core.model.decision import Decision
from quzenixd.core.model.domain_events import IncidentNotification, Notification
from quzenixd.core.model.ids import as_uuid
from quzenixd.core.model.job import Job
from quzenixd.core.policy import routing
from quzenixd.host.clock import Clock
from quzenixd.scheduler import needs
from quzenixd.scheduler.channel_names import ChannelNames
from quzenixd.scheduler.daemon_incidents import DaemonIncidents
from quzenixd.scheduler.environment import Role
from quzenixd.scheduler.lost_slots import LostSlotsReporter
from quzenixd.scheduler.stand_ins import channels_of
from quzenixd.store import outbox, pruning
from quzenixd.store.database import Connection, Database
from quzenixd.text import alerts, daemon_alerts, lost_slots
from quzenixd.text.alerts import Sender
from quzenixd.text.daemon_alerts import Notice

if TYPE_CHECKING:
    from quzenixd.text.report import Summary


class Announcer(Protocol):
    def announce(self, alert: Alert) -> None:
        """Has a committed alert delivered."""


class Alerter:
    def __init__(
        self,
        role: Role,
        in_force: InForce,
        database: Database,
        delivery: Announcer,
        clock: Clock,
        draw_id: Callable[[], int],
        names: ChannelNames,
    ) -> None:
        self._role, self._in_force, self._database = role, in_force, database
        self._delivery, self._clock, self._draw_id, self._names = delivery, clock, draw_id, names
        self.incidents = DaemonIncidents(in_force, database, self.adding, self.alert, self.announce)
        self.lost_slots = LostSlotsReporter(
            in_force, database, self.adding, clock, self._about_lost_slots, self.announce, waits=role.daemon
        )

    @property
    def sender(self) -> Sender:
        config = self._in_force.config
        return Sender(config.node, self._role.cli_options, config.web.public_url if config.web else None)

    def alert(self, notice: Notice) -> Alert:
        channels = self._in_force.config.daemon_notify
        return daemon_alerts.compose(notice, as_uuid(self._draw_id()), self.sender, self._clock.now(), channels)

    @asynccontextmanager
    async def adding(
        self, tx: Connection, quiet_until: outbox.QuietUntil = outbox.never_quiet
    ) -> AsyncIterator[list[Alert]]:
        """Yields a list, whose alerts go into the outbox when the block ends.

        Renamed channels are followed before the block, since that may read or lock rows which have their names.
        """
        await self._names.follow_renames(tx)
        added: list[Alert] = []
        yield added
        await outbox.add_once(tx, added, quiet_until)

    async def add_for_jobs(
        self, tx: Connection, notifications: Sequence[tuple[Notification, Job, Decision]], now: float
    ) -> list[Alert]:
        """Routes what decisions have reported, and puts it into the outbox."""
        if not notifications:
            return []
        config, held_until = self._in_force.config, dict[str, float | None]()

        def quiet_until(alert: Alert, route: str) -> float | None:
            return held_until.get(alert.id) or config.routes.quiet_until(alert, route, now)

        async with self.adding(tx, quiet_until) as added:
            added += await self._routed(tx, notifications, now)
            for alert, (_, job, _) in zip(added, notifications, strict=True):
                if job.name not in config.jobs:
                    held_until[alert.id] = routing.quiet_until(alert, job.quiet, None, now)
        return added

    async def _routed(
        self, tx: Connection, notifications: Sequence[tuple[Notification, Job, Decision]], now: float
    ) -> list[Alert]:
        config = self._in_force.config
        later = [each for each, _, _ in notifications if isinstance(each, IncidentNotification)]
        later = [each for each in later if each.alert_id != each.incident.id]
        told = await outbox.told(tx, [each.incident.id for each in later if each.is_the_end])
        # An incident stays in its group whatever becomes of the config, or its alerts could pass each other.
        groups = await outbox.groups_of(tx, [each.incident.id for each in later])

        routed = []
        for each, job, decision in notifications:
            is_the_end = isinstance(each, IncidentNotification) and each.is_the_end
            left_undone = await needs.left_undone(tx, config, job.name) if is_the_end else []
            alert = alerts.compose(each, job, decision, self.sender, now, config.behind(job.name), left_undone)
            earlier = [name for name in map(channel_of, told.get(alert.incident or "", ())) if name in config.channels]
            if not isinstance(each, IncidentNotification):
                alert.channels = channels_of(self._in_force, job, decision.state.notify)
            elif each.kind in ("closed", "standing_by"):
                alert.channels = tuple(dict.fromkeys(earlier))
            else:
                also = earlier if alert.ends_incident else []
                alert.channels = tuple(dict.fromkeys([*routing.channels(job, each), *also]))
            if alert.event == "warning":
                alert.channels = config.routes.calm(alert.channels)
            if alert.incident and not decision.state.wrapped:  # nothing may be there to send a digest for `wrap`
                alert.alert_group = groups.setdefault(alert.incident, config.routes.groups.get(job.name))
            routed.append(alert)
        return routed

    def _about_lost_slots(self, lost: Sequence[LostSlots], channels: tuple[str, ...]) -> Alert:
        jobs = [self._in_force.config.job_or_stand_in(each.job) for each in lost]
        alert = lost_slots.compose(lost, jobs, as_uuid(self._draw_id()), self.sender, self._clock.now())
        alert.channels = channels
        return alert

    def report(self, summary: "Summary", channels: tuple[str, ...]) -> Alert:
        from quzenixd.text.report import compose  # which few configs need

        return compose(summary, as_uuid(self._draw_id()), self.sender, self._clock.now(), channels)

    async def store(self, alert: Alert, tx: Connection) -> None:
        """Stores an alert that is about no job."""
        async with self.adding(tx) as added:
            added.append(alert)
        await pruning.prune_alerts(tx, None)

    def announce(self, alert: Alert) -> None:
        self._delivery.announce(alert)
