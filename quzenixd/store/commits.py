"""Tells whether a commit took effect, when its answer was an error or never came."""

from quzenixd.store.database import Connection

_UPSERT = "INSERT INTO commits VALUES ?* ON CONFLICT (owner) DO UPDATE SET event = excluded.event"
_READ = "INSERT INTO commits VALUES (?, '') ON CONFLICT (owner) DO UPDATE SET event = commits.event RETURNING event"


async def note(tx: Connection, owner: str, event_id: int) -> None:
    await tx.write_rows(_UPSERT, [(owner, f"{event_id:x}")])


async def took_effect(tx: Connection, owner: str, event_id: int) -> bool:
    """Checks by writing the row, and so waits for a commit that the server is still working on."""
    rows = await tx.fetch(_READ, owner)
    return bool(rows[0][0] == f"{event_id:x}")
