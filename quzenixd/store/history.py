"""Reading the record."""

from collections.abc import Sequence
from typing import NamedTuple

from quzenixd.core.model.alerts import Alert, DeliveryRecord
from quzenixd.core.model.job_state import JobState
from quzenixd.core.model.runs import Attempt, Run, Wait
from quzenixd.store import documents, renames
from quzenixd.store.database import Connection, Row
from quzenixd.store.tables import ALERTS, ATTEMPTS, JOBS, RUNS

MOST_ALERTS = 100
STANDS_FOR_A_SLOT = "\"trigger\" NOT IN ('manual', 'cleanup', 'found')"
_ATTEMPT_WITHOUT_OUTPUT = ATTEMPTS.columns.replace('"output"', "NULL")
_read_wait = documents.reader(Wait)


class LiveRun(NamedTuple):
    job: str
    state: str
    attempt: int
    due_at: float | None
    started_at: float | None
    ignores_windows: int
    wait: Wait | None


async def job(tx: Connection, name: str) -> JobState | None:
    return next(map(JOBS.read, await tx.fetch(f"{JOBS.select} WHERE name = ?", name)), None)


async def jobs(tx: Connection, names: list[str]) -> dict[str, JobState]:
    rows = await tx.fetch(f"{JOBS.select} WHERE name IN (?*)", names) if names else ()
    return {state.name: state for state in map(JOBS.read, rows)}


async def job_names(tx: Connection) -> list[str]:
    return [row[0] for row in await tx.fetch("SELECT name FROM jobs")]


async def active_job_names(tx: Connection) -> list[str]:
    return [row[0] for row in await tx.fetch("SELECT name FROM jobs WHERE active = 1")]


async def job_rows(tx: Connection) -> Sequence[Row]:
    """Returns raw rows, so that a caller with very many can make records of them off the loop."""
    return await tx.fetch(JOBS.select)


async def incident_count(tx: Connection) -> int:
    return int((await tx.fetch("SELECT count(*) FROM jobs WHERE incident IS NOT NULL"))[0][0])


async def live_runs(tx: Connection, name: str | None) -> list[LiveRun]:
    sql = f"SELECT {', '.join(LiveRun._fields)} FROM runs WHERE open = 1 AND state IN ('waiting', 'running')"
    rows = await (tx.fetch(f"{sql} AND job = ?", name) if name else tx.fetch(sql))
    return [LiveRun._make((*row[:-1], row[-1] and _read_wait(row[-1]))) for row in rows]


async def runs(
    tx: Connection,
    jobs: str | list[str] | None,
    most: int,
    *,
    failed: bool = False,
    since: float | None = None,
) -> list[Run]:
    """Returns the records of one job, of some or of all, newest first."""
    conditions = ["state = 'failed'" if failed else "1 = 1"]
    values: list[object] = []
    if isinstance(jobs, list) and len(jobs) == 1:  # then the index gives the order too
        (jobs,) = jobs
    if jobs is not None:
        conditions.append("job = ?" if isinstance(jobs, str) else "job IN (?*)")
        values.append(jobs)
    if since:
        conditions.append("(last_slot >= ? OR coalesce(finished_at, ?) >= ?)")
        values += [since] * 3
    return await _runs(tx, f"{' AND '.join(conditions)} ORDER BY seq DESC LIMIT ?", *values, most)


async def runs_beside(
    tx: Connection, name: str, states: Sequence[str], seq: int, most: int, *, newer: bool
) -> list[Run]:
    """Returns the records next to `seq` on one side, the nearest first. With no `states`, they may be in any."""
    condition = "job = ? AND seq > ?" if newer else "job = ? AND seq < ?"
    if states:  # written out, so that the index of failures is used
        condition += f" AND ({' OR '.join(f'state = {state!r}' for state in states)})"
    return await _runs(tx, f"{condition} ORDER BY seq {'ASC' if newer else 'DESC'} LIMIT ?", name, seq, most)


async def open_runs(tx: Connection, name: str) -> list[Run]:
    """Returns the job's runs that are running or waiting, oldest first."""
    return await _runs(tx, "open = 1 AND job = ? AND state IN ('waiting', 'running') ORDER BY seq", name)


async def run_by_id(tx: Connection, name: str, prefix: str) -> Run | None:
    """Finds the run also if its job has been renamed while the caller was waiting."""
    condition = "job = ? AND substr(id, 1, ?) = ? ORDER BY seq DESC LIMIT 1"
    found = await _runs(tx, condition, name, len(prefix), prefix)
    if not found and (present := (await renames.names(tx)).present.get(name)):
        found = await _runs(tx, condition, present, len(prefix), prefix)
    return next(iter(found), None)


async def last_attempted(tx: Connection, name: str) -> Run | None:
    return next(iter(await _runs(tx, "job = ? AND attempt > 0 ORDER BY seq DESC LIMIT 1", name)), None)


