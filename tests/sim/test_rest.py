"""An idle daemon seldom writes, and knows all the same when it was down."""

import pytest

from tests.sim.outputs import NoOutputRoom
from tests.sim.stage import at

NIGHTLY = {"schedule": "0 2 * * *"}


def commits(stage, seconds):
    before = stage.query("SELECT commits FROM lineage")[0][0]
    return stage.run(seconds).query("SELECT commits FROM lineage")[0][0] - before


def test_an_idle_daemon_commits_four_times_an_hour_and_sees_no_gap_in_that(stage):
    stage.start({"nightly": NIGHTLY}).run(60)
    assert commits(stage, 3600) == 4
    assert stage.query("SELECT down_since FROM uptime")[0][0] is None


@pytest.mark.parametrize("behaviour", [(500, 0), (0, 75)])
def test_while_a_run_is_live_it_notes_every_poll(stage, behaviour):
    stage.behaviour = lambda *_: behaviour
    stage.start({"job": {"schedule": "@manual", "retry_delay_seconds": 500}}).run(60).ask("start", "job")
    assert commits(stage.run(15), 100) == 10


def test_a_run_is_proof_of_life(stage):
    stage.start({"job": {"schedule": "@manual"}}).run(400).ask("start", "job")
    ran_at = stage.now
    stage.run(100).crash().run(100).start()
    assert 0 < stage.query("SELECT down_since FROM uptime")[0][0] - ran_at <= 11


def test_a_sleep_counts_from_the_last_poll_and_not_from_the_last_write(stage):
    stage.start({"nightly": NIGHTLY}).run(500)
    fell_asleep = stage.now
    stage.suspend(4000)
    since, cause = stage.run(15).query("SELECT down_since, down_cause FROM uptime")[0]
    assert cause == "asleep" and 0 <= fell_asleep - since <= 11


def test_at_rest_a_poll_asks_only_whether_anything_was_written(stage):
    stage.start({"nightly": NIGHTLY}).run(100)
    statements = []
    for connection in stage.process.connections:
        connection.set_trace_callback(statements.append)
    stage.run(100)
    assert sum("total_changes" in each for each in statements) == 10
    assert not [each for each in statements if "FROM runs" in each]


def test_a_failed_write_makes_output_give_way_at_once(stage, monkeypatch):
    stage.start({"job": {"schedule": "1 12 * * *"}}).run(55)
    stage.disk_full, looks = True, []
    monkeypatch.setattr(NoOutputRoom, "set_limit", lambda *_: looks.append(stage.now))
    stage.run(9)
    slot = at("2027-01-04T12:01:00")
    assert [look for look in looks if slot <= look < slot + 0.1]


def test_a_copy_that_is_restored_into_the_open_file_repeats_no_slot(stage):
    jobs = {"job": {"schedule": "1 12 * * *"}}
    restore = stage.start(jobs).run(30).back_up()
    stage.run(100)
    restore()
    stage.reload(jobs)
    stage.run(30)
    assert len(stage.starts) == 1
    assert stage.mail.events() == ["daemon"] and "restored while in use" in stage.engine.health.problem()
    stage.crash().start().run(30)
    assert len(stage.starts) == 1
    assert [state for state, _ in stage.record("job")] == ["cancelled"] and stage.mail.events().count("daemon") == 2


def test_a_daemon_at_rest_notices_such_a_restore_within_thirty_seconds(stage):
    restore = stage.start({"job": {"schedule": "1 12 * * *"}}).run(30).back_up()
    stage.run(100)
    restore()
    assert stage.run(30).mail.events() == ["daemon"]
