"""Slots that find the job busy with a rerun, or held by a window. Slots are at 100, 200 and so on."""

import pytest

from quzenixd.core.model import events
from quzenixd.core.model.runs import Run
from tests.rules.record import Record


def rerunning(**keys):
    rerun = Run("rerun", "a", "rerun", 5, 5, 0, "running", attempt=1, started_at=50, rerun=1)
    return Record(**keys).given(runs=[rerun])


def test_slots_wait_for_a_rerun_whatever_overlap_says():
    record = rerunning().tick(100, 200)
    assert [(run.state, run.behind_rerun) for run in record.runs[1:]] == [("waiting", 1)] * 2


def test_no_slot_is_behind_a_rerun_that_has_not_started():
    record = Record().given(runs=[Run("rerun", "a", "rerun", 5, 5, 0, rerun=1)], free_permits=0).tick(100, 200)
    assert record.states() == ["waiting", "waiting", "skipped"]


@pytest.mark.parametrize(("waiting", "state"), [(99, "waiting"), (100, "skipped")])
def test_at_most_a_hundred_slots_wait_for_a_rerun(waiting, state):
    record = rerunning()
    record.runs += [Run(str(slot), "a", "schedule", slot, slot, 0, behind_rerun=1) for slot in range(waiting)]
    assert record.tick(100).runs[-1].state == state


@pytest.mark.parametrize(("rerun_ends_at", "now", "state"), [(301, 400, "waiting"), (300, 400, "skipped")])
def test_slots_join_that_queue_unless_the_job_itself_takes_as_long_as_its_interval(rerun_ends_at, now, state):
    assert rerunning().tick(100, 200, 300).finish(rerun_ends_at).tick(now).runs[-1].state == state


def test_slots_join_that_queue_while_its_first_has_not_started():
    assert rerunning().tick(100).given(free_permits=0).finish(150).tick(200).runs[-1].state == "waiting"


def test_a_queued_slot_takes_only_the_place_of_another_slot():
    record = Record(overlap="queue").given(free_permits=0).on(50, events.StartRequested, "ada").tick(100)
    assert record.states() == ["waiting", "waiting"]


def test_of_several_that_are_queued_the_newest_gives_way():
    runs = [Run(str(slot), "a", "schedule", slot, slot, 0) for slot in (10, 20, 30)]
    record = Record(overlap="queue").given(runs=runs, free_permits=0).tick(100)
    assert record.states() == ["waiting", "waiting", "skipped", "waiting"]


@pytest.mark.parametrize(
    ("window", "fails", "state"),
    [
        pytest.param((150, 200), True, "waiting", id="the window ends at the slot"),
        pytest.param((150, 199), True, "skipped", id="it has ended before"),
        pytest.param((150, 200), False, "skipped", id="the run was not held"),
    ],
)
def test_what_a_window_has_held_does_not_cost_the_slot_at_its_end(window, fails, state):
    record = Record(window=window).tick(100)
    if fails:
        record.finish(110, 75)
    assert record.tick(200).runs[1].state == state
