"""Decides for each job of a batch, and writes what differs."""

from msgspec.structs import replace

from quzenixd.config.settings import Config
from quzenixd.core.decide import decide
from quzenixd.core.model.decision import JobSnapshot, Moment, PassLock, Start
from quzenixd.core.model.domain_events import Notification, SlotsLost
from quzenixd.core.model.events import Event
from quzenixd.scheduler import actions
from quzenixd.scheduler.alerter import Alerter
from quzenixd.scheduler.capacity import Capacity
from quzenixd.scheduler.chains import Chains
from quzenixd.scheduler.commit import Commit, JobChange
from quzenixd.scheduler.moments import Moments
from quzenixd.scheduler.snapshots import BatchSnapshot, SnapshotReader
from quzenixd.store import job_store, locks
from quzenixd.store.database import Connection
from quzenixd.store.job_store import JobStore
from quzenixd.store.lineage import NodeLine


class CommitWriter:
    def __init__(
        self,
        snapshots: SnapshotReader,
        moments: Moments,
        store: JobStore,
        capacity: Capacity,
        chains: Chains,
        alerter: Alerter,
        line: NodeLine,
    ) -> None:
        self._snapshots, self._moments, self._store, self._line = snapshots, moments, store, line
        self._capacity, self._chains, self._alerter = capacity, chains, alerter

    async def write(self, tx: Connection, commit: Commit) -> None:
        """A result, its retry time, its counter and its alerts share this transaction."""
        await job_store.leave_receipts(tx, commit.plan.receipts)
        batch = await self._snapshots.read(tx, commit.plan.to_decide)
        config, commit.unsynced = batch.config, batch.unsynced
        moment = self._moments.now()
        self._decide(commit, batch, moment)
        await self._store.save(tx, [change.decisions for change in commit.changes], moment.time)
        await actions.record(tx, commit.changes, moment.time)
        commit.alerts = await self._alerter.add_for_jobs(tx, commit.notifications, moment.time)
        if commit.lost:
            commit.alerts += await self._alerter.lost_slots.note(tx, commit.lost, moment.time)
        await self._follow_chains(tx, commit, config)
        commit.to_wake += await locks.next_jobs(tx, sorted(commit.passed_locks))
        await self._line.note_commit(tx, commit.event_id, moment.time)

    def confirm(self, commit: Commit) -> None:
        """Brings the hints in memory up to a commit that has taken effect."""
        self._line.confirm_commit()
        commit.unsynced.difference_update(commit.plan.to_decide)
        self._chains.jobs_with_results.difference_update(commit.plan.to_decide)
        self._chains.jobs_with_results.update(commit.got_results)

    def _decide(self, commit: Commit, batch: BatchSnapshot, moment: Moment) -> None:
        may_start, queues = self._moments.may_start(), batch.lock_queues
        for snapshot, events in batch.jobs:
            job = snapshot.job
            permits = self._capacity.free(job.host) if may_start else 0
            before = replace(snapshot, lock_queue=queues[job.lock] if job.lock else None, free_permits=permits)
            change = _decide_in_turn(before, events, moment)
            if job.lock and (queue := change.decisions[-1].lock_queue):
                queues[job.lock] = queue
            self._add(commit, change)

    async def _follow_chains(self, tx: Connection, commit: Commit, config: Config) -> None:
        if config.children or self._chains.configs_differ or not all(each.before.listed for each in commit.changes):
            decided = [(change.before.job, change.decisions) for change in commit.changes]
            commit.got_results = await self._chains.post_results(tx, decided)
        for change in commit.changes:
            job, last = change.before.job, change.decisions[-1]
            if last.state.series:
                await self._chains.keep_series(tx, job.name, change.decisions)
            if job.after or last.state.root_run or last.state.former_parent or not change.before.listed:
                commit.to_wake += self._chains.heads_to_wake(job, change.events, last)

    def _add(self, commit: Commit, change: JobChange) -> None:
        job = change.before.job
        commit.changes.append(change)
        for decision in change.decisions:
            for effect in decision.effects:
                if isinstance(effect, Start):
                    self._capacity.take(job.host)
                    commit.starts.append((job, effect))
                elif isinstance(effect, PassLock):
                    commit.passed_locks.add(effect.lock)
            for domain_event in decision.domain_events:
                if isinstance(domain_event, Notification):
                    commit.notifications.append((domain_event, job, decision))
                elif isinstance(domain_event, SlotsLost):
                    commit.lost.append((domain_event, job, decision))


def _decide_in_turn(before: JobSnapshot, events: list[Event], moment: Moment) -> JobChange:
    decisions = [decide(before, events[0], moment)]
    for event in events[1:]:
        last = decisions[-1]
        snapshot = replace(before, state=last.state, runs=last.runs, lock_queue=last.lock_queue)
        decisions.append(decide(snapshot, event, moment))
    return JobChange(before, events, decisions)
