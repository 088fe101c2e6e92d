"""Who is told, and when: quiet windows, escalation, and channels that take only some of what they are sent."""

import pytest

from quzenixd.text.formats import iso
from tests.sim.stage import at

NOON = at("2027-01-04T12:00:00")
MINUTELY = {"schedule": "* * * * *", "flap_seconds": 0}
WINDOWS = {"windows": {"night": {"from": "11:00", "to": "12:30"}}}
PAGED = {"channels": ("mail", "hook", "pager")}
ESCALATING = MINUTELY | {"escalate": {"after_seconds": 300, "notify": "pager"}}


def failing(stage, *jobs):
    stage.behaviour = lambda job, attempt: (0, int(job in jobs))
    return stage


def times(stage, receiver):
    return [round(time + stage.offset - NOON) for time, _ in receiver.messages]


@pytest.mark.parametrize("whose", ["job", "channel"])
@pytest.mark.usefixtures("seldom_polls")
def test_after_a_quiet_window_open_incidents_come_first_and_the_others_are_one_calm_summary(stage, whose):
    quiet = {"defaults": {"quiet_during": "night"}} if whose == "job" else {"quiet_mail": ["night"]}
    jobs = {"open": MINUTELY | {"remind_after_seconds": 700}, "b": MINUTELY, "c": MINUTELY}
    top = {"heartbeat_url": "http://watcher/", **WINDOWS, **quiet}
    failing(failing(stage, *jobs).start(jobs, **top).run(100), "open").run(900).stop().start().run(700)
    assert (
        not stage.mail.messages and stage.ask("status")["alerts_waiting"] == 0 and stage.pings[-1][0] > stage.now - 61
    )
    assert "waiting for a quiet window to end, until 2027-01-04 12:30:00 UTC" in stage.why("open")

    (_, opened), (_, summary) = stage.run(200).mail.messages
    assert times(stage, stage.mail) == [1800, 1800] and opened.title == "open failed on here: exit code 1"
    assert summary.title == "quzenixd on here: 2 incidents came and went in quiet hours" and not summary.urgent
    assert "b: exit code 1; recovered after 2 min" in summary.text()
    assert stage.hook.events() == [*["failed"] * 3, *["recovered"] * 2, *["reminder"] * 2]


def test_the_summary_does_not_take_a_closed_incident_for_a_recovery(stage):
    job = MINUTELY | {"quiet_during": "night"}
    failing(stage, "a").start({"a": job}, **WINDOWS).run(100).reload({"a": job | {"enabled": False}}, **WINDOWS)
    ((_, summary),) = stage.run(1800).mail.messages
    assert summary.title.endswith("1 incident came and went in quiet hours, 1 with no recovery")
    assert "a: exit code 1; closed with no success after" in summary.text()


def test_a_reload_that_removes_the_window_lets_the_alert_go(stage):
    failing(stage, "a").start({"a": MINUTELY | {"quiet_during": "night"}}, **WINDOWS).run(100)
    assert stage.reload({"a": MINUTELY}).run(1).mail.events() == ["failed"]


@pytest.mark.usefixtures("seldom_polls")
def test_an_alert_that_a_window_catches_up_with_waits_too(stage):
    stage.set_clock("2027-01-04T10:58:59")
    stage.mail.state = "down"
    failing(stage, "a").start({"a": MINUTELY}, quiet_mail=["night"], **WINDOWS).run(100).mail.state = "up"
    assert times(stage.run(6000), stage.mail) == [1800]


def test_alerts_about_the_daemon_go_to_their_own_channels_and_do_not_wait(stage):
    stage.start({}, quiet_mail=["night"], daemon_notify="mail", **WINDOWS).disk_full = True
    assert (stage.run(30).mail.events(), stage.hook.events()) == (["daemon"], [])


