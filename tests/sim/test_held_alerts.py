"""A quiet window holds an alert for as long as it should, and never for ever."""

from dataclasses import replace

import pytest

from quzenixd.cli.wrapped_run import Call
from quzenixd.core.model.job_state import FOREVER
from quzenixd.scheduler.environment import Role
from tests.sim.stage import at

DAY = 86400
HOURLY = {"schedule": "@hourly", "flap_seconds": 0}
NIGHT = {"windows": {"night": {"from": "22:00", "to": "07:00"}}}
LUNCH = {"windows": {"lunch": {"from": "11:00", "to": "14:30"}}}
HOLIDAY = {"windows": {"holiday": {"from": "2027-01-01 00:00", "to": "2027-02-01 00:00"}}}


def exit_with(stage, code):
    stage.behaviour = lambda job, attempt: (0, code)
    return stage


def wrap(stage, when, **top):
    """One call of a wrapped command, with no daemon."""
    stage.set_clock(when)
    config = stage.configure({"w": {"schedule": "@manual"}}, **top).config
    call = Call(config.jobs["w"])
    role = Role(recovers=frozenset("w"), sends_backlog=True, on_commit=call.observe)

    async def once():
        process = stage.new_process(replace(config), role)
        await process.engine.start()
        await call.run(process.engine, readdress=True)
        await process.engine.stop(0)
        await stage.kill(process)

    stage.wait(once())
    return stage


@pytest.mark.parametrize("restart", [False, True])
def test_an_alert_goes_out_after_seven_days_with_what_has_happened_since(stage, restart):
    job = {"schedule": "0 12 4,6 1 *", "quiet_during": "holiday", "remind_after_seconds": 0, "catch_up_seconds": "2d"}
    exit_with(stage, 1).start({"a": job}, **HOLIDAY).run(60).suspend(2 * DAY)
    exit_with(stage, 0).run(60).suspend(5 * DAY - 600)
    if restart:
        stage.stop().start()
    assert stage.run(400).hook.events("a") == []
    assert stage.run(200).hook.events("a") == stage.mail.events("a") == ["failed", "recovered"]


def test_later_news_of_an_alert_that_went_out_after_seven_days_waits_again(stage):
    job = {"schedule": "0 12 4 1 *", "quiet_during": "holiday", "remind_after_seconds": "3d"}
    exit_with(stage, 1).start({"a": job}, **HOLIDAY).run(60)
    for _ in range(10):
        stage.suspend(DAY - 60)
        stage.stop().start().run(60)
    assert stage.hook.events("a") == ["failed", "reminder", "reminder"]
    assert stage.engine.health.problem() is None


def test_with_no_daemon_the_next_call_sends_what_has_waited_for_a_whole_window(stage):
    top = {"quiet_mail": ["night"], **NIGHT}
    wrap(exit_with(stage, 1), "2027-01-05T03:00:00", **top)
    assert wrap(stage, "2027-01-05T04:00:00", **top).mail.events() == []
    assert wrap(stage, "2027-01-06T03:00:00", **top).mail.events() == ["failed"]


def test_a_daemon_that_starts_in_the_next_window_waits_for_its_end(stage):
    stage.set_clock("2027-01-05T02:59:59")
    exit_with(stage, 1).start({"a": {"schedule": "0 3 5 1 *"}}, quiet_mail=["night"], **NIGHT).run(60).stop()
    stage.set_clock("2027-01-06T06:50:00")
    assert stage.start().run(500).mail.events("a") == []
    assert stage.run(200).mail.events("a") == ["failed"]


@pytest.mark.parametrize("change", ["removed", "renamed", "removed with its channel", "removed while down"])
def test_an_alert_stays_held_when_its_job_goes(stage, change):
    job = HOURLY | {"quiet_during": "lunch"}
    exit_with(stage, 1).start({"a": job | {"notify": "mail" if "channel" in change else "hook"}}, **LUNCH).run(60)
    exit_with(stage, 0)
    if change == "removed while down":
        stage.stop().start({}, **LUNCH)
    else:
        stage.reload({"b": job} if change == "renamed" else {}, channels=["hook"], **LUNCH)
    stage.suspend(at("2027-01-04T14:29:00") - stage.now)
    assert stage.run(50).hook.events("a") == []
    assert stage.run(20).hook.events("a")[0] == "failed"


def test_an_endless_hold_that_an_earlier_release_stored_ends_too(stage):
    exit_with(stage, 1).start({"a": HOURLY | {"quiet_during": "holiday"}}, **HOLIDAY).run(60).stop()
    stage.query("UPDATE deliveries SET quiet_until = ?", FOREVER)
    stage.suspend(7 * DAY)
    assert stage.start({}).run(10).hook.events("a")[0] == "failed"


def test_a_reload_that_shortens_a_window_shortens_the_hold(stage):
    jobs = {"a": HOURLY | {"quiet_during": "lunch"}}
    exit_with(stage, 1).start(jobs, **LUNCH).run(60).reload(jobs, windows={"lunch": {"from": "11:00", "to": "12:05"}})
    assert stage.run(230).hook.events() == []
    assert stage.run(20).hook.events() == ["failed"]


def test_a_reload_with_many_held_alerts_delays_no_new_one(stage):
    jobs = {f"held-{number}": HOURLY | {"quiet_during": "lunch"} for number in range(100)} | {
        "new": {"schedule": "@yearly"}
    }
    exit_with(stage, 1).start(jobs, **LUNCH).run(30).disk_seconds = 0.01  # so a commit for each would take seconds
    stage.reload(jobs, **LUNCH).ask("start", "new")
    assert [alert.job for alert in stage.run(1).hook.alerts] == ["new"]
