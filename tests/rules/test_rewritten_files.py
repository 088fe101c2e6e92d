"""A step runs from 110 to 150, on the file that an earlier job wrote for the slot at 100."""

import pytest

from quzenixd.core.model.decision import FileSource, Writer
from quzenixd.core.model.domain_events import AttemptFinished
from quzenixd.core.model.events import ParentEnded
from quzenixd.core.model.reasons import ExitCode, FileRewritten
from quzenixd.core.model.runs import ParentResult, Run, Step
from tests.rules.record import Record, job_with

DATED = "/f-${slot:%T}"


def writer(began, ended, slot=120, trigger="schedule", **fields):
    state = "running" if ended is None else "succeeded"
    fields = {"attempt": 1, "started_at": began, "budget_from": began} | fields
    return Writer(Run("id", "a", trigger, slot, slot, 0, state, **fields), ended and "success", ended)


def cause(later, path="/f", *, steps_up=1, forced=0, exit_code=0):
    """`later` are the writers after the slot's own, newest first."""
    source = FileSource(job_with(expect_file=path), [*later, writer(100, 105, slot=100)], steps_up)
    record = Record(after="parent").on(110, ParentEnded, ParentResult("a", "parent", 1, 100, 100, forced=forced), None)
    (finished,) = record.given(file_sources=[source]).finish(150, exit_code).said(AttemptFinished)
    return None if finished.attempt.outcome == "success" else (finished.attempt.outcome, finished.attempt.cause)


@pytest.mark.parametrize("steps_up", [0, 1, 2])
@pytest.mark.parametrize(
    ("path", "later", "is_rewritten"),
    [
        pytest.param("/f", [], False, id="nobody wrote"),
        pytest.param("/f", [writer(120, 130)], True, id="the next slot"),
        pytest.param("/f", [writer(149, None)], True, id="still at work"),
        pytest.param("/f", [writer(120, 130, trigger="manual")], True, id="a trial"),
        pytest.param("/f", [writer(160, None, attempt=2, budget_from=120)], True, id="an earlier attempt"),
        pytest.param("/f", [writer(150, None)], False, id="after its end"),
        pytest.param("/f", [writer(106, 110, trigger="manual")], False, id="before its start"),
        pytest.param("/f", [writer(120, 130, trigger="retry", step=Step("accept"))], False, id="only accepted"),
        pytest.param("/f-*", [writer(120, 130)], False, id="another match"),
        pytest.param("/f-*", [writer(120, None)], False, id="another match that is still being written"),
        pytest.param("/f-*", [writer(120, 130, trigger="manual")], True, id="a trial with a match"),
        pytest.param("/f-*", [writer(120, 130, slot=100, trigger="rerun")], True, id="the same match"),
        pytest.param("/f-*", [writer(120, 130)._replace(outcome="exit_code")], True, id="a broken match"),
        pytest.param(DATED, [writer(120, 130)], False, id="another path"),
        pytest.param(DATED, [writer(120, 130, slot=100, trigger="rerun")], True, id="the same slot again"),
        pytest.param(DATED, [writer(120, 130, 100, "rerun"), writer(106, 108, 50, "rerun")], True, id="not the last"),
    ],
)
def test_it_fails_if_that_file_was_written_meanwhile(path, later, is_rewritten, steps_up):
    assert cause(later, path, steps_up=steps_up) == (("file", FileRewritten("a")) if is_rewritten else None)


@pytest.mark.parametrize(("steps_up", "is_rewritten"), [(1, False), (0, True)])
def test_a_dependent_may_read_the_newest_file_as_well_as_that_of_its_slot(steps_up, is_rewritten):
    later = [writer(120, 130, 106, "rerun"), writer(106, 108, slot=106)]
    assert bool(cause(later, DATED, steps_up=steps_up)) == is_rewritten


@pytest.mark.parametrize(
    ("forced", "steps_up", "is_waived"), [(1, 0, True), (1, 1, True), (2, 0, False), (2, 1, False), (2, 2, True)]
)
def test_force_waives_only_the_jobs_that_it_was_typed_for(forced, steps_up, is_waived):
    assert (cause([writer(120, 130)], steps_up=steps_up, forced=forced) is None) == is_waived


def test_a_failure_keeps_its_own_cause():
    assert cause([writer(120, 130)], exit_code=3) == ("exit_code", ExitCode(3))
