"""One attempt of a command job, or one step of any job, which this process's holder makes."""

import asyncio
from collections.abc import Callable
from functools import partial
from math import inf

from quzenixd.core.model.reasons import CouldNotStart, Interrupted, OutputEmptied
from quzenixd.core.model.runs import Attempt
from quzenixd.core.secrets import Masker
from quzenixd.execution import launch, reports, wrapped_output
from quzenixd.execution.action import Listener
from quzenixd.execution.environment import CannotStart
from quzenixd.execution.output import LineLog, RecentOutput, log_cleanup
from quzenixd.execution.own_holder import NO_HOLDER, OwnHolder
from quzenixd.holder import handover
from quzenixd.holder.messages import AttemptReport, EndedBy, Launch
from quzenixd.host import processes
from quzenixd.host.clock import Clock
from quzenixd.host.kept_output import KeptOutput, OutputFolder, Piece

HOLDERS_LEAD_SECONDS = 1  # the holder keeps the timeout, and this process only backs it up


class CommandAttempt:
    def __init__(
        self,
        order: launch.Order,
        masker: Masker,
        holder: OwnHolder,
        outputs: OutputFolder,
        listener: Listener,
        clock: Clock,
    ) -> None:
        self.timeout = order.timeout + HOLDERS_LEAD_SECONDS
        self._order, self._run, self._masker = order, order.run, masker
        self._holder, self._outputs, self._listener, self._clock = holder, outputs, listener, clock
        self._lines = LineLog(listener.line_logger(order.run))
        self._recent = RecentOutput(awaited=order.run.behaviour.has_audience)
        self._over = asyncio.Event()
        self._sent: Launch | None = None
        self._report: AttemptReport | None = None
        self._process: str | None = None

    @property
    def held(self) -> bool:
        is_adoptable = self._sent is not None and self._sent.role != "condition"
        return is_adoptable and self._holder.outlives_us and not self._over.is_set()

    async def run(self) -> Attempt:
        prepared = None
        try:
            prepared = await launch.prepare(self._order, self._masker, self._clock.now())
            self._holder.start(prepared, self._masker, self)
        except CannotStart as error:
            return Attempt("spawn", detail=error.cause)
        except OSError as error:
            return Attempt("spawn", detail=CouldNotStart((error.strerror or "error").lower()))
        finally:
            self._listener.on_start(self._order.job, self._run, prepared)
        self._sent = prepared
        return await self._result(prepared)

    async def end(self, by: EndedBy, grace: Callable[[], float]) -> Attempt | None:
        if not self._sent:
            return None
        ordered = None
        waited = 0.0  # counted, not timed, since this process may be the one that was frozen
        while not self._over.is_set():
            if ordered != grace():
                ordered = grace()
                self._holder.send("end", self._sent.name, by, ordered)
            if waited > self._seconds_to_obey(self._sent):
                self._holder.kill()
            pause = min(max(waited, 0.005), 0.1)
            await asyncio.sleep(pause)
            waited += pause
        return await self._result(self._sent, grace())

    def complete(self, attempt: Attempt) -> None:
        report = self._report
        if report and report.has_result:
            reports.add_facts(attempt, report, self._clock.now())
            if not handover.is_step(report.name):
                self._lines.close(report.output_lines)
            log_cleanup(report, self._listener.line_logger(self._run))
        elif self._sent:
            reports.add_output_so_far(attempt, KeptOutput(self._outputs, self._sent.name, [self._recent.piece()]))
            self._lines.close(0)

    def recent_output(self, read_to: int | None) -> Piece:
        if read_to is not None and self._sent:
            self._recent.note_read(read_to)
            self._holder.send("read", self._sent.name, read_to)
        return self._recent.piece()

    def release(self) -> None:
        if self._sent:
            self._holder.release(self._sent.name)

    # From the holder.

    def on_process(self, process: str) -> None:
        self._process = process
        if self._order.kind != "condition":
            self._listener.on_process(self._run, process)

    def on_output(self, data: bytes) -> None:
        self._recent.write(data)
        self._lines.write(data)

    def on_report(self, report: AttemptReport) -> None:
        self._report = report
        if report.ended:
            self._over.set()
        elif report.current.stuck:
            self._listener.on_stuck(self._run, tuple(report.current.stuck))

    def on_holder_died(self, report: AttemptReport | None) -> None:
        if report and report.error == NO_HOLDER and self._order.kind == "cleanup":
            report = None  # it was cut off, and has not failed, so it is still owed
        if not self._over.is_set():
            self._report = report or self._report
            self._over.set()

    def _seconds_to_obey(self, sent: Launch) -> float:
        report = self._report
        if report and report.current.stuck:
            return inf
        return reports.seconds_to_obey(sent.note, sent.kill_grace, has_result=bool(report and report.has_result))

    async def _result(self, sent: Launch, grace: float = inf) -> Attempt:
        await self._over.wait()
        report = self._report
        if not (report and report.ended):
            stop_signal = report.current.stop_signal if report else sent.stop_signal
            on_stuck = partial(self._listener.on_stuck, self._run)
            await processes.end_leftovers(self._process, self._run, stop_signal, min(grace, sent.kill_grace), on_stuck)
        if not (report and report.has_result):
            return Attempt("interrupted", detail=Interrupted("holder"))
        attempt = reports.result(report)
        if attempt.outcome == "success" and sent.shares_stdout and wrapped_output.ours.was_emptied_meanwhile():
            attempt.outcome, attempt.detail = "file", OutputEmptied()
        return attempt
