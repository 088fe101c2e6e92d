"""When a daemon was last scheduling, and the latest stretch in which none was."""

from quzenixd.core.records import Downtime
from quzenixd.store.database import Connection


async def read(tx: Connection) -> tuple[float, Downtime | None]:
    seen_at, since, until, cause = (await tx.fetch("SELECT seen_at, down_since, down_until, down_cause FROM uptime"))[0]
    return seen_at, None if since is None else Downtime(since, until, cause)


async def note_seen(tx: Connection, now: float) -> None:
    await tx.fetch("UPDATE uptime SET seen_at = ?", now)


async def note_downtime(tx: Connection, downtime: Downtime) -> None:
    sql = "UPDATE uptime SET down_since = ?, down_until = ?, down_cause = ?, seen_at = ?"
    await tx.fetch(sql, *downtime, downtime.until)
