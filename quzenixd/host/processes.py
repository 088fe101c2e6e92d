"""Ending what an attempt left behind, when no holder does it."""

import asyncio
import os
import time
from collections.abc import Callable
from functools import lru_cache

from quzenixd.core.model.runs import Run
from quzenixd.holder import process_table
from quzenixd.holder.ending import Termination
from quzenixd.holder.process_table import Family, ProcessTable
from quzenixd.host.holders import mark_of

OnStuck = Callable[[tuple[int, ...]], None]  # gets the processes that have outlasted a KILL

_TABLE_SECONDS = 0.02
_START_SECONDS = 0.1  # a command that was starting as its parent died shows its mark by then


async def end_leftovers(process: str | None, run: Run, stop_signal: int, grace: float, on_stuck: OnStuck) -> None:
    """Returns once nothing of the attempt is left on this machine."""
    await asyncio.sleep(_START_SECONDS)
    mark, attempt = mark_of(run)
    leftovers = Termination(Family(_session_of(process), (mark.encode(), attempt.encode())), stop_signal, grace)
    told = False
    while not leftovers.step(_table(time.monotonic() // _TABLE_SECONDS)):
        if leftovers.stuck and not told:
            told = True
            on_stuck(tuple(leftovers.stuck))
        await asyncio.sleep(max(leftovers.next_step_at - time.monotonic(), _TABLE_SECONDS))


def children() -> list[int]:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return []
    return [process.pid for process in ProcessTable().children.get(os.getpid(), ())]


def _session_of(process: str | None) -> int | None:
    session = process_table.session_of(process) if process else None
    return None if session == os.getsid(0) else session


@lru_cache(maxsize=1)
def _table(_: float) -> ProcessTable:
    """Reads one table for each moment, however many attempts end in it."""
    return ProcessTable()
