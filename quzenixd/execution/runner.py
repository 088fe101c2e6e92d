"""Runs committed attempts, each as a task under its timeout, and reports how they end."""

import asyncio
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from quzenixd.core.model import reasons
from quzenixd.core.model.events import AttemptEnded
from quzenixd.core.model.job import Job
from quzenixd.core.model.runs import Attempt, Run, Work
from quzenixd.core.secrets import Masker
from quzenixd.execution.action import Action, ended_early
from quzenixd.execution.actions import Actions
from quzenixd.execution.attempt_reporter import AttemptReporter
from quzenixd.execution.launch import Order
from quzenixd.holder.messages import EndedBy
from quzenixd.host.clock import Clock
from quzenixd.host.holders import name_of
from quzenixd.host.kept_output import Piece
from quzenixd.host.tasks import Tasks
from quzenixd.text import holidays

_FOLLOWED_KEPT = 8  # ended attempts, for readers who have not caught up


@dataclass(slots=True)
class Running:
    job: Job
    run: Run
    action: Action
    adopted: bool = False
    task: asyncio.Task[None] | None = None  # until it has ended
    ended_by: EndedBy | None = None
    cancellable: bool = False  # never while it is being cleaned up
    grace: float = math.inf
    followed: bool = False
    given_up: bool = False  # the record has closed it, so nothing waits for its end
    holds_permit: bool = False  # past its end, since a condition's permit goes to the attempt that follows it
    result: Attempt | None = None


