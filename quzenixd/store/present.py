"""Reads how the incidents of some alerts stand now."""

from collections.abc import Collection, Sequence

from quzenixd.core.model.alerts import INCIDENT_ENDS, Alert
from quzenixd.core.policy.relevance import Present
from quzenixd.store.database import Connection
from quzenixd.store.dispatch import BRIEF_COLUMNS
from quzenixd.store.tables import ALERTS, JOB_SUMMARIES

_OF_INCIDENTS = "FROM deliveries JOIN alerts ON seq = alert WHERE incident_id IN (?*)"
_IS_END = f"event IN ({', '.join(map(repr, INCIDENT_ENDS))})"


async def read(
    tx: Connection, alerts: Sequence[Alert], routes: Collection[str], calm_routes: Collection[str] = ()
) -> Present:
    """`routes` are the ways by which the receiver may have been told before. `calm_routes` lead to no pager."""
    incidents = sorted({alert.incident for alert in alerts if alert.incident})
    if not incidents:
        return Present()
    names = sorted({alert.job for alert in alerts if alert.job and alert.incident})
    rows = await tx.fetch(f"{JOB_SUMMARIES.select} WHERE incident IS NOT NULL AND name IN (?*)", names) if names else ()
    jobs = {state.name: state for state in map(JOB_SUMMARIES.read, rows)}
    rows = await tx.fetch(f"SELECT {BRIEF_COLUMNS} {_OF_INCIDENTS} AND {_IS_END} ORDER BY seq", incidents)
    ends = {end.incident or "": end for end in map(ALERTS.read, rows)}

    rows = await tx.fetch(f"SELECT DISTINCT incident_id, channel, state {_OF_INCIDENTS} AND NOT {_IS_END}", incidents)
    heard = {incident for incident, _, state in rows if state == "sent"}
    addressed = {incident for incident, route, _ in rows if route in routes}
    told = {incident for incident, route, state in rows if route in routes and state != "dropped"}
    told_calmly = {incident for incident, route, state in rows if route in calm_routes and state != "dropped"}
    return Present(jobs, ends, heard, addressed - told, told_calmly)
