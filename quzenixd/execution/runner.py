"""Runs committed attempts, each as a task under its timeout, and reports how they end."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from quzenixd.core import reasons
from quzenixd.core.events import AttemptEnded, Event, KillFailed, ProcessStarted
from quzenixd.core.job import Job
from quzenixd.core.records import Attempt, Run
from quzenixd.core.secrets import Masker
from quzenixd.execution.actions import Action, Actions
from quzenixd.execution.output import Capture
from quzenixd.host.clock import Clock
from quzenixd.host.logs import Log
from quzenixd.host.tasks import Tasks

_FOLLOWED_KEPT = 8  # outputs of ended attempts, for readers who have not caught up


@dataclass(slots=True)
class Running:
    job: Job
    run: Run
    action: Action
    task: asyncio.Task[None] | None = None
    stopped: Attempt | None = None
    cancellable: bool = False  # never while it is being cleaned up
    grace: float = math.inf


class Runner:
    def __init__(
        self,
        actions: Actions,
        tasks: Tasks,
        clock: Clock,
        log: Log,
        *,
        draw_id: Callable[[], int],
        may_start: Callable[[], bool],
        report: Callable[[str, Event], None],
        release_place: Callable[[str | None], None],
    ) -> None:
        self._actions, self._tasks, self._clock, self._log = actions, tasks, clock, log
        self._draw_id, self._may_start = draw_id, may_start
        self._report, self._release_place = report, release_place
        self.attempts: dict[tuple[str, int], Running] = {}  # by run and number, until the result is on disk
        self._followed: dict[tuple[str, int], Capture] = {}

    def launch(self, job: Job, run: Run, masker: Masker) -> None:
        action = self._actions.prepare(job, run, masker, self._report_process)
        running = self.attempts[run.id, run.attempt] = Running(job, run, action)
        running.task = self._tasks.spawn(self._attend(running))

    def cancel(self, run: Run) -> None:
        if running := self.attempts.get((run.id, run.attempt)):
            _stop(running, Attempt("cancelled", detail=reasons.Cancelled()), math.inf)

    def interrupt(self, running: Running, by: Literal["stop", "wrap_stop", "lease", "takeover"], grace: float) -> None:
        _stop(running, Attempt("interrupted", detail=reasons.Interrupted(by)), grace)

    def interrupt_all(self, by: Literal["stop", "wrap_stop", "lease"], grace: float = math.inf) -> None:
        for running in self.attempts.values():
            self.interrupt(running, by, grace)

    def forget(self, ended: AttemptEnded) -> None:
        """Call this once the event is committed."""
        key = ended.claim.run_id, ended.claim.attempt
        running = self.attempts.pop(key, None)
        output = running and running.action.live
        if output and output.followed:
            self._followed[key] = output
            if len(self._followed) > _FOLLOWED_KEPT:
                del self._followed[next(iter(self._followed))]

    def live_output(self, run_id: str, number: int) -> Capture | None:
        running = self.attempts.get((run_id, number))
        output = running.action.live if running else self._followed.get((run_id, number))
        if output:
            output.followed = True
        return output

    async def end_leftovers(self, run: Run, grace: float) -> None:
        """Of another process's attempt."""
        await self._actions.end_leftovers(run, grace, partial(self._report_stuck, run))

    async def _attend(self, running: Running) -> None:
        job, run, clock = running.job, running.run, self._clock
        started_at, began = clock.now(), clock.steady()
        self._log_start(run, started_at)
        if not self._may_start():
            attempt = Attempt("interrupted", detail=reasons.Interrupted("lease"))
        elif job.fault:
            attempt = Attempt("spawn", detail=reasons.CouldNotStart(job.fault))
        else:
            attempt = running.stopped or await self._perform(running)
        attempt.output = running.action.close()
        attempt.started_at = started_at
        attempt.finished_at = clock.now()
        attempt.duration = clock.steady() - began
        attempt.run, attempt.number, attempt.node = run.seq, run.attempt, run.node or ""
        self._report(job.name, AttemptEnded(self._draw_id(), run.claim, attempt, job))
        self._release_place(job.host)
        running.task = None  # a burst keeps thousands of these for a while

    async def _perform(self, running: Running) -> Attempt:
        timeout = running.job.timeout_seconds
        running.cancellable = True
        try:
            return await asyncio.wait_for(running.action.run(), timeout)
        except TimeoutError:
            attempt = Attempt("timeout", detail=reasons.TimedOut(timeout))
        except asyncio.CancelledError:
            if running.stopped is None:
                raise
            attempt = running.stopped
        except Exception as error:  # noqa: BLE001
            # Whatever one job provokes in a library is that job's failure, and not every job's.
            attempt = Attempt("spawn", detail=reasons.Crashed(type(error).__name__))
        finally:
            running.cancellable = False
        await running.action.end(lambda: running.grace, partial(self._report_stuck, running.run))
        return attempt

    def _log_start(self, run: Run, started_at: float) -> None:
        late = round(run.lateness(started_at), 3) if run.attempt == 1 else 0
        fields = {"job": run.job, "run_id": run.id, "attempt": run.attempt, "trigger": run.trigger, "late": late}
        self._log.add("info", "attempt_started", fields)

    def _report_process(self, run: Run, process: str) -> None:
        self._report(run.job, ProcessStarted(self._draw_id(), run.claim, process))

    def _report_stuck(self, run: Run, pids: tuple[int, ...]) -> None:
        self._report(run.job, KillFailed(self._draw_id(), run.claim, pids))


def _stop(running: Running, result: Attempt, grace: float) -> None:
    running.grace = min(running.grace, grace)
    if running.stopped is None:
        running.stopped = result
        if running.cancellable and running.task:
            running.task.cancel()
