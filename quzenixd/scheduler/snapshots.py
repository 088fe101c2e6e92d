"""Locks the rows of a batch of jobs, and reads all that their decisions depend on."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from quzenixd.config.settings import Config, InForce
from quzenixd.core.model.decision import JobSnapshot, LockQueue
from quzenixd.core.model.events import AttemptEnded, Configured, EndPinged, Event, StartPinged, StartRequested, Tick
from quzenixd.core.model.job import Job
from quzenixd.core.model.job_state import JobState
from quzenixd.scheduler import bursts, earlier_jobs, needs
from quzenixd.scheduler.chains import Chains
from quzenixd.scheduler.config_sync import ConfigSync
from quzenixd.scheduler.stand_ins import with_its_windows
from quzenixd.store import history, job_store, locks, scans
from quzenixd.store.database import Connection
from quzenixd.store.job_store import JobStore


class BatchSnapshot(NamedTuple):
    config: Config
    unsynced: set[str]
    jobs: list[tuple[JobSnapshot, list[Event]]]  # the last event of each is its Tick
    lock_queues: dict[str, LockQueue]


class SnapshotReader:
    def __init__(
        self, in_force: InForce, store: JobStore, chains: Chains, config_sync: ConfigSync, draw_id: Callable[[], int]
    ) -> None:
        self._in_force, self._store, self._chains = in_force, store, chains
        self._config_sync, self._draw_id = config_sync, draw_id
        self._locks_agree_with: Config | None = None

    async def read(self, tx: Connection, batch: dict[str, list[Event]]) -> BatchSnapshot:
        """Permits and the lock queues change from job to job, so the jobs' snapshots do not have them yet."""
        stored = await self._store.load(tx, list(batch))
        config, unsynced = self._in_force.config, self._config_sync.unsynced
        jobs = [
            config.jobs.get(name) or _unlisted(config, state, events)
            for (name, events), (state, _) in zip(batch.items(), stored, strict=True)
        ]
        queues = await self._lock_queues(tx, config, jobs, stored)
        progress = {}
        for state, _ in stored:
            if state.root_run or state.series:
                progress[state.name] = await self._chains.progress(tx, state)
        needed = await needs.read(tx, config, jobs)
        # This comes after the progress, since a result that is taken but not yet decided would be a gap in its chain.
        results = {}
        if self._chains.jobs_with_results:
            results = await self._chains.take_results(tx, [state for state, _ in stored])

        snapshots = []
        for job, events, (state, runs) in zip(jobs, batch.values(), stored, strict=True):
            if runs and events:
                events = await bursts.with_receipts(tx, job, runs, events)
            if job.name in results:
                events = [*events, *results[job.name]]
            tick = Tick(self._draw_id(), configured=job.name in unsynced and not events)
            if job.name in unsynced and events:
                events = [Configured(self._draw_id()), *events]
            listed, unattended = job.name in config.jobs, job.name in self._config_sync.unattended
            before = JobSnapshot(job, state, runs, listed=listed, unattended=unattended)
            if job.name in progress:
                before = replace(before, chain_progress=progress[job.name][0], next_rerun=progress[job.name][1])
            if job.name in unsynced and listed:
                before = await self._chains.with_former_chain(tx, before)
            if job.watched and (rids := _rids(events)):
                before = replace(before, ended_runs=await scans.ended_runs_with_keys(tx, job.name, rids))
            if events and (keys := _request_keys(events)):
                before = replace(before, ended_runs=await history.runs_of_requests(tx, job.name, keys))
            if job.needs:
                slots = earlier_jobs.slots_that_may_start(before, events)
                chains = [await needs.with_old_files(tx, config, job, needed[name], slots) for name in job.needs]
                before = replace(before, needed=chains)
            if job.after:
                before = replace(before, earlier=await earlier_jobs.for_commit(tx, config, before, events))
            if events and any(map(_may_have_read_files, events)):
                before = replace(before, file_sources=await earlier_jobs.file_sources(tx, config, events))
            snapshots.append((before, [*events, tick]))
        return BatchSnapshot(config, unsynced, snapshots, queues)

    async def _lock_queues(
        self, tx: Connection, config: Config, jobs: list[Job], stored: list[job_store.Stored]
    ) -> dict[str, LockQueue]:
        if self._store.others_wrote:
            self._locks_agree_with = None
        names = {job.lock for job in jobs if job.lock}
        names.update(run.lock for _, runs in stored for run in runs if run.lock)
        if not names:
            return {}
        queues = await locks.queues(tx, names)
        if self._locks_agree_with is not config:
            # An attempt keeps the lock that it began with, and also counts for the one that its job has now.
            taken = set()
            for name, held in await locks.of_running_attempts(tx):
                job = config.jobs.get(name)
                if job and job.lock and job.lock != held and not job.watched:
                    taken.add(job.lock)
            for name in taken & names:
                queues[name] = replace(queues[name], taken=True)
            self._locks_agree_with = None if taken else config
        return queues


def _may_have_read_files(event: Event) -> bool:
    return isinstance(event, AttemptEnded) and bool(event.job.after or event.job.needs)


def _rids(events: list[Event]) -> list[str]:
    return [event.rid for event in events if isinstance(event, StartPinged | EndPinged) and event.rid]


def _request_keys(events: list[Event]) -> list[str]:
    return [event.request_key for event in events if isinstance(event, StartRequested) and event.request_key]


def _unlisted(config: Config, state: JobState, events: list[Event]) -> Job:
    for event in events:
        if isinstance(event, AttemptEnded):
            return event.job
    return with_its_windows(config, config.job_or_stand_in(state.name), state)
