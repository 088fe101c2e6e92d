"""What an attempt has printed, or is printing."""

import asyncio
import codecs
from base64 import b64encode
from typing import TYPE_CHECKING, NamedTuple

from quzenixd.core.model.runs import Attempt, Run
from quzenixd.errors import NotFound, Refused
from quzenixd.holder.handover import attempt_name
from quzenixd.host.kept_output import KeptOutput, Piece
from quzenixd.service import runs
from quzenixd.service.answers import OutputChunk, RunRecord
from quzenixd.service.request import VerbRequest
from quzenixd.service.source import Source
from quzenixd.store import history
from quzenixd.text import output as words
from quzenixd.text import reasons

if TYPE_CHECKING:
    from quzenixd.scheduler.engine import Engine

_CHUNK_BYTES = 512 << 10
_WAIT_SECONDS = 1
_LARGEST = 1 << 62


class AttemptOutput(NamedTuple):
    run: Run
    number: int
    over: bool  # no more will come
    ended: Attempt | None
    kept: KeptOutput
    size: int  # of all that was printed
    other_node: str | None  # that has the files


async def output(request: VerbRequest, source: Source, engine: "Engine | None") -> RunRecord | OutputChunk:
    """Returns a whole run or, with `offset` or `tail`, a stretch of an attempt's output, after a short wait for it."""
    name, run_id = await source.name(request.named_job()), request.text("run")
    if run_id is None or not request.given.keys() & {"offset", "tail"}:
        return await _whole_run(source, name, run_id)
    loop = asyncio.get_running_loop()
    deadline = loop.time() + _WAIT_SECONDS
    while True:
        chunk = await _chunk(request, source, engine, name, run_id)
        if chunk.text or chunk.base64 or chunk.done or "tail" in request.given or loop.time() > deadline:
            return chunk
        await asyncio.sleep(0.05)


async def _whole_run(source: Source, name: str, run_id: str | None) -> RunRecord:
    """Finds a run by the start of its id, or else takes the latest that made an attempt."""
    async with source.database.reading() as tx:
        run = await (history.run_by_id(tx, name, run_id) if run_id else history.last_attempted(tx, name))
        if run is None:
            raise Refused(f"{name} has no run with that id" if run_id else f"{name} has not run yet")
        attempts = await history.attempts(tx, [run])
    return runs.record(source, run, attempts[run.seq])


async def open_output(
    source: Source, engine: "Engine | None", name: str, run_id: str, number: int, read_to: int | None = None
) -> AttemptOutput:
    """Opens one attempt's output.

    `number` 0 is the latest attempt. With `read_to`, a run by hand waits for this reader.
    """
    async with source.database.reading() as tx:
        run = await history.run_by_id(tx, name, run_id)
        if run is None:
            raise NotFound(f"{name} has no such run")
        number = number or max(run.attempt, 1)
        over = _is_over(run, number)
        attempts = (await history.attempts(tx, [run]))[run.seq] if over else []
    ended = next((attempt for attempt in attempts if attempt.number == number), None)

    pieces = [Piece(ended.output_offset, ended.output)] if ended else []
    if engine and (recent := engine.runner.recent_output(run.id, number, read_to)):
        pieces.append(recent)
    kept = KeptOutput(source.outputs, attempt_name(run.seq, number, run.id), pieces)
    size = max(kept.end, (ended and ended.output_bytes) or 0)
    return AttemptOutput(run, number, over, ended, kept, size, _other_node(source, run, ended))


async def _chunk(request: VerbRequest, source: Source, engine: "Engine | None", name: str, run_id: str) -> OutputChunk:
    wanted, offset = request.number("attempt", 0, 0, _LARGEST), request.number("offset", 0, 0, _LARGEST)
    read_to = offset if request.flag("keep_up") else None
    run, number, over, ended, kept, size, other_node = await open_output(source, engine, name, run_id, wanted, read_to)
    if "tail" in request.given:
        offset = await asyncio.to_thread(kept.start_of_last_lines, request.number("tail", 0, 0, _LARGEST))
    piece = await asyncio.to_thread(kept.read, offset, _CHUNK_BYTES)
    if over and not piece.data:
        piece = Piece(max(size, offset), b"")  # its end is not kept, as with a long response

    more = piece.end < size
    chunk = OutputChunk("", number, piece.end, piece.offset - offset, done=over and not more, more=more)
    if request.flag("raw"):
        chunk.base64 = b64encode(piece.data).decode()
    else:
        # A character that is cut waits for its rest, unless that will never come.
        before_a_gap = more and kept.read(piece.end, 1).offset != piece.end
        chunk.text, used = codecs.utf_8_decode(piece.data, "replace", chunk.done or before_a_gap)
        chunk.offset = piece.offset + used
    if chunk.skipped:
        chunk.gap = words.gap(chunk.skipped, other_node)
    chunk.state = run.state
    if ended:
        chunk.outcome, chunk.cause, chunk.duration = ended.outcome, _causes(ended), ended.duration
        chunk.warning = bool(ended.warning)
    elif reason := run.reason or (run.wait and run.wait.reason):
        chunk.cause = reasons.reason(reason, runs.zone_of(source, run))
    return chunk


def _causes(attempt: Attempt) -> str:
    cause = reasons.cause(attempt.cause)
    if attempt.cleanup and attempt.cleanup.failure and attempt.outcome != "cleanup":
        return f"{cause}, and the clean-up failed: {reasons.cause(attempt.cleanup.failure)}"
    return cause


def _is_over(run: Run, number: int) -> bool:
    if not run.live or run.attempt > number:
        return True
    return run.attempt == number and run.state != "running"


def _other_node(source: Source, run: Run, attempt: Attempt | None) -> str | None:
    if source.database.shared and attempt and attempt.node != source.config.node and words.has_files(run, attempt):
        return attempt.node
    return None
