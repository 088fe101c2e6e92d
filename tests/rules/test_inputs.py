"""Which files of its parent a step must find."""

import dataclasses

import pytest
from msgspec.structs import replace

from quzenixd.core.model.decision import Input, Start, Try
from quzenixd.core.model.events import ParentEnded, RetryRequested
from quzenixd.core.model.runs import ParentResult, Run
from quzenixd.core.policy import inputs
from tests.rules.record import Record, job_with, parent_tried


def child(*, only_finished=False, **keys):
    earlier = parent_tried("succeeded")
    parent = replace(earlier.jobs[0], tries={100: Try("succeeded", "here", only_finished)})
    record = Record(after="parent", **keys).given(earlier=replace(earlier, jobs=[parent]))
    return record.on(110, ParentEnded, ParentResult("a", "parent", 1, 100, 100), None)


@pytest.mark.parametrize("only_finished", [False, True])
def test_a_step_behind_a_job_that_was_finished_by_hand_is_one_by_hand(only_finished):
    assert child(only_finished=only_finished).said(Start)[0].inputs == (Input("parent", 100, only_finished),)


@pytest.mark.parametrize("max_retries", [0, 1])
@pytest.mark.parametrize(("force", "wanted"), [(False, (Input("parent", 100, True),)), (True, ())])
def test_a_retry_by_hand_needs_it_unless_it_is_forced(max_retries, force, wanted):
    record = child(max_retries=max_retries).finish(111, 75).on(112, RetryRequested, "ada", force=force)
    assert record.said(Start)[1].inputs == wanted


@pytest.mark.parametrize(("nodes", "paths"), [((), ["/f-00:01:40"]), (("x",), ["/f-00:01:40"]), (("y",), [])])
def test_it_is_the_slots_file_and_is_not_sought_on_another_node(nodes, paths):
    parent = dataclasses.replace(job_with(expect_file="/f-${slot:%T}"), nodes=("x",))
    job = dataclasses.replace(job_with(after="parent"), nodes=nodes)
    start = Start(Run("id", "a", "after", 100, 100, 0), inputs=[Input("parent", 100, True)])
    assert [file.path for file in inputs.files(job, start, {"parent": parent}, {})] == paths


@pytest.mark.parametrize(
    ("keys", "children", "is_by_hand", "must_exist"),
    [
        ({}, ["a"], False, True),
        ({}, ["a", "upload"], False, False),
        ({"finally": "tidy"}, ["a"], False, False),
        ({"finally": "tidy"}, ["a", "upload"], True, True),
    ],
)
def test_a_clean_up_or_another_step_may_have_moved_it(keys, children, is_by_hand, must_exist):
    start = Start(Run("id", "a", "after", 100, 100, 0), inputs=[Input("parent", 100, is_by_hand, {"/f": 9})])
    jobs = {"parent": job_with(expect_file="/f", **keys)}
    (file,) = inputs.files(job_with(after="parent"), start, jobs, {"parent": children})
    assert (file.must_exist, bool(file.sizes)) == (must_exist, must_exist)
