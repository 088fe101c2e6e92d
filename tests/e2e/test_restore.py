"""A restored database, and what must not be taken for one."""

import shutil
import sqlite3
import time
from contextlib import closing
from datetime import datetime

import pytest

from tests.support.site import NEVER_SOON, ROOT
from tests.support.waiting import wait_for

PERIOD = 4


@pytest.fixture
def export(site, hook):
    job = {"schedule": f"@every {PERIOD}s", "command": "echo $QUZENIXD_SCHEDULED_AT >>slots", "cwd": "."}
    return site.serve(jobs={"export": job | {"idempotent": False}}, channels={"hook": hook.channel})


@pytest.mark.parametrize("where", ["here", "in a new folder"])
def test_a_copy_made_before_the_last_slot_does_not_run_it_again(export, hook, where):
    site, copy = export, export.folder / "copy.db"
    with closing(sqlite3.connect(site.state / "state.db")) as source, closing(sqlite3.connect(copy)) as target:
        source.backup(target)
    site.wait("run_finished", 2)
    site.kill()
    if where == "in a new folder":
        site.state.rename(site.folder / "old.state")
        site.state.mkdir()
    for path in site.state.glob("state.db*"):
        path.unlink()
    shutil.copy(copy, site.state / "state.db")
    site.start().wait("run_finished", 3)
    assert len(site.lines("slots")) == len(set(site.lines("slots")))
    assert "restored" in next(run["reason"] for run in site.history("export") if run["state"] == "missed")
    assert hook.events() == ["daemon"] and "export" in hook.accepted[0]["text"].split()


def test_a_folder_that_is_moved_whole_catches_up_as_before(export, hook):
    export.stop()
    shutil.copytree(export.state, export.folder / "moved")
    export.env = {"QUZENIXD_STATE_DIR": str(export.folder / "moved")}
    slot = (time.time() // PERIOD + 1) * PERIOD
    wait_for(lambda: time.time() > slot)
    started = export.start().events("daemon_started")[-1]["timestamp"]
    wait_for(lambda: any(slot <= datetime.fromisoformat(line).timestamp() for line in export.lines("slots")))
    assert any(run["state"] == "succeeded" and run["scheduled_at"] <= started for run in export.history("export")[-2:])
    assert not hook.accepted


def test_a_copy_of_1_0_0_over_a_later_state_is_a_restore_and_no_database_is_a_new_start(export, hook):
    export.stop()
    (export.state / "state.db").unlink()
    export.start().stop()
    assert not hook.accepted
    shutil.copy(ROOT / "tests/data/state-1.0.0.db", export.state / "state.db")
    assert "retrying" in export.start().wait("alert_raised", kind="daemon")["text"].split()


def test_commands_that_outlive_a_restore_get_their_grace_a_record_and_a_mention(site, hook):
    clean_up = "touch term-$QUZENIXD_JOB; until [ -e go ]; do sleep 0.05; done; echo cleaned up; exit 1"
    command = f"trap '{clean_up}' TERM; touch $QUZENIXD_JOB; while :; do sleep 0.05; done 2>/dev/null"
    job = {"schedule": NEVER_SOON, "command": command, "cwd": ".", "kill_grace_seconds": 60}
    jobs = {"known": job, "beside": job | {"command": "true", "lock": "disk"}}
    site.serve(jobs=jobs, channels={"hook": hook.channel}).cli("start", "known")
    wait_for((site.folder / "known").exists)
    site.cli("backup", site.folder / "copy.db")
    site.reload(jobs=jobs | {"unknown": job | {"lock": "disk"}}, channels={"hook": hook.channel})
    site.cli("start", "unknown")
    wait_for((site.folder / "unknown").exists)
    site.kill()
    for path in site.state.glob("state.db*"):
        path.unlink()
    shutil.copy(site.folder / "copy.db", site.state / "state.db")

    site.start()
    text = wait_for(lambda: hook.accepted)[0]["text"]
    assert {"known", "unknown"} <= set(text.split()) and "No job" not in text
    wait_for(lambda: len(list(site.folder.glob("term-*"))) == 2)
    for name in ("unknown", "beside"):
        site.cli("run", name, code=75)
    (site.folder / "go").touch()
    for name in ("known", "unknown"):
        site.wait("run_finished", job=name, state="cancelled")
        (run,) = site.history(name)
        assert "restore" in run["reason"] and run["attempts"][0]["output"].endswith("cleaned up\n")
    site.cli("run", "beside")
    assert hook.events() == ["daemon"]
