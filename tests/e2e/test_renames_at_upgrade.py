"""2.0.0 did not record whom a channel reaches or what a job does, so its last good config has to say."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.servers import Hook
from tests.support.site import NEVER_SOON
from tests.support.waiting import wait_for


def make_it_a_state_of_2_0_0(site):
    copy = site.state / "last-good-config.json"
    copy.write_text(json.dumps({key: json.loads(copy.read_text())[key] for key in ("main", "files")}))
    with closing(sqlite3.connect(site.state / "state.db")) as state, state:
        state.execute("DELETE FROM receivers")
        state.execute("UPDATE jobs SET notify = NULL, work_digest = 0")


@pytest.mark.parametrize("with_a_daemon", [True, False])
def test_renamed_channels_get_a_waiting_alert_once(site, hook, keep, with_a_daemon):
    late = keep(Hook().start())
    late.status = 503
    site.write(channels={"a": hook.channel, "b": late.channel})
    site.cli("wrap", "copy", "--", "false", code=1)
    assert (hook.events(), late.events()) == (["failed"], [])
    make_it_a_state_of_2_0_0(site)

    late.status = 200
    site.write(channels={"a2": hook.channel, "b2": late.channel})
    if with_a_daemon:
        site.start()
    else:
        site.cli("wrap", "other", "--", "true")
    wait_for(lambda: site.json("status")["alerts_waiting"] == 0)
    assert (hook.events(), late.events()) == (["failed"], ["failed"])


def test_a_paused_job_stays_paused_although_it_and_its_channel_are_renamed(site, hook):
    job = {"schedule": NEVER_SOON, "command": "true"}
    site.serve(jobs={"old": job | {"notify": "a"}}, channels={"a": hook.channel})
    site.cli("pause", "old", "--forever")
    site.stop()
    make_it_a_state_of_2_0_0(site)
    site.serve(jobs={"new": job | {"notify": "b"}}, channels={"b": hook.channel})
    assert site.job("new")["pause"]["forever"]
