"""Incidents, the outbox, pings and the heartbeat."""

from itertools import pairwise

import pytest

MINUTELY = {"schedule": "* * * * *", "flap_seconds": 0}
HOURLY = {"schedule": "@hourly"}
HEARTBEAT = {"heartbeat_url": "http://watcher/beat", "heartbeat_seconds": 5}


def results(stage, letters):
    """One for each run in turn: `s` succeeds and `f` fails. The last one lasts."""
    stage.behaviour = lambda *_: (0, int(letters[min(len(stage.starts), len(letters) - 1)] == "f"))
    return stage


@pytest.mark.parametrize(
    ("policy", "runs", "events"),
    [
        ({}, "ffffss", ["failed", "recovered"]),
        ({"notify_after_failures": 3}, "ffsffs", []),
        ({"notify_after_failures": 3}, "ffsfffs", ["failed", "recovered"]),
        ({"remind_every_failures": 2}, "fffff", ["failed", "reminder", "reminder"]),
        ({"remind_after_seconds": 150}, "ffffff", ["failed", "reminder", "reminder"]),
        ({}, "fsfsfs", ["failed", "recovered"] * 3),
        ({"flap_seconds": 200}, "fsfsfsfss", ["failed", "recovered", "failed"]),
        ({"flap_seconds": 200}, "fsfsfsfsssss", ["failed", "recovered", "failed", "recovered"]),
        ({"notify_on_output": True}, "ss", ["output", "output"]),
        ({"notify": []}, "fs", []),
    ],
)
def test_who_hears_what(stage, policy, runs, events):
    results(stage, runs).start({"a": MINUTELY | policy}).run(60 * len(runs) - 30)
    assert stage.hook.events() == stage.mail.events() == events


def test_an_alert_tells_the_whole_story(stage):
    job = MINUTELY | {
        "retry_on": "any",
        "max_retries": 1,
        "retry_delay_seconds": 5,
        "runbook": "https://wiki.example/a",
    }
    results(stage, "sf").start({"a": job}, web={"public_url": "https://cron.example/"}).run(30)
    stage.reload({"a": job | {"command": "y"}}, web={"public_url": "https://cron.example/"}).run(40)
    ((_, message),) = stage.mail.messages
    assert message.title == "a failed on here: exit code 1"
    text = message.text().replace("(0 s)", "(0 ms)")  # whether any virtual time passes depends on Python's version
    assert text == (
        "The run of 2027-01-04 12:01:00 UTC gave up: 2 of 2 attempts used.\n"
        "  Attempt 1 at 12:01:00: exit code 1 (0 ms)\n"
        "  Attempt 2 at 12:01:05: exit code 1 (0 ms)\n\n"
        "Job: a on here, 1 failure in a row\n"
        "Last success: 2027-01-04 12:00:00 UTC (1 min ago); the definition has changed since then\n"
        "Next: quzenixd why a\n"
        "After a fix: quzenixd retry a\n"
        "Runbook: https://wiki.example/a\n"
        "Details: https://cron.example/jobs/a\n\n"
        f"End of the output:\n{stage.runs('a')[-1]['id']}/2"
    )


def test_lowering_the_threshold_below_the_count_makes_the_next_failure_alert(stage):
    results(stage, "f").start({"a": MINUTELY | {"notify_after_failures": 9}}).run(200)
    assert stage.reload({"a": MINUTELY | {"notify_after_failures": 2}}).run(10).hook.events() == []
    assert stage.run(60).hook.events() == ["failed"]


def test_an_acknowledgement_stops_reminders_for_seven_days(stage):
    results(stage, "f").start({"a": {"schedule": "0 12 1-4 1 *"}}).run(5).ask("ack", "a")
    stage.suspend(6 * 86400)
    assert stage.run(5).hook.events() == ["failed"]
    stage.suspend(86400)
    assert stage.run(5).hook.events() == ["failed", "reminder"]


