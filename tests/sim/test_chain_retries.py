"""`retry` and `rerun` typed for the wrong step of a chain, or at the wrong time."""

import pytest

from quzenixd.errors import Refused
from quzenixd.store import chains
from tests.sim.stage import at

NOON = at("2027-01-04T12:00:00")
CHAIN = {"dump": {"schedule": "@hourly"}, "copy": {"after": "dump"}, "prune": {"after": "copy"}}


def behave(stage, *failing, seconds=1, exit_code=1):
    stage.behaviour = lambda job, attempt: (seconds, exit_code if job in failing else 0)
    return stage


@pytest.mark.parametrize("step", ["copy", "prune"])
def test_retry_does_not_start_a_step_behind_a_failure(stage, step):
    behave(stage, "dump").start(CHAIN).run(60).ask("run", step)
    with pytest.raises(Refused, match=f"{step} comes after dump, which did not succeed.*`quzenixd retry dump`"):
        stage.run(60).ask("retry", step)
    assert [seen.trigger for seen in stage.run(60).starts] == ["schedule", "manual"]

    behave(stage).ask("rerun", "dump", at="12:00")
    stage.run(60).ask("retry", step)
    assert stage.run(60).starts[-1].job == "prune"


@pytest.mark.parametrize("step", ["copy", "prune"])
@pytest.mark.parametrize("dump", [{"seconds": 600}, {"exit_code": 75}], ids=["running", "retrying"])
def test_no_step_starts_while_an_earlier_one_is_under_way(stage, step, dump):
    behave(stage).start(CHAIN).run(3000).starts.clear()
    behave(stage, "dump", **dump).run(630)
    with pytest.raises(Refused, match="comes after dump, which has not succeeded yet"):
        stage.ask("retry", step)
    with pytest.raises(Refused, match="add --all"):
        stage.ask("rerun", step, at="13:00")
    assert {seen.job for seen in stage.run(10).starts} == {"dump"}
    stage.ask("rerun", step, at="12:00")
    assert stage.run(1).order(NOON)[1] == (step, 0)


@pytest.mark.parametrize(
    ("renamed", "step", "first"),
    [
        ({"dump": CHAIN["dump"], "send": {"after": "dump"}, "prune": {"after": "send"}}, "send", "dump"),
        ({"nightly": CHAIN["dump"], "copy": {"after": "nightly"}, "prune": CHAIN["prune"]}, "copy", "nightly"),
    ],
)
def test_a_new_name_hides_no_failure(stage, renamed, step, first):
    behave(stage, "dump").start(CHAIN).run(60).reload(renamed).run(1)
    for job in (step, "prune"):
        with pytest.raises(Refused, match=f"`quzenixd retry {first}`"):
            stage.ask("retry", job)


def test_a_steps_own_failure_can_be_retried_though_a_later_slot_was_held_back(stage):
    behave(stage, "copy").start(CHAIN).run(60)
    behave(stage, "dump").run(3600).ask("retry", "copy")
    assert stage.run(60).order(NOON)[-2:] == [("copy", 0), ("prune", 0)]


def test_a_failure_that_a_rerun_has_fixed_is_no_way_past_a_later_one(stage):
    behave(stage, "copy").start(CHAIN).run(60)
    behave(stage, "dump").ask("rerun", "copy", at="12:00")
    with pytest.raises(Refused, match="comes after dump"):
        stage.run(3600).ask("retry", "copy")


def test_retry_finishes_the_slot_that_a_paused_step_skipped_on_its_parents_node(stage):
    stage.shared = True
    behave(stage).start(CHAIN, node="a").ask("pause", "copy", for_="10m")
    stage.run(60).start(CHAIN, node="b").run(600)
    with pytest.raises(Refused, match="`quzenixd retry copy`"):
        stage.ask("retry", "prune")
    stage.ask("retry", "copy")
    assert stage.run(60).order(NOON) == [("dump", 0), ("copy", 0), ("prune", 0)]
    assert stage.runs("copy")[-1]["node"] == "a"


def test_retry_finishes_the_slot_of_a_cancelled_step_with_its_key(stage):
    behave(stage, seconds=60).start(CHAIN).run(90).ask("cancel", "copy")
    stage.run(60).ask("retry", "copy")
    assert stage.run(200).order(NOON) == [("dump", 0), ("copy", 0), ("copy", 0), ("prune", 0)]
    assert stage.starts[1].key == stage.starts[2].key


def test_a_rerun_of_the_first_of_several_skipped_slots_does_not_hide_the_latest(stage):
    behave(stage).start(CHAIN).ask("pause", "dump", for_="150m")
    stage.run(9100).ask("rerun", "dump", at="13:00")
    with pytest.raises(Refused, match="comes after dump"):
        stage.run(60).ask("retry", "copy")


def test_a_step_can_be_retried_behind_a_new_parent_that_succeeded(stage):
    jobs = CHAIN | {"other": {"schedule": "@hourly"}}
    behave(stage, "dump").start(jobs).run(60).reload(jobs | {"copy": {"after": "other"}}).run(1)
    stage.ask("retry", "copy")
    assert stage.run(60).order(NOON)[-2:] == [("copy", 0), ("prune", 0)]


def test_nobody_is_told_to_retry_a_disabled_job(stage):
    behave(stage, "dump").start(CHAIN).run(60).reload(CHAIN | {"dump": CHAIN["dump"] | {"enabled": False}}).run(1)
    with pytest.raises(Refused, match="`quzenixd rerun copy --at TIME --all`") as refusal:
        stage.ask("retry", "copy")
    assert "retry dump" not in str(refusal.value)


def test_retry_does_not_double_a_step_whose_parent_has_only_just_succeeded(stage, monkeypatch):
    async def not_yet(tx, jobs):
        return []

    behave(stage, "dump").start(CHAIN).run(60)
    with monkeypatch.context() as meanwhile:
        meanwhile.setattr(chains, "take", not_yet)
        behave(stage).ask("retry", "dump")
        with pytest.raises(Refused, match="copy starts by itself"):
            stage.run(5).ask("retry", "copy")
    assert stage.run(60).order(NOON)[2:] == [("copy", 0), ("prune", 0)]
