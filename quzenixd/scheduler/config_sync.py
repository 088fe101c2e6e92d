"""Brings the stored jobs and the outbox into line with the config, after a start or a reload."""

import asyncio
from functools import partial

from quzenixd.config.settings import Config, InForce
from quzenixd.core.calendar.schedule import REBOOT
from quzenixd.core.model.job import Job
from quzenixd.host.tasks import Wakeup
from quzenixd.scheduler.agenda import Agenda
from quzenixd.scheduler.inbox import Inbox
from quzenixd.scheduler.readdressing import Readdresser
from quzenixd.scheduler.removals import Removals
from quzenixd.scheduler.renames import Renames
from quzenixd.store import scans
from quzenixd.store.database import Database

_READ_AT_ONCE = 2000  # so that a job which comes due meanwhile is not kept waiting


class ConfigSync:
    def __init__(
        self,
        in_force: InForce,
        database: Database,
        inbox: Inbox,
        agenda: Agenda,
        renames: Renames,
        removals: Removals,
        readdresser: Readdresser,
    ) -> None:
        self._in_force, self._database, self._inbox, self._agenda = in_force, database, inbox, agenda
        self._renames, self._removals, self._readdresser = renames, removals, readdresser
        self.in_line = asyncio.Event()
        self.unsynced: set[str] = set()  # jobs whose stored schedule may be older than this config
        self.unattended: set[str] = set()  # jobs that only nodes which are down have enabled
        self._wakeup = Wakeup()

    def reconfigured(self) -> None:
        self.unsynced = set(self._in_force.config.enabled_jobs)
        self.review()

    def renamed(self, names: dict[str, str]) -> None:
        """Follows a rename that another process has made, so this config is no newer than what is stored."""
        self.unsynced = {names.get(name, name) for name in self.unsynced}
        self.review()

    def review(self) -> None:
        """Has the config compared with the record again.

        This is also needed when another node comes, goes or reloads.
        """
        self.in_line.clear()
        self._wakeup.wake()

    async def run(self) -> None:
        while True:
            await self._wakeup.sleep(None)
            await self._renames.wait_until_settled()
            config = self._in_force.config
            await self._sync(config, self.unsynced)
            if config is self._in_force.config:
                self.in_line.set()

    async def readdress_alerts(self) -> None:
        """Readdresses the waiting alerts, which is all of the sync that a process other than a daemon does."""
        await self._readdresser.readdress()

    async def _sync(self, config: Config, unsynced: set[str]) -> None:
        others = await self._removals.exchange_listings(config)
        self.unattended = others.jobs - others.jobs_on_live_nodes - config.enabled_jobs - config.former_names.keys()
        for name in sorted(self.unattended):
            self._agenda.wake(name)
        await self._readdresser.readdress(others.channels_on_live_nodes)

        scheduled = await self._compare_rows(config, unsynced)
        await self._removals.drop(config, scheduled, others)
        # These need no event, since any commit syncs them.
        await self._inbox.submit_in_turns([(name, None) for name in config.jobs if name in unsynced])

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


def _is_as_stored(job: Job, row: scans.StoredSchedule) -> bool:
    if not row.scheduled or REBOOT in row.schedule:  # that is always looked at, since the boot may be a new one
        return False
    if row.digest != job.digest:
        return False
    # A job's channels and windows can change while its definition does not, and 2.0.0 stored none.
    stored = (row.schedule, row.timezone, row.grace_seconds, row.notify, row.windows)
    return stored == (job.slots.text, job.timezone.key, job.grace_seconds, ",".join(job.notify), job.stored_windows)
