"""A command does not succeed on a file that was written again while it ran."""

import json

import pytest

from quzenixd.core.model.reasons import BadFile
from quzenixd.core.model.runs import Attempt
from tests.sim.attempts import FILE

WHOLE = Attempt("success", 0, files={FILE: 900})
DUMP = {"schedule": "@manual", "expect_file": "/dump"}
TIES = {
    "parent": {"copy": {"after": "dump"}},
    "grandparent": {"check": {"after": "dump"}, "copy": {"after": "check"}},
    "needed": {"other": {"schedule": "@manual"}, "copy": {"after": "other", "needs": "dump"}},
}


def copying(stage, tie, dump=(), copy=()):
    """Returns once the copy, which takes 100 s, has begun."""
    jobs = {"dump": DUMP | dict(dump), "prune": {"after": "copy"}} | TIES[tie]
    jobs["copy"] = jobs["copy"] | dict(copy)
    stage.behaviour = lambda job, _: {"dump": (5, WHOLE), "copy": (100, 0)}.get(job, (1, 0))
    stage.start(jobs).ask("start", "dump")
    if tie == "needed":
        stage.run(10).ask("start", "other")
    assert stage.run(20).starts[-1].job == "copy"
    return stage


def first_state(stage, job):
    return stage.runs(job)[0]["state"]


@pytest.mark.parametrize("tie", TIES)
@pytest.mark.parametrize("trial", [(5, 1), (5, WHOLE), (500, WHOLE)], ids=["broken", "good", "still at work"])
def test_the_copy_fails_and_nothing_is_pruned(stage, tie, trial):
    copying(stage, tie).behaviour = lambda *_: trial
    stage.ask("run", "dump")
    (alert,) = stage.run(200).hook.alerts
    assert (first_state(stage, "copy"), first_state(stage, "prune")) == ("failed", "skipped")
    assert (alert.event, alert.job) == ("failed", "copy") and "dump wrote its expect_file again" in alert.text


def test_retry_then_copies_the_whole_file(stage):
    copying(stage, "needed").ask("start", "dump")
    stage.run(200).ask("retry", "copy")
    assert [seen.job for seen in stage.run(200).starts[-2:]] == ["copy", "prune"]


@pytest.mark.parametrize("tie", ["parent", "needed"])
@pytest.mark.parametrize(
    "keys",
    [
        pytest.param({"dump": {"expect_file": "/dump-${slot:%T}"}}, id="a path for each slot"),
        pytest.param({"dump": {"expect_file": "/dump-*"}}, id="a new match"),
        pytest.param({"dump": {"lock": "disk"}, "copy": {"lock": "disk"}}, id="one lock"),
    ],
)
def test_a_dump_that_leaves_the_file_alone_meanwhile_does_not_fail_the_copy(stage, tie, keys):
    copying(stage, tie, **keys).ask("start", "dump")
    assert first_state(stage.run(400), "copy") == "succeeded"


def test_a_copy_that_ended_in_a_downtime_is_not_failed_by_the_dump_that_follows_it(stage):
    copying(stage, "parent", dump={"schedule": "10 12 * * *"}).stop(leaving=True).run(900)
    assert first_state(stage.start().run(400), "copy") == "succeeded"


def test_nor_can_a_copy_that_has_shrunk_for_that_reason_be_accepted(stage):
    copying(stage, "parent", copy={"expect_file": "/copy"})
    stage.starts[-1].result = Attempt("file", 0, files={FILE: 5}, detail=BadFile(FILE, "shrunk", 5, 900))
    stage.ask("run", "dump")
    (alert,) = stage.run(200).hook.alerts
    assert "dump wrote its expect_file again" in alert.text and "--accept" not in alert.text


def test_an_attempt_keeps_the_needs_that_it_began_with(stage):
    copying(stage, "needed").ask("run", "dump")
    stage.run(10).reload({"dump": DUMP, "other": {"schedule": "@manual"}, "copy": {"after": "other"}})
    assert first_state(stage.run(200), "copy") == "failed"


@pytest.mark.parametrize("tie", TIES)
@pytest.mark.parametrize("is_renamed_first", [True, False])
def test_a_rename_of_the_dump_does_not_hide_it(stage, tie, is_renamed_first):
    def rename():
        jobs = json.loads(json.dumps({"prune": {"after": "copy"}} | TIES[tie]).replace('"dump"', '"export"'))
        stage.reload(jobs | {"export": DUMP | {"renamed_from": "dump"}}).run(1)

    copying(stage, tie).behaviour = lambda *_: (5, 1)
    if is_renamed_first:
        rename()
    stage.ask("run", "export" if is_renamed_first else "dump")
    if not is_renamed_first:
        rename()
    assert (first_state(stage.run(200), "copy"), first_state(stage, "prune")) == ("failed", "skipped")
