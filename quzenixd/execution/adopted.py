"""An attempt that an earlier daemon's holder is making. All that is known of it comes from files."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import inf

from quzenixd.core.model.reasons import Interrupted
from quzenixd.core.model.runs import Attempt, Run
from quzenixd.execution import reports
from quzenixd.execution.action import Listener
from quzenixd.execution.command import HOLDERS_LEAD_SECONDS
from quzenixd.execution.finished_cleanups import FinishedCleanups
from quzenixd.execution.output import LineLog, log_cleanup
from quzenixd.holder import handover
from quzenixd.holder.messages import AttemptReport, EndedBy
from quzenixd.holder.output import LOGGED_BYTES
from quzenixd.holder.output_files import TAIL_BYTES
from quzenixd.host import processes
from quzenixd.host.clock import Clock
from quzenixd.host.holders import Holders, name_of
from quzenixd.host.kept_output import KeptOutput, OutputFolder, Piece

_POLL_SECONDS = 0.1


class HolderContact:
    """A contact reads what another daemon's holder reports about one attempt, and gives it orders."""

    def __init__(
        self,
        holders: Holders,
        holder: str,
        name: str,
        lease: Callable[[], tuple[float, float]],
        finished_cleanups: FinishedCleanups,
    ) -> None:
        self._finished_cleanups = finished_cleanups
        self._holders, self._holder, self._name, self._lease = holders, holder, name, lease
        self._lease_sent = (inf, inf)

    def is_alive(self) -> bool:
        return self._holders.is_alive(self._holder)

    def report(self) -> AttemptReport | None:
        if report := self._holders.report(self._holder, self._name):
            self._finished_cleanups.note(report)
        return report

    def remove_report(self) -> None:
        self._holders.remove_report(self._holder, self._name)

    def order_end(self, by: EndedBy, grace: float) -> None:
        self._holders.order(self._holder, "end", self._name, by, grace)

    def pass_lease_on(self) -> None:
        if self._lease() != self._lease_sent:
            self._lease_sent = self._lease()
            self._holders.order(self._holder, "lease", self._name, *self._lease_sent)


class AdoptedAttempt:
    def __init__(
        self,
        holder: HolderContact,
        report: AttemptReport,
        run: Run,
        outputs: OutputFolder,
        listener: Listener,
        clock: Clock,
    ) -> None:
        self._holder, self._report, self._run = holder, report, run
        self._outputs, self._listener, self._clock = outputs, listener, clock
        self._name = name_of(run)
        self._told_stuck = False
        self.held = not report.ended and holder.is_alive()

    @property
    def timeout(self) -> float:
        return max(self._report.current.times_out_at - time.monotonic(), 0) + HOLDERS_LEAD_SECONDS

    async def run(self) -> Attempt:
        while self._goes_on():
            await asyncio.sleep(_POLL_SECONDS)
        return await self._result(inf)

    async def end(self, by: EndedBy, grace: Callable[[], float]) -> Attempt | None:
        waited = 0.0
        while self._goes_on() and (self._report.current.stuck or waited < self._seconds_to_obey()):
            self._holder.order_end(by, grace())
            await asyncio.sleep(_POLL_SECONDS)
            waited += _POLL_SECONDS
        return await self._result(grace())

    def complete(self, attempt: Attempt) -> None:
        report = self._report
        pieces = []
        if report.has_result:
            reports.add_facts(attempt, report, self._clock.now())
            pieces.append(Piece(attempt.output_offset, attempt.output))
        kept = KeptOutput(self._outputs, self._name, pieces)
        if not report.has_result:
            reports.add_output_so_far(attempt, kept)
            attempt.started_at = min(report.note["started_at"], attempt.finished_at)
            attempt.duration = attempt.finished_at - attempt.started_at
        if not handover.is_step(self._name):
            self._log_the_rest(kept)
        log_cleanup(report, self._listener.line_logger(self._run))

    def recent_output(self, read_to: int | None) -> Piece:
        return Piece(0, b"")  # it is all in the files

    def release(self) -> None:
        self._holder.remove_report()
        if self._report.has_result and self._report.output_bytes <= TAIL_BYTES:
            self._outputs.remove(self._name)

    def _goes_on(self) -> bool:
        """Reads the report again, and passes the lease on."""
        alive = True
        with suppress(OSError):  # such as for want of a descriptor: the next poll will tell
            alive = self._holder.is_alive()  # first, since a dead holder's report is final
            self._report = self._holder.report() or self._report
        self._holder.pass_lease_on()
        if self._report.current.stuck and not self._report.ended and not self._told_stuck:
            self._told_stuck = True
            self._listener.on_stuck(self._run, tuple(self._report.current.stuck))
        return alive and not self._report.ended

    def _seconds_to_obey(self) -> float:
        report = self._report
        return reports.seconds_to_obey(report.note, report.kill_grace, has_result=report.has_result)

    async def _result(self, grace: float) -> Attempt:
        self.held = False
        report, current = self._report, self._report.current
        if not report.ended:
            on_stuck, grace = partial(self._listener.on_stuck, self._run), min(grace, current.kill_grace)
            await processes.end_leftovers(current.process, self._run, current.stop_signal, grace, on_stuck)
        if report.has_result:
            return reports.result(report)
        return Attempt("interrupted", detail=Interrupted("holder"))

    def _log_the_rest(self, kept: KeptOutput) -> None:
        """Logs the remaining lines only at the end, so that none is logged twice however many daemons come and go."""
        lines = LineLog(self._listener.line_logger(self._run), self._report.sent_lines)
        offset = self._report.sent_bytes
        while offset < LOGGED_BYTES and (piece := kept.read(offset, 1 << 18)).data and piece.offset == offset:
            lines.write(piece.data)
            offset = piece.end
        lines.close(self._report.output_lines)
