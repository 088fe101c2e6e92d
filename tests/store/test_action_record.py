"""The record of actions reads the same on SQLite and, after `copy-state`, on PostgreSQL."""

import asyncio

from quzenixd.store import actions, copy
from quzenixd.store.actions import ActionRow
from quzenixd.store.postgres import postgres_database
from quzenixd.store.sqlite import sqlite_database
from quzenixd.text.actions import config_note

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


async def check_reloads_of_a_job(database):
    many = [f"tenant-{number}" for number in range(30)]
    notes = [
        config_note("a", 3, {"added": ["ab", "b"], "changed": ["a"]}),
        config_note("a", 3, {"changed": many, "removed": ["ab"], "renamed": ["a to c"]}),
    ]
    async with database.transaction() as tx:
        await actions.add(tx, [ActionRow(4 * DAY, "cy", "reload", None, note) for note in notes])

        async def said(jobs, most=10):
            return [(each.job, each.note or each.action) for each in await actions.newest(tx, jobs, most)]

        assert await said(["a"]) == [("a", "the job was changed"), ("a", "ack")]
        assert await said(["c", "b"]) == [("c", "the job was renamed from a"), ("b", "the job was added")]
        assert await said(["ab"], 1) == [("ab", "the job was removed")]
        assert await said(["tenant-19"]) == [("tenant-19", "the job was changed")]
        assert await said(["more"]) == await said(["10"]) == []


def test_actions_go_along_to_postgres(tmp_path, database):
    async def play():
        source = sqlite_database(tmp_path / "state.db", (tmp_path / "state.db").touch)
        target = postgres_database(database, 900)
        try:
            async with source.transaction() as tx:
                await actions.add(tx, [RELOAD, *PAUSES])
            await copy.copy_state(source, None, target, "here", lambda *_: None)
            for each in (source, target):
                await check_and_prune(each)
                await check_reloads_of_a_job(each)
        finally:
            await source.close()
            await target.close()

    asyncio.run(play())
