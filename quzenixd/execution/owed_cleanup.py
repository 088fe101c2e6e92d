"""The step that makes up for a clean-up.

After a forced cancel or a takeover the record owes one, although a holder may be running it, or may have run it.
If the command had ended by itself, the step returns the whole attempt, so that finished work does not count as cut off.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from quzenixd.core.model.reasons import Interrupted
from quzenixd.core.model.runs import Attempt, Run
from quzenixd.execution import reports
from quzenixd.execution.action import Action
from quzenixd.execution.finished_cleanups import attempt_id
from quzenixd.execution.own_holder import OwnHolder
from quzenixd.holder import handover
from quzenixd.holder.messages import AttemptReport, EndedBy
from quzenixd.host.clock import Clock
from quzenixd.host.holders import Holders
from quzenixd.host.kept_output import Piece

_POLL_SECONDS = 0.05
_SECONDS_TO_BEGIN = 120  # the holder's clean-up begins only once the command is gone


class OwedCleanup:
    def __init__(self, run: Run, afresh: Action, own_holder: OwnHolder, holders: Holders, clock: Clock) -> None:
        """`afresh` runs the clean-up, if no holder has."""
        assert run.step
        self._attempt, self._is_own = run.step.left_by or (run.id, run.attempt), run.step.left_by is None
        self._afresh, self._own_holder, self._holders, self._clock = afresh, own_holder, holders, clock
        self._found: AttemptReport | None = None
        self.timeout = afresh.timeout + _SECONDS_TO_BEGIN

    @property
    def held(self) -> bool:
        return self._afresh.held

    async def run(self) -> Attempt:
        while self._still_held():
            await asyncio.sleep(_POLL_SECONDS)
        report = self._own_holder.finished_cleanups.of(self._attempt)
        found = report and reports.result_of_cleanup(report.cleanup)
        if not (report and found) or isinstance(found.failure, Interrupted):
            return await self._afresh.run()
        self._found = report
        if self._is_own and not report.ended_by:
            return reports.result(report)
        return Attempt("cleanup" if found.failure else "success", output=found.output.encode(), detail=found.failure)

    async def end(self, by: EndedBy, grace: Callable[[], float]) -> Attempt | None:
        if grace() == 0 and (held := self._still_held()):
            holder, name = held
            order = ("end", handover.cleanup_name(name), by, 0)
            if holder:
                self._holders.order(holder, *order)
            else:
                self._own_holder.send(*order)
        return await self._afresh.end(by, grace)

    def complete(self, attempt: Attempt) -> None:
        if self._found and attempt.cleanup:
            reports.add_facts(attempt, self._found, self._clock.now())
        elif self._found:
            attempt.duration = self._found.cleanup.duration or 0
        else:
            self._afresh.complete(attempt)

    def recent_output(self, read_to: int | None) -> Piece:
        return self._afresh.recent_output(read_to)

    def release(self) -> None:
        self._afresh.release()

    def _still_held(self) -> tuple[str | None, str] | None:
        """Returns the attempt's holder and its name, while it has yet to end. None is this process's holder."""
        for name in self._own_holder.owing_cleanup:
            if attempt_id(name) == self._attempt:
                return None, name
        with suppress(OSError):
            survey = self._holders.survey()
            for name, holder in survey.attempts.items():
                if attempt_id(name) == self._attempt and (report := self._holders.report(holder, name)):
                    self._own_holder.finished_cleanups.note(report)
                    return (holder, name) if holder in survey.alive and not report.ended else None
        return None
