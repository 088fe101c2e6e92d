"""Makes the record and the attempts on this machine agree again, after a restart, a crash or a freeze."""

import math
from typing import NamedTuple

from msgspec.structs import replace

from quzenixd.config.settings import InForce
from quzenixd.core.model.decision import Process
from quzenixd.core.model.runs import Attempt, Run
from quzenixd.execution.actions import Actions
from quzenixd.execution.runner import Runner
from quzenixd.holder.handover import is_step, parse_attempt_name
from quzenixd.host.holders import HolderSurvey, name_of
from quzenixd.host.logs import Log
from quzenixd.scheduler.environment import Role
from quzenixd.scheduler.takeover import Takeovers
from quzenixd.store import history, job_store, owners, scans
from quzenixd.store.database import Connection


class Inventory(NamedTuple):
    owned: list[Run]
    survey: HolderSurvey  # made after `owned` was read

    @property
    def owners_with_commands_here(self) -> set[str]:
        return {run.owner for run in self.owned if run.owner and self.survey.may_have(run)}


class Recovery:
    def __init__(
        self,
        role: Role,
        process: Process,
        in_force: InForce,
        actions: Actions,
        runner: Runner,
        takeovers: Takeovers,
        log: Log,
    ) -> None:
        self._role, self._owner, self._in_force = role, process.owner, in_force
        self._shared = bool(process.machine)
        self._actions, self._runner, self._takeovers, self._log = actions, runner, takeovers, log

    async def take_inventory(self, tx: Connection) -> Inventory:
        """Reads the runs that have an owner and surveys the holders, which may raise OSError."""
        return Inventory(await scans.owned_runs(tx), self._actions.survey())

    async def find_orphans(self, tx: Connection, inventory: Inventory, gone_from_here: set[str]) -> list[Run]:
        """Returns the runs of dead owners that are this process's to adopt or to clear away."""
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
        """Clears what holders still have of attempts that the record has closed. It may raise OSError."""
        survey = inventory.survey
        running = [run for run in inventory.owned if run.state == "running"] if survey.attempts else []
        strays = survey.attempts.keys() - set(map(name_of, running))
        attended = {name_of(each.run) for each in self._runner.attempts.values()} if strays else set()
        for name in sorted(strays):
            parts = parse_attempt_name(name)
            assert parts
            seq, number, run_id = parts
            standing = self._actions.standing(survey, name)
            job, recorded = await history.outcome(tx, seq, number, run_id)
            # An attempt goes on record only with its clean-up, and the step for that may want this report.
            is_open = job is not None and recorded is None and await _is_running(tx, seq, number)
            if standing in ("running", "stuck"):
                # Once the record has closed it, another attempt may be running. Otherwise there is no hurry.
                self._actions.order_end(name, "takeover", 0 if recorded else math.inf)
            elif name not in attended and not is_open:
                late = standing if isinstance(standing, Attempt) and not is_step(name) else None
                if late and recorded not in (late.outcome, "cleanup"):
                    self._log.warning("late_result", job=job, run_id=run_id, attempt=number, outcome=late.outcome)
                if late and recorded and late.output_bytes:
                    await job_store.add_late_output(tx, replace(late, run=seq, number=number))
                self._actions.discard(survey, name)
        self._actions.remove_spent_holders(survey)

    def reconcile(self, owned: list[Run], orphans: list[Run]) -> None:
        """Brings the running attempts into line with the record's runs.

        Call this right after the commit that read them, before any other can start an attempt.
        """
        mine = {run.token.work: run for run in owned if run.owner == self._owner}
        for running in self._runner.attempts.values():
            key = running.run.token.work
            if key not in mine:
                self._runner.give_up(running, "takeover")
            elif mine[key].cancelled_by:
                self._runner.cancel(mine[key])
        for run in orphans:
            self._takeovers.begin(run)

    def lease_renewed(self, until: float) -> None:
        self._actions.extend_lease(until, self._grace_without_lease())

    def lease_lost(self) -> None:
        """Another node may soon take these runs over, and by then they must have ended here."""
        attempts = self._runner.attempts.values()
        if count := sum(running.cancellable and not running.ended_by for running in attempts):
            self._log.error("lease_lost", running=count)
        self._runner.interrupt_all("lease", self._grace_without_lease())

    def others_hold_commands(self) -> bool:
        """Returns whether a holder of an earlier daemon may have a command that is running."""
        try:
            survey = self._actions.survey()
            standings = (self._actions.standing(survey, name) for name in survey.attempts)
            return bool(survey.silent_owners) or "running" in standings
        except OSError:
            return False

    def _grace_without_lease(self) -> float:
        return self._in_force.config.lock_timeout_seconds / 6

    def _is_held(self, survey: HolderSurvey, run: Run) -> bool:
        if not survey.may_have(run):
            return False
        if run.owner in survey.silent_owners:
            return True
        return self._actions.standing(survey, name_of(run)) in ("running", "stuck")


async def _is_running(tx: Connection, seq: int, number: int) -> bool:
    run = await history.run_by_seq(tx, seq)
    return run is not None and run.state == "running" and run.attempt == number
