"""Tells whatever watches the daemon that it is well, for as long as it is."""

from collections.abc import Callable

from quzenixd.alerts.pings import NoteResult, SendPing
from quzenixd.host.clock import Clock
from quzenixd.host.logs import Log
from quzenixd.host.tasks import Wakeup

_FIRST_BEAT_SECONDS = 5


class Heartbeat:
    def __init__(
        self, send: SendPing, problem: Callable[[], str | None], clock: Clock, log: Log, note: NoteResult
    ) -> None:
        self._send, self._problem, self._clock, self._log, self._note = send, problem, clock, log, note
        self._url: str | None = None
        self._seconds = 0.0
        self._is_running = False
        self._wakeup = Wakeup()

    def configure(self, url: str | None, seconds: float) -> None:
        if self._is_running:
            self._wakeup.wake()
        self._url, self._seconds = url, seconds

    async def beat(self, url: str) -> str | None:
        """Sends one heartbeat and returns what went wrong, if anything."""
        error = await self._send(url)
        self._note(None, url, error)
        if error:
            self._log.warning("ping_failed", url="heartbeat_url", error=error)
        return error

    async def run(self) -> None:
        self._is_running = True
        # Not at once, or a daemon that crashes after each start would look well.
        await self._wakeup.sleep(min(self._seconds, _FIRST_BEAT_SECONDS))
        withheld = False
        while True:
            if self._url is None:
                await self._wakeup.sleep(None)
                continue
            began, problem = self._clock.steady(), self._problem()
            if problem and not withheld:
                self._log.error("heartbeat_withheld", reason=problem)
            withheld = problem is not None
            if not withheld:
                await self.beat(self._url)
            await self._wakeup.sleep(began + self._seconds - self._clock.steady())