async def runs_until(tx: Connection, name: str, instant: float, most: int) -> list[Run]:
    """Returns the latest records that begin no later than `instant`."""
    return await _runs(tx, "job = ? AND scheduled_at <= ? ORDER BY seq DESC LIMIT ?", name, instant, most)


async def first_record_of_latest_slot(tx: Connection, name: str, until: float) -> Run | None:
    """Takes the slot's first record, since a rerun of it would stand among the records of a later day."""
    found = await _runs(tx, "job = ? AND scheduled_at <= ? ORDER BY scheduled_at DESC, seq LIMIT 1", name, until)
    return next(iter(found), None)


async def runs_of_requests(tx: Connection, name: str, keys: list[str]) -> list[Run]:
    return await _runs(tx, "job = ? AND request_key IS NOT NULL AND request_key IN (?*)", name, keys)


async def runs_of_slots(tx: Connection, name: str, first: float, last: float) -> list[Run]:
    """Returns the records of these slots, oldest first and without runs by hand."""
    condition = f"job = ? AND last_slot >= ? AND scheduled_at <= ? AND {STANDS_FOR_A_SLOT} ORDER BY seq"
    return await _runs(tx, condition, name, first, last)


async def attempts(tx: Connection, of: Sequence[Run], *, with_output: bool = True) -> dict[int, list[Attempt]]:
    """Returns the runs' attempts, by each run's `seq`."""
    found: dict[int, list[Attempt]] = {run.seq: [] for run in of}
    if not found:
        return {}
    select = ATTEMPTS.select if with_output else f"SELECT {_ATTEMPT_WITHOUT_OUTPUT} FROM attempts"
    for row in await tx.fetch(f"{select} WHERE run IN (?*) ORDER BY run, number", list(found)):
        attempt = ATTEMPTS.read(row)
        found[attempt.run].append(attempt)
    return found


async def last_attempts(tx: Connection, name: str, most: int) -> list[tuple[str, Attempt]]:
    """Returns the state and last attempt of the newest runs that have ended, newest first and without their output.

    Since records without an attempt may lie between them, it looks at twice as many.
    """
    rows = await tx.fetch(
        f"SELECT {_ATTEMPT_WITHOUT_OUTPUT}, state "
        "FROM (SELECT seq, state FROM runs WHERE job = ? ORDER BY seq DESC LIMIT ?) AS recent "
        "JOIN attempts ON run = seq AND number = (SELECT max(number) FROM attempts WHERE run = seq) "
        "WHERE state NOT IN ('waiting', 'running') ORDER BY seq DESC LIMIT ?",
        name,
        2 * most,
        most,
    )
    return [(row[-1], ATTEMPTS.read(row)) for row in rows]


async def run_by_seq(tx: Connection, seq: int) -> Run | None:
    rows = await tx.fetch(f"{RUNS.select} WHERE seq = ?", seq)
    return RUNS.read(rows[0]) if rows else None


async def outcome(tx: Connection, seq: int, number: int, run_id: str) -> tuple[str | None, str | None]:
    """Returns the job and the outcome of one attempt, as far as they are on record."""
    of_attempt = "SELECT outcome FROM attempts WHERE run = seq AND number = ?"
    rows = await tx.fetch(f"SELECT job, ({of_attempt}) FROM runs WHERE seq = ? AND id = ?", number, seq, run_id)
    return (rows[0][0], rows[0][1]) if rows else (None, None)


async def outcomes(tx: Connection, seqs: list[int]) -> Sequence[Row]:
    """Returns rows of (seq, run id, attempt number, outcome), also for a running attempt, which has no outcome."""
    return await tx.fetch(
        "SELECT seq, id, number, outcome FROM runs JOIN attempts ON run = seq WHERE seq IN (?*) "
        "UNION ALL SELECT seq, id, attempt, NULL FROM runs WHERE seq IN (?*) AND state = 'running'",
        seqs,
        seqs,
    )


async def alerts(tx: Connection, name: str) -> list[tuple[Alert, list[DeliveryRecord]]]:
    """Returns a job's latest alerts, newest first."""
    rows = await tx.fetch(f"{ALERTS.select} WHERE job = ? ORDER BY seq DESC LIMIT {MOST_ALERTS}", name)
    found = [ALERTS.read(row) for row in rows]
    if not found:
        return []
    deliveries: dict[int, list[DeliveryRecord]] = {alert.seq: [] for alert in found}
    sql = f"SELECT alert, {', '.join(DeliveryRecord._fields)} FROM deliveries WHERE alert IN (?*) ORDER BY channel"
    for alert, *delivery in await tx.fetch(sql, list(deliveries)):
        deliveries[alert].append(DeliveryRecord(*delivery))
    return [(alert, deliveries[alert.seq]) for alert in found]


async def _runs(tx: Connection, condition: str, *values: object) -> list[Run]:
    return [RUNS.read(row) for row in await tx.fetch(f"{RUNS.select} WHERE {condition}", *values)]
