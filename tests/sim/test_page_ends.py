"""Whatever opens a page, something resolves it."""

import pytest
from msgspec.structs import replace

from quzenixd.core.model.runs import Attempt
from quzenixd.text.daemon_alerts import config_rejected
from tests.sim import attempts
from tests.sim.test_held_alerts import wrap

DAY = 86400
PAGED = {"channels": ("pager",)}
ONCE = {"schedule": "0 12 4 1 *", "flap_seconds": 0, "remind_after_seconds": 0}
MINUTELY = ONCE | {"schedule": "* * * * *"}


@pytest.fixture(autouse=True)
def attempts_keep_their_warning(monkeypatch):
    outcome = attempts.Started.outcome
    monkeypatch.setattr(attempts.Started, "outcome", lambda seen: replace(outcome(seen), warning=seen.result.warning))


def open_pages(stage):
    latest = {message.page or message.id: message for _, message in stage.pager.messages}
    return [message.title for message in latest.values() if not message.resolves]


def failing(stage, *jobs):
    stage.behaviour = lambda job, attempt: (0, int(job in jobs))
    return stage


def with_a_warning():
    return Attempt("success", 1, warning=1)


def warning(stage):
    """Every job but `last` ends with a warning, and that one fails."""
    stage.behaviour = lambda job, _: (0, 1 if job == "last" else with_a_warning())
    return stage


def later(stage, seconds):
    stage.suspend(seconds)
    return stage.run(700)


def a_warning(stage):
    warning(stage).start({"a": ONCE}, **PAGED)


def a_failed_rerun(stage):
    failing(stage.start({"a": ONCE}, **PAGED).run(5), "a").ask("rerun", "a", at="12:00")


def a_failure_of_a_removed_job(stage):
    stage.behaviour = lambda *_: (10, 1)
    stage.start({"a": ONCE}, **PAGED).run(2).reload({}, **PAGED)


def a_failure_of_a_forgotten_job(stage):
    a_failure_of_a_removed_job(stage)
    stage.run(20).ask("forget", "a")


def lost_slots(stage):
    stage.start({"a": {"schedule": "* 12 4 1 *", "grace_seconds": 120}}, **PAGED).run(5).stop().suspend(1200)
    stage.start().run(2500)


def a_wrong_clock(stage):
    stage.start({"a": ONCE}, **PAGED).run(5).offset -= 30 * DAY


def a_restore(stage):
    restore = stage.start({"a": ONCE}, **PAGED).back_up()
    stage.run(5).stop()
    restore()
    stage.start()


def a_storm_of_warnings(stage):
    jobs = {f"job-{number}": ONCE for number in range(30)}
    warning(stage).start(jobs, **PAGED)


ONE_OFFS = [
    a_warning,
    a_failed_rerun,
    a_failure_of_a_removed_job,
    a_failure_of_a_forgotten_job,
    lost_slots,
    a_wrong_clock,
    a_restore,
    a_storm_of_warnings,
]


@pytest.mark.parametrize("provoke", ONE_OFFS)
@pytest.mark.usefixtures("seldom_polls")
def test_a_page_of_no_incident_is_resolved_once_after_a_day(stage, provoke):
    provoke(stage)
    opened = open_pages(stage.run(60))
    assert opened and open_pages(later(stage, DAY - 7200)) == opened
    assert not open_pages(later(stage.crash().start(), 7200))
    assert sum(message.resolves for _, message in later(stage, DAY).pager.messages) == len(opened)


def test_with_no_daemon_a_call_of_wrap_resolves_it(stage):
    assert open_pages(wrap(warning(stage), "2027-01-04T12:00:00", **PAGED))
    assert not open_pages(wrap(stage, "2027-01-05T13:00:00", **PAGED))


def test_a_page_that_also_has_an_incident_waits_for_that(stage):
    jobs = {f"job-{number}": ONCE for number in range(10)} | {"last": ONCE}
    later(warning(stage).start(jobs, **PAGED).run(60), DAY)
    (title,) = open_pages(stage)
    assert "last failed" in title and "with a warning" in title
    failing(stage).ask("retry", "last")
    assert not open_pages(stage.run(5))


@pytest.mark.usefixtures("seldom_polls")
def test_many_later_alerts_do_not_prune_the_record_of_a_page(stage):
    job = {"schedule": "* 12-15 4 1 *"}
    stage.behaviour = lambda *_: (0, with_a_warning() if len(stage.starts) % 2 else 0)
    assert len(open_pages(stage.start({"a": job}, **PAGED).run(4 * 3600))) == 120
    assert not open_pages(later(stage, DAY).run(900))


@pytest.mark.usefixtures("seldom_polls")
def test_many_withdrawn_reminders_do_not_cost_the_recovery(stage):
    job = MINUTELY | {"remind_every_failures": 1}
    failing(stage, "a").start({"a": job}, **PAGED).run(30).pager.state = "down"
    failing(stage.run(110 * 60)).run(60).pager.state = "up"
    assert not open_pages(stage.run(600))


def test_a_pager_that_was_down_for_a_week_still_gets_the_end(stage):
    failing(stage, "a").start({"a": ONCE}, channels=("pager", "hook")).run(5).pager.state = "down"
    failing(stage).ask("retry", "a")
    later(stage.run(5), 8 * DAY).pager.state = "up"
    assert not open_pages(stage.run(600))


def test_recoveries_of_one_page_that_are_sent_side_by_side_resolve_it(stage):
    jobs = {f"job-{number}": ONCE for number in range(10)}
    failing(stage, *jobs).start(jobs, **PAGED).run(30)
    stage.pager.stuck_job = "job-8"
    for name in jobs:
        failing(stage).ask("retry", name)
        stage.run(3)
    assert not open_pages(stage)


def test_the_end_of_an_outage_goes_to_those_who_were_told_of_it(stage):
    channels = {"channels": ("pager", "hook")}
    stage.start({}, **channels).disk_full = True
    stage.run(60).reload({}, daemon_notify="hook", **channels).disk_full = False
    assert stage.pager.messages and not open_pages(stage.run(60))


def test_an_outage_that_the_pager_missed_does_not_cost_the_next_one_its_end(stage):
    stage.start({}, channels=("pager", "hook")).pager.state = "down"
    for _ in range(2):
        stage.disk_full = True
        stage.run(60).disk_full = False
        later(stage.run(60), 8 * DAY).pager.state = "up"
        stage.run(600)
    assert not open_pages(stage)


@pytest.mark.usefixtures("seldom_polls")
def test_the_alerts_about_a_node_that_never_comes_back_end_after_a_week(stage):
    stage.shared, top = True, {"lock_timeout_seconds": 60, **PAGED}
    incidents = stage.start({}, node="a", **top).start({}, node="b", **top).engine.alerter.incidents
    stage.wait(incidents.begin(incidents.of_this_node("config"), config_rejected("a typo")))
    assert len(open_pages(later(stage.run(5).crash().run(100), 6 * DAY))) == 2
    assert not open_pages(later(stage, DAY))


def test_a_test_alert_resolves_its_own_page(stage):
    stage.start({}, channels=("pager", "hook")).ask("test-alert")
    assert (len(stage.pager.messages), len(stage.hook.messages), open_pages(stage)) == (2, 1, [])
