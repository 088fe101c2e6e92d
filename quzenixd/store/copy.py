"""Copies a whole state from SQLite into PostgreSQL."""

from collections.abc import Callable
from uuid import uuid4

from quzenixd.errors import Refused
from quzenixd.host.witness import WitnessMark
from quzenixd.store import actions, clock, daemon_incidents, endpoints, fingerprints, lineage, period_totals, receivers
from quzenixd.store.database import Database
from quzenixd.store.tables import ALERTS, ATTEMPTS, JOBS, LOST_SLOTS, OWNERS, PARENT_RESULTS, RUNS
from quzenixd.store.totals import COLUMNS as TOTALS_COLUMNS

_ROWS_AT_ONCE = 1000
_TABLES = (JOBS, OWNERS, RUNS, ATTEMPTS, ALERTS, PARENT_RESULTS, LOST_SLOTS)
_COLUMNS = {table.name: table.columns for table in _TABLES} | {
    "totals": TOTALS_COLUMNS,
    "period_totals": period_totals.COLUMNS,
    "failing_endpoints": endpoints.COLUMNS,
    "daemon_incidents": daemon_incidents.COLUMNS,
    "alert_groups": "channel, name, state, updated_at",
    "receivers": receivers.COLUMNS,
    "renames": "number, former, job, seed",
    "actions": actions.COLUMNS,
    "fingerprints": fingerprints.COLUMNS,
    "rerun_slots": "job, number, slot",
    "deliveries": "alert, channel, state, aside_until, settled_at, note, "
    "incident_id, tries, refusals, quiet_until, page, digest_at, digest",
}


async def copy_state(
    source: Database,
    witnessed: WitnessMark | None,
    target: Database,
    node: str,
    progress: Callable[[str, int, int], None],
) -> str:
    """Copies all of the state or nothing, and returns the target's id.

    `progress` gets a table's name, the rows copied and its rows in all.
    """
    target_id = str(uuid4())
    async with source.reading() as old:
        if await lineage.is_copy(old, witnessed):
            raise Refused("state.db is a restored copy, whose old slots could run again: start the daemon on it once")
        totals = {table: (await old.fetch(f"SELECT count(*) FROM {table}"))[0][0] for table in _COLUMNS}
        async with target.transaction() as new:
            await new.fetch("SET LOCAL idle_in_transaction_session_timeout = 0")
            await new.fetch(f"LOCK TABLE {', '.join(_COLUMNS)} IN EXCLUSIVE MODE")
            for table in _COLUMNS:
                if await new.fetch(f"SELECT 1 FROM {table} LIMIT 1"):
                    raise Refused("the target already holds a state: copy into an empty database")
            for table, columns in _COLUMNS.items():
                done, last = 0, -1
                progress(table, 0, totals[table])
                select = f"SELECT rowid, {columns} FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT {_ROWS_AT_ONCE}"
                while rows := await old.fetch(select, last):
                    await new.write_rows(f"INSERT INTO {table} ({columns}) VALUES ?*", [row[1:] for row in rows])
                    done, last = done + len(rows), rows[-1][0]
                    progress(table, done, totals[table])
                (copied,) = (await new.fetch(f"SELECT count(*) FROM {table}"))[0]
                if copied != totals[table]:
                    raise Refused(f"{copied:,} of the {totals[table]:,} rows of {table} arrived, so none is kept")
            for table, last in await old.fetch("SELECT name, last FROM sequences"):
                await new.fetch(f"SELECT setval('{table}_seq', greatest(max(seq), ?::bigint, 1)) FROM {table}", last)
            (restored,) = await old.fetch("SELECT last_restored_run FROM lineage")
            await new.fetch("UPDATE lineage SET id = ?, last_restored_run = ?", target_id, *restored)
            seen_at, _ = await clock.uptime(old)
            await clock.note_seen(new, seen_at)
            # No process of the old state is alive, and the one machine that it knew now has a name.
            await new.fetch("UPDATE owners SET ended_at = renewed_at, ending = 'died' WHERE ended_at IS NULL")
            await new.fetch(
                "UPDATE jobs SET boots = json_build_object(?::text, boots::json ->> '')::text WHERE boots IS NOT NULL",
                node,
            )
    return target_id
