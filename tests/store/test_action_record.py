"""The record of actions reads the same on SQLite and, after `copy-state`, on PostgreSQL."""

import asyncio

from quzenixd.store import actions, copy
from quzenixd.store.actions import ActionRow
from quzenixd.store.postgres import postgres_database
from quzenixd.store.sqlite import sqlite_database

DAY = 86400.0
RELOAD = ActionRow(DAY, "ada", "reload", None, "2 jobs on here")
CHANGES = actions.packed({"added": ["x"]}, {})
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
        assert await actions.newest(tx, ["x"], 10) == [RELOAD._replace(job="x", note="the job was added")]
        assert sorted(await actions.job_names(tx)) == ["a", "b", "c"]
        await actions.prune(tx, 402.5 * DAY)
        assert await actions.newest(tx, None, 10) == [ACK]


async def check_reloads_of_a_job(database):
    many = [f"tenant-{number}" for number in range(30)]
    reloads = [
        ("here", {"added": ["ab", "b"], "changed": ["a"]}, {}),
        *[("there", {"changed": ["other"]}, {})] * 120,
        ("there", {"changed": [*many, "e"], "removed": ["ab"]}, {"a": "c", "d": "e"}),
    ]
    async with database.transaction() as tx:
        await actions.add(tx, [ActionRow(3 * DAY, "cy", "serve", None, "", "here")])
        await actions.add(
            tx, [ActionRow(4 * DAY, "cy", "reload", None, "", node, actions.packed(*done)) for node, *done in reloads]
        )

        async def said(jobs, most=10):
            return [(each.job, each.note or each.action) for each in await actions.newest(tx, jobs, most)]

        assert await said(["a"]) == [("a", "the job was changed"), ("a", "ack")]
        assert await said(["c", "b"]) == [
            ("c", "the job was renamed from a"),
            ("b", "the job was added"),
            ("c", "the job was changed"),
        ]
        assert await said(["e"]) == [("e", "the job was changed and renamed from d")]
        assert await said(["ab"], 1) == [("ab", "the job was removed")]
        assert await said(["tenant-29"]) == [("tenant-29", "the job was changed")]
        assert await said(["tenant"]) == []

        async def loaded(job, node):
            return [each.action for each in await actions.loadings(tx, job, node, 0)]

        assert await loaded("tenant-29", "here") == ["serve"]
        assert await loaded("tenant-29", "there") == ["reload"]
        assert await loaded("b", "there") == []


def test_actions_go_along_to_postgres(tmp_path, database):
    async def play():
        source = sqlite_database(tmp_path / "state.db", (tmp_path / "state.db").touch)
        target = postgres_database(database, 900)
        try:
            async with source.transaction() as tx:
                await actions.add(tx, [RELOAD._replace(changes=CHANGES), *PAUSES])
            await copy.copy_state(source, None, target, "here", lambda *_: None)
            for each in (source, target):
                await check_and_prune(each)
                await check_reloads_of_a_job(each)
        finally:
            await source.close()
            await target.close()

    asyncio.run(play())
