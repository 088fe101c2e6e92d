"""What a corrected clock, or a database restored from a copy, does to a job's stored state."""

import pytest
from msgspec.structs import replace

from quzenixd.core.model import events, totals
from quzenixd.core.model.domain_events import AttemptFinished
from quzenixd.core.model.job_state import FOREVER, Pause
from quzenixd.core.model.reasons import Interrupted, NoPing, NotScheduled, Restored
from quzenixd.core.model.runs import ParentResult
from tests.rules.record import NODE, WATCHED, Record

# The clock was ten days ahead, and is set back when it shows WRONG + 50.
AHEAD = 10 * 86400
RIGHT = 1000
WRONG = RIGHT + AHEAD
NOW = RIGHT + 50


def ahead(**keys):
    return Record(**keys).stored(cursor=WRONG - 1).tick(WRONG)


def corrected(record, written_at=WRONG + 40):
    record.stored(updated_at=written_at).decide(NOW, events.ClockCorrected, AHEAD)
    return record


def test_the_schedule_goes_on_from_the_right_time_in_a_new_era():
    record = corrected(ahead().finish(WRONG + 10).stored(era=4))
    state = record.state
    assert (state.era, state.cursor, state.updated_at, state.wake_at, state.done_slot) == (5, NOW, NOW, 0, None)
    assert totals.running_day(state).day == 0
    assert [(run.scheduled_at, run.era) for run in record.tick(RIGHT + 100).runs] == [(WRONG, 0), (RIGHT + 100, 5)]


@pytest.mark.parametrize("field", ["awaited", "owed_since", "last_run_at", "last_success_at", "recovered_at"])
@pytest.mark.parametrize(("stored", "expected"), [(WRONG, RIGHT), (WRONG + 60, NOW), (NOW, NOW), (7, 7), (None, None)])
def test_an_instant_of_the_past_keeps_its_distance_from_now(field, stored, expected):
    assert getattr(corrected(Record().stored(**{field: stored})).state, field) == expected


def test_a_retry_keeps_its_wait_and_its_budget():
    (run,) = corrected(ahead().finish(WRONG + 10, 75)).runs
    assert (run.started_at, run.budget_from, run.failure.at, run.due_at) == (RIGHT, RIGHT, RIGHT + 10, RIGHT + 70)


def test_a_record_of_skips_takes_no_slot_of_the_new_era():
    assert [run.open for run in corrected(ahead().tick(WRONG + 100)).runs] == [1, 0]


@pytest.mark.parametrize(
    ("written_at", "until", "expected"),
    [(WRONG, WRONG + 500, RIGHT + 500), (WRONG, FOREVER, FOREVER), (NOW, RIGHT + 500, RIGHT + 500)],
)
def test_a_pause_keeps_its_length_if_the_wrong_clock_wrote_it(written_at, until, expected):
    record = corrected(Record().stored(pauses=(Pause(written_at, until, "ada"),)), written_at)
    assert record.state.pauses == (Pause(RIGHT if written_at == WRONG else NOW, expected, "ada"),)


def test_an_incident_and_its_slot_do_not_lie_in_the_future():
    state = corrected(ahead().finish(WRONG + 10, 1).on(WRONG + 20, events.AckRequested, "ada")).state
    incident = state.incident
    assert {incident.since, incident.cause_since, incident.told_at, incident.troubled_at} == {RIGHT + 10}
    assert state.failed_slot == NOW
    assert incident.acked_until == RIGHT + 20 + 7 * 86400


def test_lost_slots_do_not_lie_in_the_future():
    record = Record(catch_up_seconds=0).stored(cursor=WRONG - 101).tick(WRONG + 70).stored(backlog_until=WRONG)
    state = corrected(record).state
    assert (state.debt.owed.slots, state.debt.owed.first, state.debt.owed.last) == (2, NOW, NOW)
    assert (state.backlog_until, state.lost_since, state.lost_at) == (None, None, None)


