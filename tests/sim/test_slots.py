"""Which slots run, through downtime, clock jumps, reloads and pauses."""

import pytest

from tests.sim.machine import FaultySqlite
from tests.sim.stage import at

MINUTELY = {"schedule": "* * * * *"}


def slots_run(stage, job="a"):
    return [seen.slot for seen in stage.starts if seen.job == job]


def test_a_first_start_counts_from_now(stage):
    stage.set_clock("2027-01-04T12:00:20")
    stage.start({"a": MINUTELY}).run(45)
    assert slots_run(stage) == [at("2027-01-04T12:01:00")]


def test_a_jump_of_an_hour_gives_one_run_and_one_missed_record(stage):
    stage.start({"a": MINUTELY}).run(10)
    stage.offset += 3600
    stage.run(5)
    assert stage.record("a") == [("succeeded", 1), ("missed", 59), ("succeeded", 1)]


def test_a_slot_during_suspend_runs_soon_after_waking(stage):
    stage.set_clock("2027-01-04T02:58:59")
    stage.start({"a": {"schedule": "0 3 * * *"}}).run(1).suspend(180)
    stage.run(5)
    assert slots_run(stage) == [at("2027-01-04T03:00:00")]
    assert stage.hook.alerts == []


def test_a_sleep_that_returns_early_sleeps_again(stage):
    stage.start({"a": MINUTELY}).run(59.5)
    stage.offset -= 8
    stage.run(30)
    assert len(stage.starts) == 2 and all(seen.at >= seen.slot for seen in stage.starts)


def test_a_slot_too_old_to_catch_up_is_missed_and_overdue(stage):
    stage.set_clock("2027-01-03T02:59:59")
    stage.start({"a": {"schedule": "0 3 * * 0"}}).run(5).stop()
    stage.set_clock("2027-01-22T09:00:00")
    stage.start().run(5)
    assert stage.record("a") == [("succeeded", 1), ("missed", 2)]
    assert stage.hook.events() == ["overdue"]
    assert "The daemon was down from 2027-01-03 03:00:04 UTC to 2027-01-22 09:00:00" in stage.why(
        "a", "2027-01-10 03:00"
    )


@pytest.mark.parametrize(("schedule", "missed"), [("* * * * *", 525_599), ("@every 1s", 31_535_999)])
def test_a_year_of_downtime_is_one_record_and_one_run(stage, schedule, missed):
    stage.start({"a": {"schedule": schedule}}).run(0.6).crash()
    stage.offset += 365 * 86400
    stage.start().run(0.1)
    assert stage.record("a") == [("succeeded", 1), ("missed", missed), ("succeeded", 1)]
    assert stage.hook.alerts == []


@pytest.mark.parametrize(("late", "state"), [(50, "succeeded"), (70, "missed")])
def test_under_a_minute_late_is_on_time_even_without_catch_up(stage, late, state):
    stage.start({"a": {"schedule": "@hourly", "catch_up_seconds": 0}}).suspend(late)
    assert stage.run(3).record("a") == [(state, 1)]


def test_a_clock_set_back_repeats_no_slot(stage):
    stage.start({"a": MINUTELY}).run(300)
    stage.offset -= 240
    stage.run(360)
    assert slots_run(stage) == [at("2027-01-04T12:00:00") + 60 * minute for minute in range(7)]
    assert stage.hook.alerts == []


@pytest.mark.parametrize("while_down", [False, True])
def test_after_a_wrong_clock_schedules_and_retries_go_on_from_the_new_time(stage, while_down):
    stage.behaviour = lambda job, attempt: (0, 75 if (job, attempt) == ("b", 1) else 0)
    stage.start({"a": MINUTELY, "b": {"schedule": "@hourly"}}).run(10)
    if while_down:
        stage.crash()
    stage.offset -= 86400
    (stage.start() if while_down else stage).run(70)
    assert slots_run(stage) == [at("2027-01-04T12:00:00"), at("2027-01-03T12:01:00")]
    assert stage.record("b") == [("succeeded", 1)]
    assert stage.hook.events() == ["daemon"]


def test_a_corrected_clock_lengthens_no_pause_and_no_wait_for_a_warning(stage):
    stage.behaviour = lambda job, _: (9000 if job == "slow" else 0, 0)
    slow = {"schedule": "0 12 * * *", "warn_after_seconds": "30m", "timeout_seconds": "1d"}
    stage.start({"slow": slow, "held": {"schedule": "@manual"}}).run(1).ask("pause", "held", for_="1h")
    stage.run(1200).offset -= 86400 + 7200
    assert not stage.run(570).hook.events("slow") and stage.run(60).hook.events("slow")
    assert stage.run(1740).ask("status", "held")["jobs"][0]["state"] == "paused"
    assert stage.run(60).ask("status", "held")["jobs"][0]["state"] != "paused"


