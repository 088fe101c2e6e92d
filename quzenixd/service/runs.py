"""Runs with their attempts."""

import asyncio
from zoneinfo import ZoneInfo

from quzenixd.core.calendar.parsing import parse_since
from quzenixd.core.model.runs import Attempt, Cleanup, Run
from quzenixd.errors import reading_input
from quzenixd.service import selection
from quzenixd.service.answers import AttemptRecord, CleanupRecord, RunRecord
from quzenixd.service.request import VerbRequest
from quzenixd.service.source import Source
from quzenixd.store import history as stored
from quzenixd.text import output as output_words
from quzenixd.text import reasons
from quzenixd.text.formats import iso

MOST_RUNS = 100_000


async def history(request: VerbRequest, source: Source, _: object) -> list[RunRecord]:
    since = None
    if text := request.text("since"):
        with reading_input():
            since = parse_since(text, source.config.job_or_stand_in(request.job or "").timezone, source.now)
    most = request.number("n", MOST_RUNS if text else 20, 1, MOST_RUNS)
    names = await selection.on_record(request, source)
    async with source.database.reading() as tx:
        runs = await stored.runs(tx, names or None, most, failed=request.flag("failed"), since=since)
        attempts = await stored.attempts(tx, runs)
    return await asyncio.to_thread(lambda: [record(source, run, attempts[run.seq]) for run in runs])


def zone_of(source: Source, run: Run) -> ZoneInfo:
    job = source.config.jobs.get(run.job)
    return job.timezone if job else source.config.timezone


def record(source: Source, run: Run, attempts: list[Attempt]) -> RunRecord:
    zone = zone_of(source, run)
    listed = [_attempt_record(run, attempt, zone) for attempt in attempts]
    if run.state == "running" and run.started_at and len(attempts) < run.attempt:
        listed.append(AttemptRecord(run.attempt, run.node, iso(run.started_at, zone)))
    why = run.wait.reason if run.wait else run.reason
    return RunRecord(
        id=run.id,
        job=run.job,
        timezone=zone.key,
        trigger=run.trigger,
        scheduled_at=iso(run.scheduled_at, zone),
        last_slot_at=iso(run.last_slot, zone),
        late_seconds=_late_seconds(run, attempts),
        state=run.state,
        reason=reasons.reason(why, zone) if why else None,
        count=run.slots,
        node=run.node,
        retry_at=iso(run.due_at, zone) if run.due_at and run.state == "waiting" else None,
        attempts=listed,
        key=run.key or run.id,
        by=run.by,
        params=run.params or run.chosen or {},
        chosen=run.chosen or {},
        step=run.step.kind if run.step else None,
    )


def _late_seconds(run: Run, attempts: list[Attempt]) -> float | None:
    started_at = attempts[0].started_at if attempts else run.started_at
    return None if started_at is None else round(run.lateness(started_at), 3)


def _attempt_record(run: Run, attempt: Attempt, zone: ZoneInfo) -> AttemptRecord:
    return AttemptRecord(
        number=attempt.number,
        node=attempt.node,
        started_at=iso(attempt.started_at, zone),
        finished_at=iso(attempt.finished_at, zone),
        duration=round(attempt.duration, 3),
        outcome=attempt.outcome,
        cause=reasons.cause(attempt.cause),
        exit_code=attempt.exit_code,
        status=attempt.status,
        redirected_to=attempt.redirected_to,
        output=attempt.output.decode(errors="replace"),
        output_bytes=attempt.output_bytes,
        output_note=output_words.part_note(run, attempt),
        cpu_seconds=None if attempt.cpu_seconds is None else round(attempt.cpu_seconds, 3),
        peak_memory_bytes=attempt.peak_memory_bytes,
        file_bytes=attempt.file_bytes,
        warning=bool(attempt.warning),
        cleanup=_cleanup_record(attempt.cleanup) if attempt.cleanup else None,
    )


def _cleanup_record(cleanup: Cleanup) -> CleanupRecord:
    cause = reasons.cause(cleanup.failure) if cleanup.failure else None
    return CleanupRecord(cleanup.failure is None, cause, round(cleanup.duration, 3), cleanup.output)
