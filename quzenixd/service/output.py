"""What an attempt has printed, or is printing."""

import asyncio
import codecs
from typing import TYPE_CHECKING

from quzenixd.core.records import Run
from quzenixd.errors import NotFound, Refused
from quzenixd.service import runs
from quzenixd.service.answers import OutputChunk, RunRecord
from quzenixd.service.request import Request
from quzenixd.service.source import Source
from quzenixd.store import history
from quzenixd.text import reasons

if TYPE_CHECKING:
    from quzenixd.scheduler.engine import Engine

_CHUNK_BYTES = 256 << 10
_WAIT_SECONDS = 1
_LARGEST = 1 << 62


async def output(request: Request, source: Source, engine: "Engine | None") -> RunRecord | OutputChunk:
    """A whole run or, with `offset`, more of one attempt's output, waiting a moment for it."""
    name, run_id = await source.name(request.named_job()), request.text("run")
    if engine is None or run_id is None or "offset" not in request.given:
        return await _whole_run(source, name, run_id)
    number = request.number("attempt", 0, 0, _LARGEST)  # 0: the latest
    offset = request.number("offset", 0, 0, _LARGEST)
    deadline = engine.clock.steady() + _WAIT_SECONDS
    while True:
        chunk = await _chunk(source, engine, name, run_id, number, offset)
        if chunk.text or chunk.done or engine.clock.steady() > deadline:
            return chunk
        await asyncio.sleep(0.05)


async def _whole_run(source: Source, name: str, run_id: str | None) -> RunRecord:
    """By the start of its id, or else the latest that made an attempt."""
    async with source.database.reading() as tx:
        run = await (history.run_by_id(tx, name, run_id) if run_id else history.last_attempted(tx, name))
        if run is None:
            raise Refused(f"{name} has no run with that id" if run_id else f"{name} has not run yet")
        attempts = await history.attempts(tx, [run])
    return runs.record(source, run, attempts[run.seq])


async def _chunk(source: Source, engine: "Engine", name: str, run_id: str, number: int, offset: int) -> OutputChunk:
    async with source.database.reading() as tx:
        run = await history.run_by_id(tx, name, run_id)
        if run is None:
            raise NotFound(f"{name} has no such run")
        number = number or max(run.attempt, 1)
        over = _is_over(run, number)
        attempts = (await history.attempts(tx, [run]))[run.seq] if over else []
    ended = next((attempt for attempt in attempts if attempt.number == number), None)

    start, data, size = offset, b"", 0
    if live := engine.runner.live_output(run.id, number):
        start, data = live.read(offset, _CHUNK_BYTES)
        size = live.size
    elif ended and not offset:  # an HTTP job, or another process's attempt: its output comes at the end
        data = ended.output
    done = over and start + len(data) >= size
    text, used = codecs.utf_8_decode(data, "replace", done)

    chunk = OutputChunk(text, number, offset=start + used, skipped=start - offset, done=done)
    if ended:
        chunk.outcome, chunk.cause, chunk.duration = ended.outcome, reasons.cause(ended.cause), ended.duration
    elif run.reason:
        chunk.cause = reasons.reason(run.reason, runs.zone_of(source, run))
    return chunk


def _is_over(run: Run, number: int) -> bool:
    if not run.live or run.attempt > number:
        return True
    return run.attempt == number and run.state != "running"
