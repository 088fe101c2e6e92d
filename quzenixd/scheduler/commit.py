"""One transaction for a batch of jobs: lock their rows, decide for each, write what differs, commit."""

from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec.structs import replace

from quzenixd.config.settings import Config, InForce
from quzenixd.core.decide import decide
from quzenixd.core.model.decision import Decision, JobSnapshot, LockQueue, Moment, PassLock, Process, Start
from quzenixd.core.model.events import AttemptEnded, Configured, EndPinged, Event, StartPinged, StartRequested, Tick
from quzenixd.core.model.happenings import News, SlotsLost
from quzenixd.core.model.job import Job
from quzenixd.core.model.records import Alert, Downtime
from quzenixd.host.clock import Clock
from quzenixd.scheduler import bursts, earlier_jobs
from quzenixd.scheduler.capacity import Capacity
from quzenixd.scheduler.chains import Chains
from quzenixd.scheduler.config_sync import ConfigSync
from quzenixd.scheduler.downtime import Downtimes
from quzenixd.scheduler.health import Health
from quzenixd.scheduler.lease import Lease
from quzenixd.scheduler.notices import Notices
from quzenixd.store import commits, history, job_store, locks, scans
from quzenixd.store.database import Connection, Database
from quzenixd.store.job_store import JobStore


class Change(Struct):
    """One job's part in a commit."""

    before: JobSnapshot
    events: list[Event]  # the last is its Tick
    decisions: list[Decision]  # one for each event


@dataclass
class Commit:
    plan: bursts.Plan
    unsynced: set[str]  # the set of its config, which it takes its jobs out of
    changes: list[Change] = field(default_factory=list)
    starts: list[tuple[Job, Start]] = field(default_factory=list)  # each has taken a place
    news: list[tuple[News, Job, Decision]] = field(default_factory=list)
    lost: list[tuple[SlotsLost, Job, Decision]] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    passed_locks: set[str] = field(default_factory=set)
    to_wake: list[str] = field(default_factory=list)  # their turn at a lock has come, or a chain may have ended
    got_news: list[str] = field(default_factory=list)  # from a parent

    @property
    def event_id(self) -> int:
        """Of one of its events, by which the database knows the commit."""
        if self.changes:
            return self.changes[-1].events[-1].id
        return next(iter(self.plan.to_postpone.values())).id


