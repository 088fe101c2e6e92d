"""What should tell a person is watched too: the channels, the heartbeat and the ping URLs."""

import pytest

from tests.sim.test_held_alerts import exit_with, wrap

MINUTELY = {"schedule": "* * * * *"}
ONCE = {"schedule": "0 12 4 1 *", "remind_after_seconds": 0}
HEARTBEAT = {"heartbeat_url": "http://watcher/beat"}


@pytest.fixture(autouse=True)
def few_turns(stage):
    stage.longest_sleep = 10


def about_daemon(receiver):
    return [alert.cause for alert in receiver.alerts if alert.event == "daemon"]


def concerns(stage):
    return stage.ask("status")["concerns"]


def test_with_no_channel_an_open_incident_stops_the_heartbeat_until_somebody_knows(stage):
    exit_with(stage, 1).start({"a": ONCE}, channels=(), **HEARTBEAT).run(890)
    assert stage.engine.health.problem() is None
    assert "a has an incident, and there is no channel" in stage.run(20).engine.health.problem()
    beats = len(stage.pings)
    assert len(stage.run(130).pings) == beats

    stage.ask("ack", "a")
    assert stage.run(70).engine.health.problem() is None and len(stage.pings) > beats


@pytest.mark.parametrize(
    "top",
    [
        {"defaults": {"notify": []}},
        {"defaults": {"quiet_during": "day"}, "windows": {"day": {"from": "08:00", "to": "20:00"}}},
    ],
)
def test_an_incident_is_not_unheard_if_the_log_is_enough_or_while_the_job_is_quiet(stage, top):
    exit_with(stage, 1).start({"a": ONCE}, channels=(), **top).run(60).suspend(3600)
    assert stage.run(60).status("a")["incident"] and stage.engine.health.problem() is None


def test_a_channel_that_keeps_failing_is_told_once_on_the_others_and_again_only_after_it_has_worked(stage):
    stage.hook.state = "down"
    assert about_daemon(exit_with(stage, 1).start({"a": ONCE}).run(850).mail) == []
    assert about_daemon(stage.run(500).mail) == ["the channel hook keeps failing"]
    stage.crash().start().run(400).stop().start().run(400).hook.state = "up"
    assert stage.run(310).hook.events() == ["failed"] and len(about_daemon(stage.mail)) == 1

    stage.hook.state = "down"
    assert len(about_daemon(stage.reload({"a": ONCE, "b": MINUTELY}).run(1400).mail)) == 2


def test_it_is_told_although_daemon_notify_names_only_the_channel_that_fails(stage):
    stage.hook.state = "refusing"
    exit_with(stage, 1).start({"a": ONCE}, daemon_notify="hook").run(2000)
    assert about_daemon(stage.mail) == ["the channel hook keeps failing"]


def test_one_message_that_a_channel_never_takes_is_one_alert_however_many_others_pass(stage):
    stage.hook.refused_job = "a"
    others = {f"at-{hour}": {"schedule": f"30 {hour} * * *"} for hour in (12, 14, 16)}
    exit_with(stage, 1).start({"a": ONCE, **others})
    for _ in range(10):
        stage.run(70).suspend(1730)
    assert len(stage.hook.events()) == 3 and about_daemon(stage.mail) == ["the channel hook keeps failing"]


def test_with_no_daemon_the_second_night_tells_of_the_channel_and_the_ping(stage):
    stage.hook.state, stage.ping_error = "down", "HTTP 404"
    top = {"defaults": {"ping_fail_url": "http://watcher/{job}/fail"}}
    assert about_daemon(wrap(exit_with(stage, 1), "2027-01-05T03:00:00", **top).mail) == []
    for day in (6, 7):
        wrap(stage, f"2027-01-0{day}T03:00:00", **top)
        assert sorted(about_daemon(stage.mail)) == ["the channel hook keeps failing", "the pings of w keep failing"]


