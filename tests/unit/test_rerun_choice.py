from quzenixd.core.model import reasons
from quzenixd.core.model.runs import Run
from quzenixd.core.policy import rerun_choice
from tests.rules.record import job_with


def test_a_start_among_missed_slots_is_not_one_of_them():
    started = Run("1", "a", "start", 150, 150, 0, "succeeded", attempt=1)
    missed = Run("2", "a", "schedule", 100, 300, 0, "missed", slots=3)
    choice = rerun_choice.choose(job_with().slots, [started, missed], [100, 150, 200, 300], everything=False)
    assert choice == ([100, 200, 300], {"succeeded": 1})


def test_nor_is_a_step_of_a_start_that_was_dropped():
    dropped = Run("1", "b", "after", 150, 150, 0, "skipped", reason=reasons.Superseded())
    held = Run("2", "b", "after", 100, 300, 0, "skipped", slots=3, reason=reasons.HeldBack("a", "missed"))
    choice = rerun_choice.choose(job_with().slots, [dropped, held], [100, 150, 200, 300], everything=False)
    assert choice == ([150], {"parent": 3})


def test_a_pause_that_kept_a_step_out_of_a_rerun_does_not_excuse_its_earlier_failure():
    failed = Run("1", "b", "after", 100, 100, 0, "failed", attempt=1)
    paused = [Run("2", "b", "after", at, at, 0, "skipped", rerun=1, reason=reasons.Paused("ada")) for at in (100, 200)]
    choice = rerun_choice.choose(job_with().slots, [failed, *paused], [100, 200], everything=False)
    assert choice == ([100], {"pause": 1})


def test_a_rerun_that_was_cancelled_before_it_began_does_not_undo_a_success():
    done = Run("1", "a", "schedule", 100, 100, 0, "succeeded", attempt=1)
    cancelled = Run("2", "a", "rerun", 100, 100, 0, "cancelled", rerun=1, reason=reasons.Cancelled("ada"))
    assert rerun_choice.choose(job_with().slots, [done, cancelled], [100], everything=False) == ([], {"succeeded": 1})
