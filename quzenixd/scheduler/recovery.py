"""Makes the record and the attempts in flight agree again, after a crash, a freeze or a commit of unknown fate."""

import asyncio
from functools import partial

from quzenixd.core import lifecycle, runs
from quzenixd.core.job import Command
from quzenixd.core.records import Attempt, Run
from quzenixd.execution.runner import Runner
from quzenixd.scheduler.context import Context
from quzenixd.scheduler.inbox import Change
from quzenixd.scheduler.loop import Scheduler
from quzenixd.store import history, job_store
from quzenixd.store.database import Connection

_LONGEST_HOLD_SECONDS = 3
Orphan = tuple[Run, Attempt | None]  # with the receipt of its attempt, if that had succeeded


class Recovery:
    def __init__(self, context: Context, scheduler: Scheduler, runner: Runner) -> None:
        self._context, self._scheduler, self._runner = context, scheduler, runner
        self.only: set[str] = set()  # the jobs that a command, unlike a daemon, is concerned with
        self._under_way: set[str] = set()

    async def find_orphans(self, tx: Connection, owned: list[Run], alive: set[str]) -> list[Orphan]:
        """Call this in a transaction, so that no commit is between its end and the launch of its attempts."""
        orphans = await self._ours_to_recover(tx, owned, alive)
        ended = await history.attempts(tx, orphans) if orphans else {}
        return [(run, next((each for each in ended[run.seq] if each.number == run.attempt), None)) for run in orphans]

    async def _ours_to_recover(self, tx: Connection, owned: list[Run], alive: set[str]) -> list[Run]:
        here, flights = self._context.here, self._runner.flights
        orphans = [
            run
            for run in owned
            if run.owner not in alive
            or (run.owner == here.owner and run.state == "running" and (run.id, run.attempt) not in flights)
        ]
        if not here.daemon:
            # A dead holder of a shared lock would keep a wrapped command waiting for ever.
            locks = {job.lock for name in self.only if (job := self._context.config.jobs.get(name)) and job.lock}
            return [run for run in orphans if run.job in self.only or run.lock in locks]
        unlisted = [run.job for run in orphans if run.job not in self._context.config.jobs]
        # A node that lists the job knows its retry policy.
        theirs = await job_store.listed_elsewhere(tx, unlisted) if unlisted and self._context.database.shared else set()
        return [run for run in orphans if run.job not in theirs]

    def reconcile(self, owned: list[Run], orphans: list[Orphan]) -> None:
        mine = {(run.id, run.attempt): run for run in owned if run.owner == self._context.here.owner}
        for key, flight in self._runner.flights.items():
            if key in mine:
                self._runner.cancel_if_asked(mine[key])
            else:
                self._runner.stop(flight, "interrupted", "another process took the run over", grace=0)
        for run, receipt in orphans:
            if run.id not in self._under_way:
                self._under_way.add(run.id)
                self._scheduler.hold(run.job)
                self._context.spawn(self._take_over(run, receipt))

    def lease_lost(self) -> None:
        """Another node may soon take these runs over, and by then they must have ended here."""
        if running := sum(flight.cancellable and not flight.stopped for flight in self._runner.flights.values()):
            self._context.log.error("lease_lost", running=running)
        grace = self._context.config.lock_timeout_seconds / 6
        self._runner.interrupt_all("the node could not renew its lease", grace)

    async def _take_over(self, run: Run, receipt: Attempt | None) -> None:
        """The job is held meanwhile, or a slot would be skipped behind a run that is about to end."""
        release = partial(self._scheduler.release, run.job)
        # But not for long: the run's row holds back starts by itself, and slots and deadlines must go on.
        patience = asyncio.get_running_loop().call_later(_LONGEST_HOLD_SECONDS, lambda: released.append(release()))
        released: list[None] = []
        if run.state == "running":
            apply = partial(runs.report, claim=run, attempt=receipt or await self._interrupt(run))
        else:
            apply = partial(runs.abandon, claim=run)
        self._scheduler.submit(run.job, Change(apply, lambda _: self._under_way.discard(run.id)))
        patience.cancel()
        if not released:
            release()

    async def _interrupt(self, run: Run) -> Attempt:
        context = self._context
        action = context.config.job_or_stand_in(run.job).action
        grace = action.kill_grace_seconds if isinstance(action, Command) else 0
        await context.world.end_leftovers(run, grace, partial(self._runner.note_stuck, run))
        return lifecycle.interrupted(run.started_at, context.clock.now(), "interrupted: quzenixd died or froze")
