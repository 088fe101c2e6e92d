"""The main loop: gather what is due or has happened, commit it as one batch, and only then act."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar
from zlib import crc32

from quzenixd.core.lifecycle import WRONG_CLOCK_SECONDS
from quzenixd.core.records import Alert, Attempt
from quzenixd.core.step import Refused, Step
from quzenixd.scheduler.agenda import Agenda
from quzenixd.scheduler.capacity import Places
from quzenixd.scheduler.commit import Committed, Writer
from quzenixd.scheduler.context import RETRY_SECONDS, Bell, Context
from quzenixd.scheduler.downtime import Uptime
from quzenixd.scheduler.health import Health
from quzenixd.scheduler.inbox import Batch, Change, Inbox
from quzenixd.store.database import Unavailable

T = TypeVar("T")
LONGEST_SLEEP_SECONDS = 2  # a jump of the clock is noticed within this
_BATCH = 256
_DUE_AT_ONCE = 5000
_BURST = 32  # attempts started by one commit
_BURST_SECONDS = 0.2
_ANSWER_SECONDS = 10
_FIRST_REFUSAL_SECONDS = 0.25  # the head start of the node that a job's name points to
# A job waits this long, for each job ahead of it, before its slot is recorded as waiting. A queue that moves
# is faster, so in a burst the claim and the first attempt share one commit.
_PATIENCE_SECONDS = 0.002


class Scheduler:
    def __init__(
        self,
        context: Context,
        places: Places,
        health: Health,
        uptime: Uptime,
        carry_out: Callable[[list[Step]], None],
        announce: Callable[[Alert], None],
    ) -> None:
        self._context, self._places, self._health = context, places, health
        self._carry_out, self._announce = carry_out, announce
        self.writer = Writer(context, places, uptime)
        self.nodes: list[str] = []  # the live ones, if there are several
        self.on_correction: Callable[[], None] = lambda: None
        self.longest_sleep: float = LONGEST_SLEEP_SECONDS
        self._agenda = Agenda()
        self._bell = Bell()
        self._inbox = Inbox()
        self._held = self._inbox.held
        self._burst_until = 0.0
        self._flushed: asyncio.Event | None = None
        self._committing = False
        self._high_water = float("inf")  # so the first turn asks the database

    @property
    def settled(self) -> bool:
        return self._inbox.empty and not self._committing

    def in_burst(self) -> bool:
        return self._context.clock.steady() < self._burst_until

    def submit(self, name: str, change: Change | None = None, receipt: Attempt | None = None) -> None:
        """The change is held for as long as the database cannot take it. With none, the job is only visited."""
        if change and receipt and self._places.anyone_waits and self.in_burst():
            self._inbox.defer(name, change, receipt)
        else:
            self._inbox.add(name, change)
        self._bell.ring()

    async def ask(self, name: str, apply: Callable[[Step], T], seconds: float = _ANSWER_SECONDS) -> T:
        """Submit a change and wait for its result. One that nobody waits for any more is not made."""
        answer: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        change = Change(
            lambda step: None if answer.done() else apply(step),
            lambda result: None if answer.done() else answer.set_result(result),
        )
        self.submit(name, change)
        try:
            async with asyncio.timeout(seconds):
                result: T | Refused = await answer
        except TimeoutError:
            raise Unavailable(self._health.problem() or f"{name} is still being recovered: try again") from None
        if isinstance(result, Refused):
            raise result
        return result

    async def flush(self) -> None:
        """Returns when what has been submitted is on disk, except for jobs that are held."""
        flushed = self._flushed = self._flushed or asyncio.Event()
        self._bell.ring()
        await flushed.wait()

    def wake(self, name: str, time: float) -> None:
        if not self._places.queued(name):
            self._agenda.no_later_than(name, self._staggered(name, time))
            self._bell.ring()

    def hold(self, name: str) -> None:
        """While a dead owner's attempt is cleared away, or a slot would be skipped behind it."""
        self._held[name] = self._held.get(name, 0) + 1
        self._places.leave(name)

    def release(self, name: str) -> None:
        self._held[name] -= 1
        if not self._held[name]:
            del self._held[name]
        self.submit(name)

    async def run(self) -> None:
        clock = self._context.clock
        while True:
            began = clock.steady()
            self._health.turned()
            try:
                worked = await self._turn()
            except Unavailable as error:
                self._health.failed("scheduler", error, began)
                await asyncio.sleep(RETRY_SECONDS)
                continue
            if not worked:
                await self._bell.sleep(self._time_to_sleep())

    async def _turn(self) -> bool:
        now = self._context.clock.now()
        if self._high_water - now > WRONG_CLOCK_SECONDS:
            self._high_water, alert = await self.writer.correct_clock()
            self._health.worked("scheduler")
            if alert:
                self._announce(alert)
            self.on_correction()
        self._high_water = max(self._high_water, now)
        batch = self._gather(now)
        flushed = self._flushed if self._inbox.drained else None
        if any(batch):
            await self._commit(batch)
        if flushed:
            self._flushed = None
            flushed.set()
        return any(batch)

    async def _commit(self, batch: Batch) -> None:
        self._committing = True
        try:
            committed = await self.writer.commit(batch)
        except Unavailable:
            self._inbox.put_back(batch)
            raise
        finally:
            self._committing = False
        self._health.worked("scheduler")
        self._follow_up(committed)

    def _gather(self, now: float) -> Batch:
        """Jobs that have waited for a place come first, so that nobody takes it from them."""
        places, jobs, admitted = self._places, self._context.config.jobs, []
        if self.writer.accepting:
            for name in self._agenda.take_due(now, _DUE_AT_ONCE):
                job = jobs.get(name)
                if job is None or name in self._held or places.queued(name):
                    self._inbox.add(name)
                else:
                    self._agenda.set(name, now + _PATIENCE_SECONDS * places.enqueue(name, job.host))
            if self._context.clock.steady() < self._context.lease_until:
                admitted = places.admit(_BATCH)
        return self._inbox.take(admitted, 2 * _BATCH, in_burst=self.in_burst())

    def _follow_up(self, committed: Committed) -> None:
        if sum(len(step.starts) for step in committed.steps) >= _BURST:
            self._burst_until = self._context.clock.steady() + _BURST_SECONDS
        self._carry_out(committed.steps)
        for step, wake_at in zip(committed.steps, committed.wake_times, strict=True):
            name = step.state.name
            self._agenda.set(name, wake_at and self._staggered(name, wake_at))
            if step.lacks_place and name not in self._held:
                self._places.enqueue(name, step.job.host)
            else:
                self._places.leave(name)
        for then, result in committed.results:
            then(result)
        for name in committed.next_at_locks:
            self.wake(name, 0)

    def _staggered(self, name: str, time: float) -> float:
        """Any node may claim a slot. This only spreads the work, and spares them the race."""
        nodes = self.nodes
        if len(nodes) < 2:
            return time
        job = self._context.config.jobs.get(name)
        if job and job.nodes:
            nodes = [node for node in nodes if node in job.nodes] or nodes
        mine = nodes[crc32(name.encode()) % len(nodes)] == self._context.here.node
        return time if mine else time + _FIRST_REFUSAL_SECONDS

    def _time_to_sleep(self) -> float:
        longest = self.longest_sleep if self._inbox.empty else _BURST_SECONDS
        due_at = self._agenda.earliest() if self.writer.accepting else None
        if due_at is None:
            return longest
        left = due_at - self._context.clock.now()
        # A long sleep overshoots, so the last stretch is one of its own.
        return min(left - 0.01 if left > 0.05 else max(left, 0.0001), longest)
