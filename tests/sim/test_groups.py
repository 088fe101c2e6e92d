"""One outage is one story."""

from itertools import pairwise

import pytest

from quzenixd.core.model.runs import Attempt
from quzenixd.text.formats import iso
from tests.sim.stage import at

NOON, HOUR = at("2027-01-04T12:00:00"), 3600
DOWN, WELL = Attempt("http_status", status=503), Attempt("success", status=200)


def once(second, **keys):
    return {"schedule": f"@at {iso(NOON + second)}", "remind_after_seconds": 0} | keys


def in_turn(count, every, **keys):
    return {f"job-{number}": once(number * every, alert_group="shop", **keys) for number in range(count)}


def failing(stage):
    stage.behaviour = lambda *_: (0, 1)
    return stage


def heard(stage, receiver):
    """Each message as its second and how many alerts it has."""
    return [(round(time + stage.offset - NOON), len(message.alerts)) for time, message in receiver.messages]


@pytest.mark.usefixtures("seldom_polls")
def test_200_hourly_jobs_that_lose_their_backend_for_three_hours_are_at_most_20_messages(stage):
    def behave(job, _):
        if job == "other":
            return 0, 1
        return 0, DOWN if stage.now < NOON + 3 * HOUR else WELL

    names = [f"tenant-{number}" for number in range(200)]
    jobs = {name: {"schedule": "H * * * *", "url": f"http://backend.test/{name}", "max_retries": 0} for name in names}
    stage.behaviour, stage.longest_sleep = behave, 60
    stage.start(jobs | {"other": once(1500)}).run(1800).stop().start().run(4 * HOUR - 1700)

    messages = [message for _, message in stage.mail.messages]
    assert len(messages) <= 20
    for event in ("failed", "recovered"):
        assert {alert.job for alert in stage.mail.alerts if alert.event == event} >= set(names)
    assert all(alert.job in message.text() + message.title for message in messages for alert in message.alerts)
    assert [time + stage.offset - NOON for time, each in stage.mail.messages if "other" in each.title] == [
        pytest.approx(1500, abs=1)
    ]
    assert "200 incidents, and all are over" in messages[-1].text()
    assert stage.mail.messages[-1][0] + stage.offset - messages[-1].alerts[-1].raised_at < 1

    digest = messages[6]
    assert "so far" in digest.title and digest.alerts[0].output in digest.text_within(1000)
    assert len(stage.hook.messages) == 401 and all(a.seq < b.seq for a, b in pairwise(stage.hook.alerts))


@pytest.mark.parametrize("setting", ["alone", "crashing", "on two nodes"])
def test_three_incidents_are_told_at_once_and_then_the_gap_doubles(stage, setting):
    jobs, stage.shared = in_turn(12, 20), setting == "on two nodes"
    failing(stage).start(jobs)
    if stage.shared:
        stage.start(jobs, node="there")
    stage.run(130)
    assert stage.ask("status")["alerts_waiting"] == 0 and "next digest of its group" in stage.why("job-6")
    if setting == "crashing":
        stage.crash().start()
    times = heard(stage.run(350), stage.mail)
    assert [time for time, _ in times[:5]] == [0, 20, 40, 100, 220] and sum(count for _, count in times) == 12
    assert [time for time, _ in heard(stage, stage.hook)] == list(range(0, 240, 20))


def test_the_gap_stops_at_an_hour_and_health_holds_meanwhile(stage):
    stage.longest_sleep = 10
    failing(stage).start(in_turn(40, 400), heartbeat_url="http://watcher/", heartbeat_seconds=300).run(16_000)
    assert max(b - a for (a, _), (b, _) in pairwise(heard(stage, stage.mail))) == HOUR
    assert max(b - a for (a, _), (b, _) in pairwise(stage.pings)) < 310


def test_a_group_starts_afresh_after_an_hour_with_no_new_incident(stage):
    later = {f"late-{number}": once(HOUR + 100 + 10 * number, alert_group="shop") for number in range(4)}
    times = heard(failing(stage).start(in_turn(5, 10) | later).run(HOUR + 300), stage.mail)
    assert times == [(0, 1), (10, 1), (20, 1), (80, 2), (3700, 1), (3710, 1), (3720, 1), (3780, 1)]


@pytest.mark.parametrize(
    ("jobs", "gathered"),
    [
        ({f"j{n}": {"url": f"http://one.test/{n}"} for n in range(5)}, 2),
        ({f"j{n}": {"url": f"http://host-{n}.test/"} for n in range(5)}, 0),
        ({"j${item}": {"for_each": list("abcde")}}, 2),
        ({f"j{n}": {} for n in range(5)}, 0),
        ({f"j{n}": {"url": f"http://host-{n // 3}.test/", "alert_group": f"g{(n + 1) // 3}"} for n in range(5)}, 2),
    ],
)
def test_what_makes_a_group(stage, jobs, gathered):
    failing(stage).start({name: once(0, max_retries=0, **keys) for name, keys in jobs.items()}).run(30)
    assert len(stage.mail.alerts) == 5 - gathered and len(stage.run(40).mail.alerts) == 5


def test_an_escalation_does_not_wait_for_the_group(stage):
    jobs = in_turn(6, 10, escalate={"after_seconds": 100, "notify": "mail"})
    assert heard(failing(stage).start(jobs).run(200), stage.mail) == [(100 + 10 * number, 1) for number in range(6)]


def test_reminders_join_digests_too(stage):
    jobs = in_turn(6, 10, remind_after_seconds=300)
    assert heard(failing(stage).start(jobs).run(500), stage.mail)[4:] == [(300, 1), (310, 1), (320, 1), (380, 3)]


def test_the_last_recovery_takes_along_what_waits_and_resolves_every_page(stage):
    jobs = {f"job-{number}": {"schedule": "@every 30s", "alert_group": "shop"} for number in range(20)}
    failing(stage).start(jobs, channels=["mail", "pager"]).run(10).behaviour = lambda *_: (0, 0)
    last = stage.run(45).mail.messages[-1][1]
    assert stage.mail.events().count("recovered") == 20 and not last.urgent and "(since recovered)" in last.text()
    pages = {message.page: message.resolves for _, message in stage.pager.messages}
    assert len(pages) <= 4 and all(pages.values())


@pytest.mark.parametrize(("channels", "paged"), [(["mail", "pager"], [0, 1, 2, 4]), (["pager"], [0, 1, 2, 3, 4])])
def test_what_ends_while_it_waits_for_a_digest_pages_only_if_no_other_channel_gets_it(stage, channels, paged):
    failing(stage).start(in_turn(5, 10), channels=channels).run(50).behaviour = lambda *_: (0, 0)
    stage.ask("retry", "job-3")
    stage.run(200)
    assert [alert.job for alert in stage.pager.alerts if alert.event == "failed"] == [f"job-{n}" for n in paged]
    first = getattr(stage, channels[0])
    assert [alert.event for alert in first.alerts if alert.job == "job-3"] == ["failed", "recovered"]
    for number in (0, 1, 2, 4):
        stage.ask("retry", f"job-{number}")
    assert all({message.page: message.resolves for _, message in stage.run(100).pager.messages}.values())


def test_a_digest_that_was_waiting_calls_a_renamed_template_by_its_new_name(stage):
    job = once(0, for_each=list("abcdef"))
    failing(stage).start({"old-${item}": job}).run(30)
    stage.reload({"new-${item}": job | {"renamed_from": "old-${item}"}}).run(120)
    _, digest = stage.mail.messages[-1]
    assert [(each.group, each.so_far) for each in digest.updates.tallies] == [("the jobs new-${item}", 6)]
