"""Tells whether a commit took effect when its answer was an error or never came, and whether it is still there."""

from quzenixd.host.witness import WitnessMark
from quzenixd.store.database import Connection

_UPSERT = "INSERT INTO last_commits (owner, event) VALUES ?* ON CONFLICT (owner) DO UPDATE SET event = excluded.event"
_READ = (
    "INSERT INTO last_commits (owner, event) VALUES (?, '') "
    "ON CONFLICT (owner) DO UPDATE SET event = last_commits.event RETURNING event"
)


async def note(tx: Connection, owner: str, event_id: int) -> None:
    await tx.write_rows(_UPSERT, [(owner, f"{event_id:x}")])


async def note_after(tx: Connection, owner: str, event_id: int, last: WitnessMark, position: int) -> bool:
    """Notes a commit and its position on a witness's line. Returns False if the database lacks the last one."""
    sql = (
        "UPDATE last_commits SET event = ?, position = ? WHERE owner = ? AND line = ? AND position >= ? RETURNING owner"
    )
    return bool(await tx.fetch(sql, f"{event_id:x}", position, owner, *last))


async def have_reached(tx: Connection, owner: str, mark: WitnessMark) -> bool:
    return bool(
        await tx.fetch("SELECT 1 FROM last_commits WHERE owner = ? AND line = ? AND position >= ?", owner, *mark)
    )


async def take_up_line(tx: Connection, owner: str, mark: WitnessMark) -> bool:
    """Has the owner go on from the mark. Returns whether the database had got that far."""
    reached = await tx.fetch("SELECT 1 FROM last_commits WHERE line = ? AND position >= ?", *mark)
    await tx.fetch(
        "INSERT INTO last_commits VALUES (?, '', ?, ?) "
        "ON CONFLICT (owner) DO UPDATE SET line = excluded.line, position = excluded.position",
        *(owner, *mark),
    )
    return bool(reached) or mark.position == 0


async def prune(tx: Connection) -> None:
    """The furthest row of each line stays, since its node may come back at any time and look for it."""
    await tx.fetch(
        "DELETE FROM last_commits WHERE owner NOT IN (SELECT id FROM owners) AND (line IS NULL OR "
        "position < (SELECT max(position) FROM last_commits others WHERE others.line = last_commits.line))"
    )


async def took_effect(tx: Connection, owner: str, event_id: int) -> bool:
    """Checks by writing the row, and so waits for a commit that the server is still working on."""
    rows = await tx.fetch(_READ, owner)
    return bool(rows[0][0] == f"{event_id:x}")
