"""Finds an attempt's processes in /proc, and ends them."""

import os
import signal
import time
from contextlib import suppress
from functools import cache
from typing import NamedTuple

STUCK_SECONDS = 10  # after the KILL
_MOST_NAMED = 10

EnvironmentMark = tuple[bytes, bytes]  # the run's id and the attempt's number, as its environment has them


class ProcessInfo(NamedTuple):
    pid: int
    parent: int
    group: int
    session: int
    started: int  # ticks since the boot
    zombie: bool


@cache
def boot_id() -> str:
    return _read("sys/kernel/random/boot_id").decode().strip()


def identity(pid: int) -> str | None:
    """Returns a text that tells a process from a later one with the same number."""
    found = _process(pid)
    return f"{boot_id()} {pid} {found.started} {_pid_space()}" if found else None


def session_of(leader: str) -> int | None:
    """Returns the session that the process with this identity began, unless its number may mean another by now."""
    boot, pid, started, *space = leader.split()
    if boot != boot_id() or space != [_pid_space()]:
        return None
    # With the leader gone, its number cannot be reused for as long as the session has members.
    found = _process(int(pid))
    return int(pid) if found is None or found.started == int(started) else None


@cache
def _pid_space() -> str:
    """A container that starts again has the same boot, and gives the same numbers to other processes."""
    first = _process(1)
    return f"{os.stat('/proc/self/ns/pid').st_ino}-{first.started if first else 0}"


class ProcessTable:
    """The table is one pass over /proc, which all the attempts that end together share."""

    def __init__(self) -> None:
        self.read_at = time.monotonic()
        pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
        self.all = [process for process in map(_process, pids) if process]
        self.children: dict[int, list[ProcessInfo]] = {}
        self.marked: dict[EnvironmentMark, list[ProcessInfo]] = {}
        for process in self.all:
            self.children.setdefault(process.parent, []).append(process)
            if mark := _mark(process.pid):
                self.marked.setdefault(mark, []).append(process)


class Termination:
    """A termination sends TERM, and KILL after the grace.

    It reaches each process in the attempt's session, with its mark, or below those.
    """

    def __init__(self, session: int | None, mark: EnvironmentMark, grace: float) -> None:
        self.next_step_at = self._began = time.monotonic()
        self.stuck: list[int] | None = None
        self._session, self._mark = session, mark
        self._kill_at = self._began + grace
        self._known: set[tuple[int, int]] | None = None  # a process whose parent has ended is no longer below it

    def hurry(self, grace: float) -> None:
        """Shortens the grace, which counts from the TERM."""
        if self._began + grace < self._kill_at:
            self._kill_at = self._began + grace
            self.next_step_at = min(self.next_step_at, self._kill_at)

    def step(self, table: ProcessTable) -> bool:
        """Takes the termination one step further.

        Call this at `next_step_at`, with a table that is no older. Returns whether all are gone.
        """
        members, now = self._members(table), time.monotonic()
        if self._known is None:
            self._signal(members, signal.SIGTERM)
            self._signal(members, signal.SIGCONT)  # a stopped process would never see the TERM
        self._known = {(process.pid, process.started) for process in members}
        if now >= self._kill_at:
            self._signal(members, signal.SIGKILL)
        if members and not self.stuck and now >= self._kill_at + STUCK_SECONDS:
            self.stuck = sorted(process.pid for process in members)[:_MOST_NAMED]
        longest_pause = 1 if self.stuck else 0.1
        self.next_step_at = now + min(max(now - self._began, 0.002), longest_pause)
        return not members

    def _members(self, table: ProcessTable) -> list[ProcessInfo]:
        in_session = [process for process in table.all if process.session == self._session]
        if not in_session:
            self._session = None  # its number may now be given to a stranger
        known = [process for process in table.all if (process.pid, process.started) in (self._known or ())]
        found = {process.pid: process for process in (*in_session, *known, *table.marked.get(self._mark, ()))}
        parents = list(found)
        while parents:
            for child in table.children.get(parents.pop(), ()):
                if child.pid not in found:
                    found[child.pid] = child
                    parents.append(child.pid)
        spared = (1, os.getpid())
        return [process for process in found.values() if not process.zombie and process.pid not in spared]

    def _signal(self, members: list[ProcessInfo], number: int) -> None:
        """Signals by group within the session, so that a process forked since the table was read gets it too."""
        groups = {process.group for process in members if process.session == self._session}
        others = {process.pid for process in members if process.group not in groups}
        for target in (*(-group for group in groups if group > 1), *others):
            with suppress(ProcessLookupError, PermissionError):
                os.kill(target, number)


def _process(pid: int) -> ProcessInfo | None:
    fields = _read(f"{pid}/stat").rpartition(b")")[2].split()
    if not fields:
        return None
    zombie = fields[0] == b"Z" and fields[17] == b"1"  # with more threads, only the first has ended
    return ProcessInfo(pid, int(fields[1]), int(fields[2]), int(fields[3]), int(fields[19]), zombie)


def _mark(pid: int) -> EnvironmentMark | None:
    environment = _read(f"{pid}/environ")
    if b"QUZENIXD_ATTEMPT=" not in environment:
        return None
    variables = dict(entry.partition(b"=")[::2] for entry in environment.split(b"\0"))
    return variables.get(b"QUZENIXD_MARK", b""), variables.get(b"QUZENIXD_ATTEMPT", b"")


def _read(path: str) -> bytes:
    """Reads a file of /proc. Returns nothing if the process is gone or is another user's."""
    try:
        with open(f"/proc/{path}", "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""
