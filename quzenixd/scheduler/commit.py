"""One transaction for a batch of jobs: lock their rows, take a pure step for each, write, commit."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from quzenixd.core import incidents, lifecycle
from quzenixd.core.job import Job
from quzenixd.core.records import Alert
from quzenixd.core.settings import Config
from quzenixd.core.step import Refused, Step, Turns
from quzenixd.core.visit import visit
from quzenixd.core.words import duration
from quzenixd.scheduler.capacity import Places
from quzenixd.scheduler.context import Context
from quzenixd.scheduler.downtime import Uptime
from quzenixd.scheduler.inbox import Batch, Change
from quzenixd.store import job_store, lineage, outbox
from quzenixd.store.database import Connection

_JOBS_AT_ONCE = 1000


@dataclass
class Committed:
    steps: list[Step] = field(default_factory=list)
    wake_times: list[float | None] = field(default_factory=list)
    results: list[tuple[Callable[[Any], object], Any]] = field(default_factory=list)
    next_at_locks: list[str] = field(default_factory=list)


class Writer:
    def __init__(self, context: Context, places: Places, uptime: Uptime) -> None:
        self._context, self._places, self._uptime = context, places, uptime
        self.unattended: set[str] = set()  # jobs that only nodes which are down list
        self._locks_agree_with: Config | None = None
        self._ledger = job_store.Ledger()
        self.accepting = True  # false: results are still written, but nothing is claimed or started
        self.unadopted: set[str] = set()  # jobs whose stored schedule may be older than this config

    async def commit(self, batch: Batch) -> Committed:
        """The places of the attempts to start are taken when this returns."""
        context, done = self._context, Committed()
        try:
            if self._uptime.in_doubt:
                async with context.database.transaction() as tx:
                    checked_at, downtime = context.clock.now(), await self._uptime.check(tx)
                self._uptime.confirm(checked_at, downtime)
            async with context.witnessed_transaction() as tx:
                await job_store.leave_receipts(tx, batch.receipts)
                stored = await self._ledger.load(tx, list(batch.changes))
                config, unadopted = context.config, self.unadopted
                jobs = [
                    config.jobs.get(name) or self._unlisted(name, changes) for name, changes in batch.changes.items()
                ]
                locks = {job.lock for job in jobs} | {run.lock for _, runs in stored for run in runs}
                turns = await job_store.turns(tx, {lock for lock in locks if lock})
                if self._ledger.others_wrote:
                    self._locks_agree_with = None
                if turns and self._locks_agree_with is not config:
                    await self._find_locks_taken(tx, config, turns)
                now, here = context.clock.now(), context.here
                for job, changes, (state, runs) in zip(jobs, batch.changes.values(), stored, strict=True):
                    step = Step(job, state, runs, turns, here, now)
                    done.steps.append(step)
                    done.wake_times.append(self._take(step, changes, job.name in config.jobs, unadopted, done))
                await self._ledger.save(tx, done.steps)
                if turns:
                    done.next_at_locks = await job_store.next_at_locks(
                        tx, {lock for step in done.steps for lock in step.released}
                    )
        except BaseException:
            self._ledger.forget()
            for step in done.steps:
                self._places.take(step.job.host, -len(step.starts))
            raise
        unadopted.difference_update(batch.changes)
        return done

    async def _find_locks_taken(self, tx: Connection, config: Config, turns: dict[str, Turns]) -> None:
        """An attempt keeps the lock that it began with, and also counts for the one that its job has now."""
        self._locks_agree_with = config
        for name, held in await job_store.running_locks(tx):
            job = config.jobs.get(name)
            if job and job.lock and job.lock != held and not job.watched:
                self._locks_agree_with = None
                if job.lock in turns:
                    turns[job.lock].taken = True

    def _unlisted(self, name: str, changes: list[Change]) -> Job:
        remembered = next((change.job for change in changes if change.job), None)
        return remembered or self._context.config.job_or_stand_in(name)

    def _take(
        self, step: Step, changes: list[Change], listed: bool, unadopted: set[str], done: Committed
    ) -> float | None:
        job, state = step.job, step.state
        scheduling = step.here.daemon and listed and job.enabled
        if scheduling and (job.name in unadopted or not state.active):
            lifecycle.adopt(step)
        for apply, then, _ in changes:
            try:
                result = apply(step)
            except Refused as refusal:
                result = refusal
            if then:
                done.results.append((then, result))
        if job.name in self.unattended and state.active and self.accepting and not scheduling:
            state.wake_at = 0
            return incidents.watch_over(step)
        if not (listed and self.accepting):
            state.wake_at = 0  # the rest is for a process that knows the job and is not stopping
            return None
        leased = self._context.clock.steady() < self._context.lease_until
        tending = scheduling or (bool(state.wrapped) and not step.here.daemon)
        wake_at = visit(step, self._places.free(job.host) if leased else 0, tending=tending)
        if step.starts:
            self._places.take(job.host, len(step.starts))
        return wake_at

    async def correct_clock(self) -> tuple[float, Alert | None]:
        """If the record lies far in the future, the clock was wrong. Returns the record's time from here on."""
        context = self._context
        async with context.database.transaction() as tx:
            await tx.serialize(["clock"])
            high_water, now = await job_store.high_water(tx), context.clock.now()
            if high_water - now <= lifecycle.WRONG_CLOCK_SECONDS:
                return high_water, None
            await self._for_every_job(tx, now, lifecycle.rewind)
            await job_store.rewind(tx, now)
            alert = context.daemon_alert(
                "the clock was set back",
                f"The clock went back by {duration(high_water - now)}, so it must have been wrong. Schedules go on "
                "from the new time, and slots that were recorded under the wrong clock may run again.",
            )
            await outbox.add(tx, [alert])
        context.note_downtime(None)
        return now, alert

    async def check_for_restore(self) -> Alert | None:
        """Before anything else is decided. If the database is a copy, its old work is struck out."""
        context, alert = self._context, None
        async with context.database.transaction() as tx:
            witnessed = context.world.witness.read()
            restored = await lineage.is_copy(tx, witnessed)
            await lineage.join(tx, witnessed or context.world.witness.create(context.here.new_id()))
            if restored:
                names = await self._for_every_job(tx, context.clock.now(), lifecycle.restore)
                text = "The database is an older copy, and does not know what has run since, so it starts no old work. "
                if names:
                    text += "These jobs had slots that are now missed, or runs that are now cancelled:\n  "
                text += "\n  ".join(names) or "No job had a slot or a run in that time."
                alert = context.daemon_alert("the database was restored", text)
                await outbox.add(tx, [alert])
        return alert

    async def _for_every_job(self, tx: Connection, now: float, apply: Callable[[Step], bool | None]) -> list[str]:
        context, last, affected = self._context, "", []
        self._ledger.forget()
        while names := [job.name for job in await job_store.listed(tx, last, _JOBS_AT_ONCE)]:
            page, last = job_store.Ledger(), names[-1]
            steps = [
                Step(context.config.job_or_stand_in(state.name), state, runs, {}, context.here, now)
                for state, runs in await page.load(tx, names)
            ]
            affected += [step.state.name for step in steps if apply(step)]
            await page.save(tx, steps)
        return affected
