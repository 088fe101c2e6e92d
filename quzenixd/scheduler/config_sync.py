"""Brings the stored jobs and the outbox into line with the config, after a start or a reload."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import partial

from quzenixd.alerts.delivery import Delivery
from quzenixd.config.settings import Config, InForce
from quzenixd.core.calendar.schedule import REBOOT
from quzenixd.core.model.decision import Process
from quzenixd.core.model.events import Dropped
from quzenixd.core.model.job import Job
from quzenixd.host.clock import Clock
from quzenixd.host.logs import Log
from quzenixd.host.tasks import Bell
from quzenixd.scheduler.agenda import Agenda
from quzenixd.scheduler.inbox import Inbox
from quzenixd.scheduler.renames import Renames
from quzenixd.store import listings, outbox, scans
from quzenixd.store.database import Connection, Database

# Small enough that a job which comes due meanwhile is not kept waiting.
_READ_AT_ONCE = 2000
_WRITTEN_AT_ONCE = 512


class ConfigSync:
    def __init__(
        self,
        process: Process,
        in_force: InForce,
        database: Database,
        *,
        inbox: Inbox,
        agenda: Agenda,
        delivery: Delivery,
        clock: Clock,
        log: Log,
        draw_id: Callable[[], int],
        renames: Renames,
    ) -> None:
        self._renames = renames
        self._process, self._in_force, self._database = process, in_force, database
        self._inbox, self._agenda, self._delivery = inbox, agenda, delivery
        self._clock, self._log, self._draw_id = clock, log, draw_id
        self.in_line = asyncio.Event()
        self.unsynced: set[str] = set()  # jobs whose stored schedule may be older than this config
        self.unattended: set[str] = set()  # jobs that only nodes which are down have enabled
        self._bell = Bell()

    def reconfigured(self) -> None:
        self.unsynced = _enabled(self._in_force.config)
        self.review()

    def renamed(self, names: dict[str, str]) -> None:
        """Another process has done it, so this config is no newer than what is stored."""
        self.unsynced = {names.get(name, name) for name in self.unsynced}
        self.review()

    def review(self) -> None:
        """Also when another node comes, goes or reloads."""
        self.in_line.clear()
        self._bell.ring()

    async def run(self) -> None:
        while True:
            await self._bell.sleep(None)
            await self._renames.wait_until_settled()
            config = self._in_force.config
            await self._sync(config, self.unsynced)
            if config is self._in_force.config:
                self.in_line.set()

    async def readdress_alerts(self, channels_elsewhere: Collection[str] = ()) -> None:
        """Alerts for a channel that is gone move to their job's present ones, and refused ones get another try."""
        await self._database.persist(partial(self._readdress, channels_elsewhere))

    async def _sync(self, config: Config, unsynced: set[str]) -> None:
        enabled = _enabled(config)
        others = await self._database.persist(partial(self._exchange_listings, config, enabled))
        self.unattended = others.jobs - others.jobs_on_live_nodes - enabled - config.former_names.keys()
        for name in sorted(self.unattended):
            self._agenda.wake(name)
        await self.readdress_alerts(others.channels_on_live_nodes)
        self._delivery.wake_all()

        scheduled = await self._compare_rows(config, unsynced)
        # A job that was disabled before it was removed may still have a run by hand waiting.
        waiting = await self._database.persist(scans.waiting_for_a_daemon)
        dropped = ((scheduled - enabled) | (waiting - config.jobs.keys())) - others.jobs
        if dropped and self._database.shared:  # another node may have renamed a job meanwhile
            dropped -= (await self._database.persist(partial(self._exchange_listings, config, enabled))).jobs
        if config is not self._in_force.config:
            return  # the next round sees to it
        await self._commit(sorted(dropped), Dropped)
        await self._commit([name for name in config.jobs if name in unsynced], None)  # each commit syncs these

    async def _compare_rows(self, config: Config, unsynced: set[str]) -> set[str]:
        """Puts the jobs that are as stored on the agenda. Returns those that the database has as scheduled."""
        scheduled, last = set(), ""
        while rows := await self._database.persist(partial(scans.jobs_after, name=last, most=_READ_AT_ONCE)):
            last = rows[-1].name
            for row in rows:
                if row.scheduled:
                    scheduled.add(row.name)
                job = config.jobs.get(row.name)
                if job and _is_as_stored(job, row):
                    unsynced.discard(row.name)
                if job and row.wake_at is not None and row.name not in unsynced:
                    self._agenda.wake(row.name, row.wake_at)
        return scheduled

    async def _commit(self, names: list[str], event: type[Dropped] | None) -> None:
        for start in range(0, len(names), _WRITTEN_AT_ONCE):
            for name in names[start : start + _WRITTEN_AT_ONCE]:
                self._inbox.submit(name, event(self._draw_id()) if event else None)
            await self._inbox.flush()

    async def _exchange_listings(self, config: Config, enabled: set[str], tx: Connection) -> listings.Others:
        if not self._database.shared:
            return listings.Others(set(), set(), set())
        ours = listings.Listing(
            enabled | config.outdated_names.keys(), config.jobs.keys() - enabled, set(config.routes.channels)
        )
        return await listings.exchange(tx, self._process.owner, self._process.node, ours)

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
        await outbox.recall(tx, self._clock.now())


def _enabled(config: Config) -> set[str]:
    return {name for name, job in config.jobs.items() if job.enabled}


def _is_as_stored(job: Job, row: scans.JobSummary) -> bool:
    if not row.scheduled or REBOOT in row.schedule:  # that is always looked at, since the boot may be a new one
        return False
    stored = (row.digest, row.schedule, row.timezone, row.grace_seconds)
    return stored == (job.digest, job.slots.text, job.timezone.key, job.grace_seconds)
