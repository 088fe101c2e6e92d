"""An edit of the windows moves a slot across the present."""

import pytest

from quzenixd.service.plan import plan, read_record
from tests.sim.stage import at


def closing(*dates):
    return {"closed": {"dates": ["2020-01-01", *dates]}}


def job(schedule, in_window):
    return {"a": {"schedule": schedule, "skip_during": "closed", "in_window": in_window, "grace_seconds": 60}}


def pass_0600(stage, day):
    stage.stop().set_clock(f"{day}T05:59:30")
    stage.start().run(120)


EDITS_AFTER_THE_RUN = [
    (job("0 6 L * *", "before"), closing("2027-03-31"), closing()),
    (job("0 6 30 * *", "after"), closing(), closing("2027-03-30")),
    (job("@at 2027-03-30 06:00", "after"), closing(), closing("2027-03-30")),
]


@pytest.mark.parametrize(("jobs", "windows", "edited"), EDITS_AFTER_THE_RUN)
def test_a_slot_that_has_run_does_not_run_again_where_an_edit_moves_it(stage, jobs, windows, edited):
    stage.set_clock("2027-03-30T05:59:30")
    stage.start(jobs, windows=windows).run(120)
    for each in (edited, windows, edited):
        stage.reload(jobs, windows=each).run(5)
    pass_0600(stage, "2027-03-31")
    assert [seen.slot for seen in stage.starts] == [at("2027-03-30T06:00:00")] and not stage.hook.alerts
    assert "it had its turn at 2027-03-30 06:00:00" in stage.why("a")


def test_such_a_slot_stays_done_for_its_chain_and_for_a_rerun(stage):
    jobs = {"a": {"schedule": "0 6 * * *"}, "b": {"after": "a"}, "c": {"schedule": "0 11 * * *", "needs": "b"}}
    stage.set_clock("2027-03-30T05:59:30")
    stage.start(jobs).run(120)
    stage.reload(jobs | {"a": jobs["a"] | {"timezone": "America/New_York"}}).run(5 * 3600)
    stage.ask("rerun", "a", from_="2027-03-30", to="2027-03-30")
    assert [seen.job for seen in stage.run(60).starts] == ["a", "b", "c"]


EDITS_BEFORE_THE_RUN = [
    (job("0 6 L * *", "before"), closing(), closing("2027-03-31")),
    (job("0 6 30 * *", "after"), closing("2027-03-30"), closing()),
]


@pytest.mark.parametrize(("jobs", "windows", "edited"), EDITS_BEFORE_THE_RUN)
def test_a_slot_that_an_edit_moves_into_the_past_is_told_and_can_be_retried(stage, jobs, windows, edited):
    stage.set_clock("2027-03-30T12:00:00")
    stage.start(jobs, windows=windows).run(5)
    stage.reload(jobs, windows=edited).run(120)
    assert stage.record("a") == [("missed", 1)]
    assert [alert.event for alert in stage.hook.alerts] == ["overdue"]
    stage.ask("retry", "a")
    assert len(stage.run(60).starts) == 1
    assert [alert.event for alert in stage.hook.alerts] == ["overdue", "recovered"]


@pytest.mark.parametrize(("jobs", "windows", "edited"), EDITS_BEFORE_THE_RUN)
def test_a_lost_slot_runs_if_the_edit_is_taken_back(stage, jobs, windows, edited):
    stage.set_clock("2027-03-30T12:00:00")
    stage.start(jobs, windows=windows).run(5)
    for each in (edited, windows, edited, windows):
        stage.reload(jobs, windows=each).run(5)
    pass_0600(stage, "2027-03-31")
    assert [seen.slot for seen in stage.starts] == [at("2027-03-31T06:00:00")]


@pytest.mark.parametrize(
    ("windows", "edited", "runs"), [(closing("2027-03-31"), closing(), 2), (closing(), closing("2027-03-31"), 1)]
)
def test_a_slot_that_only_meets_or_leaves_another_is_neither_lost_nor_done(stage, windows, edited, runs):
    jobs = job("0 6 * * *", "before")
    stage.set_clock("2027-03-30T05:59:30")
    stage.start(jobs, windows=windows).run(120)
    stage.reload(jobs, windows=edited).run(120)
    pass_0600(stage, "2027-03-31")
    assert stage.record("a") == [("succeeded", 1)] * runs and not stage.hook.alerts


def test_a_slot_that_a_window_has_skipped_runs_once_it_is_moved(stage):
    stage.set_clock("2027-03-30T05:59:30")
    stage.start(job("0 6 30 * *", "skip"), windows=closing("2027-03-30")).run(120)
    stage.reload(job("0 6 30 * *", "after"), windows=closing("2027-03-30")).run(5)
    pass_0600(stage, "2027-03-31")
    assert [seen.slot for seen in stage.starts] == [at("2027-03-31T06:00:00")]


def test_plan_and_status_leave_out_a_slot_that_has_had_its_turn(stage):
    def planned_runs():
        known = stage.wait(read_record(stage.engine.database))
        return plan(None, stage.config, known, stage.now, 12 * 3600, lambda _: None).jobs[0].runs

    moved = {"a": {"schedule": "0 6 * * *", "timezone": "America/New_York"}}
    stage.set_clock("2027-03-30T05:59:30")
    stage.start({"a": {"schedule": "0 6 * * *"}}).run(120).configure(moved)
    assert planned_runs() == 0
    stage.reload(moved).run(5)
    assert planned_runs() == 0
    assert stage.status("a")["next_at"].startswith("2027-03-31T06:00:00")
    assert stage.ask("status")["jobs"][0]["next_at"].startswith("2027-03-31T06:00:00")
