"""What a restored copy does about the commands that have outlived the database."""

import pytest

from quzenixd.core.model.events import AttemptsCutOff, DatabaseRestored, HeldAttempt, RetryRequested
from quzenixd.core.model.job_state import LeftCleanup
from quzenixd.core.model.reasons import ExitCode
from quzenixd.core.model.runs import Attempt, Cleanup
from tests.rules.record import Record


@pytest.mark.parametrize(("known", "trigger"), [(True, "schedule"), (False, "found")])
def test_a_held_command_stays_on_record_as_running_and_to_be_cancelled(known, trigger):
    record = Record()
    run_id = record.tick(100).runs[0].id if known else "unheard-of"
    record.send(150, DatabaseRestored, (HeldAttempt("a", run_id, 9, 2, "dead", 120, ended=False),))
    record.tick(200)
    (run,) = [run for run in record.runs if run.state == "running"]
    assert (run.id, run.trigger, run.attempt, run.owner) == (run_id, trigger, 2, "dead")
    assert "restore" in run.cancelled_by


def test_an_attempt_that_was_cut_off_is_recorded_beside_a_run_that_began_after_the_repair():
    record = Record().tick(100)
    record.send(150, AttemptsCutOff, (HeldAttempt("a", "unheard-of", 1, 2, "alive", 90, ended=False),))
    assert [(run.trigger, run.state) for run in record.runs] == [("schedule", "running"), ("found", "cancelled")]


def test_the_clean_up_of_an_attempt_that_was_cut_off_gets_a_run_on_its_node():
    record = Record(**{"finally": "tidy"}).tick(100)
    (run,) = record.runs
    left = LeftCleanup.of(run, run.node, 150)
    record.send(150, DatabaseRestored)
    record.send(150, AttemptsCutOff, (), (left,))
    (made_up,) = [each for each in record.tick(150).runs if each.trigger == "cleanup"]
    assert (made_up.state, made_up.pinned_to) == ("running", run.node)
    assert (made_up.step.outcome, made_up.step.left_by) == ("interrupted", (run.id, 1))


@pytest.mark.parametrize(("keys", "step"), [({"expect_file": "/dump"}, 1), ({}, "cleanup")])
def test_after_a_restore_a_clean_up_alone_does_not_vouch_for_a_file(keys, step):
    left_unclean = Attempt("success", cleanup=Cleanup(failure=ExitCode(1)))
    record = Record(**{"finally": "tidy"} | keys).tick(100).finish(110, left_unclean)
    assert record.on(120, DatabaseRestored).on(130, RetryRequested, "ada").started() == [1, step]
