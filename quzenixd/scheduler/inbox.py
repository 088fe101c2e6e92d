"""Events that wait for the next commit, by job and in order."""

import asyncio
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from quzenixd.config.settings import InForce
from quzenixd.core.model.decision import Decision
from quzenixd.core.model.events import Event
from quzenixd.errors import Unavailable
from quzenixd.host.tasks import Wakeup

_ANSWER_SECONDS = 10
_SUBMITTED_AT_ONCE = 512


class EventBatch(NamedTuple):
    events: dict[str, list[Event]]  # a job with none only gets its Tick
    flushes: list[asyncio.Future[None]]


class Inbox:
    def __init__(self, in_force: InForce, wakeup: Wakeup, problem: Callable[[], str | None]) -> None:
        """`wakeup` is that of the loop. `problem` says why no answer may have come."""
        self._in_force, self._wakeup, self._problem = in_force, wakeup, problem
        self.held: Counter[str] = Counter()  # jobs that must not be decided about yet
        self._holds: dict[str, str] = {}  # from a run's id to its job
        self._pending: dict[str, list[Event]] = {}
        self._answers: dict[int, asyncio.Future[Decision]] = {}
        self._flushes: list[asyncio.Future[None]] = []

    @property
    def empty(self) -> bool:
        return not self._pending

    def submit(self, name: str, event: Event | None = None) -> None:
        """The event is kept for as long as the database cannot take it. A former name will do."""
        events = self._pending.setdefault(self._in_force.config.former_names.get(name, name), [])
        if event:
            events.append(event)
        self._wakeup.wake()

    async def submit_in_turns(self, events: Sequence[tuple[str, Event | None]]) -> None:
        """Returns when all are on disk. A job that comes due meanwhile is not kept waiting."""
        for start in range(0, len(events), _SUBMITTED_AT_ONCE):
            for name, event in events[start : start + _SUBMITTED_AT_ONCE]:
                self.submit(name, event)
            await self.flush()

    async def ask(self, name: str, event: Event, seconds: float | None = _ANSWER_SECONDS) -> Decision:
        """Returns the event's decision, once that is on disk. An event that nobody waits for any more is dropped."""
        answer: asyncio.Future[Decision] = asyncio.get_running_loop().create_future()
        self._answers[event.id] = answer
        self.submit(name, event)
        try:
            async with asyncio.timeout(seconds):
                return await answer
        except TimeoutError:
            why = self._problem() or "the scheduler did not answer in time"
            raise Unavailable(f"{why}. See with `quzenixd status` whether the request took effect") from None

    async def flush(self) -> None:
        """Returns when what has been submitted is on disk, except for jobs that are held."""
        flushed = asyncio.get_running_loop().create_future()
        self._flushes.append(flushed)
        self._wakeup.wake()
        await flushed

    def hold(self, name: str, run_id: str) -> None:
        """Nothing is decided about the job until each of its runs that is held has been released."""
        name = self._holds[run_id] = self._in_force.config.former_names.get(name, name)
        self.held[name] += 1

    def release(self, run_id: str) -> None:
        name = self._holds.pop(run_id)
        self.held[name] -= 1
        if not self.held[name]:
            del self.held[name]
        self.submit(name)

    def rename(self, names: Mapping[str, str]) -> None:
        """Moves what is pending from former names to new ones. What came under the former name came first."""
        for former, name in names.items():
            if former in self._pending:
                self._pending[name] = self._pending.pop(former) + self._pending.get(name, [])
        self._holds = {run_id: names.get(name, name) for run_id, name in self._holds.items()}
        self.held = Counter(self._holds.values())

    def take(self, first: list[str], most: int) -> EventBatch:
        """Takes the events of the jobs in `first`, and of up to `most` others."""
        others = islice((name for name in self._pending if name not in self.held), most)
        events = {name: self._pending.pop(name, []) for name in dict.fromkeys([*first, *others])}
        if self._answers:
            for of_job in events.values():
                of_job[:] = [event for event in of_job if not self._drop_if_unwanted(event)]
        flushes = []
        if self._flushes and self._pending.keys() <= self.held.keys():
            flushes, self._flushes = self._flushes, []
        return EventBatch(events, flushes)

    def put_back(self, batch: EventBatch) -> None:
        later, self._pending = self._pending, batch.events
        for name, events in later.items():
            self._pending.setdefault(name, []).extend(events)
        self._flushes += batch.flushes

    def answer(self, event: Event, decision: Decision) -> None:
        answer = self._answers.pop(event.id, None)
        if answer and not answer.done():
            answer.set_result(decision)

    def done(self, batch: EventBatch) -> None:
        for flushed in batch.flushes:
            if not flushed.done():
                flushed.set_result(None)

    def _drop_if_unwanted(self, event: Event) -> bool:
        answer = self._answers.get(event.id)
        if answer is None or not answer.cancelled():
            return False
        del self._answers[event.id]
        return True
