"""Fetches jobs' ping URLs: in order, with a few retries, and never stale."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable
from urllib.parse import quote, urlsplit

from quzenixd.core.calendar.parsing import slug
from quzenixd.core.secrets import shown
from quzenixd.host.clock import Clock
from quzenixd.host.logs import Log
from quzenixd.host.tasks import Tasks, Wakeup, until

SendPing = Callable[[str], Awaitable[str | None]]  # returns what went wrong
NoteResult = Callable[[str | None, str, str | None], None]  # gets the job, if any, the URL, and what went wrong

_WAITS = (1, 2, 4)
_STALE_SECONDS = 60
_AT_ONCE_FOR_A_HOST = 32


class Pinger:
    def __init__(
        self, send: SendPing, tasks: Tasks, clock: Clock, log: Log, most_at_once: int, note: NoteResult
    ) -> None:
        self._send, self._tasks, self._clock, self._log, self._note = send, tasks, clock, log, note
        self._queues: dict[str, tuple[deque[tuple[str, float]], Wakeup]] = {}
        for_a_host = min(_AT_ONCE_FOR_A_HOST, max(most_at_once // 2, 1))
        self._hosts: dict[str, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(for_a_host))
        self._in_all = asyncio.Semaphore(most_at_once)

    def add(self, job: str, url: str) -> None:
        if job not in self._queues:
            self._queues[job] = deque(maxlen=3), Wakeup()
            self._tasks.spawn(self._serve(job, *self._queues[job]))
        queue, newer = self._queues[job]
        queue.append((url, self._clock.steady() + _STALE_SECONDS))
        newer.wake()

    async def finish(self, seconds: float) -> None:
        await until(lambda: not self._queues, seconds)

    async def _serve(self, job: str, queue: deque[tuple[str, float]], newer: Wakeup) -> None:
        while queue:
            url, stale_at = queue.popleft()
            await newer.sleep(0)  # forgets the wake-up that announced this one
            for wait in (*_WAITS, None):
                error = await self._fetch(url.replace("{job}", quote(job)).replace("{slug}", slug(job)), stale_at)
                if error and wait and not queue:
                    await newer.sleep(wait)
                if not error or queue:  # a retry would arrive after a newer ping
                    break
            self._note(job, url, error)
            if error:
                self._log.warning("ping_failed", job=job, url=shown(url), error=error)
        del self._queues[job]

    async def _fetch(self, url: str, stale_at: float) -> str | None:
        async with self._hosts[urlsplit(url).netloc], self._in_all:
            if self._clock.steady() > stale_at:
                return "it could not be sent within 60 s"
            return await self._send(url)
