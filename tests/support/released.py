import asyncio
import shutil
import sqlite3
import subprocess
from contextlib import closing
from unittest.mock import patch

import pytest

from quzenixd.store import database as migrations
from quzenixd.store.postgres import postgres_database
from tests.support.site import ROOT

_COMMITS = {"1.0.0": "32b3a01", "2.0.0": "11a7d8b"}
_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT IN ('migrations', 'clock')"


def unpack(release, folder, paths=("quzenixd",)):
    """Takes a release's files from the git history, and returns the variables that make Python import them."""
    archive = subprocess.run(["git", "archive", _COMMITS[release], *paths], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("this checkout lacks the history")
    folder.mkdir(exist_ok=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return {"PYTHONPATH": str(folder)}


def move_to_postgres(path, url, version):
    """The rows of a released SQLite file, in the schema that its release makes on PostgreSQL."""

    async def move(source):
        target = postgres_database(url, 900)
        async with target.transaction() as tx:
            for (table,) in source.execute(_TABLES).fetchall():
                await tx.fetch(f"DELETE FROM {table}")
                await tx.write_rows(
                    f"INSERT INTO {table} VALUES ?*", source.execute(f"SELECT * FROM {table}").fetchall()
                )
            for table in ("runs", "alerts"):
                await tx.fetch(f"SELECT setval('{table}_seq', max(seq)) FROM {table}")
        await target.close()

    with (
        closing(sqlite3.connect(path)) as source,
        patch.object(migrations, "MIGRATIONS", migrations.MIGRATIONS[:version]),
    ):
        asyncio.run(move(source))
    path.unlink()


def put_state_in_place(request, site, release, version):
    """Gives the site a release's state, on the store that the fixture's parameter names. Returns the keys for that."""
    site.state.mkdir(mode=0o700)
    shutil.copy(ROOT / f"tests/data/state-{release}.db", site.state / "state.db")
    shutil.copy(ROOT / f"tests/data/state-{release}.witness", site.state / "witness")
    if request.param != "postgres":
        return {}
    database = request.getfixturevalue("database")
    move_to_postgres(site.state / "state.db", database, version=version)
    return {"database": database}
