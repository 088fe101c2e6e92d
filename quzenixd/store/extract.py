"""The rows that decide what some jobs do next and who hears of it, for a rehearsal on a database of its own."""

from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from quzenixd.core.model.alerts import Alert
from quzenixd.core.model.decision import Writer
from quzenixd.core.model.job_state import JobState
from quzenixd.core.model.runs import Run
from quzenixd.store import chains, history
from quzenixd.store.database import Connection, Row
from quzenixd.store.tables import ALERTS, RUNS

# Tries and errors are left out, so each channel works.
_DELIVERIES = "alert, channel, state, incident_id, quiet_until, page, digest_at, digest"
_OF_CHANNELS = {"alert_groups": "channel, name, state, updated_at", "channels": "name, rested_at"}


class Extract(NamedTuple):
    states: Mapping[str, JobState] = {}
    live_runs: Sequence[Run] = ()
    alerts: Sequence[Alert] = ()  # those that wait, and those of open incidents
    rows: Mapping[str, Sequence[Row]] = {}  # by a table with its columns
    writers: Mapping[str, Sequence[Writer]] = {}  # by job


async def read(tx: Connection, names: Mapping[str, str], channels: list[str], with_files: Container[str]) -> Extract:
    """`names` leads from each job's name in the record to the one that it is to have."""
    jobs = list(names)
    states = {names[name]: state for name, state in (await history.jobs(tx, jobs)).items()}
    live = f"{RUNS.select} WHERE open = 1 AND state IN ('waiting', 'running') AND job IN (?*) ORDER BY seq"
    runs = [replace(run, job=names[run.job]) for run in map(RUNS.read, await tx.fetch(live, jobs))]

    incidents = [state.incident.id for state in states.values() if state.incident]
    waits = "EXISTS (SELECT 1 FROM deliveries WHERE alert = seq AND state = 'waiting')"
    found = await tx.fetch(f"{ALERTS.select} WHERE job IN (?*) AND (incident IN (?*) OR {waits})", jobs, incidents)
    alerts = [replace(alert, job=names[alert.job or ""]) for alert in map(ALERTS.read, found)]
    sql = f"SELECT {_DELIVERIES} FROM deliveries WHERE alert IN (?*) AND channel IN (?*)"
    rows = {f"deliveries ({_DELIVERIES})": await tx.fetch(sql, [alert.seq for alert in alerts], channels)}
    for table, columns in _OF_CHANNELS.items():
        rows[f"{table} ({columns})"] = await tx.fetch(f"SELECT {columns} FROM {table}")
    writers = {name: await chains.writers(tx, stored) for stored, name in names.items() if name in with_files}
    return Extract(states, runs, alerts, rows, writers)


async def write_outbox(tx: Connection, extract: Extract) -> None:
    await tx.write_rows(ALERTS.insert, [ALERTS.row(alert) for alert in extract.alerts])
    for table, rows in extract.rows.items():
        await tx.write_rows(f"INSERT INTO {table} VALUES ?* ON CONFLICT DO NOTHING", rows)
