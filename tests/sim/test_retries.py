from itertools import pairwise

import pytest

from quzenixd.core.model.runs import Attempt
from quzenixd.errors import Busy
from tests.sim.stage import at

NOON = at("2027-01-04T12:00:00")
COMMAND = {"schedule": "@hourly"}
REQUEST = COMMAND | {"url": "http://example.org/"}
POST = REQUEST | {"method": "POST"}
EXPONENTIAL = {"max_retries": 9, "retry_delay_seconds": 5, "backoff": "exponential", "max_retry_delay_seconds": 30}


@pytest.mark.parametrize(
    ("job", "every_attempt", "starts", "reason"),
    [
        (REQUEST, (0, Attempt("connection")), [0, 60, 120, 180], "4 of 4 attempts used"),
        (REQUEST, (999, 0), [0, 60, 120, 180], "4 of 4 attempts used"),
        (REQUEST | {"retry_delay_from": "end"}, (999, 0), [0, 90, 180, 270], "4 of 4 attempts used"),
        (
            COMMAND | {"max_retries": 2, "retry_delay_seconds": 30, "backoff": "linear"},
            (30, 75),
            [0, 60, 150],
            "3 of 3",
        ),
        (COMMAND | EXPONENTIAL | {"max_elapsed_seconds": 100}, (0, 75), [0, 5, 15, 35, 65, 95], "max_elapsed_seconds"),
        (REQUEST | {"retry_delay_seconds": 10, "max_retries": 1}, (999, 0), [0, 40], "2 of 2"),
        (COMMAND, (0, 2), [0], "exit code 2, and this job retries only after exit code 75"),
        (REQUEST | {"idempotent": False}, (0, Attempt("connection")), [0], "idempotent: false"),
        (
            REQUEST | {"retry_on": "transient"},
            (0, Attempt("http_status", status=500)),
            [0],
            "status 500, and this job retries only after",
        ),
        (
            REQUEST | {"retry_on": "transient"},
            (0, Attempt("tls")),
            [0],
            "a TLS error, and this job retries only after transient failures",
        ),
        (REQUEST | {"retry_on": "5xx", "max_retries": 1}, (0, Attempt("http_status", status=500)), [0, 60], "2 of 2"),
        (REQUEST | {"max_retries": 1}, (0, Attempt("http_status", status=429, retry_after=200)), [0, 200], "2 of 2"),
        (REQUEST | {"max_retries": 1}, (0, Attempt("http_status", status=429, retry_after=1)), [0, 60], "2 of 2"),
        (
            REQUEST | EXPONENTIAL | {"max_retries": 1, "retry_delay_seconds": 10},
            (0, Attempt("http_status", status=503, retry_after=999)),
            [0, 30],
            "2 of 2",
        ),
    ],
)
def test_timeline(stage, job, every_attempt, starts, reason):
    stage.behaviour = lambda *_: every_attempt
    (run,) = stage.start({"a": job}).run(600).runs("a")
    assert stage.times("a", NOON) == starts
    assert run["state"] == "failed" and reason in run["reason"]
    assert stage.hook.events() == ["failed"]


def test_jitter_spreads_waits_within_its_bounds(stage):
    stage.behaviour = lambda *_: (0, 75)
    stage.start({"a": COMMAND | {"max_retries": 30, "retry_delay_seconds": 40, "jitter": 0.5}}).run(2000)
    waits = [later - earlier for earlier, later in pairwise(stage.times("a", NOON))]
    assert len(waits) == 30 and 20 <= min(waits) < 30 and 50 < max(waits) <= 60


def test_a_waiting_retry_keeps_the_lock_and_its_failure_still_alerts(stage):
    stage.behaviour = lambda *_: (0, 75)
    stage.start({"a": {"schedule": "* * * * *", "max_retries": 1, "retry_delay_seconds": 90}}).run(100)
    assert stage.record("a") == [("failed", 1), ("skipped", 1)]
    assert stage.hook.events() == ["failed"]


def test_a_waiting_retry_survives_a_crash_and_keeps_its_time(stage):
    stage.behaviour = lambda _, attempt: (0, 75 if attempt == 1 else 0)
    stage.start({"a": COMMAND}).run(10).crash().run(10).start().run(60)
    assert stage.times("a", NOON) == [0, 60]
    assert stage.record("a") == [("succeeded", 1)] and stage.hook.alerts == []


def test_a_retry_that_downtime_has_pushed_past_its_budget_does_not_start(stage):
    stage.behaviour = lambda *_: (0, 75)
    stage.start({"a": COMMAND | {"max_elapsed_seconds": 100}}).run(10).crash().run(200).start().run(5)
    assert stage.times("a", NOON) == [0] and stage.hook.events() == ["failed"]


def test_a_pause_holds_a_retry_and_is_not_elapsed_time(stage):
    stage.behaviour = lambda _, attempt: (0, 75 if attempt == 1 else 0)
    stage.start({"a": COMMAND | {"max_elapsed_seconds": 100}}).run(10.4).ask("pause", "a", forever="true")
    stage.run(500).ask("resume", "a")
    assert stage.run(1).times("a", NOON) == [0, 510]


def test_the_next_attempt_uses_the_reloaded_definition(stage):
    stage.behaviour = lambda *_: (999, 0)
    stage.start({"a": REQUEST}).run(5).reload({"a": REQUEST | {"timeout_seconds": 7, "max_retries": 1}}).run(100)
    assert [round(row[0]) for row in stage.query("SELECT duration FROM attempts")] == [30, 7]


