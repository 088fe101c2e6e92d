"""Finding and ending an attempt's processes, through /proc."""

import asyncio
import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

_FRESH_SECONDS = 0.02
_STUCK_SECONDS = 10
_PROC = Path("/proc")
T = TypeVar("T")
OnStuck = Callable[[tuple[int, ...]], None]  # gets the processes that have outlasted a KILL


@cache
def boot_id() -> str:
    return (_PROC / "sys/kernel/random/boot_id").read_text().strip()


def identity(pid: int) -> str | None:
    """Tells a process from a later one with the same number."""
    status = _status(pid)
    return f"{boot_id()} {pid} {status[19].decode()}" if status else None


async def end_group(group: int, grace: Callable[[], float], on_stuck: OnStuck) -> None:
    """TERM, then KILL after the grace, which may shrink meanwhile. Returns once the group is gone."""
    began = time.monotonic()
    _signal(group, signal.SIGTERM)
    _signal(group, signal.SIGCONT)  # a stopped process would never see the TERM
    pause, told = 0.002, False
    while _alive(group):
        if time.monotonic() - began >= grace():
            _signal(group, signal.SIGKILL)
        if not told and time.monotonic() - began >= grace() + _STUCK_SECONDS:
            told = True
            members = [pid for pid, status in _processes() if int(status[2]) == group]
            on_stuck(tuple(members[:10]))
        await asyncio.sleep(pause)
        pause = min(pause * 2, 1 if told else 0.1)


async def end_leftovers(process: str | None, run_id: str, attempt: int, grace: float, on_stuck: OnStuck) -> None:
    """End what an attempt of a dead owner left on this machine."""
    groups = set(_marked_groups().get((run_id.encode(), b"%d" % attempt), ()))
    if process:
        boot, pid, _ = process.split()
        # With the leader gone, its number cannot be reused for as long as the group has members.
        if boot == boot_id() and identity(int(pid)) in (process, None):
            groups.add(int(pid))
    await asyncio.gather(*(end_group(group, lambda: grace, on_stuck) for group in groups - {os.getpgrp(), 0, 1}))


def _signal(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def _alive(group: int) -> bool:
    try:
        os.killpg(group, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    # Zombies answer that too, for ever where nobody reaps orphans.
    return group not in _zombie_groups()


def _shared(scan: Callable[[], T]) -> Callable[[], T]:
    """Lets the many attempts that end together share one pass over /proc."""
    latest: tuple[float, T] | None = None

    def recent() -> T:
        nonlocal latest
        if latest is None or time.monotonic() - latest[0] > _FRESH_SECONDS:
            found = scan()
            latest = time.monotonic(), found
        return latest[1]

    return recent


@_shared
def _zombie_groups() -> set[int]:
    states = [(int(status[2]), status[0] == b"Z") for _, status in _processes()]
    return {group for group, dead in states if dead} - {group for group, dead in states if not dead}


@_shared
def _marked_groups() -> dict[tuple[bytes, bytes], set[int]]:
    """By run and attempt. This finds a command whose owner died before it could record the process."""
    groups: dict[tuple[bytes, bytes], set[int]] = {}
    for pid, status in _processes():
        with suppress(OSError, KeyError):
            entries = (_PROC / f"{pid}/environ").read_bytes().split(b"\0")
            marks = dict(entry.partition(b"=")[::2] for entry in entries if entry.startswith(b"QUZENIXD_"))
            run_id = marks.get(b"QUZENIXD_MARK") or marks[b"QUZENIXD_RUN_ID"]  # 1.0.0 set only the second
            groups.setdefault((run_id, marks[b"QUZENIXD_ATTEMPT"]), set()).add(int(status[2]))
    return groups


def _processes() -> Iterator[tuple[int, list[bytes]]]:
    for entry in _PROC.iterdir():
        if entry.name.isdigit() and (status := _status(int(entry.name))):
            yield int(entry.name), status


def _status(pid: int) -> list[bytes]:
    """The fields of /proc/PID/stat that follow the name, or none if the process is gone."""
    try:
        return (_PROC / f"{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return []
