"""However a job comes to stop, somebody is told, and nobody is told of one that has not."""

import pytest

from tests.sim.stage import at

MINUTELY = {"schedule": "* * * * *", "grace_seconds": 100, "flap_seconds": 0}
NOON = at("2027-01-04T12:00:00")


def test_a_survivor_that_cannot_be_ended_holds_only_starts_and_is_named(stage):
    stage.behaviour = lambda *_: (0 if stage.starts else 9999, 0)
    stage.start({"a": MINUTELY}).run(5).crash().unkillable_until = 200
    assert stage.start().run(190).record("a") == [("running", 1), ("skipped", 3)]
    (alert,) = stage.hook.alerts
    assert alert.event == "overdue" and "process 7" in alert.text
    assert stage.run(60).hook.events() == ["overdue", "failed", "recovered"]


@pytest.mark.parametrize("overlap", ["queue", "skip"])
def test_slots_behind_a_hanging_run_by_hand_are_overdue(stage, overlap):
    stage.behaviour = lambda *_: (9999 if stage.starts else 0, 0)
    stage.start({"a": MINUTELY | {"overlap": overlap}}).run(5).ask("run", "a")
    assert stage.run(150).hook.events() == []
    (alert,) = stage.run(10).hook.alerts
    assert "a run by hand" in alert.text and "quzenixd cancel a" in alert.text


def test_a_hanging_job_that_is_disabled_and_enabled_again_is_overdue_again(stage):
    stage.behaviour = lambda *_: (9999, 0)
    stage.start({"a": MINUTELY}).run(110).reload({"a": MINUTELY | {"enabled": False}}).reload({"a": MINUTELY})
    assert stage.run(5).hook.events() == ["overdue", "closed", "overdue"]


def interrupt(stage, how, seconds):
    if how == "suspend":
        stage.suspend(seconds)
    elif how == "outage":
        stage.disk_full = True
        stage.run(seconds).disk_full = False
    else:
        getattr(stage, how)().run(seconds).start()
    return stage


@pytest.mark.parametrize("how", ["stop", "crash", "suspend", "outage"])
@pytest.mark.parametrize(("seconds", "state"), [(200, "succeeded"), (400, "missed")])
def test_a_waiting_slot_is_missed_only_after_a_long_downtime(stage, how, seconds, state):
    stage.behaviour = lambda job, _: (1050 if job == "holder" else 0, 0)
    job = {"schedule": "0 12 * * *", "lock": "disk", "catch_up_seconds": 300}
    stage.start({"holder": job, "waiter": job}).run(1000)
    assert interrupt(stage, how, seconds).run(100).record("waiter") == [(state, 1)]


@pytest.mark.parametrize("old_lock", ["old", None])
def test_jobs_take_turns_when_a_reload_renames_or_adds_their_lock(stage, old_lock):
    stage.behaviour = lambda *_: (100, 0)

    def jobs(lock):
        return {"a": {"schedule": "0 * * * *", "lock": lock}, "b": {"schedule": "1 * * * *", "lock": lock}}

    stage.start(jobs(old_lock)).run(10).reload(jobs("new")).run(200)
    assert stage.times("b", NOON) == [100]


@pytest.fixture
def watching(stage):
    job = {"schedule": "0 12 * * *", "ping_key": "k" * 16, "grace_seconds": 120, "flap_seconds": 0}
    return stage.start({"w": job}, web={})


@pytest.mark.parametrize("how", ["stop", "crash", "suspend"])
@pytest.mark.parametrize("started", [False, True])
def test_after_downtime_the_grace_for_a_ping_counts_from_the_start(watching, how, started):
    if started:
        watching.run(1).ping("w", "start")
    assert interrupt(watching.run(100), how, 600).run(110).hook.events() == []
    assert watching.run(20).hook.events() == ["overdue"]


def test_a_ping_after_two_restarts_counts_for_its_slot(watching):
    interrupt(interrupt(watching.run(30), "stop", 600).run(30), "stop", 5)
    assert watching.run(100).ping("w", 0).run(200).record("w") == [("succeeded", 1)] and not watching.hook.alerts


def test_restart_after_restart_does_not_put_off_the_alert_for_ever(watching):
    for _ in range(5):
        interrupt(watching.run(60), "stop", 1)
    assert watching.hook.events() == ["overdue"]


def test_pings_for_runs_at_once_are_matched_by_rid(watching):
    watching.run(1).ping("w", "start", "one").run(20).ping("w", "start", "two")
    watching.ping("w", "start", "two").run(5).ping("w", 3, "one").run(10).ping("w", 0, "two")
    attempts = watching.query("SELECT duration, exit_code FROM attempts ORDER BY run")
    assert [(round(duration), code) for duration, code in attempts] == [(25, 3), (15, 0)]
