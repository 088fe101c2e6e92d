"""Alerts and their deliveries, one for each channel. `store/dispatch.py` takes them out."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import Literal, NamedTuple

from quzenixd.core.model.alerts import INCIDENT_ENDS, Alert
from quzenixd.store.database import Connection
from quzenixd.store.tables import ALERTS

GIVE_UP_SECONDS = 7 * 86400
_TRIES_AFTER_QUIET = 20

QuietUntil = Callable[[Alert, str], float | None]  # for an alert on a channel

_ADD = "INSERT INTO deliveries (alert, channel, incident_id, quiet_until) VALUES ?* ON CONFLICT"
_ACCEPTED = "EXISTS (SELECT 1 FROM deliveries other WHERE other.alert = deliveries.alert AND other.state = 'sent')"
_WAITING = "FROM deliveries JOIN alerts ON seq = alert WHERE state = 'waiting'"
_HELD_UNTIL = "coalesce(quiet_until, raised_at)"
_DUE_SINCE = f"CASE WHEN digest_at > {_HELD_UNTIL} THEN digest_at ELSE {_HELD_UNTIL} END"


class Backlog(NamedTuple):
    channels: list[str]  # those with something that waits
    oldest_unheard: float | None  # since when an alert has been due that no channel has accepted


class Stranded(NamedTuple):
    alert: int
    channel: str
    job: str | None
    incident: str | None
    event: str
    quiet_until: float | None


def never_quiet(_alert: Alert, _route: str) -> None:
    return None


async def add(tx: Connection, alerts: Sequence[Alert], quiet_until: QuietUntil = never_quiet) -> None:
    if alerts:
        for alert, seq in zip(alerts, await tx.reserve("alerts", len(alerts)), strict=True):
            alert.seq = seq
        await tx.write_rows(ALERTS.insert, [ALERTS.row(alert) for alert in alerts])
        rows = [(each.seq, name, each.incident, quiet_until(each, name)) for each in alerts for name in each.channels]
        await tx.write_rows(f"{_ADD} DO NOTHING", rows)


async def add_once(tx: Connection, alerts: Sequence[Alert], quiet_until: QuietUntil = never_quiet) -> None:
    """Adds the alerts, but for those about the daemon that an earlier commit of unknown fate has added."""
    new, sql = [], "SELECT seq FROM alerts WHERE job IS NULL AND id = ?"
    for alert in alerts:
        if alert.job is None and (rows := await tx.fetch(sql, alert.id)):
            alert.seq = rows[0][0]
        else:
            new.append(alert)
    await add(tx, new, quiet_until)


async def add_deliveries(tx: Connection, alert: Alert, channels: list[str]) -> None:
    await tx.write_rows(f"{_ADD} DO NOTHING", [(alert.seq, name, alert.incident, None) for name in channels])


async def told(tx: Connection, incidents: list[str]) -> dict[str, list[str]]:
    """Returns, by incident, the channels that have accepted one of its alerts, or for which one waits."""
    sql = (
        "SELECT DISTINCT incident_id, channel FROM deliveries "
        "WHERE incident_id IN (?*) AND state <> 'dropped' ORDER BY channel"
    )
    found = defaultdict(list)
    for incident, channel in await tx.fetch(sql, incidents) if incidents else ():
        found[incident].append(channel)
    return found


async def groups_of(tx: Connection, incidents: list[str]) -> dict[str, str | None]:
    """Returns the group that each incident's alerts have had so far."""
    sql = (
        "SELECT DISTINCT incident_id, alert_group FROM deliveries JOIN alerts ON seq = alert WHERE incident_id IN (?*)"
    )
    return {row[0]: row[1] for row in await tx.fetch(sql, incidents)} if incidents else {}


async def settle(
    tx: Connection, channel: str, alerts: list[int], state: Literal["sent", "dropped"], now: float, note: str | None
) -> None:
    sql = "UPDATE deliveries SET state = ?, settled_at = ?, note = ?, owner = NULL WHERE channel = ? AND alert IN (?*)"
    await tx.fetch(sql, state, now, note, channel, alerts)


async def stale(tx: Connection, channel: str, now: float, *, spare_ends: bool = False) -> list[int]:
    """Returns the alerts that have long waited for this channel, and that another has accepted.

    `spare_ends` is for a pager, where a page stays open until its own end arrives.
    """
    had_its_chance = f"(quiet_until IS NULL OR tries >= {_TRIES_AFTER_QUIET})"  # or a long window alone could cost it
    sql = f"SELECT alert, event {_WAITING} AND channel = ? AND owner IS NULL AND raised_at < ? AND {had_its_chance}"
    rows = await tx.fetch(f"{sql} AND {_ACCEPTED}", channel, now - GIVE_UP_SECONDS)
    return [seq for seq, event in rows if not (spare_ends and event in INCIDENT_ENDS)]


async def retry_at_once(tx: Connection) -> None:
    """After a start or a reload, all that waits for another try gets it at once."""
    await tx.fetch("UPDATE deliveries SET aside_until = 0 WHERE state = 'waiting' AND tries > 0")


async def stranded(tx: Connection, channels: Collection[str]) -> list[Stranded]:
    """Returns the deliveries that wait for a channel other than these."""
    sql = f"SELECT alert, channel, job, incident, event, quiet_until {_WAITING} AND NOT channel IN (?*) ORDER BY alert"
    return [Stranded(*row) for row in await tx.fetch(sql, list(channels))]


async def readdress(tx: Connection, moved: list[Stranded]) -> None:
    """A channel that was removed and has come back gets its dropped deliveries back."""
    revive = "(alert, channel) DO UPDATE SET state = 'waiting', note = NULL WHERE deliveries.state = 'dropped'"
    held_until = {each.alert: each.quiet_until for each in moved}  # rows that have the same key must be equal
    rows = [(each.alert, each.channel, each.incident, held_until[each.alert]) for each in moved]
    await tx.write_rows(f"{_ADD} {revive}", rows)
    await tx.fetch(
        "UPDATE deliveries SET state = 'dropped', note = 'a later alert of its incident had been sent' "
        "WHERE state = 'waiting' AND alert IN (?*) AND EXISTS (SELECT 1 FROM deliveries later "
        "WHERE later.incident_id = deliveries.incident_id AND later.channel = deliveries.channel "
        "AND later.alert > deliveries.alert AND later.state = 'sent')",
        [each.alert for each in moved],
    )


async def backlog(tx: Connection) -> Backlog:
    rows = await tx.fetch(
        f"SELECT channel, min(CASE WHEN NOT {_ACCEPTED} THEN {_DUE_SINCE} END) {_WAITING} GROUP BY channel"
    )
    unheard = [since for _, since in rows if since is not None]
    return Backlog([channel for channel, _ in rows], min(unheard, default=None))


async def waiting_count(tx: Connection, now: float) -> int:
    """Counts the waiting alerts, without those that wait for a quiet window or a digest."""
    sql = "SELECT count(DISTINCT alert) FROM deliveries WHERE state = 'waiting' AND coalesce(quiet_until, 0) <= ?"
    return int((await tx.fetch(f"{sql} AND coalesce(digest_at, 0) <= ?", now, now))[0][0])


async def channel_errors(tx: Connection) -> dict[str, str]:
    return {row[0]: row[1] for row in await tx.fetch("SELECT name, error FROM channels WHERE error IS NOT NULL")}
