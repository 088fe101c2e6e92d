"""Keeps the record bounded."""

from collections.abc import Mapping

from quzenixd.core.model.alerts import INCIDENT_ENDS
from quzenixd.store.database import Connection
from quzenixd.store.pages import IS_OPEN_ONE_OFF

FAILURES_KEPT = 100
ALERTS_KEPT = 100  # for each job, and for the daemon

_HAS_OPEN_PAGE = f"EXISTS (SELECT 1 FROM deliveries WHERE alert = seq AND {IS_OPEN_ONE_OFF})"
_NEWEST = "SELECT seq FROM runs WHERE job = ? {} ORDER BY seq DESC LIMIT 1 OFFSET ?"
_OLD_RUNS = (
    f"SELECT job, seq FROM runs WHERE job = ? AND seq <= ({_NEWEST.format('')}) AND open = 0 "
    f"""AND (state <> 'failed' OR seq <= ({_NEWEST.format("AND state = 'failed'")})) """
    "AND (state <> 'succeeded' OR finished_at <> (SELECT coalesce(last_success_at, -1) FROM jobs WHERE name = ?)) "
    "AND (state <> 'succeeded' OR scheduled_at NOT IN "
    "(SELECT scheduled_at FROM runs WHERE job = ? AND state = 'failed')) "
    "ORDER BY seq LIMIT ?"
)


async def old_runs(tx: Connection, keeps: Mapping[str, int], most: int) -> dict[str, list[int]]:
    """Returns the `seq` of at most so many runs that may go, by job. `keeps` says how many runs each job keeps.

    Live runs, recent failures and the last success stay. So does the success that fixed a failure which is on record,
    or `rerun` would take that slot for failed.
    """
    found: dict[str, list[int]] = {job: [] for job in keeps}
    values: list[object] = []
    for job, keep in keeps.items():
        values += (job, job, keep, job, FAILURES_KEPT, job, job, most)
    if sql := " UNION ALL ".join([f"SELECT job, seq FROM ({_OLD_RUNS}) AS of_one_job"] * len(keeps)):
        for job, seq in await tx.fetch(sql, *values):
            found[job].append(seq)
    return found


async def remove_runs(tx: Connection, seqs: list[int]) -> None:
    if seqs:
        await tx.fetch("DELETE FROM attempts WHERE run IN (?*)", seqs)
        await tx.fetch("DELETE FROM runs WHERE seq IN (?*)", seqs)


async def with_too_many_alerts(tx: Connection, jobs: list[str]) -> list[str]:
    sql = f"SELECT job FROM alerts WHERE job IN (?*) GROUP BY job HAVING count(*) > {ALERTS_KEPT}"
    return [row[0] for row in await tx.fetch(sql, jobs)]


async def prune_alerts(tx: Connection, job: str | None) -> None:
    """Removes old alerts.

    One that still waits stays, and so does a one-off whose page is open. So does the latest that each channel has
    accepted of an incident, which says that it is owed the recovery, and on which page.
    """
    whose, values = ("job = ?", [job]) if job else ("job IS NULL", [])
    told = f"deliveries JOIN alerts ON seq = alert WHERE {whose} AND state = 'sent' AND incident IS NOT NULL"
    rows = await tx.fetch(
        f"SELECT seq FROM alerts WHERE {whose} "
        f"AND seq <= (SELECT seq FROM alerts WHERE {whose} ORDER BY seq DESC LIMIT 1 OFFSET {ALERTS_KEPT}) "
        "AND NOT EXISTS (SELECT 1 FROM deliveries WHERE alert = seq AND state = 'waiting') "
        f"AND NOT {_HAS_OPEN_PAGE} AND seq NOT IN (SELECT max(alert) FROM {told} GROUP BY channel)",
        *values * 3,
    )
    await _remove_alerts(tx, [row[0] for row in rows])


async def drop_unsent(tx: Connection, job: str) -> None:
    """Drops the job's alerts that no process is sending, except those that end an incident."""
    alerts = "SELECT seq FROM alerts WHERE job = ? AND NOT event IN (?*)"
    sql = f"DELETE FROM deliveries WHERE state = 'waiting' AND owner IS NULL AND alert IN ({alerts})"
    await tx.fetch(sql, job, list(INCIDENT_ENDS))


async def forget(tx: Connection, job: str) -> None:
    """Alerts whose end is still to be told stay, or their pages would never be resolved."""
    untold = "SELECT incident FROM alerts JOIN deliveries ON alert = seq WHERE state = 'waiting' AND job = ?"
    is_over = f"NOT {_HAS_OPEN_PAGE} AND (incident IS NULL OR incident NOT IN ({untold} AND event IN (?*)))"
    sql = f"SELECT seq FROM alerts WHERE job = ? AND {is_over}"
    await _remove_alerts(tx, [row[0] for row in await tx.fetch(sql, job, job, list(INCIDENT_ENDS))])
    await tx.fetch("DELETE FROM attempts WHERE run IN (SELECT seq FROM runs WHERE job = ?)", job)
    for table in ("runs", "totals", "period_totals", "parent_news", "rerun_slots", "lost_slots", "fingerprints"):
        await tx.fetch(f"DELETE FROM {table} WHERE job = ?", job)
    await tx.fetch("DELETE FROM jobs WHERE name = ?", job)
    await tx.fetch("UPDATE renames SET job = '' WHERE job = ?", job)  # which frees its former names


async def _remove_alerts(tx: Connection, seqs: list[int]) -> None:
    if seqs:
        await tx.fetch("DELETE FROM deliveries WHERE alert IN (?*)", seqs)
        await tx.fetch("DELETE FROM alerts WHERE seq IN (?*)", seqs)
