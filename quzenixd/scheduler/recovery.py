"""Makes the record and the attempts on this machine agree again, after a restart, a crash or a freeze."""

import asyncio
import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from quzenixd.config.settings import InForce
from quzenixd.core.model.events import Adopted, AttemptEnded, OwnerGone
from quzenixd.core.model.job import Command
from quzenixd.core.model.records import Attempt, Run
from quzenixd.execution.action import Action
from quzenixd.execution.actions import Actions
from quzenixd.execution.runner import Runner
from quzenixd.holder.handover import parse_attempt_name
from quzenixd.host.clock import Clock
from quzenixd.host.holders import Survey, name_of
from quzenixd.host.logs import Log
from quzenixd.host.tasks import Tasks
from quzenixd.scheduler.capacity import Capacity
from quzenixd.scheduler.environment import Role
from quzenixd.scheduler.inbox import Inbox
from quzenixd.store import history, job_store, owners, scans
from quzenixd.store.database import Connection

_LONGEST_HOLD_SECONDS = 3
_LOOK_SECONDS = 0.05


class Inventory(NamedTuple):
    owned: list[Run]
    survey: Survey  # made after `owned` was read

    @property
    def owners_with_commands_here(self) -> set[str]:
        return {run.owner for run in self.owned if run.owner and self.survey.may_have(run)}


