"""Finds an attempt's processes in /proc."""

import os
from collections import defaultdict
from functools import cache
from typing import NamedTuple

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
    return read_proc("sys/kernel/random/boot_id").decode().strip()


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
    """The table is one pass over /proc, which all the attempts that need it at one moment share."""

    def __init__(self, earlier: "ProcessTable | None" = None) -> None:
        """Takes over what an earlier table has read of each process. That is enough to tell whose it is."""
        known = earlier.entries if earlier else {}
        # The inode tells a process from a later one with its number.
        with os.scandir("/proc") as listing:
            keys = [(int(entry.name), entry.inode()) for entry in listing if entry.name.isdigit()]
        self.entries: dict[tuple[int, int], tuple[ProcessInfo | None, EnvironmentMark | None]] = {
            key: known.get(key) or (_process(key[0]), _mark(key[0])) for key in keys
        }
        self.by_pid: dict[int, ProcessInfo] = {}
        self.children: dict[int, list[ProcessInfo]] = defaultdict(list)
        self.sessions: dict[int | None, list[ProcessInfo]] = defaultdict(list)
        self.marked: dict[EnvironmentMark | None, list[ProcessInfo]] = defaultdict(list)
        for process, mark in self.entries.values():
            if process:
                self.by_pid[process.pid] = process
                self.children[process.parent].append(process)
                self.sessions[process.session].append(process)
                self.marked[mark].append(process)


class Family:
    """A family is each process in an attempt's session, with its mark, or below those."""

    def __init__(self, session: int | None, mark: EnvironmentMark) -> None:
        self.session, self._mark = session, mark
        self._known: dict[int, int] = {}  # with their starts. A process whose parent has ended is no longer below it

    def members(self, table: ProcessTable) -> list[ProcessInfo]:
        in_session = table.sessions.get(self.session, ())
        if not in_session:
            self.session = None  # its number may now be given to a stranger
        listed = (table.by_pid[pid] for pid in self._known if pid in table.by_pid)
        known = [process for process in listed if process.started == self._known[process.pid]]
        found = {process.pid: process for process in (*in_session, *known, *table.marked.get(self._mark, ()))}
        parents = list(found)
        while parents:
            for child in table.children.get(parents.pop(), ()):
                if child.pid not in found:
                    found[child.pid] = child
                    parents.append(child.pid)
        spared = (1, os.getpid())
        members = [process for process in found.values() if not process.zombie and process.pid not in spared]
        self._known = {process.pid: process.started for process in members}
        return members


def parent_of(pid: int) -> int:
    process = _process(pid)
    return process.parent if process else 0


def _process(pid: int) -> ProcessInfo | None:
    fields = read_proc(f"{pid}/stat").rpartition(b")")[2].split()
    if not fields:
        return None
    zombie = fields[0] == b"Z" and fields[17] == b"1"  # with more threads, only the first has ended
    return ProcessInfo(pid, int(fields[1]), int(fields[2]), int(fields[3]), int(fields[19]), zombie)


def _mark(pid: int) -> EnvironmentMark | None:
    environment = read_proc(f"{pid}/environ")
    if b"QUZENIXD_ATTEMPT=" not in environment:
        return None
    variables = dict(entry.partition(b"=")[::2] for entry in environment.split(b"\0"))
    return variables.get(b"QUZENIXD_MARK", b""), variables.get(b"QUZENIXD_ATTEMPT", b"")


def read_proc(path: str) -> bytes:
    """Reads a file of /proc. Returns nothing if the process is gone or is another user's."""
    try:
        with open(f"/proc/{path}", "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""
