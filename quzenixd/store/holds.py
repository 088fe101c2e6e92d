"""Until when the deliveries of one route wait for quiet windows. `alerts/holds.py` has the rules."""

from typing import NamedTuple

from quzenixd.core.model.alerts import Alert
from quzenixd.core.policy.routing import LONGEST_HOLD_SECONDS
from quzenixd.store.database import Connection
from quzenixd.store.dispatch import BRIEF_COLUMNS
from quzenixd.store.tables import ALERTS

_HOLD = "UPDATE deliveries SET quiet_until = ? WHERE state = 'waiting' AND channel = ?"


class HeldAlert(NamedTuple):
    alert: Alert  # without its text
    until: float
    is_wrapped: bool


async def held(tx: Connection, route: str, now: float) -> list[HeldAlert]:
    rows = await tx.fetch(
        f"SELECT quiet_until, (SELECT wrapped FROM jobs WHERE name = job), {BRIEF_COLUMNS} "
        "FROM deliveries JOIN alerts ON seq = alert WHERE state = 'waiting' AND channel = ? AND quiet_until > ?",
        *(route, now),
    )
    return [HeldAlert(ALERTS.read(row[2:]), row[0], bool(row[1])) for row in rows]


async def hold(tx: Connection, route: str, alerts: list[int], until: float) -> None:
    await tx.fetch(f"{_HOLD} AND alert IN (?*)", until, route, alerts)


async def hold_followers(tx: Connection, route: str, alerts: list[int], until: float) -> None:
    """Holds the later alerts of the same incidents, which cannot pass these."""
    await tx.fetch(
        f"{_HOLD} AND coalesce(quiet_until, 0) < ? AND alert IN ("
        "SELECT later.alert FROM deliveries ahead JOIN deliveries later ON later.incident_id = ahead.incident_id "
        "AND later.channel = ahead.channel AND later.alert > ahead.alert "
        "WHERE ahead.channel = ? AND ahead.alert IN (?*))",
        *(until, route, until, route, alerts),
    )


async def run_out(tx: Connection, route: str, incidents: list[str], now: float) -> dict[str, float]:
    """Returns, by incident, when one of its alerts last reached the end of the longest hold."""
    rows = await tx.fetch(
        "SELECT incident_id, max(quiet_until) FROM deliveries JOIN alerts ON seq = alert "
        "WHERE incident_id IN (?*) AND channel = ? AND quiet_until <= ? "
        f"AND quiet_until >= raised_at + {LONGEST_HOLD_SECONDS} GROUP BY incident_id",
        *(incidents, route, now),
    )
    return {row[0]: row[1] for row in rows}


async def release(tx: Connection, route: str, incident: str, at: float, now: float) -> bool:
    """Ends the holds of the alerts that the incident had by `at`. Returns whether there were any."""
    raised = "(SELECT raised_at FROM alerts WHERE seq = alert)"
    sql = f"{_HOLD} AND incident_id = ? AND quiet_until > ? AND {raised} <= ? RETURNING alert"
    return bool(await tx.fetch(sql, at, route, incident, now, at))


async def rewind(tx: Connection, now: float) -> None:
    """Holds that were worked out under a wrong clock are worked out anew."""
    await tx.fetch("UPDATE deliveries SET quiet_until = NULL WHERE state = 'waiting' AND quiet_until > ?", now)
    await tx.fetch("UPDATE deliveries SET digest_at = ? WHERE state = 'waiting' AND digest_at > ?", now, now)
