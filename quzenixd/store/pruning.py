"""Keeps the record bounded."""

from quzenixd.store.database import Connection

FAILURES_KEPT = 100
ALERTS_KEPT = 100  # for each job, and for the daemon


async def old_runs(tx: Connection, job: str, keep: int, most: int) -> list[int]:
    """Returns the `seq` of the runs that may go.

    Live runs, recent failures and the last success stay. So does the success that fixed a failure which is on record,
    or `rerun` would take that slot for failed.
    """
    newest = "SELECT seq FROM runs WHERE job = ? {} ORDER BY seq DESC LIMIT 1 OFFSET ?"
    rows = await tx.fetch(
        f"SELECT seq FROM runs WHERE job = ? AND seq <= ({newest.format('')}) AND open = 0 "
        f"""AND (state <> 'failed' OR seq <= ({newest.format("AND state = 'failed'")})) """
        "AND (state <> 'succeeded' OR finished_at <> (SELECT coalesce(last_success_at, -1) FROM jobs WHERE name = ?)) "
        "AND (state <> 'succeeded' OR scheduled_at NOT IN "
        "(SELECT scheduled_at FROM runs WHERE job = ? AND state = 'failed')) "
        "ORDER BY seq LIMIT ?",
        *(job, job, keep, job, FAILURES_KEPT, job, job, most),
    )
    return [row[0] for row in rows]


async def remove_runs(tx: Connection, seqs: list[int]) -> None:
    if seqs:
        await tx.fetch("DELETE FROM attempts WHERE run IN (?*)", seqs)
        await tx.fetch("DELETE FROM runs WHERE seq IN (?*)", seqs)


async def prune_alerts(tx: Connection, job: str | None) -> None:
    """Removes old alerts.

    One that still waits stays. So does each channel's latest, which says that it is owed the recovery.
    """
    whose, values = ("job = ?", [job]) if job else ("job IS NULL", [])
    rows = await tx.fetch(
        f"SELECT seq FROM alerts WHERE {whose} "
        f"AND seq <= (SELECT seq FROM alerts WHERE {whose} ORDER BY seq DESC LIMIT 1 OFFSET {ALERTS_KEPT}) "
        "AND NOT EXISTS (SELECT 1 FROM deliveries WHERE alert = seq AND state = 'waiting') "
        f"AND seq NOT IN (SELECT max(alert) FROM deliveries JOIN alerts ON seq = alert WHERE {whose} GROUP BY channel)",
        *values * 3,
    )
    if old := [row[0] for row in rows]:
        await tx.fetch("DELETE FROM deliveries WHERE alert IN (?*)", old)
        await tx.fetch("DELETE FROM alerts WHERE seq IN (?*)", old)


async def forget(tx: Connection, job: str) -> None:
    await tx.fetch("DELETE FROM attempts WHERE run IN (SELECT seq FROM runs WHERE job = ?)", job)
    await tx.fetch("DELETE FROM deliveries WHERE alert IN (SELECT seq FROM alerts WHERE job = ?)", job)
    for table in ("runs", "alerts", "totals", "parent_news", "rerun_slots", "lost_slots"):
        await tx.fetch(f"DELETE FROM {table} WHERE job = ?", job)
    await tx.fetch("DELETE FROM jobs WHERE name = ?", job)
    await tx.fetch("UPDATE renames SET job = '' WHERE job = ?", job)  # which frees its former names
