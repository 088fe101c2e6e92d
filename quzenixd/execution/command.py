"""One attempt of a command job, which this process's holder makes."""

import asyncio
from collections.abc import Callable
from functools import partial
from math import inf

from quzenixd.core.model.job import Command, Job
from quzenixd.core.model.reasons import CouldNotStart, Interrupted
from quzenixd.core.model.records import Attempt, Run
from quzenixd.core.secrets import Masker
from quzenixd.execution import launch, reports
from quzenixd.execution.action import Listener
from quzenixd.execution.environment import CannotStart
from quzenixd.execution.output import LineLog, RecentOutput
from quzenixd.execution.own_holder import OwnHolder
from quzenixd.holder import ending
from quzenixd.holder.messages import AttemptReport, EndedBy
from quzenixd.host import processes
from quzenixd.host.clock import Clock
from quzenixd.host.holders import name_of
from quzenixd.host.kept_output import KeptOutput, OutputFolder, Piece

HOLDERS_LEAD_SECONDS = 1  # the holder keeps the timeout, and this process only backs it up
FROZEN_SECONDS = ending.STUCK_SECONDS + 20  # past the grace, a holder that works has reported an end or a stuck process


class CommandAttempt:
    def __init__(
        self,
        job: Job,
        run: Run,
        masker: Masker,
        holder: OwnHolder,
        outputs: OutputFolder,
        listener: Listener,
        clock: Clock,
    ) -> None:
        assert isinstance(job.action, Command)
        self.timeout = job.timeout_seconds + HOLDERS_LEAD_SECONDS
        self._command, self._job, self._run, self._masker = job.action, job, run, masker
        self._holder, self._outputs, self._listener, self._clock = holder, outputs, listener, clock
        self._lines = LineLog(listener.line_logger(run))
        self._name = name_of(run)
        self._recent = RecentOutput(awaited=run.behaviour.has_audience)
        self._over = asyncio.Event()
        self._sent = False
        self._report: AttemptReport | None = None
        self._process: str | None = None

    @property
    def held(self) -> bool:
        return self._sent and self._holder.outlives_us and not self._over.is_set()

    async def run(self) -> Attempt:
        try:
            order = await launch.prepare(self._command, self._job, self._run, self._masker, self._clock.now())
            self._holder.start(order, self._masker, self)
        except CannotStart as error:
            return Attempt("spawn", detail=error.cause)
        except OSError as error:
            return Attempt("spawn", detail=CouldNotStart((error.strerror or "error").lower()))
        self._sent = True
        return await self._result()

    async def end(self, by: EndedBy, grace: Callable[[], float]) -> Attempt | None:
        if not self._sent:
            return None
        ordered = None
        waited = 0.0  # counted, not timed, since this process may be the one that was frozen
        while not self._over.is_set():
            if ordered != grace():
                ordered = grace()
                self._holder.send("end", self._name, by, ordered)
            if not self._report and waited > self._command.kill_grace_seconds + FROZEN_SECONDS:
                self._holder.kill()
            pause = min(max(waited, 0.005), 0.1)
            await asyncio.sleep(pause)
            waited += pause
        return await self._result(grace())

    def complete(self, attempt: Attempt) -> None:
        if self._report and self._report.ended:
            reports.add_facts(attempt, self._report, self._clock.now())
            self._lines.close(self._report.output_lines)
        elif self._sent:
            reports.add_output_so_far(attempt, KeptOutput(self._outputs, self._name, [self._recent.piece()]))
            self._lines.close(0)

    def recent_output(self, read_to: int | None) -> Piece:
        if read_to is not None:
            self._recent.note_read(read_to)
            self._holder.send("read", self._name, read_to)
        return self._recent.piece()

    def release(self) -> None:
        self._holder.release(self._name)

    # From the holder.

    def on_process(self, process: str) -> None:
        self._process = process
        self._listener.on_process(self._run, process)

    def on_output(self, data: bytes) -> None:
        self._recent.write(data)
        self._lines.write(data)

    def on_report(self, report: AttemptReport | None) -> None:
        if self._over.is_set():
            return
        self._report = report
        if report and not report.ended:
            self._listener.on_stuck(self._run, tuple(report.stuck or ()))
            return
        self._over.set()

    async def _result(self, grace: float = inf) -> Attempt:
        await self._over.wait()
        if self._report:
            return reports.result(self._report)
        run, grace = self._run, min(grace, self._command.kill_grace_seconds)
        on_stuck = partial(self._listener.on_stuck, run)
        await processes.end_leftovers(self._process, run.id, run.attempt, grace, on_stuck)
        return Attempt("interrupted", detail=Interrupted("holder"))
