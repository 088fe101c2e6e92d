"""The ledger: a slot that was not done reaches a person, unless the operator has excused it."""

import re
import shlex
from dataclasses import replace

import pytest

from quzenixd.cli.wrapped_run import Call
from quzenixd.core.model.alerts import LostSlots
from quzenixd.errors import Refused
from quzenixd.scheduler.environment import Role
from quzenixd.text import lost_slots
from quzenixd.text.alerts import Sender
from tests.sim.stage import at

NOON = at("2027-01-04T12:00:00")
NIGHTLY = {"schedule": "30 2 * * *"}
HOURLY = {"schedule": "@hourly"}


def begin(stage, config, role):
    """A process that is no daemon."""

    async def started():
        process = stage.new_process(config, role)
        await process.engine.start()
        return process

    return stage.wait(started())


def stop_until(stage, time):
    stage.stop()
    stage.suspend(at(time) - stage.now)
    return stage


def test_jobs_that_run_again_after_two_nights_off_give_one_calm_message_with_a_rerun_that_works(stage):
    jobs = {f"job-{number}": NIGHTLY for number in range(600)} | {"private": NIGHTLY | {"notify": "mail"}}
    stop_until(stage.start(jobs).run(5), "2027-01-06T03:00:00").start().run(120)
    ((_, message),), (alert,) = stage.mail.messages, stage.hook.alerts
    assert message.title == "quzenixd on here: 601 jobs lost 601 slots" and not message.urgent
    assert alert.event == "missed" and "private" not in alert.text
    assert "job-7: the slot of 2027-01-05 02:30:00 UTC: the daemon was stopped" in alert.text
    _, _, job, _, first, _, last = shlex.split(re.search(r"quzenixd rerun job-7 .*", alert.text)[0])
    stage.ask("rerun", job, from_=first, to=last)
    assert stage.run(5).starts[-1].slot == at("2027-01-05T02:30:00")


def test_that_message_survives_a_crash_and_waits_for_the_jobs_quiet_window(stage):
    top = {"windows": {"night": {"from": "22:00", "to": "07:00"}}}
    stop_until(stage.start({"a": NIGHTLY | {"quiet_during": "night"}}, **top).run(5), "2027-01-06T03:00:00")
    assert not stage.start().run(1).crash().start().run(120).hook.alerts
    stage.suspend(4 * 3600)
    assert stage.run(120).hook.events() == ["missed"]


def test_that_message_goes_out_when_the_window_ends(stage):
    top = {"windows": {"night": {"from": "22:00", "to": "03:05"}}}
    stop_until(stage.start({"a": NIGHTLY | {"quiet_during": "night"}}, **top).run(5), "2027-01-06T03:00:00")
    assert not stage.start().run(299).hook.alerts and stage.run(3).hook.events() == ["missed"]


def test_slots_that_a_later_start_makes_up_for_within_the_grace_are_no_news(stage):
    assert not stage.start({"a": {"schedule": "* * * * *"}}).run(5).stop().run(600).start().run(4000).hook.alerts


def test_a_short_pause_during_a_downtime_excuses_only_its_own_slots(stage):
    stop_until(stage.start({"a": NIGHTLY}).run(5), "2027-01-05T09:00:00")
    stage.process = begin(stage, stage.config, Role())
    stage.ask("pause", "a", for_="5m")
    assert stage.stop().run(600).start().run(60).hook.events() == ["overdue"]


@pytest.mark.parametrize(
    ("jobs", "event"),
    [({"a": {"schedule": "45 2 * * *"}}, "overdue"), ({}, "missed"), ({"a": NIGHTLY | {"enabled": False}}, "missed")],
    ids=["another schedule", "removed", "disabled"],
)
def test_a_change_of_the_config_excuses_no_slot_before_it(stage, jobs, event):
    stop_until(stage.start({"a": NIGHTLY | {"notify": "hook"}}).run(5), "2027-01-05T09:00:00").start(jobs).run(60)
    assert stage.hook.events() == [event] and "2027-01-05 02:30" in stage.hook.alerts[0].text
    assert event == "overdue" or jobs or not stage.mail.alerts


