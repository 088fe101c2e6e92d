"""Whom each channel reaches, so that one which only gets a new name keeps its alerts, its pages and its groups.

An address may be a secret, so only its keyed digest is stored. Each node has a key, and so a list, of its own.
Its peers are a second list, under another `key_id`.
"""

from collections.abc import Iterator, Mapping

from quzenixd.store import dispatch
from quzenixd.store.database import Connection

COLUMNS = "key_id, channel, digest"


async def read(tx: Connection, key_id: str) -> dict[str, str]:
    """Returns the digests by channel."""
    return {row[0]: row[1] for row in await tx.fetch("SELECT channel, digest FROM receivers WHERE key_id = ?", key_id)}


async def write(tx: Connection, key_id: str, digests: Mapping[str, str]) -> None:
    await tx.fetch("DELETE FROM receivers WHERE key_id = ?", key_id)
    rows = [(key_id, *each) for each in digests.items()]
    await tx.write_rows(f"INSERT INTO receivers ({COLUMNS}) VALUES ?* ON CONFLICT DO NOTHING", rows)


def renamed(gone: Mapping[str, str], new: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Pairs names that are gone with new ones that have the same digest."""
    left = sorted(gone)
    for name in sorted(new):
        if former := next((each for each in left if gone[each] == new[name]), None):
            left.remove(former)
            yield former, name


async def rename_route(tx: Connection, old: str, new: str) -> None:
    """Moves a route's record. What the new name has already, from a node that was earlier, stays as it is."""
    rested_at = await dispatch.lock(tx, old)
    await dispatch.note_pace(tx, new, max(rested_at, await dispatch.lock(tx, new)))
    await tx.fetch(
        "DELETE FROM deliveries WHERE channel = ? AND state = 'dropped' "
        "AND alert IN (SELECT alert FROM deliveries WHERE channel = ?)",
        *(new, old),
    )
    for table, key in (("deliveries", "alert"), ("alert_groups", "name")):
        is_free = f"{key} NOT IN (SELECT {key} FROM {table} WHERE channel = ?)"
        await tx.fetch(f"UPDATE {table} SET channel = ? WHERE channel = ? AND {is_free}", new, old, new)


async def present_route(tx: Connection, claimed_as: str, alert: int) -> str:
    """Returns the name that a route has now, since it may have been renamed while it was sending the alert."""
    sql = "SELECT channel FROM deliveries WHERE alert = ? AND claimed_as = ? AND owner IS NOT NULL"
    rows = await tx.fetch(sql, alert, claimed_as)
    return str(rows[0][0]) if rows else claimed_as
