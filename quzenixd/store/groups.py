"""What each channel has been told of each group, and the deliveries that wait for a group's digest."""

import json

import msgspec

from quzenixd.core.policy.dispatching import Group
from quzenixd.core.policy.grouping import GroupDecision, GroupState
from quzenixd.store import documents
from quzenixd.store.database import Connection

_FORGOTTEN_SECONDS = 40 * 86400


async def read(tx: Connection, channel: str, names: list[str]) -> dict[str, Group]:
    if not names:
        return {}
    rows = await tx.fetch("SELECT name, state FROM alert_groups WHERE channel = ? AND name IN (?*)", channel, names)
    states = {name: msgspec.convert(json.loads(text), GroupState) for name, text in rows}
    # CROSS JOIN has SQLite begin with the few jobs that have an incident.
    rows = await tx.fetch(
        "SELECT alert_group, count(DISTINCT alerts.incident) FROM jobs CROSS JOIN alerts CROSS JOIN deliveries "
        "WHERE jobs.incident IS NOT NULL AND alerts.job = jobs.name AND alert = seq AND channel = ? "
        "AND alert_group IN (?*) AND jobs.incident LIKE '%' || alerts.incident || '%' GROUP BY alert_group",
        *(channel, names),
    )
    still_open = {name: count for name, count in rows}  # noqa: C416
    return {name: Group(states.get(name, GroupState()), still_open.get(name, 0)) for name in names}


async def write(tx: Connection, channel: str, name: str, verdict: GroupDecision, note: str, now: float) -> None:
    """Stores a verdict. `note` says why a delivery waits."""
    await tx.fetch("DELETE FROM alert_groups WHERE channel = ? AND updated_at < ?", channel, now - _FORGOTTEN_SECONDS)
    await tx.fetch(
        "INSERT INTO alert_groups VALUES (?, ?, ?, ?) "
        "ON CONFLICT (channel, name) DO UPDATE SET state = excluded.state, updated_at = excluded.updated_at",
        *(channel, name, documents.write(verdict.state), now),
    )
    sql = "UPDATE deliveries SET digest = ?, digest_at = ?, note = ? WHERE channel = ? AND alert IN (?*)"
    for message in verdict.messages:
        seqs = [each.alert.seq for each in message]
        await tx.fetch(sql, seqs[0], now, None, channel, seqs)
    for digest_at, gathered in verdict.gathered.items():
        await tx.fetch(sql, None, digest_at, note, channel, [each.alert.seq for each in gathered])