def test_an_incident_escalates_step_by_step_even_if_no_channel_took_it(stage):
    steps = [{"after_seconds": 600, "notify": "pager"}, {"after_seconds": 300, "notify": "hook"}]
    stage.mail.state = "down"
    failing(stage, "a").start({"a": MINUTELY | {"escalate": steps, "remind_after_seconds": 700}}, **PAGED).run(100)
    assert "Unless somebody acknowledges it, it goes to hook at 2027-01-04 12:05:00" in stage.why("a")
    failing(stage.run(150).crash().start().run(500)).run(60)
    assert (times(stage, stage.hook), times(stage, stage.pager)) == ([300, 700, 780], [600, 700, 780])
    assert stage.hook.events() == stage.pager.events() == ["escalated", "reminder", "recovered"]
    assert [(message.page, message.resolves) for _, message in stage.pager.messages] == [
        (stage.hook.alerts[0].incident, resolves) for resolves in (False, False, True)
    ]


def test_the_metrics_say_how_far_an_incident_has_escalated(stage):
    steps = [{"after_seconds": 300, "notify": "hook"}, {"after_seconds": 600, "notify": "pager"}]
    failing(stage, "a", "b").start({"a": MINUTELY | {"escalate": steps}, "b": MINUTELY}, **PAGED)
    assert [stage.run(250).metric("incident_escalations") for _ in range(3)] == [{"a": 0}, {"a": 1}, {"a": 2}]
    assert failing(stage).run(60).metric("incident_escalations") == {"a": 0}


@pytest.mark.parametrize(("verb", "given"), [("ack", {"note": "disk"}), ("pause", {"for_": "1h", "note": "disk"})])
@pytest.mark.usefixtures("seldom_polls")
def test_an_acknowledgement_or_a_pause_stops_it(stage, verb, given):
    failing(stage, "a").start({"a": ESCALATING}, **PAGED).run(100).ask(verb, "a", **given)
    assert not stage.run(3000).pager.messages and "disk" in stage.why("a")


def test_the_time_to_acknowledge_counts_from_the_end_of_the_jobs_quiet_window(stage):
    failing(stage, "a").start({"a": ESCALATING | {"quiet_during": "night"}}, **PAGED, **WINDOWS).run(2200)
    assert (times(stage, stage.mail), times(stage, stage.pager)) == ([1800], [2100])


def test_the_recovery_reaches_a_channel_that_the_job_no_longer_names(stage):
    failing(failing(stage, "a").start({"a": MINUTELY}).run(30)).reload({"a": MINUTELY | {"notify": "hook"}})
    assert stage.run(60).mail.events() == ["failed", "recovered"]


@pytest.mark.parametrize("trouble", ["refused_job", "stuck_job"])
@pytest.mark.parametrize("channel", ["mail", "hook"])
@pytest.mark.usefixtures("seldom_polls")
def test_a_message_in_trouble_holds_back_its_own_incident_and_no_other(stage, channel, trouble):
    receiver = getattr(stage, channel)
    setattr(receiver, trouble, "a")
    jobs = {"a": MINUTELY, "b": {"schedule": "20 * * * *"}}
    failing(failing(stage, "a").start(jobs).run(30), "b").run(1175)
    assert [alert.job for alert in receiver.alerts] == ["b"] and times(stage, receiver)[0] <= 1202
    setattr(receiver, trouble, None)
    assert stage.run(1300).hook.events("a") == stage.mail.events("a") == ["failed", "recovered"]


def test_a_digest_with_one_refused_alert_gets_the_others_through(stage):
    jobs = {f"job-{number}": {"schedule": "@daily"} for number in range(20)}
    stage.set_clock("2027-01-04T23:59:59")
    stage.mail.refused_job = "job-7"
    heard = {alert.job for alert in failing(stage, *jobs).start(jobs).run(4000).mail.alerts}
    assert heard == set(jobs) - {"job-7"}


def test_a_recipient_who_puts_a_mail_off_gets_it_later_and_in_order_and_delays_nobody(stage):
    stage.mail.put_off = "on-call"
    failing(failing(stage, "a").start({"a": MINUTELY}).run(30)).run(40).mail.put_off = None
    assert times(stage, stage.mail) == [0, 60] and "still waiting for mail on-call" in stage.why("a", "12:00")
    heard = stage.run(300).mail.heard_by
    assert [[alert.event for alert in heard[name]] for name in ("ops", "on-call")] == [["failed", "recovered"]] * 2


