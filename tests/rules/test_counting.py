"""What goes into a job's totals for the day."""

import pytest

from quzenixd.core.model import events, totals
from quzenixd.core.model.decision import NextRerun
from quzenixd.core.model.domain_events import DayEnded
from quzenixd.core.model.events import RerunRequested, RetryRequested
from quzenixd.core.model.runs import Attempt
from quzenixd.core.model.totals import Totals
from tests.rules.record import Record

DAY = 86400


def today(record):
    return totals.running_day(record.state)


def test_runs_are_counted_by_their_result_and_only_successes_are_timed():
    record = Record(retry_delay_seconds=0)
    record.tick(100).finish(101, 75).finish(131).tick(200).finish(201, 75).finish(211).tick(300).finish(305)
    record.tick(400).finish(450, 1).tick(500).finish(550, 1).tick(600).finish(650, Attempt("cancelled"))
    assert today(record) == Totals(runs=6, failed=2, retried=2, succeeded=3, duration_sum=45, duration_max=30)


def test_every_attempt_adds_what_it_has_used():
    record = Record(retry_delay_seconds=0).tick(100)
    record.finish(101, Attempt("exit_code", 75, cpu_seconds=2, peak_memory_bytes=900))
    record.finish(102, Attempt("success", cpu_seconds=3, peak_memory_bytes=400))
    assert (today(record).cpu_seconds, today(record).peak_memory_bytes) == (5, 900)


def test_a_run_that_made_no_attempt_is_not_counted():
    assert today(Record().given(free_permits=0).tick(100).on(110, events.CancelRequested, "ada")) is None


@pytest.mark.parametrize(("schedule", "is_counted"), [("@manual", True), ("@daily", False)])
def test_a_run_by_hand_shows_only_in_a_job_that_has_no_others(schedule, is_counted):
    record = Record(schedule=schedule).on(10, events.RunRequested, "ada").finish(14, Attempt("success", cpu_seconds=1))
    counted = Totals(runs=1, succeeded=1, duration_sum=4, duration_max=4, cpu_seconds=1)
    shown = (today(record), record.state.recent, record.state.last_duration)
    assert shown == ((counted, "s", 4) if is_counted else (None, "", None))


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        pytest.param(lambda: Record(catch_up_seconds=0).tick(270, 470), Totals(missed=4, lost=4), id="missed"),
        pytest.param(lambda: Record().tick(100, 200, 300), Totals(skipped=2, lost=2), id="busy"),
        pytest.param(lambda: Record(overlap="queue").tick(100, 200, 300), Totals(skipped=1, lost=1), id="superseded"),
        pytest.param(lambda: Record(window=(50, 500)).tick(200, 300), Totals(skipped=3), id="in a window"),
    ],
)
def test_a_slot_is_lost_if_it_was_missed_or_the_job_was_busy(make, expected):
    record = make()
    assert today(record) == expected and record.state.lost == expected.lost


@pytest.mark.parametrize(
    ("again_at", "lost", "since"), [(2 * DAY + 99, 3, DAY + 100), (2 * DAY + 100, 2, 2 * DAY + 100)]
)
def test_lost_slots_add_up_for_a_day(again_at, lost, since):
    record = Record(schedule="0 0,12 * * *", catch_up_seconds=0).stored(cursor=DAY - 1).tick(DAY + 100, again_at)
    assert (record.state.lost, record.state.lost_since, record.state.lost_at) == (lost, since, again_at)


def test_a_new_day_hands_the_last_ones_totals_over():
    record = Record(schedule="0 12 * * *", catch_up_seconds=0).tick(DAY - 1, 2 * DAY - 1)
    assert record.said(DayEnded) == [DayEnded(Totals(0, missed=1, lost=1))]
    assert today(record) == Totals(1, missed=1, lost=1)


def test_a_lost_slot_that_gets_a_run_after_all_is_no_longer_lost():
    record = Record(catch_up_seconds=0).tick(390).on(391, RetryRequested, "ada").finish(392)
    assert (record.state.lost, record.state.lost_at) == (2, 390)
    for slot in (100, 200):
        record.stored(root_run=None, series=None).on(393, RerunRequested, "ada", slots=(slot,))
        coming = NextRerun(record.state.series.id, slot, None, None, False, record.runs[0])
        record.given(next_rerun=coming).tick(393).finish(393)
    assert (record.state.lost, record.state.lost_since, record.state.lost_at) == (0, None, None)


def test_the_retry_of_a_failure_makes_up_for_no_lost_slot():
    record = Record().tick(200).finish(201, 1).on(202, RetryRequested, "ada")
    assert record.state.lost == 1
