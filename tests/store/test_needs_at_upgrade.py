"""`needs` sees a slot that 2.0.0 skipped or missed, though that release kept no note of it beside the record."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.support.released import move_to_postgres
from tests.support.site import NEVER_SOON, ROOT
from tests.support.waiting import wait_for

SKIP_AFTER_THE_SUCCESS = """
    INSERT INTO runs (id, job, "trigger", scheduled_at, last_slot, era, state, slots, reason, attempt, warned, open)
    SELECT 'skip', job, 'schedule', scheduled_at + 1, scheduled_at + 2, era, ?, 2, ?, 0, 0, 0
    FROM runs WHERE job = 'dump'
"""
TRIAL_AFTER_THAT = """
    INSERT INTO runs (id, job, "trigger", scheduled_at, last_slot, era, state, slots, attempt, warned, open)
    SELECT 'trial', job, 'manual', last_slot + 1, last_slot + 1, era, 'succeeded', 1, 0, 0, 0 FROM runs WHERE id = 'skip'
"""


@pytest.mark.parametrize(
    ("store", "reason", "state"),
    [
        ("sqlite", None, "succeeded"),
        ("sqlite", '{"code":"Paused","by":"operator"}', "skipped"),
        ("sqlite", '{"code":"NotScheduled"}', "skipped"),
        ("postgres", '{"code":"InWindow","window":"night"}', "skipped"),
    ],
)
def test_an_older_success_does_not_meet_a_need(request, site, store, reason, state):
    site.state.mkdir(mode=0o700)
    path = shutil.copy(ROOT / "tests/data/state-2.0.0.db", site.state / "state.db")
    shutil.copy(ROOT / "tests/data/state-2.0.0.witness", site.state / "witness")
    if reason:
        with closing(sqlite3.connect(path)) as database, database:
            database.execute(SKIP_AFTER_THE_SUCCESS, ["missed" if "NotScheduled" in reason else "skipped", reason])
            database.execute(TRIAL_AFTER_THAT)
    top = {}
    if store == "postgres":
        top["database"] = request.getfixturevalue("database")
        move_to_postgres(path, top["database"], version=2)
    jobs = {
        "dump": {"schedule": NEVER_SOON, "command": "true"},
        "tidy": {"schedule": "@every 1s", "command": "true", "needs": "dump"},
    }
    site.serve(jobs=jobs, **top)
    wait_for(lambda: site.events("run_finished", job="tidy") or site.events("slot_skipped", job="tidy"))
    assert site.history("tidy")[-1]["state"] == state
