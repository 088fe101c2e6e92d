"""Makes the action for an attempt, and finds the attempts that other processes have left on this machine."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from math import inf
from typing import Literal
from zoneinfo import ZoneInfo

from quzenixd.core.model.job import Job, Request
from quzenixd.core.model.runs import Attempt, Run
from quzenixd.core.secrets import Masker
from quzenixd.execution import reports
from quzenixd.execution.action import Action, Listener
from quzenixd.execution.command import CommandAttempt
from quzenixd.execution.launch import Order
from quzenixd.execution.owed_cleanup import OwedCleanup
from quzenixd.execution.own_holder import OwnHolder
from quzenixd.holder.messages import EndedBy
from quzenixd.host import processes
from quzenixd.host.clock import Clock
from quzenixd.host.holders import Holders, HolderSurvey, name_of
from quzenixd.host.kept_output import KeptOutput, OutputFolder
from quzenixd.host.network import Network
from quzenixd.host.state_folder import StateFolder


class Actions:
    def __init__(self, state: StateFolder, network: Network, clock: Clock) -> None:
        self._network, self._clock = network, clock
        self._holders, self._outputs = Holders(state), OutputFolder(state)
        self._holder = OwnHolder(state, self._holders)
        self._lease = (inf, inf)

    # This process's own.

    def hand_over_as(self, owner: str) -> None:
        self._holder.hand_over_as(owner)

    def leave_reports_as(self, owner: str) -> None:
        self._holder.leave_reports_as(owner)

    def expect_command(self) -> None:
        self._holder.start_ahead()

    def expect_request(self) -> None:
        """Loads what a request needs, or the first one would be late by that."""
        _request_attempt()

    def prepare(self, order: Order, masker: Masker, listener: Listener) -> Action:
        job, run = order.job, order.run
        if run.timezone:
            job = replace(job, timezone=ZoneInfo(run.timezone))
            order = order._replace(job=job)
        if isinstance(job.action, Request) and run.step is None:
            listener.on_start(job, run, None)
            return _request_attempt()(job.action, job, run, self._network, self._clock, masker)
        action = CommandAttempt(order, masker, self._holder, self._outputs, listener, self._clock)
        if run.step and run.step.kind == "cleanup" and (run.step.attempt or run.step.left_by):
            return OwedCleanup(run, action, self._holder, self._holders, self._clock)
        return action

    def extend_lease(self, until: float, grace: float) -> None:
        """Commands are ended at `until`, with that grace, unless this is called again."""
        self._lease = until, grace
        self._holder.extend_lease(until, grace)

    async def part(self) -> None:
        await self._holder.part()

    # Those of other processes. What looks at files raises OSError.

    def survey(self) -> HolderSurvey:
        return self._holders.survey()

    def adopt(self, survey: HolderSurvey, run: Run, listener: Listener) -> Action | None:
        """Takes over the run's attempt, or returns None if no holder has reported it."""
        holder = survey.attempts.get(name_of(run))
        report = self._holders.report(holder, name_of(run)) if holder else None
        if not (holder and report):
            return None
        from quzenixd.execution.adopted import AdoptedAttempt, HolderContact  # which most daemons never need

        contact = HolderContact(
            self._holders, holder, name_of(run), lambda: self._lease, self._holder.finished_cleanups
        )
        return AdoptedAttempt(contact, report, run, self._outputs, listener, self._clock)

    def standing(self, survey: HolderSurvey, name: str) -> Attempt | Literal["running", "stuck", "lost"]:
        """Returns how one of the survey's attempts stands. It is `lost` if its holder died before it ended."""
        holder = survey.attempts[name]
        report = self._holders.report(holder, name)
        if report and report.ended:
            self._holder.finished_cleanups.note(report)
            attempt = reports.result(report)
            reports.add_facts(attempt, report, self._clock.now())
            return attempt
        if holder not in survey.alive:
            return "lost"
        return "stuck" if report and report.current.stuck else "running"

    def order_end(self, name: str | None, by: EndedBy, grace: float) -> None:
        """Orders the holders to end the named attempt or, with no name, every attempt."""
        with suppress(OSError):
            for holder in self.survey().alive:
                self._holders.order(holder, "end", name, by, grace)

    def discard(self, survey: HolderSurvey, name: str) -> None:
        self._holders.remove_report(survey.attempts[name], name)

    def remove_spent_holders(self, survey: HolderSurvey) -> None:
        for holder in survey.dead - set(survey.attempts.values()):
            self._holders.remove(holder)

    async def end_leftovers(self, run: Run, grace: float, on_stuck: processes.OnStuck, stop_signal: int) -> Attempt:
        """Ends the processes of an attempt that nobody holds, and returns what is left of its output."""
        await processes.end_leftovers(run.process, run, stop_signal, grace, on_stuck)
        remains = Attempt("interrupted")
        if (kept := KeptOutput(self._outputs, name_of(run))).end:
            reports.add_output_so_far(remains, kept)
        return remains


@cache
def _request_attempt() -> Callable[[Request, Job, Run, Network, Clock, Masker], Action]:
    """Imports the class on first use, since a wrapped command should not pay for aiohttp."""
    from quzenixd.execution.request import RequestAttempt

    return RequestAttempt
