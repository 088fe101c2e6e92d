"""Running past slots again, on request or after downtime."""

import pytest

from quzenixd.errors import Busy, Refused
from tests.sim.stage import at

NOON = at("2027-01-04T12:00:00")
CHAIN = {"export": {"schedule": "*/10 * * * *"}, "send": {"after": "export"}}


def behave(stage, *failing, seconds=10):
    stage.behaviour = lambda job, attempt: (seconds, int(job in failing))
    return stage


@pytest.fixture
def failed_thrice(stage):
    """The slots of 12:00, 12:10 and 12:20. It is now 12:25."""
    behave(stage, "export").start(CHAIN).run(1500)
    stage.keys = [seen.key for seen in stage.starts]
    stage.starts.clear()
    return behave(stage)


def test_slots_go_in_order_each_after_its_chain_with_their_keys(failed_thrice):
    stage = failed_thrice
    assert len(stage.ask("rerun", "export", from_="12:00", dry_run="true")["slots"]) == 3
    assert not stage.run(1).starts
    stage.ask("rerun", "export", from_="12:00")
    with pytest.raises(Busy):
        stage.ask("rerun", "export", at="12:20")
    assert "ada asked to run 3 slots again, and it is at number 1" in stage.run(1).why("export")

    assert stage.run(100).order(NOON) == [(job, slot) for slot in (0, 600, 1200) for job in CHAIN]
    assert [seen.key for seen in stage.starts if seen.trigger == "rerun"] == stage.keys
    assert stage.times("export", NOON) == [1501, 1521, 1541]
    status = stage.status("export")
    assert (status["consecutive_failures"], status["rerun"]["state"]) == (3, "finished")
    assert stage.hook.events() == ["failed"] and stage.status("send")["last_run_at"] is None
    assert stage.ask("rerun", "export", from_="12:00")["left_out"] == {"succeeded": 3}

    stage.ask("rerun", "export", at="12:00")
    assert stage.run(1).starts[-1].key not in stage.keys


def test_the_metrics_count_down_the_slots_of_a_series(failed_thrice):
    stage = failed_thrice
    assert stage.metric("rerun_slots_left") == {}
    stage.ask("rerun", "export", from_="12:00")
    assert [stage.run(seconds).metric("rerun_slots_left") for seconds in (1, 20)] == [{"export": 2}, {"export": 1}]
    stage.ask("cancel", "export")
    assert stage.metric("rerun_slots_left") == {"export": 0}


@pytest.mark.parametrize("job", CHAIN)
def test_a_failure_anywhere_in_the_chain_ends_the_series_with_one_message(failed_thrice, job):
    stage = behave(failed_thrice, job)
    stage.ask("rerun", "export", from_="12:00")
    assert {slot for _, slot in stage.run(200).order(NOON)} == {0}
    assert (
        stage.hook.events() == ["failed", "rerun_failed"] and f"{job} failed: exit code 1" in stage.hook.alerts[-1].text
    )
    assert [stage.status(name)["consecutive_failures"] for name in CHAIN] == [3, 0]


@pytest.mark.parametrize("stop", ["cancel", "disable"])
def test_a_step_that_goes_on_after_its_series_was_stopped_does_not_fail_in_silence(failed_thrice, stop):
    stage = behave(failed_thrice, "send")
    stage.ask("rerun", "export", from_="12:00")
    stage.run(15)
    if stop == "cancel":
        stage.ask("cancel", "export")
    else:
        stage.reload(CHAIN | {"export": CHAIN["export"] | {"enabled": False}})
    assert stage.run(200).order(NOON) == [("export", 0), ("send", 0)]
    (told,) = [alert for alert in stage.hook.alerts if alert.event == "rerun_failed"]
    assert "send failed: exit code 1" in told.text


def test_a_series_survives_a_crash_waits_through_a_pause_and_ends_on_cancel(failed_thrice):
    stage = failed_thrice
    stage.ask("rerun", "export", from_="12:00")
    stage.run(15).crash(with_holder=False).start().ask("pause", "export", for_="60s")
    assert stage.run(55).order(NOON) == [("export", 0), ("send", 0)]
    assert "was cancelled, with 1 of 3 slots not begun" in stage.run(10).ask("cancel", "export")["message"]
    assert stage.run(100).order(NOON)[2:] == [("export", 600)]


def test_a_rerun_costs_no_scheduled_slot(stage):
    stage.start({"a": {"schedule": "* * * * *"}}).run(30)
    behave(stage, seconds=200).ask("rerun", "a", at="12:00")
    behave(stage.run(1), seconds=1).run(300)
    assert stage.record("a") == [("succeeded", 1)] * 7


