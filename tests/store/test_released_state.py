"""A database that a release wrote opens whole in every later one. Never change the file or these expectations."""

import shutil

from tests.support.site import NEVER_SOON, ROOT

JOBS = {name: {"schedule": NEVER_SOON, "command": "true"} for name in ("healthy", "failing", "paused", "retrying")}


def test_the_state_of_1_0_0(site, hook):
    site.state.mkdir(mode=0o700)
    shutil.copy(ROOT / "tests/data/state-1.0.0.db", site.state / "state.db")
    status = site.write(jobs=JOBS, defaults={"remind_after_seconds": 0}, channels={"ops": hook.channel}).json("status")
    jobs = {job["name"]: job for job in status["jobs"]}
    assert status["alerts_waiting"] == 1
    assert (jobs["failing"]["consecutive_failures"], jobs["failing"]["incident"]["cause"]) == (2, "exit code 3")
    assert jobs["paused"]["pause"] == {"by": "operator", "note": "moving the disk", "forever": True}
    assert jobs["retrying"]["retry_at"] and jobs["healthy"]["last_success_at"]
    record = [
        (run["job"], run["trigger"], run["state"], [(each["exit_code"], each["output"]) for each in run["attempts"]])
        for run in reversed(site.json("history"))
    ]
    assert record == [
        ("healthy", "schedule", "succeeded", [(0, "héllo\n")]),
        ("failing", "retry", "failed", [(3, "no space left\n")]),
        ("failing", "retry", "failed", [(3, "no space left\n")]),
        ("retrying", "retry", "waiting", [(75, "")]),
        ("healthy", "manual", "succeeded", [(0, "héllo\n")]),
    ]

    site.start().wait("alert_sent")
    for name in ("retrying", "failing"):
        site.cli("retry", name, "-f")
    site.wait("alert_sent", 2)
    assert [(alert["event"], alert["incident"]) for alert in hook.accepted] == [
        (event, jobs["failing"]["incident"]["id"]) for event in ("failed", "recovered")
    ]
    assert hook.accepted[0]["text"].endswith("no space left") and len(site.history("retrying")[0]["attempts"]) == 2
