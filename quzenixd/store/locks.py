"""Shared locks, which are queues of tickets in the table of runs."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from quzenixd.core.model.decision import LockQueue
from quzenixd.store.database import Connection, Row


class FirstInLine(NamedTuple):
    job: str
    waiting: bool
    node: str | None  # that drew its ticket, or runs it


async def queues(tx: Connection, locks: Collection[str]) -> dict[str, LockQueue]:
    """Returns each lock's queue. No other transaction draws a ticket for these until this one ends."""
    await tx.serialize([f"lock {name}" for name in locks])
    found = {}
    for name in locks:
        sql = "SELECT (SELECT min(ticket) FROM runs WHERE lock = ?), (SELECT max(ticket) FROM runs WHERE lock = ?)"
        first, last = (await tx.fetch(sql, name, name))[0]
        found[name] = LockQueue(first, last or 0)
    return found


async def next_jobs(tx: Connection, locks: Iterable[str]) -> list[str]:
    """Returns the jobs whose turn it is."""
    sql = "SELECT job FROM runs WHERE lock = ? ORDER BY ticket LIMIT 1"
    return [row[0] for name in locks for row in await tx.fetch(sql, name)]


async def holder(tx: Connection, lock: str) -> str | None:
    """Returns the job that has the lock, or gets it next."""
    return next(iter(await next_jobs(tx, [lock])), None)


async def first_in_each_line(tx: Connection) -> list[FirstInLine]:
    rows = await tx.fetch(
        "SELECT job, state, node FROM runs JOIN (SELECT lock AS name, min(ticket) AS first FROM runs "
        "WHERE lock IS NOT NULL GROUP BY lock) turns ON lock = name AND ticket = first"
    )
    return [FirstInLine(job, state == "waiting", node) for job, state, node in rows]


async def of_running_attempts(tx: Connection) -> Sequence[Row]:
    """Returns a (job, lock) row for each running attempt."""
    return await tx.fetch("SELECT job, lock FROM runs WHERE open = 1 AND state = 'running'")
