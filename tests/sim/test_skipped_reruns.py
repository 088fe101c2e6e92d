"""A step of a rerun that an unmet need skips leaves its slot undone, and a person hears of that."""

import pytest

JOBS = {
    "other": {"schedule": "@daily"},
    "dump": {"schedule": "*/20 * * * *"},
    "copy": {"after": "dump", "needs": "other", "grace_seconds": 60},
}


@pytest.fixture
def rerun(stage):
    """The dumps of 12:00 and 12:20 have failed and were run again. The needed job has had no slot."""
    stage.behaviour = lambda job, _: (1, 1)
    stage.start(JOBS).run(1300)
    stage.behaviour = lambda job, _: (1, 0)
    stage.ask("rerun", "dump", from_="12:00")
    stage.run(20).ask("retry", "dump")
    return stage


def test_the_skipped_slots_are_one_incident_after_the_grace(rerun):
    assert rerun.run(20).hook.events() == ["failed", "recovered"]
    assert rerun.run(600).hook.events() == ["failed", "recovered", "overdue"]
    assert rerun.status("copy")["state"] == "overdue"


def test_nobody_is_told_if_the_step_is_done_within_the_grace(rerun):
    rerun.ask("start", "other")
    rerun.run(5).ask("retry", "copy")
    assert rerun.run(600).hook.events() == ["failed", "recovered"]
    assert rerun.status("copy")["state"] == "ok"