def test_a_pause_holds_reminders_and_removal_closes_the_incident(stage):
    results(stage, "f").start({"a": HOURLY | {"remind_after_seconds": 100}}).run(5).ask("pause", "a", for_="500s")
    assert stage.run(490).hook.events() == ["failed"]
    assert stage.run(20).hook.events() == ["failed", "reminder"]
    assert stage.reload({}).run(500).hook.events() == ["failed", "reminder", "closed"]
    assert stage.state("a")["incident"] is None


def test_retry_closes_an_incident_and_run_now_does_not(stage):
    results(stage, "fs").start({"a": HOURLY}).run(5).ask("run", "a")
    assert stage.run(5).hook.events() == ["failed"]
    stage.ask("retry", "a")
    assert stage.run(5).hook.events() == ["failed", "recovered"]


def test_a_hanging_attempt_is_overdue_once_and_its_failure_is_the_same_incident(stage):
    stage.behaviour = lambda *_: (999 if not stage.starts else 0, 0)
    stage.start({"a": MINUTELY | {"grace_seconds": 100, "timeout_seconds": 290}})
    assert stage.run(95).hook.events() == []
    assert stage.run(190).hook.events() == ["overdue"]
    assert stage.run(20).hook.events() == ["overdue", "failed", "recovered"]
    assert len({alert.incident for alert in stage.hook.alerts}) == 1


def test_a_job_that_is_usually_slow_gets_three_times_its_longest(stage):
    stage.behaviour = lambda *_: ([80, 230, 999][len(stage.starts)], 0)
    stage.start({"a": {"schedule": "*/5 * * * *", "grace_seconds": 90}})
    assert stage.run(600 + 680).hook.events() == []
    assert stage.run(20).hook.events() == ["overdue"]


def test_a_slot_stuck_behind_a_shared_lock_is_overdue(stage):
    stage.behaviour = lambda *_: (999, 0)
    stage.start({"a": HOURLY | {"lock": "disk"}, "b": HOURLY | {"lock": "disk", "grace_seconds": 100}}).run(110)
    assert [(alert.job, "waiting for the lock disk" in alert.text) for alert in stage.hook.alerts] == [("b", True)]


def test_delivery_backs_off_to_five_minutes_keeps_the_order_and_delays_no_other_channel(stage):
    stage.hook.state = "down"
    results(stage, "fs").start({"a": MINUTELY}).run(1200)
    assert [round(b - a) for a, b in pairwise(stage.hook.tries)] == [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]
    assert stage.mail.events() == ["failed", "recovered", "daemon"]  # the last says that the hook keeps failing
    assert "is still waiting for hook: down" in stage.why("a", "12:00")
    stage.hook.state = "up"
    assert stage.reload({"a": MINUTELY}).run(1).hook.events() == ["failed", "recovered"]


@pytest.mark.usefixtures("seldom_polls")
def test_a_refused_message_is_tried_ever_more_slowly_and_dropped_after_a_week(stage):
    stage.hook.state = "refusing"
    results(stage, "fs").start({"a": {"schedule": "0,1 12 4 1 *"}}).run(12_000)
    assert [round(b - a) for a, b in pairwise(stage.hook.tries)] == [60, 120, 240, 480, 960, 1920, 3600, 3600]
    stage.suspend(8 * 86400)
    stage.run(120)  # until the next poll
    assert [row[0] for row in stage.query("SELECT state FROM deliveries WHERE channel = 'hook'")] == ["dropped"] * 2


@pytest.mark.parametrize(("other", "state"), [("up", "dropped"), ("down", "waiting")])
def test_a_dead_channels_backlog_goes_after_a_week_if_another_channel_has_it(stage, other, state):
    stage.hook.state, stage.mail.state = "down", other
    results(stage, "fs").start({"a": {"schedule": "0,1 12 4 1 *", "flap_seconds": 0}}).run(90).suspend(6 * 86400)
    backlog = "SELECT state FROM deliveries WHERE channel = 'hook'"
    assert [row[0] for row in stage.run(400).query(backlog)] == ["waiting"] * 2
    stage.suspend(86400)
    assert [row[0] for row in stage.run(400).query(backlog)] == [state] * 2


