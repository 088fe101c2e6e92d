"""The troubles of the daemon that a person has been told of, and that have not ended."""

from typing import NamedTuple

from quzenixd.store.database import Connection


class DaemonIncident(NamedTuple):
    topic: str  # what it is about, such as "node web-2"
    id: str  # of the alert that opened it
    since: float
    channels: str  # that were told, with commas between them


COLUMNS = ", ".join(DaemonIncident._fields)


async def lock(tx: Connection, topic: str) -> DaemonIncident | None:
    """Returns the topic's incident. No other node can open or end it until this transaction is over."""
    await tx.serialize(["daemon_incidents"])
    rows = await tx.fetch(f"SELECT {COLUMNS} FROM daemon_incidents WHERE topic = ?", topic)
    return DaemonIncident(*rows[0]) if rows else None


async def add(tx: Connection, incident: DaemonIncident) -> None:
    await tx.write_rows(f"INSERT INTO daemon_incidents ({COLUMNS}) VALUES ?* ON CONFLICT DO NOTHING", [incident])


async def remove(tx: Connection, topic: str) -> None:
    await tx.fetch("DELETE FROM daemon_incidents WHERE topic = ?", topic)


async def rename(tx: Connection, old: str, new: str) -> None:
    if await lock(tx, new) is None:
        await tx.fetch("UPDATE daemon_incidents SET topic = ? WHERE topic = ?", new, old)


async def topics(tx: Connection, prefix: str) -> list[str]:
    rows = await tx.fetch("SELECT topic FROM daemon_incidents ORDER BY topic")
    return [topic for (topic,) in rows if topic.startswith(prefix)]
