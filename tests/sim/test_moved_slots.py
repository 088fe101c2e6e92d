"""`in_window`, through the real engine."""

from datetime import date, timedelta

import pytest

from tests.sim.stage import at

WEEKEND = {"closed": {"days": "sat-sun"}}
FIRST_WORKING_DAY = {"schedule": "0 6 1 * *", "skip_during": "closed", "in_window": "after"}
MONDAY = at("2027-05-03T06:00:00")


def test_a_moved_slot_is_the_slot_of_the_job_and_of_its_child(stage):
    stage.set_clock("2027-05-01T05:59:00")
    stage.start({"a": FIRST_WORKING_DAY, "b": {"after": "a"}}, windows=WEEKEND).run(120)
    assert stage.status("a")["next_at"] == "2027-05-03T06:00:00+00:00" and stage.record("a") == []

    stage.stop().set_clock("2027-05-03T06:10:00")
    stage.start().run(60)
    assert [(seen.job, seen.slot) for seen in stage.starts] == [("a", MONDAY), ("b", MONDAY)]
    assert stage.record("a") == [("succeeded", 1)] and not stage.hook.alerts
    assert "is not in the schedule of a (0 6 1 * *, moved out of its windows)" in stage.why("a", "2027-05-02 06:00")
    for job in "ab":
        moved, result, *_ = stage.why(job, "2027-05-01 06:00").split("\n")
        assert "2027-05-01 06:00:00 UTC is in a window, so it moves to 2027-05-03 06:00:00 UTC" in moved
        assert result.startswith("The run of 2027-05-03 06:00:00 UTC") and "succeeded" in result


def test_why_follows_a_slot_that_has_moved_to_an_earlier_day(stage):
    stage.set_clock("2027-04-30T05:59:00")
    stage.start({"a": FIRST_WORKING_DAY | {"in_window": "before"}}, windows=WEEKEND).run(120)
    moved, result, *_ = stage.why("a", "2027-05-01 06:00").split("\n")
    assert "moves to 2027-04-30 06:00:00 UTC" in moved and "succeeded" in result


def test_why_does_not_move_a_slot_that_ran_before_the_job_had_its_window(stage):
    stage.set_clock("2027-05-01T05:59:00")
    stage.start({"a": {"schedule": "0 6 1 * *"}}).run(120).reload({"a": FIRST_WORKING_DAY}, windows=WEEKEND).run(5)
    assert stage.why("a", "2027-05-01 06:00").startswith("The run of 2027-05-01 06:00:00 UTC")


def test_a_slot_that_was_moved_into_downtime_is_missed_although_the_window_has_gone_since(stage):
    stage.set_clock("2027-04-30T12:00:00")
    stage.start({"a": FIRST_WORKING_DAY}, windows=WEEKEND).stop().set_clock("2027-05-04T12:00:00")
    stage.start({"a": {"schedule": "0 6 1 * *"}}).run(60)
    assert list(map(tuple, stage.query("SELECT state, scheduled_at FROM runs"))) == [("missed", MONDAY)]
    assert stage.hook.alerts


@pytest.mark.parametrize("in_window", ["skip", "before"])
def test_a_window_that_is_edited_in_a_downtime_does_not_excuse_the_slot_of_that_downtime(stage, in_window):
    jobs = {"a": FIRST_WORKING_DAY | {"in_window": in_window}}
    stage.set_clock("2027-06-01T05:50:00")
    stage.start(jobs, windows=WEEKEND).stop().set_clock("2027-06-01T06:30:00")
    stage.start(jobs, windows={"closed": {"dates": "2027-06-01"}}).run(4000)
    assert not stage.starts and "missed" in [state for state, _ in stage.record("a")]
    assert [alert.event for alert in stage.hook.alerts] == ["overdue"]


@pytest.mark.parametrize("days", [1, 300])
def test_a_window_that_is_edited_before_the_slot_excuses_it(stage, days):
    """A window of many dates is stored in short."""
    dates = [str(date(2027, 6, 1) + timedelta(days=2 * each)) for each in range(days)]
    jobs = {"a": FIRST_WORKING_DAY | {"in_window": "skip"}}
    stage.set_clock("2027-06-01T05:50:00")
    stage.start(jobs, windows=WEEKEND).reload(jobs, windows={"closed": {"dates": dates}}).run(1)
    stage.stop().set_clock("2027-06-01T06:30:00")
    stage.start().run(4000)
    assert stage.record("a") == [("skipped", 1)] and not stage.hook.alerts
    assert len(stage.query("SELECT windows FROM jobs")[0][0]) < 200