def test_a_daemon_that_is_stopping_has_no_heartbeat(stage):
    stage.behaviour = lambda *_: (500, 0)
    began = stage.start({"a": HOURLY}, **HEARTBEAT).run(20).now
    assert began - 6 < stage.stop(grace=600).pings[-1][0] <= began


def test_alerts_for_a_removed_channel_move_to_the_present_ones(stage):
    stage.hook.state = "down"
    results(stage, "f").start({"a": HOURLY}, channels=["hook"]).run(5).reload({"a": HOURLY}, channels=["mail"])
    assert stage.run(1).mail.events() == ["failed"]


def test_a_storm_of_500_is_a_few_mails_that_name_every_job(stage):
    stage.behaviour = lambda job, _: (stage.random.random(), 1 + int(job[-1]) % 2)
    names = {f"job-{number}" for number in range(500)}
    stage.start(dict.fromkeys(names, HOURLY)).run(60)
    times = [time for time, _ in stage.mail.messages]
    assert len(times) <= 10 and times[0] < 0.5 + 2 and times[-1] < 1.5 + 10
    assert names <= {word for _, message in stage.mail.messages for word in message.text().split()}
    assert len(stage.hook.messages) == 500
    push = stage.mail.messages[-1][1].text_within(1000)
    assert len(push.encode()) <= 1000 and push.count(" more") == 2 and "Failed, exit code 2" in push


def test_a_storm_that_lasts_stays_within_ten_a_minute_and_holds_nothing_for_ten_seconds(stage):
    stage.start({"a": {"schedule": "@every 1s", "notify_on_output": True}}).run(300)
    times = [time for time, _ in stage.mail.messages]
    assert min(b - a for a, b in zip(times, times[10:], strict=False)) > 60
    assert max(time + stage.offset - message.alerts[0].raised_at for time, message in stage.mail.messages) < 10


def test_without_a_database_nothing_starts_a_person_is_told_and_work_resumes(stage):
    stage.behaviour = lambda *_: (5, 0)
    stage.start({"a": MINUTELY}, **HEARTBEAT).run(2).disk_full = True
    assert stage.run(30).mail.events() == ["daemon"]
    beats = len(stage.pings)
    assert (len(stage.run(100).starts), len(stage.pings)) == (1, beats)
    stage.disk_full = False
    assert stage.run(10).record("a") == [("succeeded", 1), ("missed", 1), ("succeeded", 1)]
    assert len(stage.pings) > beats and stage.run(10).mail.events() == ["daemon", "recovered"]


def test_an_idle_daemon_notices_an_unwritable_database_within_thirty_seconds(stage):
    stage.start({}, **HEARTBEAT).run(11).disk_full = True
    began = stage.now
    assert stage.run(30).mail.events() == ["daemon"]
    assert stage.run(60).pings[-1][0] < began + 30


def test_a_daemon_that_dies_soon_after_each_start_has_no_heartbeat(stage):
    for _ in range(5):
        stage.start({}, heartbeat_url="http://watcher/beat").run(3).crash()
    assert stage.pings == [] and stage.start().run(6).pings


def test_the_heartbeat_stops_when_no_channel_takes_an_alert_for_fifteen_minutes(stage):
    stage.hook.state = stage.mail.state = "down"
    began = results(stage, "f").start({"a": HOURLY}, **HEARTBEAT).now
    assert 890 < stage.run(1000).pings[-1][0] - began < 905
    stage.mail.state = "up"
    assert stage.run(320).pings[-1][0] > stage.now - 6


def test_pings_follow_the_run_are_retried_and_never_sent_stale(stage):
    urls = {
        "ping_url": "http://p/{job}",
        "ping_start_url": "http://p/{job}/start",
        "ping_fail_url": "http://p/{job}/fail",
    }
    stage.behaviour = lambda *_: (2, len(stage.starts))
    stage.start({"a": MINUTELY}, defaults=urls).run(30).ping_error = "refused"
    stage.run(59)
    assert [url[10:] for _, url in stage.pings] == ["/start", "", "/start", "/start", *["/fail"] * 4]


