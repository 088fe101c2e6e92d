"""The processes that hold runs, and their leases."""

from typing import Literal

from quzenixd.core.model.runs import Owner
from quzenixd.store import commits
from quzenixd.store.database import Connection
from quzenixd.store.tables import OWNERS

_PAST_DAEMONS_KEPT = 1000


async def renew(tx: Connection, owner: Owner) -> None:
    await tx.write_rows(OWNERS.upsert, [OWNERS.row(owner)])


async def live(tx: Connection) -> list[Owner]:
    return [OWNERS.read(row) for row in await tx.fetch(f"{OWNERS.select} WHERE ended_at IS NULL")]


async def daemons(tx: Connection) -> list[Owner]:
    return [OWNERS.read(row) for row in await tx.fetch(f"{OWNERS.select} WHERE role = 'daemon' ORDER BY started_at")]


async def only_commands(tx: Connection) -> bool:
    """Returns whether the processes that are alive are all calls of `wrap` or of a verb."""
    return {row[0] for row in await tx.fetch("SELECT role FROM owners WHERE ended_at IS NULL")} == {"command"}


async def pull_back(tx: Connection, owner: Owner, now: float) -> None:
    """After the clock was set back, a lease must not last longer by that much."""
    await tx.fetch("UPDATE owners SET renewed_at = ? WHERE id = ? AND renewed_at = ?", now, owner.id, owner.renewed_at)


async def end(tx: Connection, owner: Owner, ending: Literal["stopped", "died"]) -> bool:
    """Ends an owner. Returns False if it has renewed since it was read, or if another process has ended it first."""
    sql = "UPDATE owners SET ended_at = renewed_at, ending = coalesce(ending, ?) WHERE id = ? AND renewed_at = ?"
    if not await tx.fetch(f"{sql} AND ended_at IS NULL RETURNING id", ending, owner.id, owner.renewed_at):
        return False
    if owner.role == "command":
        await tx.fetch("DELETE FROM owners WHERE id = ?", owner.id)
    else:
        await tx.fetch(
            "DELETE FROM owners WHERE id NOT IN (SELECT owner FROM listings) AND ended_at < "
            "(SELECT ended_at FROM owners WHERE ended_at IS NOT NULL ORDER BY ended_at DESC LIMIT 1 OFFSET ?)",
            _PAST_DAEMONS_KEPT,
        )
    await commits.prune(tx)
    return True