@pytest.mark.usefixtures("seldom_polls")
def test_nor_does_the_queue_behind_it_while_that_drains(stage):
    behave(stage, seconds=400).start(CHAIN).run(550).ask("rerun", "export", at="12:00")
    assert {state for job in CHAIN for state, _ in stage.run(4000).record(job)} <= {"succeeded", "running"}


def test_a_slot_that_retry_is_running_is_not_run_beside_it_or_after_it(stage):
    behave(stage, "a").start({"a": {"schedule": "*/10 * * * *", "overlap": "allow"}}).run(700)
    behave(stage).ask("rerun", "a", from_="12:00")
    stage.run(5).ask("retry", "a")
    assert (
        stage.run(100).order(NOON)[2:] == [("a", 0), ("a", 600)] and stage.status("a")["rerun"]["state"] == "finished"
    )


def test_a_step_that_was_held_back_is_not_run_by_mistake(failed_thrice):
    with pytest.raises(Refused, match="held back"):
        failed_thrice.ask("rerun", "send", at="12:00")
    assert failed_thrice.ask("rerun", "send", at="12:00", all="true")["series"]


def test_a_child_in_a_window_does_not_stop_a_parent_that_has_caught_up(stage):
    jobs = {"export": CHAIN["export"] | {"catch_up": "all"}, "send": {"after": "export", "skip_during": "w"}}
    stage.start(jobs, windows={"w": {"from": "12:05", "to": "22:00"}}).run(500).stop().run(200).start().run(1200)
    assert stage.record("export") == [("succeeded", 1)] * 4


def test_a_range_leaves_out_what_a_window_a_pause_or_a_parent_took(stage):
    jobs = CHAIN | {"export": CHAIN["export"] | {"skip_during": "w", "catch_up_seconds": 0}}
    stage.start(jobs, windows={"w": {"from": "12:10", "to": "12:15"}}).run(1000).ask("pause", "export", for_="10m")
    stage.run(700).stop().run(1500).start().run(1)
    answer = stage.ask("rerun", "export", from_="11:50", dry_run="true")
    assert [slot[11:16] for slot in answer["slots"]] == ["12:30", "12:40", "12:50"]
    assert answer["left_out"] == {"no_record": 1, "succeeded": 1, "window": 1, "pause": 1}
    assert len(stage.ask("rerun", "export", from_="11:50", to="12:30", all="true", dry_run="true")["slots"]) == 5
    assert stage.ask("rerun", "send", from_="12:00")["left_out"] == {"succeeded": 1, "parent": 5}


def test_a_missed_record_of_an_older_schedule_stands_for_no_slot_of_the_new_one(stage):
    stage.start({"a": {"schedule": "*/10 * * * *", "catch_up_seconds": 0}}).run(5).stop().run(2000).start()
    stage.reload({"a": {"schedule": "*/5 * * * *"}})
    answer = stage.ask("rerun", "a", from_="12:01", dry_run="true")
    assert [slot[11:16] for slot in answer["slots"]] == ["12:10", "12:30"]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"at": "12:14"}, "The nearest are 2027-01-04 12:10:00 and 2027-01-04 12:20:00"),
        ({"at": "2027-01-04 12:30"}, "The nearest is 2027-01-04 12:20:00"),
        ({"at": "2027-01-04"}, "has 75 slots then"),
        ({"from_": "2026-01-01"}, "at most 10,000"),
    ],
)
def test_a_time_that_is_no_past_slot_is_refused(failed_thrice, given, words):
    with pytest.raises(Refused, match=words):
        failed_thrice.ask("rerun", "export", **given)


def test_only_one_slot_by_name_ignores_a_window(stage):
    job = {"schedule": "@hourly", "skip_during": "w"}
    behave(stage, "a").start({"a": job}, windows={"w": {"from": "12:05", "to": "12:30"}}).run(600)
    stage.ask("rerun", "a", at="12:00")
    assert "begins after the window w" in stage.run(60).ask("rerun", "a", from_="12:00")["message"]
    assert stage.run(2000).times("a", NOON) == [0, 600, 1800]


def test_catch_up_all_runs_each_young_slot_in_order_after_its_chain(stage):
    jobs = CHAIN | {"export": CHAIN["export"] | {"catch_up": "all", "catch_up_seconds": "30m"}}
    behave(stage, seconds=100).start(jobs).run(300).stop().run(3000).start()
    assert "it is catching up, with 2 slots to go" in stage.run(5).why("export")
    stage.run(150).crash(with_holder=False).start().run(1100)
    assert stage.order(NOON) == [(job, slot) for slot in (0, 1800, 2400, 3000, 3600, 4200) for job in CHAIN]
    assert stage.record("export")[1] == ("missed", 2) and not stage.hook.alerts
    assert all(later.began >= earlier.ends for earlier, later in zip(stage.starts, stage.starts[1:], strict=False))
