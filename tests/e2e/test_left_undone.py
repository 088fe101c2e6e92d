"""A verb says what it has left undone."""

import re

from tests.support.site import EACH_SECOND, NEVER_SOON


def test_run_names_the_children_and_resume_the_skipped_slots(site):
    jobs = {
        "dump": {"schedule": NEVER_SOON, "command": "true"},
        "copy": {"after": "dump", "command": "true"},
        "prune": {"after": "copy", "command": "true"},
        "tick": {"schedule": EACH_SECOND, "command": "true"},
    }
    site.serve(jobs=jobs).cli("pause", "--all", "--forever")
    assert "it did not start copy, prune." in site.cli("run", "dump").stderr
    site.wait("slot_skipped", job="tick")

    said = " ".join(site.cli("resume", "--all").stdout.split())
    paused = [run for run in site.history("tick") if run["state"] == "skipped" and "paused" in run["reason"]]
    count = sum(run["count"] for run in paused)
    assert re.match(rf"4 jobs resumed. The pause skipped {count} slots?, .* tick: ", said) and "dump" not in said
    assert paused[0]["scheduled_at"][11:16] in said
