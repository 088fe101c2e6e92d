"""No `seq` is given twice, although a process may still be at work on a row that has been deleted."""

import asyncio

import pytest

from quzenixd.core.model.alerts import Alert
from quzenixd.store import copy, outbox, pruning
from quzenixd.store.postgres import postgres_database
from quzenixd.store.sqlite import sqlite_database


async def add_alert_and_forget(database):
    alert = Alert("id", "failed", "old", "here", "title", "cause", 0, "text", channels=("slow",))
    async with database.transaction() as tx:
        await outbox.add(tx, [alert])
        seqs = [alert.seq, *await tx.reserve("runs", 1), *await tx.reserve("parent_news", 1)]
    async with database.transaction() as tx:
        await pruning.forget(tx, "old")
    await database.close()
    return seqs


@pytest.mark.parametrize("kind", ["sqlite", "postgres", "copied to postgres"])
def test_a_forgotten_jobs_numbers_are_not_given_again(kind, tmp_path, request):
    def sqlite():
        return sqlite_database(tmp_path / "state.db", (tmp_path / "state.db").touch)

    def postgres():
        return postgres_database(url, 900)

    async def play():
        first = await add_alert_and_forget(postgres() if kind == "postgres" else sqlite())
        if kind == "copied to postgres":
            source, target = sqlite(), postgres()
            await copy.copy_state(source, None, target, "here", lambda *_: None)
            await source.close()
            await target.close()
        return first, await add_alert_and_forget(sqlite() if kind == "sqlite" else postgres())

    url = None if kind == "sqlite" else request.getfixturevalue("database")
    first, second = asyncio.run(play())
    assert all(later > earlier for earlier, later in zip(first, second, strict=True))
