"""The state that 3.0.0 wrote opens whole in every later release. Never change the files or these expectations."""

import pytest

from tests.support.released import put_state_in_place
from tests.support.site import NEVER_SOON

JOBS = {
    "dump": {
        "schedule": NEVER_SOON,
        "command": "echo héllo | tee dump.sql; echo >>dumps",
        "expect_file": "dump.sql",
        "finally": "test -e unmounted",
        "remind_after_seconds": 0,
    },
    "prune": {"after": "dump", "command": "true"},
    "sync": {"schedule": NEVER_SOON, "command": "exit 24", "warning_codes": [24], "notify": [], "renamed_from": "copy"},
    "standby": {
        "schedule": NEVER_SOON,
        "only_if": "echo not the primary; false",
        "command": "true",
        "max_age_seconds": 0,
    },
    "export": {"schedule": NEVER_SOON, "command": "echo $MODE", "params": {"MODE": {"default": "due"}}},
}


def jobs_in(folder):
    return {name: job | {"cwd": str(folder)} for name, job in JOBS.items()}


@pytest.fixture(params=["sqlite", "postgres"])
def released(request, site, hook):
    top = {"jobs": jobs_in(site.folder), "channels": {"ops": hook.channel}, "node": "server"}
    (site.folder / "dump.sql").write_text("héllo\n")  # as the recorded attempt left it
    return site.write(**top, **put_state_in_place(request, site, "3.0.0", version=3))


def test_the_state_of_3_0_0(released, hook):
    site = released
    status = site.json("status")
    jobs = {job["name"]: job for job in status["jobs"]}
    incident = jobs["dump"]["incident"]
    assert status["alerts_waiting"] == 1 and incident["note"] == "the disk is busy"
    assert jobs["export"]["pause"] == {"by": "operator", "note": "moving the disk", "forever": True}
    record = [
        (run["job"], run["state"], run["params"], [(each["outcome"], each["file_bytes"]) for each in run["attempts"]])
        for run in reversed(site.json("history"))
    ]
    assert record == [
        ("sync", "succeeded", {}, [("success", None)]),
        ("standby", "skipped", {}, []),
        ("export", "succeeded", {"MODE": "all"}, [("success", None)]),
        ("dump", "failed", {}, [("cleanup", 7)]),
        ("prune", "skipped", {}, []),
    ]
    assert (
        "exit code 24" in site.cli("why", "sync").stdout and "not the primary" in site.history("standby")[0]["reason"]
    )
    acted = [(each["action"], each["job"]) for each in reversed(site.json("actions")) if each["job"]]
    assert acted == [("start", job) for job in ("sync", "standby", "export", "dump")] + [
        ("ack", "dump"),
        ("pause", "export"),
    ]

    (site.folder / "unmounted").touch()
    site.start().wait("alert_sent")
    site.cli("retry", "dump", "-f")
    site.wait("alert_sent", 2)
    assert site.history("prune")[-1]["state"] == "succeeded" and not site.lines("dumps")
    assert [(alert["event"], alert["incident"]) for alert in hook.accepted] == [
        ("failed", incident["id"]),
        ("recovered", incident["id"]),
    ]
