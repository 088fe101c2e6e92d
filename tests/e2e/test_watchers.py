"""A real daemon whose heartbeat, ping URL and channel all fail."""

import asyncio
import sqlite3
from contextlib import closing

import asyncpg
import pytest

from tests.support import servers
from tests.support.site import EACH_SECOND
from tests.support.waiting import wait_for

SECRET = "k3y-0f-the-check"


def execute(site, url, sql):
    async def on_postgres():
        connection = await asyncpg.connect(url)
        await connection.execute(sql)
        await connection.close()

    if url:
        return asyncio.run(on_postgres())
    with closing(sqlite3.connect(site.state / "state.db", timeout=30, isolation_level=None)) as connection:
        return connection.execute(sql).fetchall()


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_each_is_a_concern_and_one_alert_on_the_channel_that_works(site, hook, target, keep, request, kind):
    url = request.getfixturevalue("database") if kind == "postgres" else None
    refusing = keep(servers.Hook().start())
    refusing.status = 401
    mistyped = f"{target.url}/status/404/{SECRET}"
    jobs = {"a": {"schedule": EACH_SECOND, "command": "false", "ping_fail_url": mistyped}}
    top = {"channels": {"good": hook.channel, "bad": refusing.channel}, "heartbeat_seconds": 1, "database": url}
    site.serve(jobs=jobs, heartbeat_url=mistyped, **top)

    def concerns():
        return site.json("status")["concerns"]

    for event, fields in [
        ("alert_failed", {}),
        ("ping_failed", {"job": "a"}),
        ("ping_failed", {"url": "heartbeat_url"}),
    ]:
        site.wait(event, **fields)
    found = wait_for(lambda: len(found := concerns()) == 3 and found)
    assert found[1:] == [
        f"The heartbeat{' of here' if url else ''} is failing: HTTP 404",
        "The pings of a are failing: HTTP 404",
    ]
    tried = site.cli("test-alert", code=1).stdout
    assert [line.split()[:2] for line in tried.splitlines()[1:]] == [
        ["good", "ok"],
        ["bad", "failed"],
        ["heartbeat_url", "failed"],
    ]

    execute(site, url, "UPDATE failing_endpoints SET since = since - 900")
    wait_for(lambda: hook.events().count("daemon") == 4)
    assert sorted(alert["title"].removeprefix("quzenixd on here: ") for alert in hook.accepted[2:]) == [
        "the channel bad keeps failing",
        "the heartbeat keeps failing",
        "the pings of a keep failing",
    ]
    assert SECRET not in str(hook.accepted) + site.log.read_text()

    refusing.status = 200
    site.reload(jobs={"a": jobs["a"] | {"ping_fail_url": target.url}}, heartbeat_url=target.url, **top)
    wait_for(lambda: not concerns())
    assert refusing.events() == ["failed"] and hook.events().count("daemon") == 4