def test_a_corrected_clock_delays_no_escalation(stage):
    stage.behaviour = lambda *_: (0, 1)
    stage.start({"a": {"schedule": "0 12 * * *", "escalate": {"after_seconds": 600, "notify": "hook"}}})
    stage.run(400).offset -= 86400 + 7200
    assert stage.run(230).hook.events("a") == ["escalated"]


def test_a_changed_schedule_counts_from_the_reload(stage):
    stage.set_clock("2027-01-04T05:34:59")
    stage.start({"a": {"schedule": "35 5 * * *"}}).run(5).set_clock("2027-01-04T07:00:00")
    stage.reload({"a": {"schedule": "35 6 * * *"}}).run(5)
    assert stage.record("a") == [("succeeded", 1)]
    assert stage.state("a")["wake_at"] == at("2027-01-05T06:35:00")


def test_a_reload_during_a_long_run_loses_no_slot(stage):
    stage.behaviour = lambda job, _: (300 * (job == "long"), 0)
    jobs = {"long": {"schedule": "@hourly"}, "a": {"schedule": "@every 1s"}}
    stage.start(jobs)
    for number in range(100):
        stage.reload(jobs | {"a": jobs["a"] | {"description": str(number)}})
    assert stage.record("long") == [("running", 1)]
    assert slots_run(stage) == [at("2027-01-04T12:00:00") + second for second in range(10)]


@pytest.mark.parametrize("without", [{}, {"b": {"schedule": "@hourly", "enabled": False}}])
def test_a_removed_or_disabled_job_finishes_its_attempt_and_loses_its_waiting_runs(stage, without):
    stage.behaviour = lambda job, _: (20, 0) if job == "a" else (0, 75)
    stage.start({"a": {"schedule": "@hourly"}, "b": {"schedule": "@hourly"}}).run(5).reload(without).run(4000)
    assert (stage.record("a"), stage.record("b")) == ([("succeeded", 1)], [("cancelled", 1)])


def test_reboot_runs_once_for_each_boot_after_the_job_became_known(stage):
    jobs = {"a": {"schedule": "@reboot"}, "b": MINUTELY}
    stage.start(jobs).run(5).stop()
    assert stage.record("a") == []
    stage.boot_id = "boot-1"
    stage.start().run(5).reload(jobs).run(5).crash().start().run(5)
    assert stage.record("a") == [("succeeded", 1)]


@pytest.mark.parametrize(
    ("overlap", "record"),
    [
        ("skip", [("succeeded", 1), ("skipped", 3)]),
        ("queue", [("succeeded", 1), ("skipped", 2), ("running", 1)]),
        ("allow", [("succeeded", 1), ("running", 1), ("running", 1), ("running", 1)]),
    ],
)
def test_overlap(stage, overlap, record):
    stage.behaviour = lambda *_: (200, 0)
    assert stage.start({"a": MINUTELY | {"overlap": overlap}}).run(210).record("a") == record


def test_at_most_ten_runs_go_side_by_side(stage):
    stage.behaviour = lambda *_: (100, 0)
    stage.start({"a": {"schedule": "@every 1s", "overlap": "allow"}}).run(15)
    assert stage.record("a") == [("running", 1)] * 10 + [("skipped", 5)]


def test_jobs_that_share_a_lock_take_turns_and_hold_it_through_retries(stage):
    stage.behaviour = lambda job, attempt: (10, 75 if (job, attempt) == ("a", 1) else 0)
    stage.start({name: {"schedule": "@hourly", "lock": "disk"} for name in "abc"}).run(200)
    assert [(seen.job, round(seen.at - seen.slot)) for seen in stage.starts] == [
        ("a", 0),
        ("a", 70),
        ("b", 80),
        ("c", 90),
    ]


def test_a_busy_job_does_not_starve_the_others_of_its_lock(stage):
    stage.behaviour = lambda *_: (5, 0)
    stage.start({name: {"schedule": "@every 1s", "lock": "disk", "overlap": "queue"} for name in "ab"}).run(28)
    assert "".join(seen.job for seen in stage.starts) == "ababab"


def test_waiting_for_a_place_is_recorded_and_does_not_count_against_the_timeout(stage):
    stage.behaviour = lambda *_: (8, 0)
    stage.start(
        {name: {"schedule": "@hourly", "timeout_seconds": 10} for name in "abc"}, max_concurrent_commands=1
    ).run(2)
    assert [stage.record(name) for name in "abc"] == [[("running", 1)], [("waiting", 1)], [("waiting", 1)]]
    assert [stage.run(30).record(name) for name in "abc"] == [[("succeeded", 1)]] * 3