class Committer:
    def __init__(
        self,
        process: Process,
        in_force: InForce,
        database: Database,
        store: JobStore,
        *,
        capacity: Capacity,
        bursts: bursts.Bursts,
        lease: Lease,
        health: Health,
        downtimes: Downtimes,
        config_sync: ConfigSync,
        chains: Chains,
        notices: Notices,
        clock: Clock,
        draw_id: Callable[[], int],
    ) -> None:
        self._process, self._in_force, self._database, self._store = process, in_force, database, store
        self._capacity, self._bursts, self._lease, self._health = capacity, bursts, lease, health
        self._downtimes, self._config_sync, self._notices = downtimes, config_sync, notices
        self._chains, self._clock, self._draw_id = chains, clock, draw_id
        self._in_doubt: Commit | None = None
        self._locks_agree_with: Config | None = None

    @property
    def wants_turn_within(self) -> float | None:
        """Seconds, if it has work of its own left."""
        if not self._bursts.has_postponed:
            return None
        return bursts.QUIET_SECONDS if self._bursts.under_way() else 0

    async def commit(self, events: dict[str, list[Event]]) -> Commit:
        """After Unavailable, `find_out` has to say what became of it before there is another."""
        downtime = await self._downtimes.latest()
        commit = Commit(self._bursts.plan(events), self._config_sync.unsynced)
        if not any(commit.plan):
            return commit
        written = False
        try:
            async with self._database.witnessed_transaction() as tx:
                await self._write(tx, commit, downtime)
                written = True
        except BaseException:
            self._store.forget()
            if written:
                self._in_doubt = commit
            else:
                self._give_back_places(commit.starts)
            raise
        return self._confirmed(commit)

    async def find_out(self) -> Commit | None:
        """The commit that raised an error, if it took effect all the same."""
        commit, owner = self._in_doubt, self._process.owner
        if commit is None:
            return None
        async with self._database.witnessed_transaction() as tx:
            took_effect = await commits.took_effect(tx, owner, commit.event_id)
            claims = {run.claim for run in await scans.owned_runs(tx)}
        self._in_doubt = None
        # If this process was away for long, another may have taken a run over.
        lost = [each for each in commit.starts if not took_effect or each[1].run.claim not in claims]
        self._give_back_places(lost)
        commit.starts = [each for each in commit.starts if each not in lost]
        return self._confirmed(commit) if took_effect else None

    def _confirmed(self, commit: Commit) -> Commit:
        self._bursts.confirm(commit.plan, len(commit.starts))
        commit.unsynced.difference_update(commit.plan.to_decide)
        self._chains.jobs_with_news.difference_update(commit.plan.to_decide)
        self._chains.jobs_with_news.update(commit.got_news)
        return commit

    def _give_back_places(self, starts: list[tuple[Job, Start]]) -> None:
        for job, _ in starts:
            self._capacity.release(job.host)

    async def _write(self, tx: Connection, commit: Commit, downtime: Downtime | None) -> None:
        """A result, its retry time, its counter and its alerts share this transaction."""
        batch = commit.plan.to_decide
        await job_store.leave_receipts(tx, commit.plan.receipts)
        stored = await self._store.load(tx, list(batch))
        config, commit.unsynced = self._in_force.config, self._config_sync.unsynced
        jobs = [config.jobs.get(name) or _unlisted(config, name, events) for name, events in batch.items()]
        queues = await self._lock_queues(tx, config, jobs, stored)
        progress = {
            state.name: await self._chains.progress(tx, state) for state, _ in stored if state.chain or state.series
        }
        # Only now, since news that is taken but not yet decided would be a gap in its chain.
        news = await self._chains.take_news(tx, [state for state, _ in stored]) if self._chains.jobs_with_news else {}
        moment = Moment(self._clock.now(), self._process, self._health.stopping, downtime)
        may_start = self._lease.is_held()
        for job, events, (state, runs) in zip(jobs, batch.values(), stored, strict=True):
            if runs and events:
                events = await bursts.with_receipts(tx, job, runs, events)
            if job.name in news:
                events = [*events, *news[job.name]]
            unsynced = job.name in commit.unsynced
            tick = Tick(self._draw_id(), configured=unsynced and not events)
            if unsynced and events:
                events = [Configured(self._draw_id()), *events]
            before = JobSnapshot(
                job,
                state,
                runs,
                lock_queue=queues[job.lock] if job.lock else None,
                free_places=self._capacity.free(job.host) if may_start else 0,
                listed=job.name in config.jobs,
                unattended=job.name in self._config_sync.unattended,
            )
            if job.name in progress:
                before = replace(before, chain=progress[job.name][0], next_rerun=progress[job.name][1])
            if job.watched and (rids := _rids(events)):
                before = replace(before, ended_runs=await scans.ended_runs_with_keys(tx, job.name, rids))
            if events and (keys := _request_keys(events)):
                before = replace(before, ended_runs=await history.runs_of_requests(tx, job.name, keys))
            if job.after:
                before = replace(before, earlier=await earlier_jobs.for_commit(tx, config, before, events))
            change = _decide_in_turn(before, [*events, tick], moment)
            if job.lock and (queue := change.decisions[-1].lock_queue):
                queues[job.lock] = queue
            self._add(commit, change)
        await self._store.save(tx, [change.decisions for change in commit.changes], moment.time)
        commit.alerts = await self._notices.add_for_jobs(tx, commit.news, moment.time)
        if commit.lost:
            commit.alerts += await self._notices.lost_slots.note(tx, commit.lost, moment.time)
        await self._follow_chains(tx, commit, config)
        commit.to_wake += await locks.next_jobs(tx, sorted(commit.passed_locks))
        await commits.note(tx, self._process.owner, commit.event_id)

    async def _follow_chains(self, tx: Connection, commit: Commit, config: Config) -> None:
        if config.children or self._chains.configs_differ or not all(each.before.listed for each in commit.changes):
            decided = [(change.before.job, change.decisions) for change in commit.changes]
            commit.got_news = await self._chains.post_news(tx, decided)
        for change in commit.changes:
            job, last = change.before.job, change.decisions[-1]
            if last.state.series:
                await self._chains.keep_series(tx, job.name, change.decisions)
            if job.after or last.state.chain:
                commit.to_wake += self._chains.heads_to_wake(job, change.events, last)

    def _add(self, commit: Commit, change: Change) -> None:
        job = change.before.job
        commit.changes.append(change)
        for decision in change.decisions:
            for effect in decision.effects:
                if isinstance(effect, Start):
                    self._capacity.take(job.host)
                    commit.starts.append((job, effect))
                elif isinstance(effect, PassLock):
                    commit.passed_locks.add(effect.lock)
            for happening in decision.happenings:
                if isinstance(happening, News):
                    commit.news.append((happening, job, decision))
                elif isinstance(happening, SlotsLost):
                    commit.lost.append((happening, job, decision))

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


def _decide_in_turn(before: JobSnapshot, events: list[Event], moment: Moment) -> Change:
    decisions = [decide(before, events[0], moment)]
    for event in events[1:]:
        last = decisions[-1]
        snapshot = replace(before, state=last.state, runs=last.runs, lock_queue=last.lock_queue)
        decisions.append(decide(snapshot, event, moment))
    return Change(before, events, decisions)


def _rids(events: list[Event]) -> list[str]:
    return [event.rid for event in events if isinstance(event, StartPinged | EndPinged) and event.rid]


def _request_keys(events: list[Event]) -> list[str]:
    return [event.request_key for event in events if isinstance(event, StartRequested) and event.request_key]


def _unlisted(config: Config, name: str, events: list[Event]) -> Job:
    for event in events:
        if isinstance(event, AttemptEnded):
            return event.job
    return config.job_or_stand_in(name)
