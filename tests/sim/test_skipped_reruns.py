"""A step of a rerun that an unmet need skips leaves its slot undone, and a person hears of that."""

import pytest

from quzenixd.core.model.runs import Attempt
from tests.sim.attempts import FILE

JOBS = {
    "other": {"schedule": "@daily"},
    "dump": {"schedule": "*/20 * * * *"},
    "copy": {"after": "dump", "needs": "other", "grace_seconds": 60},
}


@pytest.fixture
def rerun(stage):
    """The dumps of 12:00 and 12:20 have failed and are run again. The needed job has had no slot."""
    stage.behaviour = lambda job, _: (1, 1)
    stage.start(JOBS).run(1300)
    stage.behaviour = lambda job, _: (1, 0)
    stage.ask("rerun", "dump", from_="12:00")
    return stage


def test_the_series_ends_with_one_message(rerun):
    _, told = rerun.run(600).hook.alerts
    assert told.event == "rerun_failed" and "copy did not run: it depends on other, which has not run yet" in told.text
    assert "with 1 slot not begun" in told.text and "Next: quzenixd why copy" in told.text
    assert rerun.status("copy")["state"] != "ok"


def test_a_rerun_of_the_step_then_takes_that_slot(rerun):
    rerun.run(20).ask("start", "other")
    rerun.run(5).ask("retry", "dump")
    rerun.run(20).ask("rerun", "copy", from_="12:00")
    done = [seen.slot for seen in rerun.run(20).starts if seen.job == "copy"]
    assert sorted(done) == sorted({seen.slot for seen in rerun.starts if seen.job == "dump"})


def test_a_step_whose_file_a_later_slot_has_replaced_is_told_although_the_job_has_moved_on(stage):
    """The step waits for its window, in which the slot of 12:40 comes."""
    dump = JOBS["dump"] | {"expect_file": "/dump"}
    jobs = {"dump": dump, "copy": {"after": "dump", "skip_during": "busy"}}
    stage.behaviour = lambda job, _: (1, 1)
    stage.start(jobs, windows={"busy": {"from": "12:10", "to": "12:45"}}).run(1300)
    stage.behaviour = lambda job, _: (1, Attempt("success", 0, files={FILE: 900}) if job == "dump" else 0)
    stage.ask("rerun", "dump", at="12:00")
    told = [alert for alert in stage.run(1800).hook.alerts if alert.event == "rerun_failed"]
    assert len(told) == 1 and "use `quzenixd rerun dump --at " in told[0].text