@pytest.mark.parametrize("slot", [RIGHT, NOW])
def test_slots_of_the_right_time_are_still_known(slot):
    state = corrected(Record().stored(done_slot=slot, failed_slot=slot, cursor=slot)).state
    assert (state.done_slot, state.failed_slot, state.cursor) == (slot, slot, slot)


@pytest.mark.parametrize("code", [0, 1])
def test_a_run_that_outlasts_the_correction_leaves_no_slot_in_the_future(code):
    record = corrected(ahead()).finish(NOW + 10, code)
    assert (record.state.done_slot or record.state.failed_slot) == NOW + 10
    assert record.tick(RIGHT + 100).finish(RIGHT + 110, 1).state.undone.slot == RIGHT + 100


def test_nor_does_its_child_keep_a_cursor_there_for_a_schedule_of_its_own():
    record = Record(after="parent").on(NOW, events.ParentEnded, ParentResult("a", "parent", 1, WRONG, WRONG), None)
    assert record.state.cursor == NOW


def test_a_restored_copy_starts_no_old_work():
    record = Record(overlap="queue").tick(100, 200).on(450, events.DatabaseRestored)
    assert record.slots() == [(100, 1, "cancelled"), (200, 1, "cancelled"), (300, 2, "missed")]
    assert {run.reason for run in record.runs} == {Restored()} and not record.follow_until(499).alerts
    (attempt,) = [each.attempt for each in record.said(AttemptFinished)]
    assert (attempt.outcome, attempt.detail, attempt.duration) == ("interrupted", Interrupted("restore"), 350)


def test_the_interrupted_attempt_is_the_latest_that_status_shows():
    assert Record().tick(100).on(150, events.DatabaseRestored).state.last_duration == 50


def test_a_restored_copy_forgets_what_it_owed_and_waited_for():
    record = Record(catch_up_seconds=0).tick(170).stored(owed_since=100, backlog_until=170, root_run="root")
    state = record.decide(180, events.DatabaseRestored).state
    assert (state.debt, state.owed_since, state.backlog_until, state.root_run, state.wake_at) == (None,) * 4 + (0,)
    assert record.fates() == [(100, 1, NotScheduled())]


def test_a_restored_copy_awaits_no_old_ping_and_misses_no_slot_of_a_removed_job():
    assert Record(**WATCHED).tick(100).on(150, events.DatabaseRestored).fates() == [(100, 1, NoPing())]
    assert not Record().remove(50).on(450, events.DatabaseRestored).runs


@pytest.mark.parametrize(
    ("boots", "slots"), [({"here": "old"}, [(50, 1, "missed")]), ({"here": "boot"}, []), ({"there": "old"}, [])]
)
def test_a_boot_that_the_copy_has_not_seen_may_have_had_its_run(boots, slots):
    record = Record(NODE, schedule="@reboot").stored(boots=boots).on(50, events.DatabaseRestored).reload(51)
    assert record.state.boots == boots | {"here": "boot"}
    assert record.slots() == slots and all(run.reason == Restored() for run in record.runs)


def test_a_held_command_is_on_record_as_its_holder_tells_it_and_the_other_runs_end():
    record = Record(overlap="queue").tick(100, 200).finish(205, 75)
    known = events.HeldAttempt("a", record.runs[0].id, 1, 2, "dead", 270, ended=False)
    record.decide(280, events.DatabaseRestored, (known, replace(known, run_id="new", seq=9)))
    retried, queued, found = record.runs
    assert (retried.state, retried.due_at, retried.started_at, queued.state) == ("running", None, 270, "cancelled")
    assert (found.scheduled_at, found.seq, found.node) == (270, 9, "here")


def test_a_restore_keeps_the_boots_of_the_other_machines():
    record = Record(NODE, schedule="@reboot").stored(boots={"here": "old", "there": "its own"})
    assert record.on(50, events.DatabaseRestored).state.boots == {"here": "boot", "there": "its own"}
