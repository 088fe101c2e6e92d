"""A reload changes a job's `after` while a parent is at work on a slot."""

import pytest

HOURLY = {"schedule": "@hourly"}
PARENTS = {"slow": HOURLY, "fast": HOURLY, "below": {"after": "slow"}}


def change(stage, before, after):
    stage.behaviour = lambda job, _: (100 if job == "slow" else 1, 0)
    stage.start(PARENTS | {"bill": before | {"grace_seconds": 200}}).run(30)
    stage.reload(PARENTS | {"bill": after | {"grace_seconds": 200}}).run(600)
    return [seen.slot for seen in stage.starts if seen.job == "bill"]


@pytest.mark.parametrize("before", [HOURLY, {"after": "fast"}])
def test_a_new_parent_does_not_give_it_a_slot_that_it_has_had(stage, before):
    assert len(change(stage, before, {"after": "slow"})) == 1
    assert stage.record("bill") == [("succeeded", 1)] and not stage.hook.alerts


@pytest.mark.parametrize("former", ["slow", "below"])
@pytest.mark.parametrize("after", [HOURLY, {"after": "fast"}])
def test_the_slot_that_its_former_chain_is_at_is_on_record_and_told(stage, former, after):
    assert change(stage, {"after": former}, after) == []
    assert stage.record("bill") == [("skipped", 1)]
    (alert,) = stage.hook.alerts
    assert alert.job == "bill" and "no longer follows" in alert.text


def test_it_loses_nothing_if_it_stays_below_the_job_that_is_at_work(stage):
    assert len(change(stage, {"after": "slow"}, {"after": "below"})) == 1
    assert stage.record("bill") == [("succeeded", 1)] and not stage.hook.alerts


@pytest.mark.parametrize("is_paused", [False, True])
@pytest.mark.parametrize("former", ["slow", "below"])
def test_so_is_a_slot_that_its_former_chain_has_yet_to_catch_up(stage, former, is_paused):
    """The parent is edited too, as all jobs are by an upgrade, so one commit takes in both changes."""
    stage.start(PARENTS | {"bill": {"after": former}}).run(30)
    if is_paused:
        stage.ask("pause", "slow", for_="5h")
    stage.stop().run(3600)
    edited = PARENTS | {"slow": HOURLY | {"timeout_seconds": 500}, "bill": HOURLY | {"grace_seconds": 200}}
    stage.start(edited).run(600)
    assert stage.record("bill") == [("succeeded", 1), *[("skipped", 1)] * (not is_paused)]
    assert ["no longer follows" in alert.text for alert in stage.hook.alerts] == [True] * (not is_paused)
