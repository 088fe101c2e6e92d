"""The digests of 2.0.0 cover secrets, so an upgrade keeps none of them."""

import asyncio
import json
import shutil
import sqlite3
from contextlib import closing

import asyncpg
import pytest

from quzenixd.config.load import load
from quzenixd.config.sources import Sources
from tests.support.released import move_to_postgres
from tests.support.site import NEVER_SOON, ROOT
from tests.support.waiting import wait_for

FAILS = {"schedule": NEVER_SOON, "command": "false", "env": {"PIN": "4711"}}
JOBS = {"same": FAILS, "edited": FAILS, "edited-before": FAILS, "disabled": FAILS | {"enabled": False}}
OLD = 123456789
COLUMNS = "name, active, wrapped, digest, last_success_digest"


def release(site, exact):
    """Makes a state of 2.0.0 in which each job has succeeded."""
    jobs = [
        ("same", 1, 0, exact, exact),
        ("edited", 1, 0, OLD, OLD),
        ("edited-before", 1, 0, exact, OLD),
        ("disabled", 1, 0, exact, exact),
        ("removed", 1, 0, OLD, OLD),
        ("removed-before", 0, 0, OLD, OLD),
        ("wrapped", 1, 1, OLD, OLD),
    ]
    site.state.mkdir(mode=0o700, exist_ok=True)
    shutil.copy(ROOT / "tests/data/state-2.0.0.db", site.state / "state.db")
    shutil.copy(ROOT / "tests/data/state-2.0.0.witness", site.state / "witness")
    with closing(sqlite3.connect(site.state / "state.db")) as state, state:
        state.execute("CREATE TEMP TABLE model AS SELECT * FROM jobs WHERE name = 'dump'")
        for table in ("jobs", "attempts", "runs", "deliveries", "alerts"):
            state.execute(f"DELETE FROM {table}")
        for job in jobs:
            state.execute(f"UPDATE model SET ({COLUMNS}) = (?, ?, ?, ?, ?)", job)
            state.execute("INSERT INTO jobs SELECT * FROM model")
        state.execute("UPDATE owners SET digest = ?", [OLD])


def query(site, url, sql):
    async def on_postgres():
        connection = await asyncpg.connect(url)
        rows = await connection.fetch(sql)
        await connection.close()
        return rows

    if url:
        return asyncio.run(on_postgres())
    with closing(sqlite3.connect(site.state / "state.db", timeout=30)) as state:
        return state.execute(sql).fetchall()


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_an_upgrade_leaves_none_and_calls_nothing_changed(site, hook, request, kind):
    url = request.getfixturevalue("database") if kind == "postgres" else None
    site.write(jobs=JOBS, channels={"hook": hook.channel}, **({"database": url} if url else {}))
    exact = load(Sources(site.config)).config.jobs["same"].exact_digest
    release(site, exact)
    if url:
        move_to_postgres(site.state / "state.db", url, version=2)

    site.start()
    wait_for(lambda: not query(site, url, "SELECT 1 FROM jobs WHERE active = 1 AND wrapped = 0 AND notify IS NULL"))
    rows = query(
        site, url, "SELECT name, digest, last_success_digest FROM jobs UNION SELECT 'owner', digest, 0 FROM owners"
    )
    assert sorted(row[0] for row in rows if {*row} & {OLD, exact}) == []
    assert site.json("status")["concerns"] == [] and site.events("alert_raised") == []

    site.cli("start", "same", "edited", "edited-before")
    wait_for(lambda: hook.accepted[2:])
    assert [alert["event"] for alert in hook.accepted] == ["failed"] * 3
    assert "Last success: 20" in hook.accepted[0]["text"] and "has changed" not in json.dumps(hook.accepted)