def test_retry_runs_the_slot_that_was_missed_and_a_second_one_starts_nothing(stage):
    stop_until(stage.start({"a": NIGHTLY}).run(5), "2027-01-05T09:00:00").start().run(60).ask("retry", "a")
    with pytest.raises(Refused, match="nothing to retry"):
        stage.run(5).ask("retry", "a")
    assert [seen.slot for seen in stage.starts] == [at("2027-01-05T02:30:00")]
    assert stage.hook.events() == ["overdue", "recovered"]


def test_retry_only_closes_the_incident_of_a_slot_that_a_rerun_has_mended(stage):
    stage.behaviour = lambda *_: (1, int(not stage.starts))
    stage.start({"a": HOURLY}).run(5).ask("rerun", "a", at="12:00")
    assert stage.run(5).ask("retry", "a")["run_id"] is None
    assert len(stage.run(5).starts) == 2 and stage.hook.events() == ["failed", "recovered"]
    assert stage.status("a")["state"] != "failed"


@pytest.mark.parametrize("how", ["reload", "restart"])
@pytest.mark.parametrize("exit_code", [0, 1, 75])
def test_a_job_that_is_replaced_while_it_runs_is_told_of_and_its_child_gets_a_record(stage, how, exit_code):
    stage.behaviour = lambda *_: (100, exit_code)
    own = {"notify": "hook"}
    stage.start({"dump": HOURLY | own, "copy": {"after": "dump"} | own}).run(5)
    jobs = {"backup": HOURLY, "copy": {"after": "backup", "grace_seconds": 200} | own}
    if how == "reload":
        stage.reload(jobs)
    else:
        stage.stop(leaving=True).start(jobs)
    assert stage.run(300).record("copy") == [("skipped", 1)] and not stage.mail.alerts
    assert [(alert.job, alert.event) for alert in stage.hook.alerts] == [
        ("dump", "failed") if exit_code else ("copy", "overdue")
    ]


def test_the_incident_of_a_removed_job_gets_an_end_that_resolves_the_page(stage):
    stage.behaviour = lambda *_: (0, 1)
    channels = ("mail", "hook", "pager")
    stage.start({"a": HOURLY | {"notify": "pager"}}, channels=channels).run(5).reload({}, channels=channels).run(5)
    (_, opening), (_, closing) = stage.pager.messages
    assert closing.resolves and closing.page == opening.page and not closing.urgent and not stage.hook.alerts


def call_wrap(stage, name):
    job = replace(stage.config.template, name=name, enabled=True)
    call, config = Call(job), replace(stage.config, jobs={name: job})
    process = begin(stage, config, Role(recovers=frozenset([name]), sends_backlog=True, on_commit=call.observe))
    code = stage.wait(call.run(process.engine, readdress=False))
    stage.stop(process=process)
    return code


def test_wrap_skips_a_call_in_a_window(stage):
    stage.configure({}, defaults={"skip_during": "noon"}, windows={"noon": {"from": "11:00", "to": "13:00"}})
    assert call_wrap(stage, "w") == 0 and not stage.starts and stage.now < NOON + 60


def test_no_rerun_is_advised_for_a_lost_call_of_wrap_since_only_its_caller_has_the_command(stage):
    job = replace(stage.configure({}).config.template, name="w", enabled=True)
    sender = Sender("here", "", None)
    alert = lost_slots.compose([LostSlots("w", 1, NOON, NOON, "", NOON, NOON, None)], [job], "id", sender, NOON)
    assert "w: the slot of" in alert.text and "rerun" not in alert.text


def test_a_daemon_escalates_a_wrapped_jobs_incident_on_time(stage):
    stage.behaviour = lambda *_: (0, 1)
    stage.start({}, defaults={"escalate": {"after_seconds": 600, "notify": "hook"}})
    assert call_wrap(stage, "w") == 1 and not stage.run(590).hook.alerts
    assert stage.run(20).hook.events() == ["escalated"]


