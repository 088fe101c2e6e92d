"""Ends an attempt's processes."""

import os
import signal
import time
from contextlib import suppress

from quzenixd.holder.process_table import Family, ProcessInfo, ProcessTable

STUCK_SECONDS = 10  # after the KILL
_MOST_NAMED = 10


class Termination:
    """A termination sends the stop signal to a family, and KILL after the grace."""

    def __init__(self, family: Family, stop_signal: int, grace: float) -> None:
        self.next_step_at = self._began = time.monotonic()
        self.stuck: list[int] | None = None
        self._family, self._stop_signal = family, stop_signal
        self._kill_at = self._began + grace
        self._has_asked = False

    def hurry(self, grace: float) -> None:
        """Shortens the grace, which counts from the stop signal."""
        if self._began + grace < self._kill_at:
            self._kill_at = self._began + grace
            self.next_step_at = min(self.next_step_at, self._kill_at)

    def step(self, table: ProcessTable) -> bool:
        """Takes the termination one step further.

        Call this at `next_step_at`, with a table that is no older. Returns whether all are gone.
        """
        members, now = self._family.members(table), time.monotonic()
        if not self._has_asked:
            self._has_asked = True
            self._signal(members, self._stop_signal)
            self._signal(members, signal.SIGCONT)  # a stopped process would never see it
        if now >= self._kill_at:
            self._signal(members, signal.SIGKILL)
        if members and not self.stuck and now >= self._kill_at + STUCK_SECONDS:
            self.stuck = sorted(process.pid for process in members)[:_MOST_NAMED]
        longest_pause = 1 if self.stuck else 0.1
        self.next_step_at = now + min(max(now - self._began, 0.002), longest_pause)
        return not members

    def _signal(self, members: list[ProcessInfo], number: int) -> None:
        """Signals by group within the session, so that a process forked since the table was read gets it too."""
        groups = {process.group for process in members if process.session == self._family.session}
        # A shell must have its signal before its child ends, or it may exit without running its trap.
        oldest_first = sorted(members, key=lambda process: (process.started, process.pid))
        others = [process.pid for process in oldest_first if process.group not in groups]
        for target in (*(-group for group in groups if group > 1), *others):
            with suppress(ProcessLookupError, PermissionError):
                os.kill(target, number)
