"""Loads jobs for a batch of steps, and writes back what the steps changed."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from quzenixd.core.records import Attempt, JobState, Run
from quzenixd.core.step import Step, Turns
from quzenixd.store import outbox
from quzenixd.store.database import Connection, Row
from quzenixd.store.tables import ATTEMPTS, JOBS, RUNS


class Listed(NamedTuple):
    name: str
    digest: int
    schedule: str
    timezone: str
    active: int
    wrapped: int
    wake_at: float | None
    grace_seconds: float | None


class Ledger:
    """Remembers the rows that it has read and written, for as long as no other connection writes."""

    def __init__(self) -> None:
        self._jobs: dict[str, tuple[Any, ...]] = {}
        self._open_runs: dict[str, dict[int, Row]] = {}
        self.others_wrote = True  # before the latest load

    def forget(self) -> None:
        """Call this when a transaction fails."""
        self._jobs, self._open_runs = {}, {}

    async def load(self, tx: Connection, names: list[str]) -> list[tuple[JobState, list[Run]]]:
        """Each job's state, and its open runs from the oldest on."""
        self.others_wrote = await tx.written_by_others()
        if self.others_wrote:
            self.forget()
        if unknown := [name for name in names if name not in self._jobs]:
            await self._read(tx, unknown)
        jobs, runs = self._jobs, self._open_runs
        return [
            (JOBS.read(jobs[name]), [*map(RUNS.read, runs[name].values())] if name in runs else []) for name in names
        ]

    async def save(self, tx: Connection, steps: Sequence[Step]) -> None:
        """A result, its retry time, its counter and its alerts share this transaction."""
        if new := [run for step in steps for run in step.runs if not run.seq]:
            for run, seq in zip(new, await tx.reserve("runs", len(new)), strict=True):
                run.seq = seq
        jobs, runs, attempts = [], [], []
        for step in steps:
            state = step.state
            if step.changed or JOBS.row(state) != self._jobs[state.name]:
                state.updated_at = max(state.updated_at, step.now)
                self._jobs[state.name] = row = JOBS.row(state)
                jobs.append(row)
            still_open: dict[int, Row] = {}
            for run in step.runs:  # oldest first: a new row may take over a slot from an old one
                row = RUNS.row(run)
                if run.id in step.changed:
                    runs.append(row)
                if run.open:
                    still_open[run.seq] = row
            if still_open:
                self._open_runs[state.name] = still_open
            else:
                self._open_runs.pop(state.name, None)
            for run, attempt in step.attempts:
                attempt.run = run.seq
                attempts.append(ATTEMPTS.row(attempt))
        await tx.write_rows(JOBS.upsert, jobs)
        await tx.write_rows(RUNS.upsert, runs)
        await tx.write_rows(ATTEMPTS.upsert, attempts)
        await outbox.add(tx, [alert for step in steps for alert in step.alerts])

    async def _read(self, tx: Connection, names: list[str]) -> None:
        """Locks each job's row: that is what lets one process at a time decide about a job."""
        lock_rows = f"{JOBS.select} WHERE name IN (?*) ORDER BY name FOR UPDATE"
        rows = await tx.fetch(lock_rows, names)
        if len(rows) < len(names):
            new = sorted(set(names) - {row[0] for row in rows})
            await tx.write_rows(JOBS.insert, [JOBS.row(JobState(name)) for name in new])
            rows = [*rows, *await tx.fetch(lock_rows, new)]
        self._jobs.update((row[0], tuple(row)) for row in rows)
        open_rows = await tx.fetch(f"{RUNS.select} WHERE open = 1 AND job IN (?*)", names)
        for run, row in sorted(((RUNS.read(row), row) for row in open_rows), key=lambda each: each[0].seq):
            self._open_runs.setdefault(run.job, {})[run.seq] = row


