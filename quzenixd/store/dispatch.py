"""Takes one channel's deliveries out of the outbox, and notes how sending them went.

Whoever has the channel's row in a transaction chooses its next message, which keeps the order and the pace.
"""

from collections import defaultdict
from collections.abc import Collection

from quzenixd.core.model.records import INCIDENT_ENDS
from quzenixd.core.policy.batching import DueAlert, Pages
from quzenixd.store.database import Connection
from quzenixd.store.tables import ALERTS

_THESE = "channel = ? AND alert IN (?*)"
BRIEF_COLUMNS = ALERTS.columns.replace('"text"', "''").replace('"output"', "''")

# A delivery waits behind an earlier one of its incident, unless the two can go in one message.
_IS_DUE = """
    state = 'waiting' AND channel = ? AND owner IS NULL
    AND coalesce(aside_until, 0) <= ? AND coalesce(quiet_until, 0) <= ?
    AND NOT EXISTS (
        SELECT 1 FROM deliveries earlier
        WHERE earlier.incident_id = deliveries.incident_id AND earlier.channel = deliveries.channel
        AND earlier.alert < deliveries.alert AND earlier.state = 'waiting'
        AND (
            earlier.owner IS NOT NULL OR earlier.quiet_until > ?
            OR coalesce(earlier.aside_until, -1) <> coalesce(deliveries.aside_until, -1)
        )
    )
"""


async def lock(tx: Connection, channel: str) -> float:
    """Locks the channel's row, and returns when the channel is rested."""
    sql = "INSERT INTO channels (name) VALUES (?) ON CONFLICT (name) DO UPDATE SET name = excluded.name"
    return float((await tx.fetch(f"{sql} RETURNING rested_at", channel))[0][0])


async def note_pace(tx: Connection, channel: str, rested_at: float) -> None:
    await tx.fetch("UPDATE channels SET rested_at = ? WHERE name = ?", rested_at, channel)


async def note_error(tx: Connection, channel: str, error: str | None) -> None:
    await tx.fetch("UPDATE channels SET error = ? WHERE name = ?", error, channel)


async def due(tx: Connection, channel: str, now: float, most: int, *, tried: bool) -> list[DueAlert]:
    """Returns either the due alerts that have been tried or the others, in their turn. They come without their text."""
    order = "tries > 0 ORDER BY aside_until, alert" if tried else "tries = 0 ORDER BY alert"
    rows = await tx.fetch(
        f"SELECT tries, refusals, quiet_until, {BRIEF_COLUMNS} FROM deliveries JOIN alerts ON seq = alert "
        f"WHERE {_IS_DUE} AND {order} LIMIT ?",
        *(channel, now, now, now, most),
    )
    return [DueAlert(ALERTS.read(row[3:]), row[0], row[1], row[2] is not None) for row in rows]


async def texts(tx: Connection, alerts: list[int]) -> dict[int, tuple[str, str]]:
    rows = await tx.fetch('SELECT seq, "text", "output" FROM alerts WHERE seq IN (?*)', alerts)
    return {seq: (text, output) for seq, text, output in rows}


async def next_due_at(tx: Connection, channel: str, now: float) -> float | None:
    sql = "SELECT min({0}) FROM deliveries WHERE state = 'waiting' AND channel = ? AND {0} > ?"
    times = [(await tx.fetch(sql.format(column), channel, now))[0][0] for column in ("aside_until", "quiet_until")]
    return min(filter(None, times), default=None)


async def claim(tx: Connection, channel: str, alerts: list[int], owner: str, page: str | None) -> None:
    await tx.fetch(f"UPDATE deliveries SET owner = ?, page = ? WHERE {_THESE}", owner, page, channel, alerts)


async def release(tx: Connection, channel: str, owner: str, in_flight: Collection[int]) -> None:
    """Releases what a commit of unknown fate may have claimed."""
    sql = "UPDATE deliveries SET owner = NULL WHERE state = 'waiting' AND channel = ? AND owner = ?"
    await tx.fetch(f"{sql} AND NOT alert IN (?*)", channel, owner, list(in_flight))


async def release_from_the_dead(tx: Connection) -> None:
    await tx.fetch(
        "UPDATE deliveries SET owner = NULL WHERE state = 'waiting' AND owner IS NOT NULL "
        "AND owner NOT IN (SELECT id FROM owners WHERE ended_at IS NULL)"
    )


async def set_aside(tx: Connection, channel: str, alerts: list[int], until: float, note: str, *, refused: bool) -> None:
    changes = "owner = NULL, aside_until = ?, note = ?, tries = tries + 1, refusals = refusals + ?"
    await tx.fetch(f"UPDATE deliveries SET {changes} WHERE {_THESE}", until, note, int(refused), channel, alerts)


async def bring_forward(tx: Connection, channel: str) -> None:
    """Makes the alerts due that only wait because the channel was down."""
    condition = "state = 'waiting' AND tries > 0 AND channel = ? AND aside_until > 0 AND refusals = 0"
    await tx.fetch(f"UPDATE deliveries SET aside_until = 0 WHERE {condition}", channel)


async def behind(tx: Connection, channels: list[str], incidents: list[str]) -> set[str]:
    """Returns those of the channels for which an alert of one of these incidents waits."""
    sql = "SELECT DISTINCT channel FROM deliveries WHERE incident_id IN (?*) AND channel IN (?*) AND state = 'waiting'"
    return {row[0] for row in await tx.fetch(sql, incidents, channels)} if channels and incidents else set()


async def pass_on(tx: Connection, channel: str, alerts: list[int], to: str) -> None:
    await tx.fetch(
        "INSERT INTO deliveries (alert, channel, incident_id, quiet_until) "
        f"SELECT alert, ?, incident_id, quiet_until FROM deliveries WHERE {_THESE} ON CONFLICT DO NOTHING",
        *(to, channel, alerts),
    )


async def pages(tx: Connection, channel: str, incidents: list[str]) -> Pages:
    sent = "channel = ? AND state = 'sent' AND page IS NOT NULL"
    rows = await tx.fetch(
        f"SELECT incident_id, page FROM deliveries WHERE incident_id IN (?*) AND {sent}", incidents, channel
    )
    key_of: dict[str, str] = {row[0]: row[1] for row in rows}

    unresolved: dict[str, set[str]] = defaultdict(set)
    for page, incident, event in await tx.fetch(
        "SELECT page, incident, event FROM deliveries JOIN alerts ON seq = alert "
        f"WHERE page IN (?*) AND {sent} AND incident IS NOT NULL ORDER BY alert",
        *(sorted(set(key_of.values())), channel),
    ):
        if event in INCIDENT_ENDS:
            unresolved[page].discard(incident)
        else:
            unresolved[page].add(incident)
    return Pages(key_of, unresolved)
