"""Records what attempts run with. It works behind them, and writes only what differs from the job's last row."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

from quzenixd import __version__
from quzenixd.config.settings import InForce
from quzenixd.core.model.decision import Process
from quzenixd.core.model.fingerprints import File, Fingerprint
from quzenixd.core.model.job import Job
from quzenixd.core.model.runs import Run
from quzenixd.errors import Unavailable
from quzenixd.execution.fingerprinter import Fingerprinter
from quzenixd.holder.messages import Launch
from quzenixd.host.clock import Clock
from quzenixd.host.tasks import Tasks, until
from quzenixd.store import fingerprints
from quzenixd.store.database import Database

_AT_ONCE = 100  # so that a job which comes due meanwhile is not kept waiting
_LONGEST_WAIT_SECONDS = 2


class _Start(NamedTuple):
    job: Job
    launch: Launch | None
    since: float
    began: float  # by this machine's clock


class _Known(NamedTuple):
    """This is as much of a job's last row as can change while the process lives."""

    exact_digest: int | None  # None if the row is outdated
    files: tuple[File, ...]


class FingerprintKeeper:
    def __init__(
        self,
        fingerprinter: Fingerprinter | None,
        process: Process,
        in_force: InForce,
        database: Database,
        tasks: Tasks,
        clock: Clock,
        give_way: Callable[[], Awaitable[None]],
    ) -> None:
        """With no `fingerprinter` it records nothing. `give_way` returns once a burst of starts is over."""
        self._fingerprinter, self._process, self._in_force = fingerprinter, process, in_force
        self._database, self._tasks, self._clock, self._give_way = database, tasks, clock, give_way
        self._known: dict[str, _Known] = {}
        self._starts: list[_Start] = []
        self._unwritten: Counter[str] = Counter()

    def note(self, job: Job, run: Run, launch: Launch | None) -> None:
        """Takes note of a start. A burst passes here, so a request whose definition is known costs one look-up."""
        known = self._known.get(job.name)
        is_known_request = known and known.exact_digest == job.exact_digest and job.host is not None and not launch
        if is_known_request or not self._fingerprinter:
            return
        if not self._unwritten:
            self._tasks.spawn(self._work(self._fingerprinter))
        since = run.started_at if run.state == "running" and run.started_at else self._clock.now()
        self._starts.append(_Start(job, launch, since, time.time()))
        self._unwritten[job.name] += 1

    def reconfigured(self) -> None:
        """A job that has left the config may be forgotten, and lose its rows."""
        jobs = self._in_force.config.jobs
        self._known = {name: known for name, known in self._known.items() if name in jobs}

    async def wait_for(self, job: str | None = None) -> None:
        """Waits a little for the job's fingerprints to be written or, with None, for all."""
        await until(lambda: job not in self._unwritten if job else not self._unwritten, _LONGEST_WAIT_SECONDS)

    async def _work(self, fingerprinter: Fingerprinter) -> None:
        while self._unwritten:
            await self._give_way()
            await asyncio.sleep(0)
            batch, self._starts = self._starts[:_AT_ONCE], self._starts[_AT_ONCE:]
            with suppress(Unavailable):  # then the job's next attempt is noted in its place
                await self._record(fingerprinter, batch)
            for start in batch:
                self._unwritten[start.job.name] -= 1
                if not self._unwritten[start.job.name]:
                    del self._unwritten[start.job.name]

    async def _record(self, fingerprinter: Fingerprinter, batch: list[_Start]) -> None:
        known, rows = await self._recall(fingerprinter, batch), {}
        for start, files in zip(batch, await self._files(fingerprinter, batch, known), strict=True):
            name, now_known = start.job.name, _Known(start.job.exact_digest, files)
            if known.get(name) != now_known:
                known[name] = now_known
                present_name = self._in_force.config.former_names.get(name, name)
                rows[present_name, start.since] = self._fingerprint(fingerprinter, start.job, files)
        if rows:
            async with self._database.transaction() as tx:
                await fingerprints.add(tx, self._process.node, rows, self._clock.now())
        self._known |= known

    async def _recall(self, fingerprinter: Fingerprinter, batch: list[_Start]) -> dict[str, _Known]:
        jobs = {start.job.name: start.job for start in batch}
        known = {name: self._known[name] for name in jobs if name in self._known}
        if len(known) == len(jobs):
            return known
        async with self._database.reading() as tx:
            stored = await fingerprints.latest(tx, self._process.node, sorted(jobs.keys() - known.keys()))
        for name, last in stored.items():
            if last.key_id == fingerprinter.key_id:
                present = (self._process.boot_id, __version__, fingerprinter.exact_definition_of(jobs[name]))
                is_current = (last.boot_id, last.version, last.exact_definition) == present
                known[name] = _Known(jobs[name].exact_digest if is_current else None, last.files)
        return known

    async def _files(
        self, fingerprinter: Fingerprinter, batch: list[_Start], known: dict[str, _Known]
    ) -> list[tuple[File, ...]]:
        if not any(start.job.commands for start in batch):
            return [()] * len(batch)
        from quzenixd.execution.program_files import Errand

        errands = [
            Errand(job, launch, began, known[job.name].files if job.name in known else ())
            for job, launch, _, began in batch
        ]
        return await fingerprinter.files_of(errands, self._in_force.config.masker)

    def _fingerprint(self, fingerprinter: Fingerprinter, job: Job, files: tuple[File, ...]) -> Fingerprint:
        return Fingerprint(
            key_id=fingerprinter.key_id,
            definition=job.digest,
            keys=fingerprinter.keys_of(job, self._in_force.config.masker),
            boot_id=self._process.boot_id,
            booted_at=round(self._clock.now() - self._clock.steady(), 3),
            version=__version__,
            files=files,
            exact_definition=fingerprinter.exact_definition_of(job),
        )
