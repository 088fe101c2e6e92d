"""The outbox of a drill: the daemon's own routing and stages, on a virtual clock and a database in memory.

It hands no message to a channel, and takes each for accepted.
"""

from collections.abc import Mapping
from itertools import count
from math import inf

from quzenixd.alerts.channels.channel import Channel, Sent
from quzenixd.alerts.holds import Holds
from quzenixd.alerts.stages import Claimed, Stages
from quzenixd.config.settings import Config, InForce
from quzenixd.core.model.alerts import Alert
from quzenixd.core.plan.drill import DrillStage, Told
from quzenixd.host.clock import Clock
from quzenixd.scheduler.alerter import Alerter
from quzenixd.scheduler.channel_names import ChannelNames
from quzenixd.scheduler.environment import Role
from quzenixd.scheduler.lost_slots import GATHERING_SECONDS
from quzenixd.store import dispatch, extract
from quzenixd.store.database import Connection
from quzenixd.store.extract import Extract
from quzenixd.store.sqlite import empty_database
from quzenixd.store.tables import JOBS


class _VirtualClock(Clock):
    time = 0.0

    def now(self) -> float:
        return self.time


class DrillOutbox:
    def __init__(self, config: Config) -> None:
        self._routes, self._clock, self._database = config.routes, _VirtualClock(), empty_database()
        self._channels: Mapping[str, Channel] = config.channels
        role, in_force, draw_id = Role(daemon=True), InForce(config), count().__next__
        names = ChannelNames(in_force, keyed_digest=str)  # nothing of a drill is kept
        self._alerter = Alerter(role, in_force, self._database, self, self._clock, draw_id, names)
        self._due_at = dict.fromkeys(config.channels, inf)
        self._lost_due_at = inf
        self.told: list[Told] = []

    @property
    def next_at(self) -> float:
        return min([self._lost_due_at, *self._due_at.values()])

    async def begin(self, record: Extract, now: float) -> None:
        async with self._database.transaction() as tx:
            await extract.write_outbox(tx, record)
            for name in self._channels:
                await Holds(tx, name, self._routes, now).review()
                self._due_at[name] = now

    async def work(self, stage: DrillStage, now: float) -> None:
        """Takes what the stage has reported, and delivers all that is due."""
        self._clock.time = now
        async with self._database.transaction() as tx:
            await tx.write_rows(JOBS.upsert, [JOBS.row(state) for state in stage.changed.values()])
            for alert in await self._alerter.add_for_jobs(tx, stage.notifications, now):
                self.announce(alert)
            if stage.lost:
                await self._alerter.lost_slots.note(tx, stage.lost, now)
                self._lost_due_at = min(self._lost_due_at, now + GATHERING_SECONDS)
        stage.changed, stage.notifications, stage.lost = {}, [], []

        if self._lost_due_at <= now:
            self._lost_due_at = now + max(await self._alerter.lost_slots.send_if_due(), GATHERING_SECONDS)
        async with self._database.transaction() as tx:
            for name in self._channels:
                while self._due_at[name] <= now:
                    self._due_at[name] = await self._send_next(tx, name, now)

    async def close(self) -> None:
        await self._database.close()

    def announce(self, alert: Alert) -> None:
        self._due_at.update(dict.fromkeys(alert.channels, self._clock.time))

    async def _send_next(self, tx: Connection, name: str, now: float) -> float:
        """Returns when the channel next has something to do."""
        stages = Stages(tx, name, self._channels[name], now)
        found = await stages.claim(self._routes, "drill", tried=False, hurried=False)
        if found is None:
            return await dispatch.next_due_at(tx, name, now) or inf
        if not isinstance(found, Claimed):
            return now + found
        await stages.note_sent(found, Sent())
        self.told += [Told(now, name, alert.event, alert.job) for alert in found.batch.alerts]
        return now
