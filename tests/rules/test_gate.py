"""Whether a step may start. The chain is dump, copy and prune, and the slot is 100."""

from dataclasses import replace
from math import inf

import pytest

from quzenixd.core.model.decision import Earlier, EarlierJob, Try
from quzenixd.core.model.job_state import JobState, Pause
from quzenixd.core.model.reasons import EarlierStep, Paused
from quzenixd.core.model.runs import Run
from quzenixd.core.policy import gate
from quzenixd.core.policy.gate import Hold
from tests.rules.record import job_with

NOW = 500
PRUNE = replace(job_with(), after="copy")


def earlier(dump, copy, failing=""):
    tries = {"copy": copy, "dump": dump}
    jobs = [
        EarlierJob(name, True, name == failing, {100: Try(state, name + "-node")} if state else {})
        for name, state in tries.items()
    ]
    return Earlier(frozenset([100]), jobs)


def hold(trigger, facts, *, by_hand=False, state=None, **fields):
    run = Run("id", "prune", trigger, 100, 100, 0, **fields)
    return gate.hold_on(run, PRUNE, state or JobState("prune"), facts, NOW, by_hand=by_hand)


@pytest.mark.parametrize("trigger", ["after", "retry", "rerun"])
@pytest.mark.parametrize(
    ("dump", "copy", "expected"),
    [
        ("succeeded", "succeeded", None),
        ("failed", "succeeded", Hold(inf, EarlierStep("dump", "failed"))),
        ("succeeded", "cancelled", Hold(inf, EarlierStep("copy", "cancelled"))),
        ("failed", "failed", Hold(inf, EarlierStep("dump", "failed"))),
        ("running", "succeeded", Hold(NOW + 60, EarlierStep("dump", "at_work"))),
        ("succeeded", "waiting", Hold(NOW + 60, EarlierStep("copy", "at_work"))),
    ],
)
def test_each_earlier_jobs_newest_try_decides_for_every_trigger(trigger, dump, copy, expected):
    assert hold(trigger, earlier(dump, copy)) == expected
    assert hold(trigger, earlier(dump, copy), attempt=1) == expected


@pytest.mark.parametrize(("trigger", "attempt", "held"), [("after", 0, False), ("retry", 0, True), ("retry", 1, False)])
def test_a_job_with_no_try_holds_only_what_has_not_passed_before(trigger, attempt, held):
    expected = Hold(inf, EarlierStep("dump", "no_try")) if held else None
    assert hold(trigger, earlier(None, "succeeded"), attempt=attempt) == expected


@pytest.mark.parametrize("facts", [None, Earlier(frozenset([99]), ())])
def test_nothing_starts_on_facts_that_were_not_read(facts):
    assert hold("after", facts) == Hold(NOW, EarlierStep("copy", "at_work"))


@pytest.mark.parametrize("trigger", ["manual", "retry", "rerun"])
def test_a_failing_job_holds_only_a_start_by_hand(trigger):
    facts = earlier("succeeded", "succeeded", failing="dump")
    assert hold(trigger, facts) is None
    assert hold(trigger, facts, by_hand=True) == Hold(inf, EarlierStep("dump", "failing"))
    assert hold(trigger, facts, by_hand=True, forced=1) is None


@pytest.mark.parametrize(("forced", "held_by"), [(0, "dump"), (1, None), (2, "copy"), (3, "dump")])
def test_force_waives_only_the_jobs_above_the_step_that_was_forced(forced, held_by):
    found = hold("after", earlier("failed", "failed"), forced=forced)
    assert (found and found.reason.job) == held_by


def test_force_does_not_end_a_pause_and_a_trial_has_no_slot():
    state = JobState("prune", pauses=(Pause(0, 900, "ada", "why"),))
    assert hold("retry", None, state=state, forced=1) == Hold(900, Paused("ada", "why"))
    assert hold("manual", earlier("failed", None), state=state) is None


def test_only_a_command_binds_its_child_to_its_node():
    run, facts = Run("id", "prune", "retry", 100, 100, 0), earlier("succeeded", "succeeded")
    assert gate.node_of_parent(run, facts) == "copy-node"
    assert (
        gate.node_of_parent(run, Earlier(facts.slots, [EarlierJob("copy", False, False, facts.jobs[0].tries)])) is None
    )
