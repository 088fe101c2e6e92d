"""Takes one channel's deliveries out of the outbox, and notes how sending them went.

Whoever has the channel's row in a transaction chooses its next message, which keeps the order and the pace.
"""

from collections.abc import Collection, Sequence

from quzenixd.core.model.alerts import Alert
from quzenixd.core.policy.batching import DueAlert
from quzenixd.core.policy.grouping import LONGEST_GAP_SECONDS
from quzenixd.store.database import Connection
from quzenixd.store.tables import ALERTS

_THESE = "channel = ? AND alert IN (?*)"
BRIEF_COLUMNS = ALERTS.columns.replace('"text"', "''").replace('"output"', "''").replace('"facts"', "NULL")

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
_ENDS_OF_WAITS = "SELECT " + ", ".join(
    f"(SELECT min({column}) FROM deliveries WHERE state = 'waiting' AND channel = ? AND {column} > ?)"
    for column in ("aside_until", "quiet_until", "digest_at")
)


async def lock(tx: Connection, channel: str) -> float:
    """Locks the channel's row, and returns when the channel is rested."""
    sql = "INSERT INTO channels (name) VALUES (?) ON CONFLICT (name) DO UPDATE SET name = excluded.name"
    return float((await tx.fetch(f"{sql} RETURNING rested_at", channel))[0][0])


async def note_pace(tx: Connection, channel: str, rested_at: float) -> None:
    await tx.fetch("UPDATE channels SET rested_at = ? WHERE name = ?", rested_at, channel)


async def note_error(tx: Connection, channel: str, error: str | None) -> None:
    await tx.fetch("UPDATE channels SET error = ? WHERE name = ?", error, channel)


async def due(tx: Connection, channel: str, now: float, most: int, *, tried: bool) -> list[DueAlert]:
    """Returns either the due alerts that have been tried or the others, in their turn. They come without their text.

    An alert that its group has not judged yet brings along those that wait for that group's digest.
    """
    found = await _due(tx, channel, now, most, tried=tried, groups=[])
    groups = {each.alert.alert_group for each in found if each.digest is None and each.alert.alert_group}
    return await _due(tx, channel, now, most, tried=tried, groups=sorted(groups)) if groups and most > 1 else found


async def _due(
    tx: Connection, channel: str, now: float, most: int, *, tried: bool, groups: list[str]
) -> list[DueAlert]:
    order = "tries > 0 ORDER BY aside_until, alert" if tried else "tries = 0 ORDER BY alert"
    # A digest is further away than the longest gap only if the clock was set back.
    not_gathered = "digest IS NOT NULL OR coalesce(digest_at, 0) <= ? OR digest_at > ? OR alert_group IN (?*)"
    rows = await tx.fetch(
        f"SELECT tries, refusals, quiet_until, digest_at, digest, {BRIEF_COLUMNS} "
        f"FROM deliveries JOIN alerts ON seq = alert WHERE {_IS_DUE} AND ({not_gathered}) AND {order} LIMIT ?",
        *(channel, now, now, now, now, now + LONGEST_GAP_SECONDS, groups, most),
    )
    return [DueAlert(ALERTS.read(row[5:]), row[0], row[1], row[2] is not None, row[3], row[4]) for row in rows]


async def with_work_left_undone(tx: Connection, alerts: Sequence[Alert]) -> list[Alert]:
    """Returns the recoveries that name jobs which were skipped for want of theirs. A digest lists all of those."""
    by_seq = {alert.seq: alert for alert in alerts if alert.event == "recovered"}
    sql = "SELECT seq FROM alerts WHERE seq IN (?*) AND facts LIKE ?"
    return [by_seq[seq] for (seq,) in await tx.fetch(sql, list(by_seq), '%"left_undone"%')] if by_seq else []


async def add_details(tx: Connection, alerts: Sequence[Alert]) -> None:
    """Gives the alerts what `due` has left out."""
    by_seq = {alert.seq: alert for alert in alerts}
    sql = 'SELECT seq, "text", "output", facts FROM alerts WHERE seq IN (?*)'
    for seq, *details in await tx.fetch(sql, list(by_seq)):
        by_seq[seq].text, by_seq[seq].output, by_seq[seq].facts = details


async def run_started_at(tx: Connection, job: str, started_at: float) -> tuple[int, str] | None:
    """Returns the `seq` and the id of the live run whose latest attempt started then."""
    rows = await tx.fetch("SELECT seq, id FROM runs WHERE open = 1 AND job = ? AND started_at = ?", job, started_at)
    return (rows[0][0], rows[0][1]) if rows else None


async def next_due_at(tx: Connection, channel: str, now: float) -> float | None:
    (times,) = await tx.fetch(_ENDS_OF_WAITS, *(channel, now) * 3)
    return min(filter(None, times), default=None)


async def claim(tx: Connection, channel: str, alerts: list[int], owner: str, page: str | None) -> None:
    sql = f"UPDATE deliveries SET owner = ?, page = ?, claimed_as = channel WHERE {_THESE}"
    await tx.fetch(sql, owner, page, channel, alerts)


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
        "INSERT INTO deliveries (alert, channel, incident_id, quiet_until, digest) "
        f"SELECT alert, ?, incident_id, quiet_until, digest FROM deliveries WHERE {_THESE} ON CONFLICT DO NOTHING",
        *(to, channel, alerts),
    )
