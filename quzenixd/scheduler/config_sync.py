"""Brings the stored jobs and the outbox into line with the config, after a start or a reload."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from quzenixd.alerts.delivery import Notifier
from quzenixd.core import lifecycle
from quzenixd.core.job import Job
from quzenixd.core.settings import Config
from quzenixd.core.step import Step
from quzenixd.scheduler.context import Bell, Context
from quzenixd.scheduler.inbox import Change
from quzenixd.scheduler.loop import Scheduler
from quzenixd.store import job_store, listings, outbox
from quzenixd.store.database import Connection

# Small enough that a job which comes due meanwhile is not kept waiting.
_READ_AT_ONCE = 2000
_WRITTEN_AT_ONCE = 256


class Roster:
    def __init__(self, context: Context, scheduler: Scheduler, notifier: Notifier) -> None:
        self._context, self._scheduler, self._notifier = context, scheduler, notifier
        self.in_line = asyncio.Event()
        self._bell = Bell()

    def reconfigured(self) -> None:
        self._scheduler.writer.unadopted = {name for name, job in self._context.config.jobs.items() if job.enabled}
        self.review()

    def review(self) -> None:
        """Also when another node comes, goes or reloads: a job is removed when no node lists it."""
        self.in_line.clear()
        self._bell.ring()

    async def run(self) -> None:
        while True:
            await self._bell.sleep(None)
            config = self._context.config
            await self._align(config, self._scheduler.writer.unadopted)
            if config is self._context.config:
                self.in_line.set()

    async def _align(self, config: Config, unadopted: set[str]) -> None:
        context = self._context
        others = await context.persist(partial(self._exchange_listings, config))
        elsewhere = others.jobs
        enabled = {name for name, job in config.jobs.items() if job.enabled}
        self._scheduler.writer.unattended = unattended = elsewhere - others.jobs_on_live_nodes - enabled
        for name in sorted(unattended):
            self._scheduler.wake(name, 0)
        await context.persist(partial(readdress_alerts, context, others.channels_on_live_nodes))
        self._notifier.wake(config.channels)
        removed, last = [], ""
        while rows := await context.persist(partial(job_store.listed, after=last, most=_READ_AT_ONCE)):
            last = rows[-1].name
            for row in rows:
                job = config.jobs.get(row.name)
                if job and job.enabled and _unchanged(job, row):
                    unadopted.discard(row.name)
                elif row.active > row.wrapped and not (job and job.enabled) and row.name not in elsewhere:
                    removed.append(row.name)
                if job and row.wake_at is not None and row.name not in unadopted:
                    self._scheduler.wake(row.name, row.wake_at)
        # A job that was disabled before it was removed may still have a run by hand waiting.
        waiting = await context.persist(job_store.waiting_for_a_daemon)
        removed += [name for name in waiting if name not in config.jobs and name not in elsewhere]
        await self._apply(removed, partial(self._retire, config))
        await self._apply([name for name in config.jobs if name in unadopted], lambda _: None)  # a visit adopts

    def _retire(self, config: Config, step: Step) -> None:
        if config is self._context.config:  # or a later reload may have brought it back
            lifecycle.retire(step)

    async def _apply(self, names: list[str], apply: Callable[[Step], None]) -> None:
        for start in range(0, len(names), _WRITTEN_AT_ONCE):
            for name in names[start : start + _WRITTEN_AT_ONCE]:
                self._scheduler.submit(name, Change(apply))
            await self._scheduler.flush()

    async def _exchange_listings(self, config: Config, tx: Connection) -> listings.Others:
        if not self._context.database.shared:
            return listings.Others(set(), set(), set())
        enabled = {name for name, job in config.jobs.items() if job.enabled}
        ours = listings.Listing(enabled, config.jobs.keys() - enabled, set(config.channels))
        return await listings.exchange(tx, self._context.here.owner, self._context.here.node, ours)


def _unchanged(job: Job, row: job_store.Listed) -> bool:
    """An @reboot job is always looked at, since the boot may be a new one."""
    same = (row.digest, row.schedule, row.timezone) == (job.digest, job.slots.text, job.timezone.key)
    return same and row.grace_seconds == job.grace_seconds and row.active > row.wrapped and row.schedule != "@reboot"


async def readdress_alerts(context: Context, channels_elsewhere: set[str], tx: Connection) -> None:
    """Alerts for a channel that is gone move to their job's present ones, and refused ones get another try."""
    config = context.config
    dropped: dict[str, list[int]] = defaultdict(list)
    moved = []
    for alert, channel, name in await outbox.stranded(tx, {*config.channels, *channels_elsewhere}):
        dropped[channel].append(alert)
        moved += [(alert, to) for to in (config.jobs[name].notify if name in config.jobs else config.channels)]
    for channel, alerts in dropped.items():
        await outbox.settle(tx, channel, alerts, "dropped", context.clock.now(), "the channel was removed")
        context.log.warning("alert_dropped", channel=channel, count=len(alerts), reason="the channel was removed")
    await outbox.readdress(tx, moved)
    await outbox.recall(tx)
