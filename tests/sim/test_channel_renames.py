"""A channel that only gets a new name is the same receiver. One that is removed leaves its alerts to others."""

from dataclasses import dataclass, replace

import pytest
import yaml

from quzenixd.cli.wrapped_run import Call
from quzenixd.config.load import load
from quzenixd.config.sources import Sources
from quzenixd.scheduler.environment import Role
from tests.sim.machine import PacedChannel, PagerChannel

JOBS = {f"job-{number}": {"schedule": "* * * * *", "alert_group": "shop", "flap_seconds": 0} for number in range(6)}
ALL = ("mail", "hook", "pager")
NIGHT = {"night": {"from": "11:00", "to": "13:00"}}


@dataclass(frozen=True, kw_only=True)
class Mailbox(PacedChannel):
    address: str = "mailbox"


@dataclass(frozen=True, kw_only=True)
class Pager(PagerChannel):
    address: str = "pager"


def configure(stage, suffix, jobs=JOBS, quiet=(), **top):
    ours = {"mail": Mailbox(receiver=stage.mail), "pager": Pager(receiver=stage.pager)}
    ours = {name + suffix: channel for name, channel in ours.items()}
    jobs = {name: {"command": "x", **job} for name, job in jobs.items()}
    channels = {name: {"type": "webhook", "url": "http://localhost/"} for name in ours}
    for name in quiet:
        channels[name + suffix]["quiet_during"] = "night"
    document = {"timezone": "UTC", "node": "here", "windows": NIGHT, "jobs": jobs, "channels": channels} | top
    config = load(Sources.of_text(yaml.dump(document))).config
    ours = {name: replace(channel, quiet=config.channels[name].quiet) for name, channel in ours.items()}
    stage.config = replace(config, channels=ours)
    return stage


def by_reload(stage):
    stage.engine.reconfigure(stage.config)


def by_restart(stage):
    stage.stop().start()


def fail(stage, names):
    stage.behaviour = lambda job, _: (0, int(job in names))
    return stage


def open_pages(stage):
    resolved = {message.page: message.resolves for _, message in stage.pager.messages}
    return {page for page, is_resolved in resolved.items() if not is_resolved}


@pytest.mark.parametrize("apply", [by_reload, by_restart])
def test_a_rename_repeats_nothing_and_loses_nothing(stage, apply):
    stage.mail.state = "down"
    configure(fail(stage, JOBS), "").start().run(20)
    stage.mail.state = "up"
    apply(configure(stage, "2"))
    stage.run(200)
    for receiver in (stage.mail, stage.pager):
        assert sorted(alert.job for alert in receiver.alerts) == list(JOBS)


@pytest.mark.parametrize("apply", [by_reload, by_restart])
def test_a_renamed_pagers_digest_is_resolved_by_its_last_recovery(stage, apply):
    configure(fail(stage, JOBS), "").start().run(100)
    digest = stage.pager.messages[-1][1]
    apply(configure(stage, "2"))
    fail(stage, [digest.alerts[-1].job]).run(120)
    assert open_pages(stage) == {digest.page}
    fail(stage, []).run(120)
    assert not open_pages(stage)


def test_what_a_renamed_channel_holds_back_stays_with_it(stage):
    jobs = {"job": {"schedule": "* * * * *"}}
    configure(fail(stage, jobs), "", jobs, quiet=["pager"]).start().run(10)
    by_reload(configure(stage, "2", jobs, quiet=["pager"]))
    stage.run(100)
    assert (stage.mail.events(), stage.pager.events()) == (["failed"], [])
    stage.run(3600)
    assert (stage.mail.events(), stage.pager.events()) == (["failed"], ["failed"])


@pytest.mark.parametrize("state", ["up", "down"])
def test_a_message_that_is_on_its_way_at_the_rename_arrives_once(stage, state):
    jobs = {"job": {"schedule": "* * * * *"}}
    stage.mail.state = state
    configure(fail(stage, jobs), "", jobs).start()
    configure(stage, "2", jobs)
    while not stage.mail.tries:
        stage.run(0.005)
    by_reload(stage)
    stage.run(0.1)
    stage.mail.state = "up"
    fail(stage, []).run(200)
    assert stage.mail.events() == ["failed", "recovered"]


def test_a_removed_channels_report_wakes_nobody(stage):
    stage.mail.state = "down"
    stage.start({}, channels=ALL, report={"schedule": "1 * * * *", "notify": "mail"}).run(100)
    stage.reload({}, channels=("hook", "pager")).run(100)
    assert (stage.hook.events(), stage.pager.events()) == (["report"], [])


def test_a_removed_channels_report_goes_to_those_who_now_get_the_report(stage):
    stage.hook.state = "down"
    stage.start({}, channels=ALL, report={"schedule": "1 * * * *", "notify": "hook"}).run(100)
    report = {"schedule": "1 * * * *", "notify": "mail"}
    stage.reload({}, channels=("mail", "pager"), report=report, daemon_notify="pager").run(100)
    assert (stage.mail.events(), stage.pager.events()) == (["report"], [])


def test_a_removed_channels_lost_slots_are_told_although_nobody_hears_of_the_daemon(stage):
    jobs = {"job": {"schedule": "* * * * *", "catch_up_seconds": 60, "grace_seconds": 90}}
    stage.hook.state = "down"
    stage.start(jobs, channels=("hook",), daemon_notify=[]).run(10).stop().run(400).start().run(700)
    assert stage.hook.tries
    stage.reload(jobs, channels=("mail",), daemon_notify=[]).run(100)
    assert stage.mail.events() == ["missed"]


