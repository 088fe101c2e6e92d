"""One transaction for a batch of jobs: lock their rows, take a pure step for each, write, commit."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from quzenixd.core import lifecycle
from quzenixd.core.job import Job
from quzenixd.core.records import Alert
from quzenixd.core.step import Refused, Step
from quzenixd.core.visit import visit
from quzenixd.core.words import duration
from quzenixd.engine.context import Context
from quzenixd.engine.places import Places
from quzenixd.store import ledger, outbox

_JOBS_AT_ONCE = 1000


class Change(NamedTuple):
    apply: Callable[[Step], Any]
    then: Callable[[Any], object] | None = None  # once committed, with the result or the Refused
    job: Job | None = None  # the definition to go by, if the config has none any more


@dataclass
class Committed:
    steps: list[Step] = field(default_factory=list)
    wake_times: list[float | None] = field(default_factory=list)
    results: list[tuple[Callable[[Any], object], Any]] = field(default_factory=list)
    next_at_locks: list[str] = field(default_factory=list)


class Writer:
    def __init__(self, context: Context, places: Places) -> None:
        self._context, self._places = context, places
        self.accepting = True  # false: results are still written, but nothing is claimed or started
        self.unadopted: set[str] = set()  # jobs whose stored schedule may be older than this config

    async def commit(self, batch: Mapping[str, list[Change]]) -> Committed:
        """The places of the attempts to start are taken when this returns."""
        context, done = self._context, Committed()
        try:
            async with context.database.transaction() as tx:
                stored = await ledger.load(tx, list(batch))
                config, unadopted = context.config, self.unadopted
                jobs = [config.jobs.get(name) or self._unlisted(name, changes) for name, changes in batch.items()]
                locks = {job.lock for job in jobs} | {run.lock for each in stored.values() for run in each.runs}
                turns = await ledger.turns(tx, {lock for lock in locks if lock})
                now, here = context.clock.now(), context.here
                for job, changes in zip(jobs, batch.values(), strict=True):
                    state, runs, _ = stored[job.name]
                    step = Step(job, state, runs, turns, here, now)
                    done.steps.append(step)
                    done.wake_times.append(self._take(step, changes, job.name in config.jobs, unadopted, done))
                await ledger.save(tx, done.steps, stored)
                if turns:
                    done.next_at_locks = await ledger.next_at_locks(
                        tx, {lock for step in done.steps for lock in step.released}
                    )
        except BaseException:
            for step in done.steps:
                self._places.take(step.job.host, -len(step.starts))
            raise
        unadopted.difference_update(batch)
        return done

    def _unlisted(self, name: str, changes: list[Change]) -> Job:
        return next((change.job for change in changes if change.job), None) or self._context.config.job_or_stand_in(
            name
        )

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
            last = ""
            while names := [job.name for job in await ledger.listed(tx, last, _JOBS_AT_ONCE)]:
                stored, last = await ledger.load(tx, names), names[-1]
                steps = [
                    Step(context.config.job_or_stand_in(name), state, runs, {}, context.here, now)
                    for name, (state, runs, _) in stored.items()
                ]
                for step in steps:
                    lifecycle.rewind(step)
                await ledger.save(tx, steps, stored)
            await ledger.rewind(tx, now)
            alert = context.daemon_alert(
                "the clock was set back",
                f"The clock went back by {duration(high_water - now)}, so it must have been wrong. Schedules go on "
                "from the new time, and slots that were recorded under the wrong clock may run again.",
            )
            await outbox.add(tx, [alert])
        return now, alert
