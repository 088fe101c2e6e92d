"""Looks over all jobs, for those that need a decision."""

from collections.abc import Sequence
from typing import NamedTuple

from quzenixd.core.model.job_state import Incident
from quzenixd.core.model.runs import Run
from quzenixd.store import documents
from quzenixd.store.database import Connection, Row
from quzenixd.store.tables import RUNS


class StoredSchedule(NamedTuple):
    name: str
    digest: int
    schedule: str
    timezone: str
    active: int
    wrapped: int
    wake_at: float | None
    grace_seconds: float | None
    notify: str | None
    windows: str | None

    @property
    def scheduled(self) -> bool:
        return bool(self.active and not self.wrapped)


async def jobs_after(tx: Connection, name: str, most: int) -> list[StoredSchedule]:
    sql = f"SELECT {', '.join(StoredSchedule._fields)} FROM jobs WHERE name > ? ORDER BY name LIMIT ?"
    return [StoredSchedule(*row) for row in await tx.fetch(sql, name, most)]


async def scheduled_among(tx: Connection, names: list[str]) -> set[str]:
    rows = await tx.fetch("SELECT name FROM jobs WHERE name IN (?*) AND active = 1 AND wrapped = 0", names)
    return {row[0] for row in rows}


async def waking_before(tx: Connection, instant: float) -> Sequence[Row]:
    """Returns a (name, wake_at) row for each job that is not wrapped and is to wake by then."""
    return await tx.fetch("SELECT name, wake_at FROM jobs WHERE wake_at <= ? AND wrapped = 0", instant)


async def wrapped_with_deadline(tx: Connection, *, all_have_an_age: bool) -> set[tuple[str, float]]:
    """Returns the name of each wrapped job about which an alert may become due, and when it last changed."""
    only_troubled = "" if all_have_an_age else " AND (incident IS NOT NULL OR debt IS NOT NULL OR skips IS NOT NULL)"
    rows = await tx.fetch(f"SELECT name, updated_at FROM jobs WHERE wrapped = 1{only_troubled}")
    return {(name, updated_at) for name, updated_at in rows}


async def owned_runs(tx: Connection) -> list[Run]:
    return [RUNS.read(row) for row in await tx.fetch(f"{RUNS.select} WHERE open = 1 AND owner IS NOT NULL")]


async def waiting_for_a_daemon(tx: Connection) -> set[str]:
    rows = await tx.fetch("SELECT job FROM runs WHERE open = 1 AND state = 'waiting' AND owner IS NULL")
    return {row[0] for row in rows}


async def open_incidents(tx: Connection) -> list[tuple[str, bool, Incident]]:
    """Returns each open incident with its job's name, and with whether that job is wrapped."""
    rows = await tx.fetch("SELECT name, wrapped, incident FROM jobs WHERE incident IS NOT NULL")
    return [(name, bool(wrapped), documents.incident(incident)) for name, wrapped, incident in rows]


async def has_work_pending(tx: Connection) -> bool:
    """Returns whether a run is live, or a job is waiting for a start or a ping."""
    live = "SELECT 1 FROM runs WHERE open = 1 AND state IN ('waiting', 'running')"
    return bool(await tx.fetch(f"{live} UNION ALL SELECT 1 FROM jobs WHERE owed_since IS NOT NULL LIMIT 1"))


async def ended_runs_with_keys(tx: Connection, job: str, keys: list[str]) -> list[Run]:
    rows = await tx.fetch(f"{RUNS.select} WHERE job = ? AND open = 0 AND key IN (?*)", job, keys)
    return [RUNS.read(row) for row in rows]