def test_an_escalation_reaches_the_channel_that_replaces_that_of_a_later_step(stage):
    def jobs(last):
        steps = [{"after_seconds": 60, "notify": "mail"}, {"after_seconds": 120, "notify": last}]
        return {"job": {"schedule": "0 * * * *", "notify": "mail", "escalate": steps}}

    stage.hook.state = "down"
    fail(stage, ["job"]).start(jobs("hook")).run(200)
    stage.reload(jobs("pager"), channels=("mail", "pager")).run(100)
    assert stage.pager.events() == ["escalated"]


@pytest.mark.parametrize("apply", [by_reload, by_restart])
def test_a_failing_channel_has_not_recovered_by_being_renamed(stage, apply):
    def about_the_daemon():
        return [alert.event for alert in stage.pager.alerts if alert.job is None]

    jobs = {"job": {"schedule": "0 * * * *"}}
    stage.mail.state = "down"
    configure(fail(stage, jobs), "", jobs).start().run(1300)
    assert about_the_daemon() == ["daemon"]
    apply(configure(stage, "2", jobs))
    stage.run(1300)
    assert about_the_daemon() == ["daemon"]
    stage.mail.state = "up"
    stage.run(500)
    assert about_the_daemon() == ["daemon", "recovered"]


def test_a_name_can_come_back(stage):
    configure(fail(stage, JOBS), "").start().run(10)
    for suffix in ("2", "3", ""):
        by_reload(configure(stage, suffix))
        stage.run(5)
    stage.run(100)
    fail(stage, []).run(120)
    assert sorted(stage.mail.events()) == ["failed"] * 6 + ["recovered"] * 6
    assert not open_pages(stage)


@pytest.mark.parametrize("with_a_daemon", [False, True])
def test_a_call_of_wrap_that_has_the_old_names_doubles_nothing(stage, with_a_daemon):
    """Its command is overdue before the rename, and succeeds after it. The pager's alerts wait meanwhile."""
    stage.pager.state = "down"
    wrapped = {"w": {"schedule": "@manual", "grace_seconds": 60, "flap_seconds": 0}}
    stage.behaviour = lambda *_: (300, 0)

    async def call_of(config):
        call = Call(config.jobs["w"])
        process = stage.new_process(config, Role(recovers=frozenset("w"), sends_backlog=True, on_commit=call.observe))
        await process.engine.start()
        await call.run(process.engine, readdress=not with_a_daemon)
        await process.engine.stop(0)
        await stage.kill(process)

    if with_a_daemon:
        configure(stage, "", {}).start()
    first = stage.loop.create_task(call_of(configure(stage, "", wrapped).config))
    stage.run(100)
    renamed = configure(stage, "-new", wrapped).config
    if with_a_daemon:
        by_reload(configure(stage, "-new", {}))
    stage.wait(call_of(renamed))
    stage.wait(first)
    stage.behaviour = lambda *_: (0, 0)
    if with_a_daemon:
        by_reload(stage)
    stage.wait(call_of(renamed))
    assert [event for event in stage.run(60).mail.events() if event != "daemon"] == ["overdue", "recovered"]


@pytest.mark.parametrize("nodes", ["ab", "ba"])
def test_no_other_node_takes_the_old_names_of_a_call_of_wrap_for_removed_channels(stage, nodes):
    """Whichever node looks first after the call's end. The pager's alerts wait, and the mailbox has had them."""
    stage.shared, stage.pager.state = True, "down"
    stage.behaviour = lambda *_: (300.2, 1)
    daemons = {node: configure(stage, "", {}, node=node).start().run(0.3).process for node in nodes}
    config = configure(stage, "", {"w": {"schedule": "@manual", "grace_seconds": 60}}, node="a").config

    async def call_wrap():
        call = Call(config.jobs["w"])
        process = stage.new_process(config, Role(recovers=frozenset("w"), sends_backlog=True, on_commit=call.observe))
        await process.engine.start()
        await call.run(process.engine, readdress=False)
        await process.engine.stop(0)
        await stage.kill(process)

    call = stage.loop.create_task(call_wrap())
    stage.run(100)
    for node, daemon in daemons.items():
        daemon.engine.reconfigure(configure(stage, "-new", {}, node=node).config)
    stage.wait(call)
    assert [event for event in stage.run(60).mail.events() if event != "daemon"] == ["overdue", "failed"]


def test_a_removed_job_tells_its_own_channel_under_the_new_name(stage):
    job = {"schedule": "@hourly", "notify": "mail"}
    configure(stage, "", {"gone": job}, defaults={"notify": "pager"}).start().run(10).stop().run(7200)
    configure(stage, "-new", {}, defaults={"notify": "pager-new"}).start().run(60)
    assert (stage.mail.events(), stage.pager.events()) == (["missed"], [])


def test_so_does_its_last_attempt_with_a_warning(stage):
    stage.behaviour = lambda *_: (100, 3)
    configure(stage, "", {"gone": {"schedule": "@hourly", "notify": "mail", "warning_codes": [3]}}).start().run(20)
    by_reload(configure(stage, "-new", {}))
    assert stage.run(200).mail.events() == ["warning"]