def test_a_storm_is_a_few_pages_and_each_is_resolved_with_its_last_recovery(stage):
    jobs = {f"job-{number}": MINUTELY for number in range(100)}
    failing(failing(stage, *jobs).start(jobs, channels=["pager"]).run(30), "job-99").run(60)
    pages = {message.page for _, message in stage.pager.messages}
    assert len(pages) <= 4 and sum(message.resolves for _, message in stage.pager.messages) == len(pages) - 1
    assert {message.page for _, message in failing(stage).run(60).pager.messages if message.resolves} == pages


def test_what_came_and_went_in_a_quiet_window_pages_nobody(stage):
    job = MINUTELY | {"quiet_during": "night"}
    failing(failing(stage, "a").start({"a": job}, **PAGED, **WINDOWS).run(30)).run(2000)
    assert len(stage.mail.messages) == 1 and not stage.pager.messages


@pytest.mark.parametrize("outage", [2.1, 2.6])
def test_a_failure_that_is_noted_after_the_clock_was_set_back_drops_and_delays_nothing(stage, outage):
    stage.mail.state = "down"
    failing(stage, "a").start({"a": {"schedule": "@hourly"}})
    while len(stage.mail.tries) < 4:
        stage.run(0.01)
    stage.disk_full = True
    stage.run(1).offset -= 400 * 86400
    stage.run(outage).disk_full = False
    stage.mail.state = "up"
    assert stage.run(60).mail.events("a") == ["failed"]


def test_a_stuck_message_does_not_hold_up_a_stop(stage):
    stage.mail.stuck_job = "a"
    began = failing(stage, "a").start({"a": MINUTELY}).run(5).now
    assert stage.stop().now - began < 6
    stage.mail.stuck_job = None
    assert stage.start().run(1).mail.events() == ["failed"]


def test_messages_that_time_out_make_no_room_for_more_than_ten_a_minute(stage):
    stage.mail.stuck_job = "a"
    jobs = {f"job-{number}": {"schedule": f"@at {iso(NOON + 50 + number)}"} for number in range(70)}
    results_of_a = iter([1, 0, 1, 0, 1, 0])  # three incidents
    stage.behaviour = lambda job, _: (0, next(results_of_a, 0) if job == "a" else 1)
    stage.start(jobs | {"a": {"schedule": "@every 1s", "flap_seconds": 0}}).run(40).mail.stuck_job = None
    sent = times(stage.run(150), stage.mail)
    assert min(eleventh - first for first, eleventh in zip(sent, sent[10:], strict=False)) >= 60


def test_many_messages_that_keep_failing_hold_up_no_other_for_long(stage):
    stage.hook.state = "down"
    jobs = {f"job-{number}": MINUTELY for number in range(9)} | {"late": {"schedule": "20 * * * *"}}
    failing(stage, *jobs).start(jobs).run(1201).hook.state = "up"
    assert "late" in [alert.job for alert in stage.run(12).hook.alerts]


def test_the_alert_about_the_database_reaches_a_recipient_who_put_it_off(stage):
    stage.mail.put_off = "on-call"
    stage.start({}).disk_full = True
    stage.run(60).mail.put_off = None
    assert [len(stage.run(70).mail.heard_by[name]) for name in ("ops", "on-call")] == [1, 1]


def test_the_alerts_of_a_removed_channel_do_not_follow_the_recovery_elsewhere(stage):
    stage.pager.state = "down"
    failing(failing(stage, "a").start({"a": ESCALATING}, **PAGED).run(400)).run(60).reload({"a": MINUTELY})
    assert stage.run(60).mail.events() == ["failed", "recovered"]


@pytest.mark.usefixtures("seldom_polls")
def test_a_dead_channel_with_quiet_nights_loses_its_backlog_after_a_week_too(stage):
    stage.mail.state = "down"
    job = {"schedule": "0 12 4 1 *", "remind_after_seconds": 0}
    failing(stage, "a").start({"a": job}, quiet_mail=["night"], **WINDOWS).run(9000).suspend(8 * 86400)
    assert stage.run(400).query("SELECT state FROM deliveries WHERE channel = 'mail'")[0][0] == "dropped"
