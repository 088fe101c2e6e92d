"""Makes the names in a config and those in the record agree, before anything is decided about a job."""

import asyncio
import math
from collections.abc import Mapping
from typing import NamedTuple

from quzenixd.config.renames import as_recorded
from quzenixd.config.settings import Config, InForce
from quzenixd.core.model.decision import Process
from quzenixd.core.model.job import Job
from quzenixd.core.model.names import Names
from quzenixd.core.policy import renaming
from quzenixd.core.policy.renaming import NamingFacts, Outlook
from quzenixd.host.clock import Clock
from quzenixd.host.presence import Presence
from quzenixd.host.tasks import Wakeup
from quzenixd.store import history, listings, owners, renames
from quzenixd.store.database import Connection, Database
from quzenixd.store.job_store import JobStore


class Settled(NamedTuple):
    outlook: Outlook
    renamed: dict[str, str]  # since this process last looked, by it or by another
    config_is_new: bool


async def foresee(database: Database, config: Config, previous: Mapping[str, Job], now: float) -> Outlook:
    """Returns what a daemon would do with this config. It changes nothing."""
    async with database.reading() as tx:
        facts = await renames.facts(tx, config.jobs, previous, config.node if database.shared else None)
    return renaming.foresee(config.jobs, previous, facts, now)


class Renames:
    """Only a config that is new to a process renames a job. Otherwise two nodes could undo each other for ever."""

    def __init__(
        self,
        process: Process,
        in_force: InForce,
        database: Database,
        store: JobStore,
        presence: Presence,
        clock: Clock,
        wakeup: Wakeup,
    ) -> None:
        """`wakeup` is that of the loop, which calls `settle` between its commits."""
        self._process, self._in_force, self._database, self._store = process, in_force, database, store
        self._presence, self._clock, self._wakeup = presence, clock, wakeup
        self.written = in_force.config  # with the names that its files have
        self._is_new = True
        self._previous: Mapping[str, Job] = {}  # the jobs in force before it
        self.names: Names | None = None  # as they were last read
        self._in_force_at: int | None = None  # the last rename that a daemon's config knows of
        self._settled = asyncio.Event()
        store.awaits_names = True

    @property
    def pending(self) -> bool:
        return self._store.awaits_names

    def follow_upgrade(self, earlier: Mapping[str, Job]) -> None:
        """Takes only the jobs that are gone, since a call of `wrap` may have kept a config that no daemon ran."""
        self._previous = {name: job for name, job in earlier.items() if name not in self.written.jobs}

    def put_in_force(self, config: Config) -> None:
        """If the config has other names than the last one, nothing is decided until `settle` has seen it."""
        if not self._is_new and _keys(config) != _keys(self.written):
            self._is_new, self._previous = True, self._in_force.config.jobs
            self._in_force_at = None
            self._look_again()
        self.written = config
        self._in_force.config = as_recorded(config, self.names, self._in_force_at) if self.names else config

    async def wait_until_settled(self) -> None:
        """Waits until the names are settled, and also finds what other nodes have renamed."""
        if self._database.shared and await self._database.persist(renames.last) != self._store.last_rename:
            self._look_again()
        while self.pending:
            self._settled.clear()
            await self._settled.wait()

    async def settle(self) -> Settled:
        """Brings the names into line with the record.

        After an error it can be called again, whether or not its commit took effect.
        """
        config, is_new = self.written, self._is_new
        self._store.forget()
        async with self._database.transaction() as tx:
            outlook = await self._apply(tx, config) if is_new else Outlook(await renames.names(tx))
            known = await self._last_rename_known_to(tx, config, outlook.names) if is_new else None
        renamed = outlook.names.since(self.names.last) if self.names else outlook.moves
        self.names, self._store.last_rename = outlook.names, outlook.names.last
        if is_new and config is self.written and self._process.daemon:
            self._in_force_at = known
        self._in_force.config = as_recorded(self.written, outlook.names, self._in_force_at)
        if config is self.written:
            self._is_new, self._previous, self._store.awaits_names = False, {}, False
            self._settled.set()
        return Settled(outlook, renamed, is_new)

    def _look_again(self) -> None:
        self._store.awaits_names = True
        self._wakeup.wake()

    async def _apply(self, tx: Connection, config: Config) -> Outlook:
        facts, outlook = await self._foresee(tx, config)
        if not outlook.changes_the_record:
            return outlook
        if not self._process.daemon and await self._daemon_runs_here(tx):
            return Outlook(facts.names)  # the config is not in force until that daemon reloads
        await renames.lock_all_jobs(tx)
        facts, outlook = await self._foresee(tx, config)
        await renames.write(tx, facts, outlook)
        if self._database.shared and outlook.moves:
            await listings.rename(tx, outlook.moves, self._process.node if self._process.daemon else None)
        return outlook

    async def _last_rename_known_to(self, tx: Connection, config: Config, names: Names) -> int:
        """A node can start with a config that is older than what the others have done since."""
        doubts = renaming.in_doubt(config.jobs, names) if self._database.shared else []
        states = await history.jobs(tx, [name for _, *pair in doubts for name in pair])
        return renaming.last_rename_known_to(config.jobs, names, states)

    async def _foresee(self, tx: Connection, config: Config) -> tuple[NamingFacts, Outlook]:
        process = self._process
        facts = await renames.facts(tx, config.jobs, self._previous, process.node if self._database.shared else None)
        return facts, renaming.foresee(config.jobs, self._previous, facts, self._clock.now(), daemon=process.daemon)

    async def _daemon_runs_here(self, tx: Connection) -> bool:
        daemons = [owner for owner in await owners.live(tx) if owner.role == "daemon"]
        return any(self._presence.silence(owner.id) not in (None, math.inf) for owner in daemons)


def _keys(config: Config) -> dict[str, str | None]:
    return {name: job.renamed_from for name, job in config.jobs.items()}
