"""Alerts and their deliveries, one for each channel."""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from quzenixd.core.records import Alert
from quzenixd.store.database import Connection
from quzenixd.store.tables import ALERTS

HOLD_SECONDS = 90
GIVE_UP_SECONDS = 7 * 86400
_ADD_DELIVERIES = "INSERT INTO deliveries (alert, channel) VALUES ?* ON CONFLICT DO NOTHING"
_ACCEPTED = "EXISTS (SELECT 1 FROM deliveries other WHERE other.alert = deliveries.alert AND other.state = 'sent')"
_WAITING = "FROM deliveries JOIN alerts ON seq = alert WHERE state = 'waiting'"


class Backlog(NamedTuple):
    channels: list[str]  # those with something due
    oldest_unheard: float | None  # when the oldest alert that no channel has accepted was raised


async def add(tx: Connection, alerts: Sequence[Alert]) -> None:
    if alerts:
        for alert, seq in zip(alerts, await tx.reserve("alerts", len(alerts)), strict=True):
            alert.seq = seq
        await tx.write_rows(ALERTS.insert, [ALERTS.row(alert) for alert in alerts])
        await tx.write_rows(_ADD_DELIVERIES, [(alert.seq, name) for alert in alerts for name in alert.channels])


async def add_once(tx: Connection, alert: Alert) -> None:
    """For an alert about the daemon, which an earlier commit of unknown fate may have added."""
    if rows := await tx.fetch("SELECT seq FROM alerts WHERE job IS NULL AND id = ?", alert.id):
        alert.seq = rows[0][0]
    else:
        await add(tx, [alert])


async def hold(tx: Connection, channel: str, owner: str, now: float) -> float | None:
    """Take the channel, and return when it is rested. None if another live process has it."""
    rows = await tx.fetch(
        "INSERT INTO channels (name, owner, held_until) VALUES (?, ?, ?) ON CONFLICT (name) DO UPDATE "
        "SET owner = excluded.owner, held_until = excluded.held_until "
        "WHERE channels.owner = excluded.owner OR channels.held_until NOT BETWEEN ? AND ? "
        "OR NOT EXISTS (SELECT 1 FROM owners WHERE id = channels.owner AND ended_at IS NULL) RETURNING rested_at",
        *(channel, owner, now + HOLD_SECONDS, now, now + 2 * HOLD_SECONDS),
    )
    return rows[0][0] if rows else None


async def release(tx: Connection, channel: str, owner: str) -> None:
    await tx.fetch("UPDATE channels SET owner = NULL WHERE name = ? AND owner = ?", channel, owner)


async def note_channel(tx: Connection, channel: str, rested_at: float, error: str | None) -> None:
    await tx.fetch("UPDATE channels SET rested_at = ?, error = ? WHERE name = ?", rested_at, error, channel)


async def due(tx: Connection, channel: str, now: float, most: int, detailed: int) -> list[Alert]:
    """Oldest first. Only the first `detailed` come with their text."""
    condition = f"{_WAITING} AND channel = ? AND (aside_until IS NULL OR aside_until <= ?) ORDER BY alert LIMIT ?"
    rows = await tx.fetch(f"SELECT {ALERTS.columns} {condition}", channel, now, min(most, detailed))
    alerts = {alert.seq: alert for alert in map(ALERTS.read, rows)}
    if most > len(alerts) == detailed:
        brief = ALERTS.columns.replace('"text"', "''").replace('"output"', "''")
        rows = await tx.fetch(f"SELECT {brief} {condition}", channel, now, most)
        alerts = {alert.seq: alerts.get(alert.seq, alert) for alert in map(ALERTS.read, rows)}
    return list(alerts.values())


async def settle(
    tx: Connection, channel: str, alerts: list[int], state: Literal["sent", "dropped"], now: float, note: str | None
) -> None:
    sql = "UPDATE deliveries SET state = ?, settled_at = ?, note = ? WHERE channel = ? AND alert IN (?*)"
    await tx.fetch(sql, state, now, note, channel, alerts)


async def set_aside(tx: Connection, channel: str, alerts: list[int], until: float, note: str) -> None:
    sql = "UPDATE deliveries SET aside_until = ?, note = ? WHERE channel = ? AND alert IN (?*)"
    await tx.fetch(sql, until, note, channel, alerts)


async def stale(tx: Connection, channel: str, now: float) -> list[int]:
    """Those that have long waited for this channel, and that another has accepted."""
    sql = f"SELECT alert {_WAITING} AND channel = ? AND raised_at < ? AND {_ACCEPTED}"
    return [row[0] for row in await tx.fetch(sql, channel, now - GIVE_UP_SECONDS)]


async def recall(tx: Connection) -> None:
    """After a start or a reload, what had stepped aside is tried at once."""
    await tx.fetch("UPDATE deliveries SET aside_until = NULL WHERE state = 'waiting' AND aside_until IS NOT NULL")


async def stranded(tx: Connection, channels: Collection[str]) -> list[tuple[int, str, str]]:
    """(alert, channel, job) for each delivery that waits for a channel other than these."""
    rows = await tx.fetch(
        f"SELECT alert, channel, coalesce(job, '') {_WAITING} AND NOT channel IN (?*)", list(channels)
    )
    return [(alert, channel, job) for alert, channel, job in rows]


async def readdress(tx: Connection, deliveries: list[tuple[int, str]]) -> None:
    """A channel that was removed and has come back gets its dropped deliveries back."""
    revive = "(alert, channel) DO UPDATE SET state = 'waiting', note = NULL WHERE deliveries.state = 'dropped'"
    await tx.write_rows(_ADD_DELIVERIES.replace("DO NOTHING", revive), deliveries)


async def backlog(tx: Connection, now: float) -> Backlog:
    rows = await tx.fetch(
        f"SELECT channel, min(coalesce(aside_until, 0)), min(CASE WHEN NOT {_ACCEPTED} THEN raised_at END) "
        f"{_WAITING} GROUP BY channel"
    )
    unheard = [raised_at for _, _, raised_at in rows if raised_at is not None]
    return Backlog([channel for channel, due_at, _ in rows if due_at <= now], min(unheard, default=None))


async def waiting_count(tx: Connection) -> int:
    return int((await tx.fetch("SELECT count(DISTINCT alert) FROM deliveries WHERE state = 'waiting'"))[0][0])


async def channel_errors(tx: Connection) -> dict[str, str]:
    return {row[0]: row[1] for row in await tx.fetch("SELECT name, error FROM channels WHERE error IS NOT NULL")}
