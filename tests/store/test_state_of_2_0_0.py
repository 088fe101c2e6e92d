"""The state that 2.0.0 wrote opens whole in every later release. Never change the files or these expectations."""

import pytest

from tests.support.released import put_state_in_place
from tests.support.site import NEVER_SOON

JOBS = {
    "dump": {"schedule": NEVER_SOON, "command": "echo héllo"},
    "copy": {"after": "dump", "command": "true", "remind_after_seconds": 0},
    "prune": {"after": "copy", "command": "true"},
    "export": {"schedule": NEVER_SOON, "command": "true"},
    "retrying": {"schedule": NEVER_SOON, "command": "true"},
}


@pytest.fixture(params=["sqlite", "postgres"])
def released(request, site, hook):
    top = {"jobs": JOBS, "channels": {"ops": hook.channel}}
    return site.write(**top, **put_state_in_place(request, site, "2.0.0", version=2))


def test_the_state_of_2_0_0(released, hook):
    site = released
    status = site.json("status")
    jobs = {job["name"]: job for job in status["jobs"]}
    incident = jobs["copy"]["incident"]
    assert status["alerts_waiting"] == 1 and jobs["retrying"]["retry_at"]
    assert (incident["cause"], incident["note"]) == ("exit code 3", "a disk is ordered")
    assert jobs["export"]["pause"] == {"by": "operator", "note": "moving the disk", "forever": True}
    record = [
        (run["job"], run["trigger"], run["state"], [(each["exit_code"], each["output"]) for each in run["attempts"]])
        for run in reversed(site.json("history"))
        if run["job"] != "export"
    ]
    assert record == [
        ("dump", "retry", "succeeded", [(0, "héllo\n")]),
        ("copy", "after", "failed", [(3, "no space left\n")]),
        ("prune", "after", "skipped", []),
        ("retrying", "retry", "waiting", [(75, "")]),
    ]

    site.start().wait("alert_sent")
    site.cli("retry", "copy", "-f")
    site.cli("resume", "export")
    site.wait("run_finished", job="prune", state="succeeded")
    site.wait("rerun_ended", state="finished")
    site.wait("alert_sent", 2)
    assert [(alert["event"], alert["incident"]) for alert in hook.accepted] == [
        ("failed", incident["id"]),
        ("recovered", incident["id"]),
    ]
    assert len({run["scheduled_at"] for name in ("dump", "copy", "prune") for run in site.history(name)}) == 1