def test_a_retry_of_unknown_fate_is_dropped_when_the_job_is_no_longer_said_to_be_idempotent(stage):
    stage.behaviour = lambda *_: (999, 0)
    stage.start({"a": POST | {"idempotent": True}}).run(40).reload({"a": POST}).run(300)
    assert len(stage.starts) == 1 and "may have been done" in stage.runs("a")[0]["reason"]


@pytest.mark.parametrize(
    ("job", "attempts"),
    [(REQUEST, 2), (COMMAND, 1), (REQUEST | {"idempotent": False}, 1), (POST, 1), (POST | {"idempotent": True}, 2)],
)
def test_after_a_crash_the_attempt_is_interrupted_and_the_policy_applies(stage, job, attempts):
    stage.behaviour = lambda _, attempt: (20 if attempt == 1 else 0, 0)
    stage.start({"a": job}).run(5).crash().start().run(100)
    assert [row[0] for row in stage.query("SELECT outcome FROM attempts")] == ["interrupted", "success"][:attempts]


def test_a_crash_in_a_burst_interrupts_only_what_was_in_flight(stage):
    stage.behaviour = lambda *_: (0.01, 0)
    stage.start({f"job-{number}": REQUEST for number in range(1000)}).run(0.46).crash()
    assert 256 < len(stage.starts) < 1000
    stage.start().run(70)
    outcomes = dict(map(tuple, stage.query("SELECT outcome, count(*) FROM attempts GROUP BY outcome")))
    assert outcomes["success"] == 1000 and outcomes.get("interrupted", 0) <= 128


def test_a_run_may_outlast_the_lock_timeout_a_clock_jump_and_an_outage(stage):
    stage.behaviour = lambda *_: (200, 0)
    stage.start({"a": {"schedule": "0 12 * * *", "warn_after_seconds": "1d"}}, lock_timeout_seconds=10).run(50)
    stage.offset += 3000
    stage.disk_full = True
    stage.run(200).disk_full = False
    assert stage.run(10).record("a") == [("succeeded", 1)]


def test_run_now_makes_one_attempt_and_touches_nothing_else(stage):
    stage.behaviour = lambda *_: (90, 75) if not stage.starts else (0, 0)
    stage.set_clock("2027-01-04T12:00:20")
    stage.start({"a": {"schedule": "* * * * *", "ping_start_url": "http://p/", "ping_fail_url": "http://p/fail"}}).ask(
        "run", "a"
    )
    with pytest.raises(Busy):
        stage.ask("run", "a")
    stage.run(95)
    assert [(run["trigger"], run["state"]) for run in stage.runs("a")] == [
        ("manual", "failed"),
        ("schedule", "succeeded"),
    ]
    assert stage.times("a", NOON) == [20, 110]
    assert (stage.hook.alerts, len(stage.pings)) == ([], 1)


def test_retry_ends_a_wait_and_cancel_counts_no_failure(stage):
    stage.behaviour = lambda _, attempt: (0 if attempt == 1 else 999, 75)
    stage.start({"a": COMMAND | {"retry_on": "any"}}).run(10.4).ask("retry", "a")
    stage.run(5).ask("cancel", "a")
    assert stage.run(300).times("a", NOON) == [0, 10]
    assert stage.runs("a")[0]["reason"] == "cancelled by ada"
    assert stage.state("a")["failures"] == 0 and stage.hook.alerts == []


def test_a_job_that_was_disabled_during_downtime_does_not_retry(stage):
    stage.behaviour = lambda *_: (0, 75)
    stage.start({"a": COMMAND}).run(5).stop().run(100).start({"a": COMMAND | {"enabled": False}}).run(5)
    assert stage.times("a", NOON) == [0] and stage.record("a") == [("cancelled", 1)]


def test_a_slot_is_not_skipped_behind_a_retry_that_downtime_has_spoiled(stage):
    stage.behaviour = lambda *_: (0, 0 if stage.starts else 75)
    stage.start({"a": COMMAND | {"max_elapsed_seconds": 600}}).run(5).stop().run(3900).start().run(5)
    assert stage.record("a") == [("failed", 1), ("succeeded", 1)]


def test_a_paused_or_removed_job_does_not_keep_a_shared_lock(stage):
    stage.behaviour = lambda job, _: {"a": (0, 75), "b": (30, 0)}.get(job, (0, 0))
    jobs = {"a": COMMAND | {"lock": "disk"}, "b": COMMAND, "c": {"schedule": "1 * * * *", "lock": "disk"}}
    stage.start(jobs | {"off": COMMAND | {"lock": "disk", "enabled": False}}, max_concurrent_commands=1).run(5)
    stage.ask("pause", "a", forever="true")
    stage.ask("run", "off")
    stage.reload(jobs, max_concurrent_commands=1).run(60)
    assert (stage.record("off"), stage.record("c")) == ([("cancelled", 1)], [("succeeded", 1)])


def test_a_restart_keeps_its_results_until_the_database_takes_them(stage):
    stage.behaviour = lambda *_: (10, 0)
    stage.start({"a": COMMAND}).run(5).disk_full = True
    stage.loop.call_later(100, setattr, stage, "disk_full", False)
    assert stage.stop(grace=float("inf")).record("a") == [("succeeded", 1)]
