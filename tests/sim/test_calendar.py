"""Windows, lists of schedules, one-offs and jobs with no slots."""

import pytest

from tests.sim.stage import at

NOON = at("2027-01-04T12:00:00")
WINDOWS = {"lunch": {"from": "12:02", "to": "12:10"}}
MINUTELY = {"schedule": "* * * * *", "skip_during": "lunch", "grace_seconds": 90}


def test_slots_in_a_window_are_one_record_and_never_overdue(stage):
    status = stage.start({"a": MINUTELY}, windows=WINDOWS).run(300).status("a")
    assert (status["window"], status["next_at"]) == ("lunch", "2027-01-04T12:10:00+00:00")
    assert "it is in the window lunch, and may start again at 2027-01-04 12:10:00 UTC" in stage.why("a")
    assert stage.run(330).record("a") == [("succeeded", 1), ("succeeded", 1), ("skipped", 8), ("succeeded", 1)]
    assert "in the window lunch" in stage.why("a", "12:05") and not stage.hook.alerts


def test_downtime_tells_missed_slots_from_those_in_a_window_and_the_catch_up_waits(stage):
    stage.set_clock("2027-01-04T11:58:30")
    stage.start({"a": MINUTELY}, windows=WINDOWS).stop().run(400).start().run(300)
    assert stage.order(NOON) == [("a", 60), ("a", 600)]
    assert stage.record("a")[:3] == [("missed", 2), ("succeeded", 1), ("skipped", 8)]
    assert stage.times("a", NOON) == [600, 600] and stage.hook.events() == ["missed"]


def test_a_retry_waits_for_the_end_without_its_shared_lock_or_its_budget(stage):
    stage.behaviour = lambda job, attempt: (1, 75 if (job, attempt) == ("a", 1) else 0)
    waiting = {"schedule": "@hourly", "skip_during": "lunch", "retry_delay_seconds": 150, "max_elapsed_seconds": 200}
    stage.start({"a": waiting, "b": {"schedule": "5 * * * *"}}, windows=WINDOWS, defaults={"lock": "disk"}).run(700)
    assert (stage.times("a", NOON), stage.times("b", NOON)) == ([0, 600], [300])


@pytest.mark.parametrize("verb", ["run", "start"])
def test_an_operator_is_not_held_by_a_window(stage, verb):
    stage.start({"a": MINUTELY}, windows=WINDOWS).run(310).ask(verb, "a")
    assert stage.run(5).times("a", NOON) == [0, 60, 310]


def test_a_watched_job_expects_no_ping_in_a_window(stage):
    stage.start({"a": MINUTELY | {"ping_key": "k" * 16}}, windows=WINDOWS, web={})
    stage.run(5).ping("a", 0).run(60).ping("a", 0).run(560)
    assert not stage.hook.alerts
    assert stage.run(100).hook.events() == ["overdue"]


def test_a_shared_instant_of_a_list_is_one_slot(stage):
    stage.start({"a": {"schedule": ["*/2 * * * *", "*/3 * * * *", "@at 2027-01-04 12:04:30"]}}).run(400)
    assert stage.times("a", NOON) == [0, 120, 180, 240, 270, 360]
    stage.stop().run(7200).start()
    assert sum(count for _, count in stage.record("a")) == 6 + 80


def test_a_list_can_have_reboot_in_it(stage):
    stage.start({"a": {"schedule": ["@reboot", "@hourly"]}}).run(60).stop().run(60).boot_id = "boot-1"
    assert stage.start().run(3600).times("a", NOON) == [0, 120, 3600]


def test_a_one_off_runs_once_and_is_then_done(stage):
    jobs = {"soon": {"schedule": "@at 2027-01-04 12:05"}, "past": {"schedule": "@at 2027-01-04 11:59"}}
    assert stage.start(jobs).status("soon")["state"] == "new"
    stage.run(400).stop().start().run(60)
    assert stage.order(NOON) == [("soon", 300)] and [stage.status(job)["state"] for job in jobs] == ["done", "done"]
    assert "never ran" in stage.status("past")["notes"][0] and not stage.status("soon")["notes"]
    assert [event["job"] for event in stage.log if event["event"] == "config_warning"] == ["past"]


def test_a_one_off_that_falls_into_a_long_downtime_is_not_lost_in_silence(stage):
    stage.start({"a": {"schedule": "@at 2027-01-04 12:05"}}).stop().run(7200).start().run(60)
    assert stage.record("a") == [("missed", 1)] and stage.hook.events() == ["overdue"]


def test_a_manual_job_shows_its_runs_by_hand_and_only_start_counts(stage):
    stage.behaviour = lambda job, attempt: (1, 1)
    stage.start({"a": {"schedule": "@manual"}}).ask("run", "a")
    status = stage.run(7200).status("a")
    assert (status["state"], status["last_result"], status["consecutive_failures"]) == ("failed", "failed", 0)
    stage.ask("start", "a")
    assert stage.run(5).hook.events() == ["failed"] and "runs only by hand" in stage.why("a")


def test_too_fast_is_a_failure_and_for_a_watched_job_counts_from_its_start(stage):
    defaults = {"schedule": "@hourly", "min_duration_seconds": 30}
    stage.start({"a": {}, "w": {"ping_key": "k" * 16}}, defaults=defaults, web={}).run(5)
    assert stage.hook.alerts[0].cause == "it ended sooner than min_duration_seconds (30 s)"
    stage.ping("w", 0).ping("w", "start").run(31).ping("w", 0).ping("w", "start").run(29).ping("w", 0)
    assert [run["attempts"][0]["outcome"] for run in stage.ask("runs", "w")] == ["too_fast", "success", "success"]


def test_the_metrics_say_whether_a_job_is_in_one_of_its_windows(stage):
    stage.start({"a": MINUTELY, "b": {"schedule": "* * * * *"}}, windows=WINDOWS)
    assert [stage.run(seconds).metric("in_window") for seconds in (1, 300, 600)] == [{"a": 0}, {"a": 1}, {"a": 0}]
