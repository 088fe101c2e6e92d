"""The record of who did what has each action that took effect, once, and no other."""

import pytest

from quzenixd.errors import NotFound, Refused
from tests.sim.test_held_alerts import wrap

HOURLY = {"schedule": "@hourly", "flap_seconds": 0}


def recorded(stage, job=None, **given):
    """Oldest first."""
    return [(each["action"], each["job"], each["note"]) for each in reversed(stage.ask("actions", job, **given))]


def test_what_took_effect_is_recorded_and_what_did_not_is_not(stage):
    stage.behaviour = lambda job, _: (30, 1)
    stage.start({"a": HOURLY | {"params": {"DAY": {"default": "today"}}}, "b": HOURLY}).run(60)
    stage.ask("ack", "a", note="on it")
    stage.ask("retry", "a")
    stage.run(1).ask("cancel", "a", force="true")
    stage.run(60).ask("start", "a", **{"set.DAY": "last monday"})
    stage.run(60).ask("pause", "b", for_="2h")
    with pytest.raises(Refused):
        stage.ask("start", "b")
    stage.ask("resume", jobs="a b")
    stage.ask("rerun", "b", at="12:00:00", dry_run="true")
    stage.ask("rerun", "b", at="12:00:00")
    assert recorded(stage) == [
        ("ack", "a", "on it"),
        ("retry", "a", None),
        ("cancel", "a", "--force"),
        ("start", "a", "--set DAY='last monday'"),
        ("pause", "b", "for 2 h"),
        ("resume", "b", None),
        ("rerun", "b", "2027-01-04 12:00:00 UTC"),
    ]
    assert recorded(stage, "b") == recorded(stage, since="30s") == recorded(stage, n="3")
    assert {each["by"] for each in stage.ask("actions")} == {"ada"}
    assert "ada used `pause` at 2027-01-04 12:03" in stage.why("b")
    with pytest.raises(NotFound):
        stage.ask("actions", "typo")


@pytest.mark.parametrize("when", ["did not", "took effect"])
def test_an_action_is_recorded_once_if_its_commit_fails(stage, when):
    stage.start({"a": HOURLY}).run(5.3)
    stage.next_commit_fails = when
    stage.ask("pause", "a", note="once")
    assert stage.next_commit_fails is None
    assert recorded(stage.crash().start()) == [("pause", "a", "once")]


def test_actions_follow_a_rename_and_outlast_their_job(stage):
    stage.start({"old": HOURLY}).run(5).ask("run", "old")
    stage.run(5).reload({"new": HOURLY | {"renamed_from": "old"}}).run(5)
    assert recorded(stage, "new") == recorded(stage, "old") == [("run", "new", None)]
    stage.reload({"other": HOURLY}).run(5).ask("forget", "ne*")
    assert recorded(stage, "new") == [("run", "new", None), ("forget", "new", None)]


def test_actions_are_kept_for_400_days(stage, monkeypatch):
    monkeypatch.setattr("quzenixd.scheduler.report_sender._PRUNE_EVERY_SECONDS", 60)
    stage.start({"a": {"schedule": "@manual"}}).ask("pause", "a", note="first")
    stage.suspend(2 * 86400)
    stage.run(5).ask("pause", "a", note="second")
    stage.suspend(399 * 86400)
    assert recorded(stage.run(70)) == [("pause", "a", "second")]


@pytest.mark.parametrize("pager_is", ["up", "down"])
def test_forgetting_a_wrapped_job_resolves_its_page(stage, pager_is):
    channels = ("pager", "hook")
    stage.behaviour, stage.hook.state = lambda *_: (0, 1), "down"
    wrap(stage, "2027-01-04T12:00:00", channels=channels).start({}, channels=channels).run(5)
    stage.pager.state = pager_is
    stage.ask("forget", "w")
    stage.run(5).crash()
    stage.pager.state = stage.hook.state = "up"
    stage.start().run(600)
    assert stage.pager.events("w") == ["failed", "closed"]
    assert len({alert.incident for alert in stage.pager.alerts if alert.job}) == 1
    assert stage.hook.events("w") == []
    assert stage.query("SELECT * FROM jobs") == stage.query("SELECT * FROM runs") == []
