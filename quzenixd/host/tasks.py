"""The process's long-running tasks, and how they sleep."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from quzenixd.host.clock import growing_pauses

_TIMER_ERROR_SECONDS = 1e-6  # a timer may fire a hair before its beat


class Tasks:
    """A task that fails takes the process with it: half a scheduler would be a silent one."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self.crash: asyncio.Future[BaseException] = self._loop.create_future()
        self.closing = False
        self._running: dict[asyncio.Task[None], None] = {}

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = self._loop.create_task(work)
        self._running[task] = None
        task.add_done_callback(self._finished)
        return task

    async def cancel_all(self) -> None:
        self.closing = True
        while self._running:  # again and again, since wait_for can swallow a cancellation on Python 3.11
            for task in self._running:
                task.cancel()
            await asyncio.wait(self._running, timeout=0.1)

    def _finished(self, task: asyncio.Task[None]) -> None:
        del self._running[task]
        if not task.cancelled() and (error := task.exception()) and not self.crash.done():
            self.crash.set_result(error)


class Wakeup:
    """A wakeup ends a loop's sleep early. A call of `wake` while the loop is awake ends its next sleep at once."""

    def __init__(self) -> None:
        self._event = asyncio.Event()
        self.wake = self._event.set

    async def sleep(self, seconds: float | None) -> None:
        timer = None if seconds is None else asyncio.get_running_loop().call_later(seconds, self.wake)
        try:
            await self._event.wait()
        finally:
            self._event.clear()
            if timer:
                timer.cancel()


def to_next_beat(period: float) -> float:
    """Returns the seconds until the event loop's clock shows a multiple of the period.

    Most of what an idle process costs is waking up, and loops that sleep like this wake up together.
    """
    left = period - asyncio.get_running_loop().time() % period
    return left if left > _TIMER_ERROR_SECONDS else period


async def until(condition: Callable[[], object], seconds: float) -> None:
    """Polls until the condition holds or the time is up, which is simplest for rare waits such as a shutdown's."""
    loop = asyncio.get_running_loop()
    deadline, pauses = loop.time() + seconds, growing_pauses(0.001, 0.01)
    while not condition() and loop.time() < deadline:
        await asyncio.sleep(next(pauses))
