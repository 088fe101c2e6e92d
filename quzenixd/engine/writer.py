"""One transaction for a batch of jobs: lock their rows, take a pure step for each, write, commit."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from quzenixd.core import lifecycle
from quzenixd.core.job import Job
from quzenixd.core.records import Alert
from quzenixd.core.step import Refused, Step
from quzenixd.core.visit import visit
from quzenixd.core.words import duration
from quzenixd.engine.context import Context
from quzenixd.engine.inbox import Batch, Change
from quzenixd.engine.places import Places
from quzenixd.store import ledger, outbox

_JOBS_AT_ONCE = 1000


@dataclass
class Committed:
    steps: list[Step] = field(default_factory=list)
    wake_times: list[float | None] = field(default_factory=list)
    results: list[tuple[Callable[[Any], object], Any]] = field(default_factory=list)
    next_at_locks: list[str] = field(default_factory=list)


class Writer:
    def __init__(self, context: Context, places: Places) -> None:
        self._context, self._places = context, places
        self._ledger = ledger.Ledger()
        self.accepting = True  # false: results are still written, but nothing is claimed or started
        self.unadopted: set[str] = set()  # jobs whose stored schedule may be older than this config

    async def commit(self, batch: Batch) -> Committed:
        """The places of the attempts to start are taken when this returns."""
        context, done = self._context, Committed()
        try:
            async with context.database.transaction() as tx:
                await ledger.leave_receipts(tx, batch.receipts)
                stored = await self._ledger.load(tx, list(batch.changes))
                config, unadopted = context.config, self.unadopted
                jobs = [
                    config.jobs.get(name) or self._unlisted(name, changes) for name, changes in batch.changes.items()
                ]
                locks = {job.lock for job in jobs} | {run.lock for _, runs in stored for run in runs}
                turns = await ledger.turns(tx, {lock for lock in locks if lock})
                now, here = context.clock.now(), context.here
                for job, changes, (state, runs) in zip(jobs, batch.changes.values(), stored, strict=True):
                    step = Step(job, state, runs, turns, here, now)
                    done.steps.append(step)
                    done.wake_times.append(self._take(step, changes, job.name in config.jobs, unadopted, done))
                await self._ledger.save(tx, done.steps)
                if turns:
                    done.next_at_locks = await ledger.next_at_locks(
                        tx, {lock for step in done.steps for lock in step.released}
                    )
        except BaseException:
            self._ledger.forget()
            for step in done.steps:
                self._places.take(step.job.host, -len(step.starts))
            raise
        unadopted.difference_update(batch.changes)
        return done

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
            high_water, now = await ledger.high_water(tx), context.clock.now()
            if high_water - now <= lifecycle.WRONG_CLOCK_SECONDS:
                return high_water, None
            self._ledger.forget()
            last = ""
            while names := [job.name for job in await ledger.listed(tx, last, _JOBS_AT_ONCE)]:
                page, last = ledger.Ledger(), names[-1]
                steps = [
                    Step(context.config.job_or_stand_in(state.name), state, runs, {}, context.here, now)
                    for state, runs in await page.load(tx, names)
                ]
                for step in steps:
                    lifecycle.rewind(step)
                await page.save(tx, steps)
            await ledger.rewind(tx, now)
            alert = context.daemon_alert(
                "the clock was set back",
                f"The clock went back by {duration(high_water - now)}, so it must have been wrong. Schedules go on "
                "from the new time, and slots that were recorded under the wrong clock may run again.",
            )
            await outbox.add(tx, [alert])
        return now, alert
