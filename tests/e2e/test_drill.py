"""`plan --fail`, as an operator uses it."""

import re
import sqlite3
from contextlib import closing

import pytest

from tests.support.site import ROOT
from tests.support.waiting import wait_for

AT = ("--at", "2100-01-08")  # a Friday


def test_the_drill_in_the_manual(site):
    guide = (ROOT / "docs/guides/get-told.md").read_text()
    config, *_, command, output = re.findall(r"^```\w+\n(.*?)^```", guide, re.M | re.S)
    assert site.write(config).cli(*command.split()[1:]).stdout == output
    assert not site.state.exists()


def test_a_drill_sends_nothing_starts_nothing_and_leaves_the_state_as_it_was(site, hook, target):
    def rows():
        with closing(sqlite3.connect(site.state / "state.db")) as database:
            return list(database.iterdump()), sorted(
                path.name for path in site.state.iterdir() if ".db-" not in path.name
            )

    pings = {key: f"{target.url}/{key}" for key in ("ping_url", "ping_start_url", "ping_fail_url")}
    keys = {
        "schedule": "0 3 1 1 *",
        "command": "echo >>ran; false",
        "cwd": str(site.folder),
        "notify_after_failures": 2,
    }
    site.serve(jobs={"old": keys}, channels={"hook": hook.channel})
    site.cli("start", "old", "-f", code=None)
    site.stop()
    before = rows()

    jobs = {"dump": keys | pings | {"renamed_from": "old"}, "upload": {"after": "dump", "url": target.url}}
    answer = site.write(jobs=jobs, channels={"hook": hook.channel}).json("plan", "--fail", "dump")
    assert list(answer) == ["told", "held_back"] and answer["held_back"] == ["upload"]
    assert all(list(each) == ["at", "channel", "event"] for each in answer["told"])
    assert [each["event"] for each in answer["told"]] == ["failed", *["reminder"] * 6]  # the stored failure counts
    assert (rows(), site.lines("ran"), hook.requests, target.requests) == (before, [""], [], [])


def test_a_drill_goes_by_an_open_incident_on_postgres(site, hook, database):
    jobs = {"dump": {"schedule": "0 3 1 1 *", "command": "false", "remind_after_seconds": 0}}
    site.serve(jobs=jobs, channels={"hook": hook.channel}, database=database).cli("start", "dump")
    wait_for(hook.events)
    first_line = site.cli("plan", "--fail", "dump", env={"COLUMNS": "200"}).stdout.splitlines()[0]
    assert first_line.startswith("Nobody would be told within 7 d: the incident of dump is already open")


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (("--fail", "dumb"), 1, "dump"),
        (AT, 2, "name that job with --fail"),
        (("--fail", "dump", "--at", "x"), 2, "02:30"),
    ],
)
def test_bad_input(site, arguments, code, words):
    site.write(jobs={"dump": {"schedule": "@daily", "command": "true"}})
    assert words in site.cli("plan", *arguments, code=code).stderr