async def leave_receipts(tx: Connection, attempts: Sequence[Attempt]) -> None:
    """Never over a verdict: the run may have been taken over."""
    await tx.write_rows(ATTEMPTS.insert, [ATTEMPTS.row(attempt) for attempt in attempts])


async def turns(tx: Connection, locks: Collection[str]) -> dict[str, Turns]:
    if not locks:
        return {}
    await tx.serialize([f"lock {name}" for name in locks])
    found = {}
    for name in locks:
        sql = "SELECT (SELECT min(ticket) FROM runs WHERE lock = ?), (SELECT max(ticket) FROM runs WHERE lock = ?)"
        first, last = (await tx.fetch(sql, name, name))[0]
        found[name] = Turns(first, last or 0)
    return found


async def next_at_locks(tx: Connection, locks: Iterable[str]) -> list[str]:
    """The jobs whose turn it is."""
    sql = "SELECT job FROM runs WHERE lock = ? ORDER BY ticket LIMIT 1"
    return [row[0] for name in locks for row in await tx.fetch(sql, name)]


async def running_locks(tx: Connection) -> Sequence[Row]:
    """(job, lock) for each attempt that is running."""
    return await tx.fetch("SELECT job, lock FROM runs WHERE open = 1 AND state = 'running'")


async def waiting_at_locks(tx: Connection) -> list[tuple[str, bool, str | None]]:
    """For each lock in use, the job whose turn it is, whether it has yet to take it, and the node that queued it."""
    rows = await tx.fetch(
        "SELECT job, state, node FROM runs JOIN (SELECT lock AS name, min(ticket) AS first FROM runs "
        "WHERE lock IS NOT NULL GROUP BY lock) turns ON lock = name AND ticket = first"
    )
    return [(job, state == "waiting", node) for job, state, node in rows]


async def owned_runs(tx: Connection) -> list[Run]:
    return [RUNS.read(row) for row in await tx.fetch(f"{RUNS.select} WHERE open = 1 AND owner IS NOT NULL")]


async def waiting_for_a_daemon(tx: Connection) -> set[str]:
    return {
        row[0] for row in await tx.fetch("SELECT job FROM runs WHERE open = 1 AND state = 'waiting' AND owner IS NULL")
    }


async def listed(tx: Connection, after: str, most: int) -> list[Listed]:
    sql = f"SELECT {', '.join(Listed._fields)} FROM jobs WHERE name > ? ORDER BY name LIMIT ?"
    return [Listed(*row) for row in await tx.fetch(sql, after, most)]


async def waking_before(tx: Connection, instant: float) -> Sequence[Row]:
    return await tx.fetch("SELECT name, wake_at FROM jobs WHERE wake_at <= ? AND wrapped = 0", instant)


async def listed_elsewhere(tx: Connection, names: list[str]) -> set[str]:
    return {row[0] for row in await tx.fetch("SELECT name FROM jobs WHERE name IN (?*) AND active > wrapped", names)}


async def high_water(tx: Connection) -> float:
    """The latest time that anything was written at."""
    row = (await tx.fetch("SELECT high_water, (SELECT max(updated_at) FROM jobs) FROM clock"))[0]
    return float(max(row[0], row[1] or 0))


async def note_time(tx: Connection, now: float) -> None:
    await tx.fetch("UPDATE clock SET high_water = ? WHERE high_water < ?", now, now - 5)


async def rewind(tx: Connection, now: float) -> None:
    """All but the jobs, which take a step each."""
    await tx.fetch("UPDATE clock SET high_water = ?", now)
    await tx.fetch("UPDATE uptime SET seen_at = ?, down_since = NULL", now)
    await tx.fetch("UPDATE deliveries SET aside_until = NULL WHERE state = 'waiting'")
    for table, column in (
        ("alerts", "raised_at"),
        *(("owners", f"{what}_at") for what in ("started", "renewed", "ended")),
    ):
        await tx.fetch(f"UPDATE {table} SET {column} = ? WHERE {column} > ?", now, now)
