"""Makes the record and the attempts in flight agree again, after a crash, a freeze or a commit of unknown fate."""

from functools import partial

from quzenixd.core import lifecycle, runs
from quzenixd.core.job import Command
from quzenixd.core.records import Run
from quzenixd.engine.context import Context
from quzenixd.engine.runner import Runner
from quzenixd.engine.scheduler import Scheduler
from quzenixd.engine.writer import Change
from quzenixd.store import ledger
from quzenixd.store.database import Connection

_KILL_GRACE_SECONDS = 10


class Recovery:
    def __init__(self, context: Context, scheduler: Scheduler, runner: Runner) -> None:
        self._context, self._scheduler, self._runner = context, scheduler, runner
        self.only: set[str] = set()  # the jobs that a command, unlike a daemon, is concerned with
        self._under_way: set[str] = set()

    async def find_orphans(self, tx: Connection, owned: list[Run], alive: set[str]) -> list[Run]:
        """Call this in a transaction, so that no commit is between its end and the launch of its attempts."""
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
        theirs = await ledger.listed_elsewhere(tx, unlisted) if unlisted and self._context.database.shared else set()
        return [run for run in orphans if run.job not in theirs]

    def reconcile(self, owned: list[Run], orphans: list[Run]) -> None:
        mine = {(run.id, run.attempt): run for run in owned if run.owner == self._context.here.owner}
        for key, flight in self._runner.flights.items():
            if key in mine:
                self._runner.cancel_if_asked(mine[key])
            else:
                self._runner.stop(flight, "interrupted", "another process took the run over", grace=0)
        for run in orphans:
            if run.id not in self._under_way:
                self._under_way.add(run.id)
                self._scheduler.hold(run.job)
                self._context.spawn(self._take_over(run))

    def lease_lost(self) -> None:
        """Another node may soon take these runs over, and by then they must have ended here."""
        if running := sum(flight.cancellable and not flight.stopped for flight in self._runner.flights.values()):
            self._context.log.error("lease_lost", running=running)
        grace = self._context.config.lock_timeout_seconds / 6
        self._runner.interrupt_all("the node could not renew its lease", grace)

    async def _take_over(self, run: Run) -> None:
        context = self._context
        if run.state == "running":
            job = context.config.jobs.get(run.job)
            if job is None or isinstance(job.action, Command) or run.process:
                grace = (
                    job.action.kill_grace_seconds if job and isinstance(job.action, Command) else _KILL_GRACE_SECONDS
                )
                await context.world.end_leftovers(run, grace)
            attempt = lifecycle.interrupted(run.started_at, context.clock.now(), "interrupted: quzenixd died or froze")
            apply = partial(runs.report, claim=run, attempt=attempt)
        else:
            apply = partial(runs.abandon, claim=run)
        self._scheduler.submit(run.job, Change(apply, lambda _: self._under_way.discard(run.id)))
        self._scheduler.release(run.job)
