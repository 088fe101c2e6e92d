"""Makes the record and the running attempts agree again, after a crash or a freeze."""

import asyncio
from collections.abc import Callable

from quzenixd.config.settings import InForce
from quzenixd.core.events import OwnerGone
from quzenixd.core.job import Command
from quzenixd.core.records import Run
from quzenixd.execution.runner import Runner
from quzenixd.host.logs import Log
from quzenixd.host.tasks import Tasks
from quzenixd.scheduler.capacity import Capacity
from quzenixd.scheduler.environment import Role
from quzenixd.scheduler.inbox import Inbox
from quzenixd.store import owners, scans
from quzenixd.store.database import Connection

_LONGEST_HOLD_SECONDS = 3


class Recovery:
    def __init__(
        self,
        role: Role,
        owner: str,
        in_force: InForce,
        *,
        shared: bool,
        runner: Runner,
        inbox: Inbox,
        capacity: Capacity,
        tasks: Tasks,
        log: Log,
        draw_id: Callable[[], int],
    ) -> None:
        self._role, self._owner, self._in_force, self._shared = role, owner, in_force, shared
        self._runner, self._inbox, self._capacity = runner, inbox, capacity
        self._tasks, self._log, self._draw_id = tasks, log, draw_id
        self._under_way: set[str] = set()

    async def find_orphans(self, tx: Connection, owned: list[Run]) -> list[Run]:
        """The runs of dead owners that are this process's to clear away."""
        if all(run.owner == self._owner for run in owned):
            return []
        alive = {owner.id for owner in await owners.live(tx)}  # after the runs: a process may have joined meanwhile
        orphans = [run for run in owned if run.owner not in alive]
        jobs = self._in_force.config.jobs
        if not self._role.daemon:
            # A dead holder of a shared lock would keep a wrapped command waiting for ever.
            locks = {jobs[name].lock for name in self._role.recovers if name in jobs} - {None}
            return [run for run in orphans if run.job in self._role.recovers or run.lock in locks]
        unlisted = [run.job for run in orphans if run.job not in jobs]
        if not (unlisted and self._shared):
            return orphans
        theirs = await scans.scheduled_among(tx, unlisted)  # a node that lists the job knows its retry policy
        return [run for run in orphans if run.job not in theirs]

    def reconcile(self, owned: list[Run], orphans: list[Run]) -> None:
        """Call this right after the commit that read them, before any other can start an attempt."""
        mine = {(run.id, run.attempt): run for run in owned if run.owner == self._owner}
        for key, running in self._runner.attempts.items():
            if key not in mine:
                self._runner.interrupt(running, "takeover", grace=0)
            elif mine[key].cancelled_by:
                self._runner.cancel(mine[key])
        for run in orphans:
            if run.id not in self._under_way:
                self._under_way.add(run.id)
                self._inbox.hold(run.job)  # or a slot would be skipped behind a run that is about to end
                self._capacity.leave(run.job)
                self._tasks.spawn(self._take_over(run))

    def lease_lost(self) -> None:
        """Another node may soon take these runs over, and by then they must have ended here."""
        attempts = self._runner.attempts.values()
        if count := sum(running.cancellable and not running.stopped for running in attempts):
            self._log.error("lease_lost", running=count)
        self._runner.interrupt_all("lease", self._in_force.config.lock_timeout_seconds / 6)

    async def _take_over(self, run: Run) -> None:
        clearing = self._tasks.spawn(self._end_leftovers(run))
        # The hold is short: the run's row keeps back starts by itself, and slots and deadlines must go on.
        await asyncio.wait([clearing], timeout=_LONGEST_HOLD_SECONDS)
        self._inbox.release(run.job)
        await clearing
        await self._inbox.ask(run.job, OwnerGone(self._draw_id(), run.claim), seconds=None)
        self._under_way.discard(run.id)

    async def _end_leftovers(self, run: Run) -> None:
        if run.state == "running":
            action = self._in_force.config.job_or_stand_in(run.job).action
            await self._runner.end_leftovers(run, action.kill_grace_seconds if isinstance(action, Command) else 0)
