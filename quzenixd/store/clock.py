"""What the record knows of time: its latest instant, when a daemon was last scheduling, and when none was."""

from quzenixd.core.model.runs import Downtime
from quzenixd.store import endpoints, holds, outbox
from quzenixd.store.database import Connection


async def high_water(tx: Connection) -> float:
    """Returns the latest time that anything was written at."""
    row = (await tx.fetch("SELECT high_water, (SELECT max(updated_at) FROM jobs) FROM clock"))[0]
    return float(max(row[0], row[1] or 0))


async def note_time(tx: Connection, now: float) -> None:
    await tx.fetch("UPDATE clock SET high_water = ? WHERE high_water < ?", now, now - 5)


async def rewind(tx: Connection, now: float) -> None:
    """Sets back the stored times, except those of the jobs, which get a decision each."""
    await tx.fetch("UPDATE clock SET high_water = ?", now)
    await tx.fetch("UPDATE uptime SET seen_at = ?, down_since = NULL", now)
    await tx.fetch("UPDATE report SET cursor = ? WHERE cursor > ?", now, now)
    await outbox.retry_at_once(tx)
    await holds.rewind(tx, now)
    await endpoints.rewind(tx, now)
    await tx.fetch("UPDATE alerts SET raised_at = ? WHERE raised_at > ?", now, now)
    for column in ("started_at", "renewed_at", "ended_at"):
        await tx.fetch(f"UPDATE owners SET {column} = ? WHERE {column} > ?", now, now)


async def uptime(tx: Connection) -> tuple[float, Downtime | None]:
    seen_at, since, until, cause = (await tx.fetch("SELECT seen_at, down_since, down_until, down_cause FROM uptime"))[0]
    return seen_at, None if since is None else Downtime(since, until, cause)


async def note_seen(tx: Connection, now: float) -> None:
    await tx.fetch("UPDATE uptime SET seen_at = ?", now)


async def note_downtime(tx: Connection, downtime: Downtime) -> None:
    sql = "UPDATE uptime SET down_since = ?, down_until = ?, down_cause = ?, seen_at = ?"
    await tx.fetch(sql, *downtime, downtime.until)
