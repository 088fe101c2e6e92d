from quzenixd.core.model.records import Run
from quzenixd.core.policy import rerun_choice
from tests.rules.record import job_with


def test_a_start_among_missed_slots_is_not_one_of_them():
    started = Run("1", "a", "start", 150, 150, 0, "succeeded", attempt=1)
    missed = Run("2", "a", "schedule", 100, 300, 0, "missed", slots=3)
    choice = rerun_choice.choose(job_with().slots, [started, missed], [100, 150, 200, 300], everything=False)
    assert choice == ([100, 200, 300], {"succeeded": 1})