def test_a_daemon_tells_on_time_that_a_wrapped_jobs_success_is_too_old(stage):
    stage.start({}, defaults={"notify": "hook", "max_age_seconds": 600})
    assert call_wrap(stage, "w") == 0 and not stage.run(590).hook.alerts
    (alert,) = stage.run(20).hook.alerts
    assert alert.event == "overdue" and "definition" not in alert.text
    call_wrap(stage, "w")
    assert stage.run(5).hook.events() == ["overdue", "recovered"]


def test_a_reload_gives_a_wrapped_job_its_new_age(stage):
    call_wrap(stage.start({}, defaults={"notify": "hook"}), "w")
    stage.run(60).reload({}, defaults={"notify": "hook", "max_age_seconds": 600})
    assert stage.run(560).hook.events() == ["overdue"]


def test_a_daemon_sends_the_recovery_of_a_flapping_wrapped_job_on_time(stage):
    stage.start({}, defaults={"notify": "hook", "flap_seconds": 600})
    for exit_code in (1, 0, 1, 0):
        stage.behaviour = lambda *_, exit_code=exit_code: (0, exit_code)
        call_wrap(stage, "w")
    assert stage.run(500).hook.events() == ["failed", "recovered", "failed"]
    assert stage.run(120).hook.events()[3:] == ["recovered"]


@pytest.mark.parametrize(("seconds", "events"), [(0, ["failed", "closed"]), (60, ["failed"])])
def test_what_is_told_of_a_removed_job_waits_for_the_end_of_its_quiet_window(stage, seconds, events):
    windows = {"lunch": {"from": "12:00:30", "to": "12:30"}}
    stage.behaviour = lambda *_: (seconds, 1)
    told = stage.start({"a": HOURLY | {"quiet_during": "lunch"}}, windows=windows).run(40).hook.events()
    assert stage.reload({}, windows=windows).run(1700).hook.events() == told
    assert stage.run(100).hook.events() == events


@pytest.mark.parametrize(("own", "events"), [("night", []), ([], ["missed"])])
def test_the_windows_that_a_removed_job_had_say_which_of_its_slots_were_lost(stage, own, events):
    top = {"windows": {"night": {"days": "tue"}}, "defaults": {"skip_during": [] if own else "night"}}
    stop_until(stage.start({"a": NIGHTLY | {"skip_during": own}}, **top).run(5), "2027-01-05T09:00:00")
    assert stage.start({}, **top).run(120).hook.events() == events


@pytest.mark.parametrize("keys", [{}, {"max_age_seconds": 0}])
def test_slots_that_needs_keeps_skipping_are_one_incident_although_the_next_one_is_always_waiting(stage, keys):
    stage.behaviour = lambda job, _: (1, int(job == "b"))
    stage.start({"a": HOURLY | {"needs": "b"} | keys, "b": HOURLY | {"notify": []}}).run(3 * 3600 + 100)
    assert stage.hook.events() == ["overdue"]
    stage.behaviour = lambda *_: (1, 0)
    assert stage.run(3600).hook.events() == ["overdue", "recovered"]


def test_a_run_that_was_reported_as_slow_and_then_fails_is_told_again(stage):
    stage.behaviour = lambda *_: (120, 1)
    assert stage.start({"a": HOURLY | {"warn_after_seconds": 60}}).run(90).hook.events() == ["overdue"]
    assert stage.run(60).hook.events() == stage.mail.events() == ["overdue", "failed"]


@pytest.mark.parametrize(("answer", "end"), [(0, "recovered"), (1, "closed")])
def test_a_standby_that_keeps_lacking_a_need_has_one_incident_which_ends_when_it_is_asked_again(stage, answer, end):
    stage.behaviour, stage.step_behaviour = lambda job, _: (1, int(job == "b")), lambda *_: (0, answer)
    standby = HOURLY | {"needs": "b", "only_if": "is-primary", "max_age_seconds": 0}
    stage.start({"a": standby, "b": HOURLY | {"notify": []}}).run(4 * 3600 + 100)
    assert stage.hook.events() == ["overdue"]
    stage.behaviour = lambda *_: (1, 0)
    assert stage.run(3 * 3600).hook.events() == ["overdue", end]
    assert ("a is standing by again" in stage.hook.alerts[1].title) == (end == "closed")
