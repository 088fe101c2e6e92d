"""Runs committed attempts, each as a task under its timeout, and hands back the results."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from quzenixd.core import runs
from quzenixd.core.job import Job
from quzenixd.core.records import Attempt, Run
from quzenixd.core.words import duration, one_line
from quzenixd.execution import Action
from quzenixd.execution.output import Capture
from quzenixd.scheduler.capacity import Places
from quzenixd.scheduler.context import Context
from quzenixd.scheduler.inbox import Change

_CAUSE_CHARACTERS = 200
_FOLLOWED_KEPT = 8  # outputs of ended attempts, for readers who have not caught up


@dataclass(slots=True)
class Flight:
    job: Job
    run: Run
    action: Action
    task: "asyncio.Task[None] | None" = None
    stopped: Attempt | None = None
    cancellable: bool = False  # never while it is being cleaned up
    grace: float = math.inf


class Runner:
    def __init__(self, context: Context, places: Places, submit: Callable[[str, Change, Attempt | None], None]) -> None:
        self._context, self._places, self._submit = context, places, submit
        self.flights: dict[tuple[str, int], Flight] = {}  # by run and attempt, until the result is on disk
        self.on_idle: Callable[[], None] = lambda: None
        self._followed: dict[tuple[str, int], Capture] = {}

    def launch(self, job: Job, run: Run) -> None:
        context = self._context
        action = context.world.prepare(job, run, context.config.masker, self._note_process)
        flight = self.flights[run.id, run.attempt] = Flight(job, run, action)
        flight.task = context.spawn(self._fly(flight))

    def stop(
        self, flight: Flight, outcome: Literal["cancelled", "interrupted"], why: str, grace: float = math.inf
    ) -> None:
        flight.grace = min(flight.grace, grace)
        if flight.stopped is None:
            flight.stopped = Attempt(outcome, detail=why)
            if flight.cancellable and flight.task:
                flight.task.cancel()

    def interrupt_all(self, why: str, grace: float = math.inf) -> None:
        for flight in self.flights.values():
            self.stop(flight, "interrupted", why, grace)

    def cancel_if_asked(self, run: Run) -> None:
        if run.cancelled_by and (flight := self.flights.get((run.id, run.attempt))):
            self.stop(flight, "cancelled", "cancelled")

    def live_output(self, run_id: str, number: int) -> Capture | None:
        flight = self.flights.get((run_id, number))
        capture = flight.action.live if flight else self._followed.get((run_id, number))
        if capture:
            capture.followed = True
        return capture

    async def _fly(self, flight: Flight) -> None:
        context, job, run = self._context, flight.job, flight.run
        started_at, began = context.clock.now(), context.clock.steady()
        late = round(max(started_at - run.scheduled_at, 0), 3) if run.attempt == 1 and not run.key else 0
        context.log.info(
            "attempt_started", job=job.name, run_id=run.id, attempt=run.attempt, trigger=run.trigger, late=late
        )
        if began >= context.lease_until:
            attempt = Attempt("interrupted", detail="the node's lease ran out before the start")
        elif job.fault:
            attempt = Attempt("spawn", detail=f"could not start: {job.fault}")
        else:
            attempt = flight.stopped or await self._perform(flight)
        if attempt.detail:  # it may quote the job's definition, such as a program's name
            attempt.detail = one_line(context.config.masker.text(attempt.detail), _CAUSE_CHARACTERS)
        attempt.output = flight.action.close()
        attempt.started_at, attempt.finished_at = started_at, context.clock.now()
        attempt.duration = context.clock.steady() - began
        self._places.release(job.host)
        attempt.run, attempt.number, attempt.node = run.seq, run.attempt, context.here.node
        report = Change(partial(runs.report, claim=run, attempt=attempt), partial(self._land, flight), job)
        # A failure may owe an alert, and others may wait for a shared lock.
        self._submit(job.name, report, attempt if attempt.outcome == "success" and not run.lock else None)
        if not self._places.taken:
            self.on_idle()

    async def _perform(self, flight: Flight) -> Attempt:
        flight.cancellable = True
        try:
            return await asyncio.wait_for(flight.action.run(), flight.job.timeout_seconds)
        except TimeoutError:
            attempt = Attempt("timeout", detail=f"timed out after {duration(flight.job.timeout_seconds)}")
        except asyncio.CancelledError:
            if flight.stopped is None:
                raise
            attempt = flight.stopped
        except Exception as error:  # noqa: BLE001
            # Whatever one job provokes in a library is that job's failure, and not every job's.
            attempt = Attempt("spawn", detail=f"unexpected {type(error).__name__}")
        finally:
            flight.cancellable = False
        await flight.action.end(lambda: flight.grace, partial(self.note_stuck, flight.run))
        return attempt

    def _land(self, flight: Flight, _: None) -> None:
        key = flight.run.id, flight.run.attempt
        del self.flights[key]
        if flight.action.live and flight.action.live.followed:
            self._followed[key] = flight.action.live
            if len(self._followed) > _FOLLOWED_KEPT:
                del self._followed[next(iter(self._followed))]

    def note_stuck(self, run: Run, what: str) -> None:
        self._submit(run.job, Change(partial(runs.note_stuck, claim=run, what=what)), None)

    def _note_process(self, run: Run, process: str) -> None:
        self._submit(run.job, Change(partial(runs.note_process, claim=run, process=process)), None)