class Runner:
    def __init__(
        self,
        actions: Actions,
        tasks: Tasks,
        clock: Clock,
        reporter: AttemptReporter,
        *,
        may_start: Callable[[], bool],
        release_permit: Callable[[str | None], None],
        keep_output: Callable[[Run, Piece], None],
    ) -> None:
        self._actions, self._tasks, self._clock, self._reporter = actions, tasks, clock, reporter
        self._may_start, self._release_permit, self._keep_output = may_start, release_permit, keep_output
        self.attempts: dict[Work, Running] = {}  # until the result is on disk
        self._followed: dict[Work, Action] = {}

    @property
    def depends_on_us(self) -> bool:
        """Returns whether an attempt is going on that would end with this process."""
        return any(running.task and not running.action.held for running in self.on_record())

    def on_record(self) -> list[Running]:
        """Returns the attempts whose results are still wanted."""
        return [running for running in self.attempts.values() if not running.given_up]

    def launch(self, order: Order, masker: Masker) -> None:
        """Starts an attempt or a step that has already taken a permit."""
        job, run = order.job, order.run
        action = self._actions.prepare(order, masker, self._reporter.listener)
        self._attend_to(Running(job, run, action, followed=run.behaviour.has_audience and run.step is None))

    def resume(self, job: Job, run: Run, action: Action) -> None:
        """Attends to an adopted attempt. It has taken a permit among the commands, whatever its job has become."""
        self._reporter.adopted(run)
        self._attend_to(Running(replace(job, host=None), run, action, adopted=True))
        if run.cancelled_by:
            self.cancel(run)

    def cancel(self, run: Run, *, at_once: bool = False) -> None:
        if run.is_cleaning_up and not at_once:
            return  # a cancel is one of the ends that it is there for
        running = self.attempts.get(run.token.work)
        if running is None:  # a holder may have it, with no daemon to watch
            self._actions.order_end(name_of(run), "cancel", 0 if at_once else math.inf)
        elif at_once:
            self.give_up(running, "cancel")
        else:
            self.interrupt(running, "cancel", math.inf)

    def give_up(self, running: Running, by: EndedBy) -> None:
        """Gives up on an attempt. Its processes may never end, so its permit is free from now."""
        self.interrupt(running, by, grace=0)
        if running.task and not running.given_up:
            running.given_up = True
            if running.run.step is None:
                self._keep_output(running.run, running.action.recent_output(None))
            self._release_permit(running.job.host)

    def interrupt(self, running: Running, by: EndedBy, grace: float) -> None:
        running.grace = min(running.grace, grace)
        if running.ended_by is None:
            running.ended_by = by
            if running.cancellable and running.task:
                running.task.cancel()

    def interrupt_all(self, by: EndedBy, grace: float = math.inf, *, spare_held: bool = False) -> None:
        for running in self.attempts.values():
            if not (spare_held and running.action.held):
                self.interrupt(running, by, grace)

    def rename(self, names: Mapping[str, str]) -> None:
        """Renames the running jobs by a map from former names to new ones.

        An attempt keeps the rest of its definition.
        """
        for running in self.attempts.values():
            if name := names.get(running.job.name):
                running.job = replace(running.job, name=name)

    def forget(self, ended: AttemptEnded) -> None:
        """Drops an attempt that has ended. Call this once the event is committed."""
        key = ended.token.work
        running = self.attempts.pop(key, None)
        if running is None:
            return
        running.action.release()
        if running.holds_permit:
            self._release_permit(running.job.host)
        if running.followed:
            self._followed[key] = running.action
            if len(self._followed) > _FOLLOWED_KEPT:
                del self._followed[next(iter(self._followed))]

    def recent_output(self, run_id: str, number: int, read_to: int | None) -> Piece | None:
        running = self.attempts.get((run_id, number, None))
        action = running.action if running else self._followed.get((run_id, number, None))
        return action.recent_output(read_to) if action else None

    def _attend_to(self, running: Running) -> None:
        self.attempts[running.run.token.work] = running
        running.task = self._tasks.spawn(self._attend(running))

    async def _attend(self, running: Running) -> None:
        run, clock = running.run, self._clock
        started_at, began = clock.now(), clock.steady()
        if running.adopted:
            attempt = await self._perform(running)
        else:
            if not (run.is_asking or (run.step and run.step.attempt)):
                self._reporter.started(run, started_at)
            attempt = self._why_not_start(running) or await self._perform(running)
        attempt.started_at = started_at
        attempt.finished_at = clock.now()
        attempt.duration = clock.steady() - began
        attempt.run, attempt.number, attempt.node = run.seq, run.attempt, run.node or ""
        running.action.complete(attempt)
        running.result = attempt
        job = running.job  # only now, since it may have been renamed
        self._reporter.ended(job, run, attempt)
        running.holds_permit = run.is_asking and not running.given_up
        if not (running.given_up or running.holds_permit):
            self._release_permit(job.host)
        running.task = None

    def _why_not_start(self, running: Running) -> Attempt | None:
        if not self._may_start():
            return ended_early("lease", 0)
        if running.run.step and running.run.step.kind != "accept":
            return None
        if running.job.fault:
            return Attempt("spawn", detail=reasons.CouldNotStart(running.job.fault))
        windows, by_hand = running.job.windows, running.run.trigger in ("manual", "retry", "rerun")
        if windows and not by_hand and (unknown := windows.unknown_holiday(self._clock.now())):
            return Attempt("spawn", detail=reasons.CouldNotStart(holidays.unknown(*unknown)))
        return None

    async def _perform(self, running: Running) -> Attempt:
        action = running.action
        running.cancellable = True
        timer = asyncio.get_running_loop().call_later(action.timeout, self.interrupt, running, "timeout", math.inf)
        try:
            if running.ended_by is None:
                return await action.run()
        except TimeoutError:
            running.ended_by = running.ended_by or "timeout"
        except asyncio.CancelledError:
            if running.ended_by is None or self._tasks.closing:
                raise
            if running.task:
                running.task.uncancel()  # the task goes on, to end the attempt
        except Exception as error:  # noqa: BLE001
            # Whatever one job provokes in a library is that job's failure, and not every job's.
            running.cancellable = False
            await action.end("stop", lambda: running.grace)
            return Attempt("spawn", detail=reasons.Crashed(type(error).__name__))
        finally:
            running.cancellable = False
            timer.cancel()
        own_result = await action.end(running.ended_by, lambda: running.grace)
        return own_result or ended_early(running.ended_by, Order(running.job, running.run).timeout)
