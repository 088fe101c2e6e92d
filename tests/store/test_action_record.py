"""The record of actions reads the same on SQLite and, after `copy-state`, on PostgreSQL."""

import asyncio

from quzenixd.store import actions, copy
from quzenixd.store.actions import ActionRow
from quzenixd.store.postgres import postgres_database
from quzenixd.store.sqlite import sqlite_database

DAY = 86400.0
RELOAD = ActionRow(DAY, "ada", "reload", None, "2 jobs on here")
PAUSES = [ActionRow(2 * DAY, "bob", "pause", job, "it's Zoë's") for job in "abc"]
ACK = ActionRow(3 * DAY, "ada", "ack", "a", None)


async def check_and_prune(database):
    async with database.transaction() as tx:
        await actions.add_once(tx, RELOAD)
        await actions.add(tx, [ACK])
        assert await actions.newest(tx, None, 10) == [ACK, *PAUSES[::-1], RELOAD]
        assert await actions.newest(tx, ["a"], 10) == [ACK, PAUSES[0]]
        assert await actions.newest(tx, ["a", "c"], 2) == [ACK, PAUSES[2]]
        assert await actions.newest(tx, None, 10, since=3 * DAY) == [ACK]
        assert sorted(await actions.job_names(tx)) == ["a", "b", "c"]
        await actions.prune(tx, 402.5 * DAY)
        assert await actions.newest(tx, None, 10) == [ACK]


def test_actions_go_along_to_postgres(tmp_path, database):
    async def play():
        source = sqlite_database(tmp_path / "state.db", (tmp_path / "state.db").touch)
        target = postgres_database(database, 900)
        try:
            async with source.transaction() as tx:
                await actions.add(tx, [RELOAD, *PAUSES])
            await copy.copy_state(source, None, target, "here", lambda *_: None)
            await check_and_prune(source)
            await check_and_prune(target)
        finally:
            await source.close()
            await target.close()

    asyncio.run(play())
