"""Removes old records a little at a time, between the work that is due."""

from collections import OrderedDict
from collections.abc import Callable

from quzenixd.core.step import Step
from quzenixd.scheduler.context import Bell, Context, until
from quzenixd.store import pruning
from quzenixd.store.database import Connection

_JOBS_AT_ONCE = 20
_LONGEST_YIELD_SECONDS = 3


class Pruner:
    def __init__(self, context: Context, busy: Callable[[], bool]) -> None:
        self._context, self._busy = context, busy
        self._due: OrderedDict[str | None, int] = OrderedDict()  # job (None: the daemon) → runs to keep (0: all)
        self._bell = Bell()
        self._firm_until = 0.0

    def note(self, step: Step) -> None:
        """Finding a job's oldest rows walks all that it keeps, so that is done once for each twentieth of them."""
        job = self._context.config.jobs.get(step.state.name)
        if job is None:  # its keep_runs is not known here, so it keeps all its runs
            if step.alerts:
                self.add(step.state.name)
            return
        keep, records = job.keep_runs, step.state.records
        stride = keep // 20 + 1
        if step.alerts or (records > keep and (step.adopted or records % stride < len(step.changed))):
            self.add(step.state.name, keep)

    def add(self, job: str | None, keep: int = 0) -> None:
        self._due[job] = keep
        self._bell.ring()

    async def finish(self, seconds: float) -> None:
        await until(lambda: not self._due, seconds)

    async def run(self) -> None:
        while True:
            await self._bell.sleep(None)
            while self._due:
                await self._give_way()
                for job in await self._context.persist(self._prune):
                    del self._due[job]

    async def _give_way(self) -> None:
        """To a burst, but not to one after another: the record would outgrow the pruning."""
        clock = self._context.clock
        if self._busy() and clock.steady() >= self._firm_until:
            began = clock.steady()
            await until(lambda: not self._busy(), _LONGEST_YIELD_SECONDS)
            self._firm_until = 2 * clock.steady() - began  # for as long again

    async def _prune(self, tx: Connection) -> list[str | None]:
        """Returns the jobs that are done with."""
        clock, done = self._context.clock, []
        began = clock.steady()
        for (job, keep), _ in list(zip(self._due.items(), range(_JOBS_AT_ONCE), strict=False)):
            await pruning.prune_alerts(tx, job)
            if not (job and keep and await pruning.prune_runs(tx, job, keep)):
                done.append(job)
            if clock.steady() - began > 0.02:
                break
        return done
