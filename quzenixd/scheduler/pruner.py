"""Removes old records a little at a time, between the work that is due."""

from collections import OrderedDict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from math import ceil

from quzenixd.core.model.alerts import Alert
from quzenixd.core.model.decision import Decision, JobSnapshot
from quzenixd.host.clock import Clock
from quzenixd.host.tasks import Wakeup, until
from quzenixd.scheduler.output_sweeper import OutputSweeper
from quzenixd.store import pruning
from quzenixd.store.database import Connection, Database

_JOBS_AT_ONCE = 500
_JOBS_IN_A_QUERY = 10
_RUNS_IN_A_QUERY = 10_000
_RUNS_AT_ONCE = 1000
_RUNS_OF_ONE_JOB = 500
_USUAL_SEARCH_SECONDS = 0.015
_LONGEST_SEARCH_SECONDS = 1


class Pruner:
    def __init__(
        self, database: Database, clock: Clock, wait_for_quiet: Callable[[], Awaitable[None]], sweeper: OutputSweeper
    ) -> None:
        self._sweeper = sweeper
        self._database, self._clock, self._wait_for_quiet = database, clock, wait_for_quiet
        self._due: OrderedDict[str, int | None] = OrderedDict()  # job → runs to keep, or None to prune only alerts
        self._wakeup = Wakeup()

    def note(self, before: JobSnapshot, decisions: Sequence[Decision]) -> None:
        """Finding a job's oldest rows walks all that it keeps, so that is done once for each twentieth of them."""
        after, keep = decisions[-1].state, before.job.keep_runs
        if after.records <= keep or not before.listed:  # a job that is not in the config keeps all its runs
            return
        stride = keep // 20 + 1
        grown = after.records // stride > before.state.records // stride
        run_ended = after.records % stride == 0 and after.last_run_at != before.state.last_run_at
        if grown or run_ended or after.digest != before.state.digest:
            self._due[after.name] = keep
            self._wakeup.wake()

    def note_alert(self, alert: Alert) -> None:
        if alert.job:
            self._due.setdefault(alert.job, None)
            self._wakeup.wake()

    async def finish(self, seconds: float) -> None:
        await until(lambda: not self._due, seconds)

    async def run(self) -> None:
        while True:
            await self._wakeup.sleep(None)
            while self._due:
                await self._wait_for_quiet()
                for job in await self._database.persist(partial(self._prune, asked_at=self._clock.steady())):
                    del self._due[job]
                self._sweeper.note_pruning()

    async def _prune(self, tx: Connection, asked_at: float) -> list[str]:
        """Returns the jobs that are done with. Their runs go together, since they share pages on the disk.

        It may search for as long as it waited for its turn. Otherwise an overloaded daemon, whose commits are long,
        would add runs faster than they go.
        """
        began, done = self._clock.steady(), []
        seconds = min(max(began - asked_at, _USUAL_SEARCH_SECONDS), _LONGEST_SEARCH_SECONDS)
        old: list[int] = []
        for batch in _batches(list(islice(self._due.items(), _JOBS_AT_ONCE))):
            for job in await pruning.with_too_many_alerts(tx, list(batch)):
                await pruning.prune_alerts(tx, job)
            keeps = {job: keep for job, keep in batch.items() if keep is not None}
            most = min(_RUNS_OF_ONE_JOB, ceil((_RUNS_AT_ONCE - len(old)) / len(batch)))
            found = await pruning.old_runs(tx, keeps, most)
            old += chain(*found.values())
            done += [job for job in batch if len(found.get(job, ())) < most]
            if len(old) >= _RUNS_AT_ONCE or self._clock.steady() - began > seconds:
                break
        await pruning.remove_runs(tx, old)
        return done


def _batches(due: Sequence[tuple[str, int | None]]) -> Iterator[dict[str, int | None]]:
    """Each query waits for a busy loop, so one covers several jobs, unless they keep many runs to walk through."""
    batch: dict[str, int | None] = {}
    for job, keep in due:
        batch[job] = keep
        if len(batch) == _JOBS_IN_A_QUERY or sum(filter(None, batch.values())) >= _RUNS_IN_A_QUERY:
            yield batch
            batch = {}
    if batch:
        yield batch
