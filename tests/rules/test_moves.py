"""An edit of the windows or of the zone moves the slot of 2 January, 00:10."""

from dataclasses import replace

import pytest

from quzenixd.core.calendar.moving import moved
from quzenixd.core.calendar.schedule import DAY
from quzenixd.core.model.events import CancelRequested, Configured, DatabaseRestored, RetryRequested
from quzenixd.core.model.reasons import DoneAhead, InWindow, MovedToThePast
from quzenixd.core.model.runs import Attempt
from tests.rules.record import WATCHED, Record, job_with

SLOT = DAY + 600
YEARLY = {"schedule": "10 0 2 1 *"}


def edited(record, now, in_window, window=(DAY, 2 * DAY)):
    job = job_with(**record.keys, window=window)
    return record.given(job=replace(job, slots=moved(job.slots, job.windows, in_window))).on(now, Configured)


@pytest.mark.parametrize("code", [0, 1, None])
def test_a_slot_that_has_had_its_run_is_skipped_at_its_new_time(code):
    record = Record(**YEARLY, overlap="allow").tick(SLOT)
    if code is not None:
        record.finish(SLOT + 1, code)
    edited(record, SLOT + 5, "after").tick(SLOT + DAY)
    assert record.fates()[1:] == [(SLOT + DAY, 1, DoneAhead(SLOT))]
    assert (record.runs[1].state, record.state.debt) == ("skipped", None)
    assert record.tick(SLOT + 365 * DAY).fates()[2:] == [(SLOT + 365 * DAY, 1, "running")]


def test_so_is_one_whose_attempt_was_cancelled():
    record = Record(**YEARLY).tick(SLOT).on(SLOT + 1, CancelRequested, "ada").finish(SLOT + 2, Attempt("cancelled"))
    assert edited(record, SLOT + 5, "after").tick(SLOT + DAY).fates()[1:] == [(SLOT + DAY, 1, DoneAhead(SLOT))]


def test_a_slot_that_was_skipped_runs_at_its_new_time():
    record = edited(Record(**YEARLY), 5, "skip").tick(SLOT)
    edited(record, SLOT + 5, "after").tick(SLOT + DAY)
    assert record.fates() == [(SLOT, 1, InWindow("shut")), (SLOT + DAY, 1, "running")]


def test_a_slot_that_is_moved_into_the_past_is_missed_and_owed():
    record = edited(Record(**YEARLY), 900, "before")
    assert record.fates() == [(600, 1, MovedToThePast(600))]
    assert (record.runs[0].state, record.runs[0].open, record.state.debt.owed.slots) == ("missed", 0, 1)


def test_such_a_slot_does_not_run_again_after_a_retry_if_the_edit_is_taken_back():
    record = edited(Record(**YEARLY), 900, "before").on(910, RetryRequested, "ada").finish(920)
    assert edited(record, 930, "skip", None).tick(SLOT).fates()[2:] == [(SLOT, 1, DoneAhead(600))]


def test_a_slot_that_goes_back_into_its_window_is_excused():
    record = edited(Record(**YEARLY), 5, "after")
    assert edited(record, SLOT + 5, "skip").fates() == [(SLOT, 1, InWindow("shut"))]
    assert record.state.debt is None


def test_a_job_that_was_removed_owes_no_moved_slot():
    assert edited(Record(**YEARLY).remove(5).given(listed=True), 900, "before").runs == []


def test_a_watched_job_moves_by_its_own_schedule():
    assert edited(Record(**YEARLY, **WATCHED), 900, "before").runs == []


def test_such_a_slot_is_not_owed_if_its_new_time_falls_into_a_downtime():
    record = edited(Record(**YEARLY).tick(SLOT).finish(SLOT + 1), SLOT + 5, "after").tick(SLOT + 3 * DAY)
    assert record.fates()[1:] == [(SLOT + DAY, 1, DoneAhead(SLOT))]
    assert (record.state.debt, record.state.failed_slot) == (None, None)


def test_such_a_slot_still_counts_as_done_for_the_jobs_that_need_it():
    record = edited(Record(**YEARLY).tick(SLOT).finish(SLOT + 1), SLOT + 5, "after").tick(SLOT + DAY)
    assert record.state.undone is None


def test_a_slot_that_a_restored_copy_knows_nothing_of_does_not_run_at_its_new_time():
    record = Record(**YEARLY).on(SLOT + 3, DatabaseRestored)
    assert edited(record, SLOT + 5, "after").tick(SLOT + DAY).fates()[1:] == [(SLOT + DAY, 1, DoneAhead(SLOT))]


def test_a_slot_is_known_by_its_time_whatever_else_the_edit_does_to_the_schedule():
    record = Record(**YEARLY).tick(SLOT).finish(SLOT + 1)
    record.keys["schedule"] = ["10 0 2 7 *", "10 0 2 1,2 *"]
    assert edited(record, SLOT + 5, "after").tick(SLOT + DAY).fates()[1:] == [(SLOT + DAY, 1, DoneAhead(SLOT))]


AT_FIXED_TIMES = ["10 0 2 1 *", "10 0 * * *", "@at 1971-01-02 00:10", "@every 14d from 1971-01-02 00:10"]
WEST, EAST, HOUR = "Etc/GMT+1", "Etc/GMT-1", 3600
LATER = SLOT + 365 * DAY  # a date in a config must be after 1970


def just_before(schedule):
    return Record(schedule="@manual").reload(LATER - 120, schedule=schedule).given(keys={"schedule": schedule})


@pytest.mark.parametrize("schedule", AT_FIXED_TIMES)
def test_a_slot_that_has_run_does_not_run_again_in_another_zone(schedule):
    record = just_before(schedule)
    record.tick(LATER).finish(LATER + 1).reload(LATER + 5, timezone=WEST).tick(LATER + HOUR)
    assert record.fates()[-1] == (LATER + HOUR, 1, DoneAhead(LATER))


@pytest.mark.parametrize("schedule", AT_FIXED_TIMES)
def test_a_slot_that_another_zone_puts_into_the_past_is_owed(schedule):
    record = just_before(schedule).reload(LATER - 60, timezone=EAST)
    assert record.fates()[-1][2] == MovedToThePast(LATER - HOUR)
    assert record.state.debt.owed.reason == MovedToThePast(LATER - HOUR)


@pytest.mark.parametrize("schedule", ["10 */2 * * *", "10 0-23 * * *", "@every 2h from 1971-01-01 00:10"])
def test_a_slot_that_follows_the_clock_runs_in_the_new_zone(schedule):
    record = just_before(schedule).tick(LATER).finish(LATER + 1).reload(LATER + 5, timezone=WEST)
    assert record.tick(LATER + HOUR).fates()[-1] == (LATER + HOUR, 1, "running")
