"""The time: the machine's, or the shared database's."""

import time
from collections.abc import Iterator

_OVERSLEEP_SECONDS = 0.00015  # the kernel's timers are late by about this much


class Clock:
    def __init__(self) -> None:
        self._offset: float | None = None

    def now(self) -> float:
        return time.time() if self._offset is None else self.steady() + self._offset

    def steady(self) -> float:
        """Reads a clock that is never set, and goes on while the machine is suspended."""
        return time.clock_gettime(time.CLOCK_BOOTTIME)

    def block(self, seconds: float) -> None:
        """Sleeps through the last instant before a slot, since the event loop's timers are up to a millisecond late."""
        until = time.monotonic() + seconds
        time.sleep(max(seconds - _OVERSLEEP_SECONDS, 0))
        while time.monotonic() < until:
            pass

    def follow(self, reference: float) -> None:
        """From here on, this keeps the time of a clock that has just read `reference`."""
        self._offset = reference - self.steady()


def growing_pauses(first: float, longest: float) -> Iterator[float]:
    """Yields the seconds between polls, so that what ends quickly is seen quickly."""
    pause = first
    while True:
        yield pause
        pause = min(2 * pause, longest)
