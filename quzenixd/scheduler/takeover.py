"""Takes over the runs of a process that is gone: adopts what still runs, and records what has ended."""

import asyncio
from collections.abc import Callable
from functools import partial
from signal import SIGTERM

from msgspec.structs import replace

from quzenixd.config.settings import InForce
from quzenixd.core.model.events import Adopted, AttemptEnded, OwnerGone
from quzenixd.core.model.job import Job
from quzenixd.core.model.runs import Attempt, Run
from quzenixd.execution.action import Action, Listener
from quzenixd.execution.actions import Actions
from quzenixd.execution.launch import Order
from quzenixd.execution.runner import Runner
from quzenixd.host.clock import Clock
from quzenixd.host.tasks import Tasks
from quzenixd.scheduler.capacity import Capacity
from quzenixd.scheduler.inbox import Inbox

_LONGEST_HOLD_SECONDS = 3
_POLL_SECONDS = 0.05


class AttemptFinder:
    """This class finds out from the holders what has become of an attempt."""

    def __init__(self, in_force: InForce, actions: Actions, listener: Listener, clock: Clock) -> None:
        self._in_force, self._actions, self._listener, self._clock = in_force, actions, listener, clock

    def job_of(self, run: Run) -> Job:
        return self._in_force.config.job_or_stand_in(run.job)

    async def find(self, run: Run) -> tuple[Action | None, Attempt | None]:
        """Returns the action if a holder has reported the attempt, and the result unless the attempt goes on."""
        if run.state != "running":
            if run.step and run.step.kind == "condition":
                await self._end_leftovers(run)
            return None, None
        action = await self.reported(run)
        if action is None:
            return None, await self._end_leftovers(run)
        if action.held:
            return action, None
        attempt = await action.run()
        attempt.finished_at = self._clock.now()
        action.complete(attempt)
        return action, attempt

    async def _end_leftovers(self, run: Run) -> Attempt:
        command = Order(self.job_of(run), run).command
        grace, stop_signal = (command.kill_grace_seconds, command.stop_signal) if command else (0, SIGTERM)
        return await self._actions.end_leftovers(run, grace, partial(self._listener.on_stuck, run), stop_signal)

    async def reported(self, run: Run) -> Action | None:
        """Waits for a holder that has not listed its attempts yet, or a retry could start beside one."""
        while True:
            try:
                survey = self._actions.survey()
                if run.owner not in survey.silent_owners:
                    return self._actions.adopt(survey, run, self._listener)
            except OSError:
                pass
            await asyncio.sleep(_POLL_SECONDS)


class Takeovers:
    def __init__(
        self,
        owner: str,
        finder: AttemptFinder,
        runner: Runner,
        inbox: Inbox,
        capacity: Capacity,
        tasks: Tasks,
        draw_id: Callable[[], int],
    ) -> None:
        self._owner, self._finder, self._runner, self._inbox = owner, finder, runner, inbox
        self._capacity, self._tasks, self._draw_id = capacity, tasks, draw_id
        self._under_way: set[str] = set()

    @property
    def busy(self) -> bool:
        return bool(self._under_way)

    def begin(self, run: Run) -> None:
        if run.id not in self._under_way:
            self._under_way.add(run.id)
            self._inbox.hold(run.job, run.id)  # or a slot would be skipped behind a run that is about to end
            self._capacity.leave(run.job)
            self._tasks.spawn(self._take_over(run))

    async def _take_over(self, run: Run) -> None:
        finding = asyncio.ensure_future(self._finder.find(run))
        try:
            # The hold is short: the run's row keeps back starts by itself, and slots and deadlines must go on.
            await asyncio.wait([finding], timeout=_LONGEST_HOLD_SECONDS)
            self._inbox.release(run.id)
            action, attempt = await finding
        finally:
            finding.cancel()
        if action is None:
            await self._inbox.ask(run.job, OwnerGone(self._draw_id(), run.token, attempt), seconds=None)
        elif attempt is None:
            await self._adopt(run)
        else:
            job = self._finder.job_of(run)
            await self._inbox.ask(run.job, AttemptEnded(self._draw_id(), run.token, attempt, job), seconds=None)
            action.release()
        self._under_way.discard(run.id)

    async def _adopt(self, run: Run) -> None:
        decision = await self._inbox.ask(run.job, Adopted(self._draw_id(), run.token), seconds=None)
        our_token = replace(run.token, owner=self._owner)
        ours = next((each for each in decision.runs if each.token == our_token), None)
        if ours is None:
            return
        if action := await self._finder.reported(ours):
            self._capacity.take(None)
            self._runner.resume(self._finder.job_of(ours), ours, action)
        else:  # its report was removed this instant
            await self._inbox.ask(run.job, OwnerGone(self._draw_id(), ours.token), seconds=None)
