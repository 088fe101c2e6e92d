"""What becomes of each slot. A row of `slots()` is its first slot, how many it stands for, and its state."""

import pytest

from quzenixd.core.model import reasons
from quzenixd.core.model.events import Configured, Dropped, PauseRequested, ResumeRequested, RunRequested
from quzenixd.core.model.records import Downtime
from tests.rules.record import Record, job_with


@pytest.mark.parametrize(
    ("catch_up_seconds", "first_look", "expected"),
    [
        pytest.param(0, 99, [], id="before the slot"),
        pytest.param(0, 100, [(100, 1, "running")], id="on time"),
        pytest.param(0, 104, [(100, 1, "running")], id="a little late"),
        pytest.param(0, 170, [(100, 1, "missed")], id="late, with no catching up"),
        pytest.param(70, 170, [(100, 1, "running")], id="just young enough"),
        pytest.param(69, 170, [(100, 1, "missed")], id="just too old"),
        pytest.param(90, 470, [(100, 3, "missed"), (400, 1, "running")], id="only the newest catches up"),
        pytest.param(0, 470, [(100, 4, "missed")], id="all missed, in one record"),
    ],
)
def test_slots_that_have_passed(catch_up_seconds, first_look, expected):
    record = Record(catch_up_seconds=catch_up_seconds).tick(first_look, first_look)
    assert record.slots() == expected
    assert record.state.cursor == max(first_look // 100 * 100, 1)


@pytest.mark.parametrize(
    ("overlap", "expected"),
    [
        ("skip", [(100, 1, "running"), (200, 3, "skipped")]),
        ("queue", [(100, 1, "running"), (200, 2, "skipped"), (400, 1, "waiting")]),
        ("allow", [(slot, 1, "running") for slot in (100, 200, 300, 400)]),
    ],
)
def test_slots_that_find_the_job_busy(overlap, expected):
    assert Record(overlap=overlap).tick(100, 200, 300, 400).slots() == expected


def test_at_most_ten_runs_go_side_by_side():
    record = Record(overlap="allow").tick(*range(100, 1300, 100))
    assert record.slots()[9:] == [(1000, 1, "running"), (1100, 2, "skipped")]


def test_a_run_by_hand_costs_no_slot():
    record = Record()
    record.send(90, RunRequested, "ada")
    assert record.tick(100).slots()[1:] == [(100, 1, "waiting")]
    assert record.finish(110).slots()[1:] == [(100, 1, "running")]


@pytest.mark.parametrize(
    ("seconds", "resumed_at", "looks", "expected"),
    [
        pytest.param(200, None, [100, 200, 250, 300], [(100, 2, "skipped"), (300, 1, "running")], id="seen as it goes"),
        pytest.param(200, None, [300], [(100, 2, "skipped"), (300, 1, "running")], id="seen afterwards"),
        pytest.param(None, 250, [260], [(100, 2, "skipped")], id="resumed, and nothing catches up"),
        pytest.param(20, None, [100], [(100, 1, "running")], id="over before the slot"),
    ],
)
def test_slots_in_a_pause_that_begins_at_50(seconds, resumed_at, looks, expected):
    record = Record(catch_up_seconds=3600)
    record.send(50, PauseRequested, "ada", seconds, "new disk")
    if resumed_at:
        record.send(resumed_at, ResumeRequested, "ada")
    assert record.tick(*looks).slots() == expected
    assert {run.reason for run in record.runs if run.state == "skipped"} <= {reasons.Paused("ada", "new disk")}


@pytest.mark.parametrize(
    ("downtime", "cause"),
    [(None, None), (Downtime(50, 170, "died"), "died"), (Downtime(10, 20, "died"), None)],
    ids=["none is known", "the slot fell into it", "an earlier one"],
)
def test_a_missed_slot_has_the_cause_of_its_downtime(downtime, cause):
    record = Record(catch_up_seconds=0)
    record.downtime = downtime
    assert [run.reason for run in record.tick(170).runs] == [reasons.NotScheduled(cause)]


def test_a_new_schedule_counts_from_its_reload():
    record = Record()
    record.job = job_with(schedule="@every 30s")
    record.send(95, Configured)
    assert (record.slots(), record.next_wakeup) == ([], 120)


def test_a_job_that_was_dropped_owes_nothing_when_it_comes_back():
    record = Record(catch_up_seconds=3600)
    record.job = job_with(enabled=False)
    record.send(50, Dropped)
    assert record.tick(100).next_wakeup is None
    record.job = job_with(catch_up_seconds=3600)
    record.send(450, Configured)
    assert (record.slots(), record.next_wakeup) == ([], 500)