class Recovery:
    def __init__(
        self,
        role: Role,
        owner: str,
        in_force: InForce,
        *,
        shared: bool,
        actions: Actions,
        runner: Runner,
        inbox: Inbox,
        capacity: Capacity,
        tasks: Tasks,
        clock: Clock,
        log: Log,
        draw_id: Callable[[], int],
    ) -> None:
        self._role, self._owner, self._in_force, self._shared = role, owner, in_force, shared
        self._actions, self._runner, self._inbox, self._capacity = actions, runner, inbox, capacity
        self._tasks, self._clock, self._log, self._draw_id = tasks, clock, log, draw_id
        self._under_way: set[str] = set()

    @property
    def busy(self) -> bool:
        return bool(self._under_way)

    async def take_inventory(self, tx: Connection) -> Inventory:
        """Raises OSError too."""
        return Inventory(await scans.owned_runs(tx), self._actions.survey())

    async def find_orphans(self, tx: Connection, inventory: Inventory, gone_from_here: set[str]) -> list[Run]:
        """The runs of dead owners that are this process's to adopt or to clear away."""
        owned, survey = inventory
        if all(run.owner == self._owner for run in owned):
            return []
        alive = {owner.id for owner in await owners.live(tx)}  # after the runs: a process may have joined meanwhile
        orphans = [run for run in owned if run.owner not in alive or run.owner in gone_from_here]
        jobs = self._in_force.config.jobs
        if not self._role.daemon:
            # A dead holder of a shared lock would keep a wrapped command waiting for ever.
            locks = {jobs[name].lock for name in self._role.recovers if name in jobs} - {None}
            orphans = [run for run in orphans if run.job in self._role.recovers or run.lock in locks]
            return [run for run in orphans if not self._is_held(survey, run)]
        unlisted = [run.job for run in orphans if run.job not in jobs]
        if not (unlisted and self._shared):
            return orphans
        theirs = await scans.scheduled_among(tx, unlisted)  # a node that lists the job knows its retry policy
        return [run for run in orphans if run.job not in theirs or survey.may_have(run)]

    async def clear_strays(self, tx: Connection, inventory: Inventory) -> None:
        """What holders still have of attempts that the record has closed. Raises OSError too."""
        survey = inventory.survey
        running = {name_of(run) for run in inventory.owned if run.state == "running"} if survey.attempts else set()
        for name in sorted(survey.attempts.keys() - running):
            parts = parse_attempt_name(name)
            assert parts
            seq, number, run_id = parts
            standing = self._actions.standing(survey, name)
            job, recorded = await history.outcome(tx, seq, number, run_id)
            if standing in ("running", "stuck"):
                # Once the record has closed it, another attempt may be running. Otherwise there is no hurry.
                self._actions.order_end(name, "takeover", 0 if recorded else math.inf)
            elif (run_id, number) not in self._runner.attempts:
                if isinstance(standing, Attempt) and standing.outcome != recorded:
                    self._log.warning("late_result", job=job, run_id=run_id, attempt=number, outcome=standing.outcome)
                if isinstance(standing, Attempt) and recorded and standing.output_bytes:
                    await job_store.add_late_output(tx, replace(standing, run=seq, number=number))
                self._actions.discard(survey, name)
        self._actions.remove_spent_holders(survey)

    def reconcile(self, owned: list[Run], orphans: list[Run]) -> None:
        """Call this right after the commit that read them, before any other can start an attempt."""
        mine = {(run.id, run.attempt): run for run in owned if run.owner == self._owner}
        for key, running in self._runner.attempts.items():
            if key not in mine:
                self._runner.give_up(running, "takeover")
            elif mine[key].cancelled_by:
                self._runner.cancel(mine[key])
        for run in orphans:
            if run.id not in self._under_way:
                self._under_way.add(run.id)
                self._inbox.hold(run.job, run.id)  # or a slot would be skipped behind a run that is about to end
                self._capacity.leave(run.job)
                self._tasks.spawn(self._take_over(run))

    def lease_renewed(self, until: float) -> None:
        self._actions.extend_lease(until, self._grace_without_lease())

    def lease_lost(self) -> None:
        """Another node may soon take these runs over, and by then they must have ended here."""
        attempts = self._runner.attempts.values()
        if count := sum(running.cancellable and not running.ended_by for running in attempts):
            self._log.error("lease_lost", running=count)
        self._runner.interrupt_all("lease", self._grace_without_lease())

    def others_hold_commands(self) -> bool:
        """Whether a holder of an earlier daemon may have one that is running."""
        try:
            survey = self._actions.survey()
            standings = (self._actions.standing(survey, name) for name in survey.attempts)
            return bool(survey.silent_owners) or "running" in standings
        except OSError:
            return False

    def _grace_without_lease(self) -> float:
        return self._in_force.config.lock_timeout_seconds / 6

    def _is_held(self, survey: Survey, run: Run) -> bool:
        if not survey.may_have(run):
            return False
        if run.owner in survey.silent_owners:
            return True
        return self._actions.standing(survey, name_of(run)) in ("running", "stuck")

    async def _take_over(self, run: Run) -> None:
        finding = asyncio.ensure_future(self._find(run))
        try:
            # The hold is short: the run's row keeps back starts by itself, and slots and deadlines must go on.
            await asyncio.wait([finding], timeout=_LONGEST_HOLD_SECONDS)
            self._inbox.release(run.id)
            action, attempt = await finding
        finally:
            finding.cancel()
        if action is None:
            await self._inbox.ask(run.job, OwnerGone(self._draw_id(), run.claim, attempt), seconds=None)
        elif attempt is None:
            await self._adopt(run)
        else:
            job = self._in_force.config.job_or_stand_in(run.job)
            await self._inbox.ask(run.job, AttemptEnded(self._draw_id(), run.claim, attempt, job), seconds=None)
            action.release()
        self._under_way.discard(run.id)

    async def _find(self, run: Run) -> tuple[Action | None, Attempt | None]:
        """The action, if a holder has reported the attempt. The result, unless the attempt goes on."""
        if run.state != "running":
            return None, None
        action = await self._reported(run)
        if action is None:
            kind = self._in_force.config.job_or_stand_in(run.job).action
            grace = kind.kill_grace_seconds if isinstance(kind, Command) else 0
            return None, await self._actions.end_leftovers(run, grace, partial(self._runner.listener.on_stuck, run))
        if action.held:
            return action, None
        attempt = await action.run()
        attempt.finished_at = self._clock.now()
        action.complete(attempt)
        return action, attempt

    async def _reported(self, run: Run) -> Action | None:
        """Waits for a holder that has not listed its attempts yet, or a retry could start beside one."""
        while True:
            try:
                survey = self._actions.survey()
                if run.owner not in survey.silent_owners:
                    return self._actions.adopt(survey, run, self._runner.listener)
            except OSError:
                pass
            await asyncio.sleep(_LOOK_SECONDS)

    async def _adopt(self, run: Run) -> None:
        decision = await self._inbox.ask(run.job, Adopted(self._draw_id(), run.claim), seconds=None)
        our_claim = replace(run.claim, owner=self._owner)
        ours = next((each for each in decision.runs if each.claim == our_claim), None)
        if ours is None:
            return
        if action := await self._reported(ours):
            self._capacity.take(None)
            self._runner.resume(self._in_force.config.job_or_stand_in(ours.job), ours, action)
        else:  # its report was removed this instant
            await self._inbox.ask(run.job, OwnerGone(self._draw_id(), ours.claim), seconds=None)