def test_a_mistyped_heartbeat_is_a_concern_and_one_alert_until_it_is_put_right(stage):
    stage.ping_error = "HTTP 404"
    assert concerns(stage.start({"a": MINUTELY}, **HEARTBEAT).run(10)) == ["The heartbeat is failing: HTTP 404"]
    assert stage.ask("status")["headline"] != "All is well"
    stage.run(500).stop().start().run(500).crash().start().run(1000)
    assert about_daemon(stage.mail) == about_daemon(stage.hook) == ["the heartbeat keeps failing"]

    stage.ping_error = None
    assert concerns(stage.reload({"a": MINUTELY}, heartbeat_url="http://watcher/right").run(5)) == []


def test_a_short_outage_of_the_monitor_is_no_alert(stage):
    stage.start({"a": MINUTELY | {"ping_url": "http://watcher/a"}}, **HEARTBEAT)
    for _ in range(2):
        stage.ping_error = "HTTP 502"
        assert len(concerns(stage.run(600))) == 2
        stage.ping_error = None
        assert concerns(stage.run(130)) == []
    assert about_daemon(stage.mail) == []


def test_hundreds_of_jobs_with_one_dead_ping_host_are_one_alert(stage):
    stage.ping_error = "connection refused"
    jobs = {f"job-{number}": {"schedule": f"{number % 30},{number % 30 + 30} * * * *"} for number in range(200)}
    stage.start(jobs, defaults={"ping_url": "http://watcher/{job}"}).run(3700)
    assert about_daemon(stage.mail) == ["the pings of 200 jobs keep failing"]
    assert concerns(stage) == [
        "The pings of job-0, job-1, job-10, job-100, job-101 and 195 more are failing: connection refused"
    ]
    assert concerns(stage.reload(jobs).run(2)) == []


def test_a_ping_that_was_last_sent_in_an_earlier_outage_does_not_hide_the_next(stage):
    pings = {"ping_start_url": "http://watcher/{job}/start", "ping_fail_url": "http://watcher/{job}/fail"}
    stage.ping_error = "HTTP 502"
    exit_with(stage, 1).start({"a": MINUTELY}, defaults=pings).run(1000).ping_error = None
    exit_with(stage, 0).run(200).ping_error = "HTTP 502"
    assert about_daemon(stage.run(1000).mail) == ["the pings of a keep failing"] * 2


def test_several_nodes_tell_it_once(stage):
    stage.shared, stage.ping_error, stage.hook.state = True, "HTTP 404", "down"
    for node in ("a", "b"):
        exit_with(stage, 1).start({"job": ONCE}, node=node, **HEARTBEAT)
    stage.run(10).query("UPDATE failing_endpoints SET since = since - 900")
    told = about_daemon(stage.run(130).mail)
    assert sorted(told) == ["the channel hook keeps failing", "the heartbeat keeps failing"]
    assert sum("The heartbeat of" in concern for concern in concerns(stage)) == 2


@pytest.mark.parametrize(("seconds", "concern"), [(150, "a (63%)"), (110, None)])
@pytest.mark.parametrize("start", ["11:59:59", "23:49:59"])
def test_a_job_that_skips_over_half_of_its_slots_behind_itself_is_a_concern(stage, start, seconds, concern):
    stage.set_clock(f"2027-01-04T{start}")
    stage.behaviour = lambda job, attempt: (seconds, 0)
    status = stage.start({"a": MINUTELY}).run(18 * 60 + 10).ask("status")
    assert [job["name"] for job in status["jobs"]] == ["a"]
    if concern:
        assert status["concerns"][0].endswith(f"was still busy: {concern}.") and status["headline"] != "All is well"
    else:
        assert status["concerns"] == []


def test_a_bad_quarter_of_an_hour_in_a_good_day_is_no_concern_even_after_midnight(stage):
    stage.set_clock("2027-01-04T22:59:59")
    stage.start({"a": MINUTELY}).run(3600).behaviour = lambda job, attempt: (290, 0)
    assert concerns(stage.run(900)) == [] and "it has lost" in stage.status("a")["notes"][0]