@pytest.fixture
def watching(stage):
    job = {"schedule": "*/10 * * * *", "ping_key": "k" * 16, "grace_seconds": 120, "flap_seconds": 0}
    return stage.start({"w": job}, web={})


def test_a_watched_job_is_overdue_without_a_ping_and_recovers_with_one(watching):
    assert watching.run(30).ping("w", 0).run(680).hook.events() == []
    assert watching.run(20).hook.events() == ["overdue"]
    assert watching.run(500).ping("w", 0).run(1).hook.events() == ["overdue", "recovered"]
    assert watching.record("w") == [("succeeded", 1), ("missed", 1), ("succeeded", 1)]


def test_a_ping_just_before_its_slot_counts_for_it(watching):
    assert watching.run(5).ping("w", 0).run(590).ping("w", 0).run(500).hook.events() == []


def test_a_watched_job_can_start_fail_and_hang(watching):
    watching.run(1).ping("w", "start").run(30).ping("w", 3).run(1)
    assert [(round(row[0]), row[1]) for row in watching.query("SELECT duration, exit_code FROM attempts")] == [(30, 3)]
    watching.ping("w", 0).run(570).ping("w", "start").run(130)
    assert watching.hook.events() == ["failed", "recovered", "overdue"]


def test_a_retry_that_is_due_and_cannot_start_is_overdue(stage):
    stage.behaviour = lambda job, _: (0, 75) if job == "a" else (9999, 0)
    jobs = {"a": HOURLY | {"grace_seconds": 100}, "b": HOURLY}
    assert stage.start(jobs, max_concurrent_commands=1).run(150).hook.events() == []
    assert stage.run(20).hook.events("a") == ["overdue"]


def test_a_run_that_ends_after_a_long_suspend_is_one_incident(stage):
    stage.behaviour = lambda *_: (60, 0)
    stage.start({"a": {"schedule": "0 12 * * *"}}).run(10).suspend(26 * 3600)
    assert stage.run(100).hook.events("a") == ["overdue"] and "a slot was not done" in stage.hook.alerts[0].title
    stage.ask("retry", "a")
    assert stage.run(100).hook.events("a") == ["overdue", "recovered"]


def test_the_alert_about_the_database_does_not_wait_for_a_sender_that_does(stage):
    results(stage, "f").start({"a": HOURLY})
    while not stage.hook.tries:
        stage.run(0.005)
    stage.disk_full = True
    assert stage.run(30).hook.events() == ["failed", "daemon"]


@pytest.mark.parametrize("state", ["down", "refusing"])
def test_the_alert_about_the_database_joins_the_outbox_once_it_can(stage, state):
    stage.hook.state = state
    stage.start({}).disk_full = True
    stage.run(60).disk_full = False
    stage.run(100).crash().hook.state = "up"
    assert stage.start().run(5).hook.events() == stage.mail.events() == ["daemon", "recovered"]


@pytest.mark.usefixtures("seldom_polls")
def test_one_lost_end_ping_is_one_incident_where_runs_may_overlap(stage):
    job = HOURLY | {"ping_key": "k" * 16, "overlap": "allow", "warn_after_seconds": 600, "flap_seconds": 0}
    stage.start({"w": job}, web={}).run(1).ping("w", "start")
    for _ in range(3):
        stage.run(3595).ping("w", "start").run(5).ping("w", 0)
    assert stage.run(1).hook.events() == ["overdue", "failed", "recovered"]


def test_a_job_can_change_between_watched_and_run_here_at_any_moment(watching):
    watching.behaviour = lambda *_: (20, 75)
    watching.run(5).reload({"w": {"schedule": "*/10 * * * *"}}).run(600)
    watching.reload({"w": {"schedule": "*/10 * * * *", "ping_key": "k" * 16}}, web={}).run(100)
    assert watching.record("w") == [("missed", 1), ("cancelled", 1)] and watching.hook.events() == []
