"""Runs with their attempts and output."""

from zoneinfo import ZoneInfo

from quzenixd.core.records import Attempt, Run
from quzenixd.core.step import Refused
from quzenixd.core.words import iso
from quzenixd.service.source import Json, Source
from quzenixd.store import history


async def recent(
    source: Source, name: str | None, most: int, *, failed: bool = False, before: int | None = None, output: bool = True
) -> list[tuple[Run, list[Attempt]]]:
    async with source.database.reading() as tx:
        name = name and (await source.job(tx, name)).name
        runs = await history.runs(tx, name, most, failed=failed, before=before)
        attempts = await history.attempts(tx, runs, with_output=output)
    return [(run, attempts[run.seq]) for run in runs]


async def one(source: Source, name: str, run_id: str | None) -> Json:
    """By the start of its id, or else the latest that made an attempt."""
    async with source.database.reading() as tx:
        name = (await source.job(tx, name)).name
        run = await (history.run_by_id(tx, name, run_id) if run_id else history.last_attempted(tx, name))
        if run is None:
            raise Refused(f"{name} has no run with that id" if run_id else f"{name} has not run yet")
        return as_json(source, run, (await history.attempts(tx, [run]))[run.seq])


def as_json(source: Source, run: Run, attempts: list[Attempt]) -> Json:
    job = source.config.jobs.get(run.job)
    zone = job.timezone if job else source.config.timezone
    listed = [_attempt_json(attempt, zone) for attempt in attempts]
    if run.state == "running" and run.started_at and len(attempts) < run.attempt:
        unknown = dict.fromkeys(("finished_at", "duration", "outcome", "cause", "exit_code", "status", "redirected_to"))
        listed.append(
            {"number": run.attempt, "node": run.node, "started_at": iso(run.started_at, zone), **unknown, "output": ""}
        )
    started_at = attempts[0].started_at if attempts else run.started_at
    return {
        "id": run.id,
        "job": run.job,
        "timezone": zone.key,
        "trigger": run.trigger,
        "scheduled_at": iso(run.scheduled_at, zone),
        "last_slot_at": iso(run.last_slot, zone),
        "key": run.key or run.id,
        "late_seconds": started_at and (0 if run.key else round(max(started_at - run.scheduled_at, 0), 3)),
        "state": run.state,
        "reason": run.reason,
        "count": run.slots,
        "node": run.node,
        "retry_at": iso(run.due_at, zone) if run.due_at else None,
        "attempts": listed,
    }


def _attempt_json(attempt: Attempt, zone: ZoneInfo) -> Json:
    return {
        "number": attempt.number,
        "node": attempt.node,
        "started_at": iso(attempt.started_at, zone),
        "finished_at": iso(attempt.finished_at, zone),
        "duration": round(attempt.duration, 3),
        "outcome": attempt.outcome,
        "cause": attempt.cause,
        "exit_code": attempt.exit_code,
        "status": attempt.status,
        "redirected_to": attempt.redirected_to,
        "output": attempt.output.decode(errors="replace"),
    }