def test_a_dead_host_does_not_delay_jobs_for_another(stage):
    stage.behaviour = lambda job, _: (0 if job == "live" else 999, 0)
    jobs = {f"dead-{number}": {"schedule": "@hourly", "url": "http://dead.example/"} for number in range(1100)}
    stage.start(jobs | {"live": {"schedule": "@every 1s", "url": "http://live.example/"}}).run(5)
    assert [round(seen.at - seen.slot, 1) for seen in stage.starts if seen.job == "live"] == [0] * 5
    assert len(stage.starts) == 128 + 5


def test_paused_slots_are_skipped_and_never_caught_up_or_overdue(stage):
    stage.start({"a": MINUTELY | {"grace_seconds": 90}}).run(5).ask("pause", "a", for_="10m", note="moving the disk")
    stage.run(100).crash().run(300).start().run(290)
    assert stage.record("a") == [("succeeded", 1), ("skipped", 10), ("succeeded", 1)]
    assert stage.hook.alerts == []
    assert "skipped: paused by ada: moving the disk" in stage.why("a", "12:04")


def test_old_records_go_but_failures_and_the_last_success_stay(stage):
    stage.behaviour = lambda *_: (0, int(len(stage.starts) >= 20))
    stage.start({"a": {"schedule": "@every 1s", "keep_runs": 5}}).run(200)
    assert stage.record("a") == [("succeeded", 1)] + [("failed", 1)] * 100
    assert stage.query("SELECT count(*) FROM attempts")[0][0] == 101


def test_a_failure_that_is_kept_keeps_the_success_that_fixed_it(stage):
    stage.behaviour = lambda *_: (0, int(not stage.starts))
    stage.start({"a": {"schedule": "* * * * *", "keep_runs": 2}}).run(10).ask("retry", "a")
    assert stage.run(600).record("a") == [("failed", 1)] + [("succeeded", 1)] * 3
    assert stage.ask("rerun", "a", from_="12:00", dry_run="true")["slots"] == []


def test_a_removed_job_keeps_its_history_whatever_the_defaults_say(stage):
    stage.behaviour = lambda *_: (0, 75 * (len(stage.starts) == 50))
    stage.start({"a": {"schedule": "@every 1s", "keep_runs": 1000}}, defaults={"keep_runs": 3}).run(51)
    assert len(stage.reload({}, defaults={"keep_runs": 3}).run(10).record("a")) == 51


def test_a_lower_limit_is_reached_for_every_job_though_it_takes_many_transactions(stage, monkeypatch):
    monkeypatch.setattr("quzenixd.scheduler.pruner._RUNS_AT_ONCE", 10)
    monkeypatch.setattr("quzenixd.scheduler.pruner._RUNS_OF_ONE_JOB", 7)
    stage.start({name: {"schedule": "@every 1s"} for name in "abc"}).run(40)
    stage.reload({name: {"schedule": "@yearly", "keep_runs": 2} for name in "abc"}).run(5)
    assert [len(stage.runs(name)) for name in "abc"] == [2, 2, 2]
    assert stage.query("SELECT count(*) FROM attempts")[0][0] == 6


def test_pruning_keeps_up_on_a_machine_that_is_short_of_processor_time(stage, monkeypatch):
    async def slowly(connection, *statement, original=FaultySqlite.fetch):
        stage.loop.pass_time(0.01)
        return await original(connection, *statement)

    monkeypatch.setattr(FaultySqlite, "fetch", slowly)
    stage.disk_seconds = 0.1
    jobs = {f"job-{number}": {"schedule": "@every 1s", "keep_runs": 1} for number in range(40)}
    stage.start(jobs).run(60)
    assert len(stage.starts) > 400 and stage.query("SELECT count(*) FROM runs")[0][0] < 40 * 8


def test_pruning_keeps_up_with_a_burst_that_never_ends(stage, monkeypatch):
    monkeypatch.setattr("quzenixd.scheduler.bursts._MANY_STARTS", 1)
    stage.behaviour = lambda *_: (0.15, 0)
    jobs = {f"job-{number}": {"schedule": "@every 1s", "keep_runs": 1} for number in range(300)}
    stage.start(jobs, max_concurrent_commands=40).run(30)
    assert len(stage.starts) > 7000 and stage.query("SELECT count(*) FROM runs")[0][0] < 300 * 4
