"""`only_if`, `needs`, warnings and values, with real processes and on both databases."""

import pytest

from tests.support.site import EACH_SECOND, NEVER_SOON
from tests.support.waiting import wait_for

DEFAULTS = {"schedule": NEVER_SOON, "cwd": ".", "retry_delay_seconds": 0.2}


@pytest.fixture(params=["sqlite", "postgres"])
def where(request):
    return {"database": request.getfixturevalue("database")} if request.param == "postgres" else {}


def test_a_step_waits_for_a_second_dump_and_a_disk_also_across_a_kill(site, hook, where):
    jobs = {
        "shop": {"command": "true"},
        "crm": {"command": "until [ -e go ]; do sleep 0.05; done; exit 24", "warning_codes": [24]},
        "copy": {
            "after": "shop",
            "needs": "crm",
            "only_if": "echo no disk; test -e disk",
            "wait_seconds": "1h",
            "command": "echo copied >>copied",
        },
    }
    channels = {"hook": hook.channel}
    site.serve(jobs=jobs, defaults=DEFAULTS, channels=channels, **where)
    site.cli("start", "crm", "shop")
    wait_for(lambda: "it depends on crm, which is still at work" in "".join(site.job("copy")["notes"]))
    (site.folder / "go").touch()
    wait_for(
        lambda: "exit code 1: no disk); it is asked again until" in " ".join(site.json("why", "copy")["sentences"])
    )
    site.kill()
    (site.folder / "disk").touch()
    site.start().wait("run_finished", job="copy", state="succeeded")

    (run,) = site.history("copy")
    assert (len(run["attempts"]), site.lines("copied")) == (1, ["copied"])
    assert site.job("crm")["warning"] == 24 and site.history("crm")[0]["attempts"][0]["warning"]
    assert [each["kind"] for each in site.json("report")["findings"]] == ["warnings"]
    wait_for(lambda: hook.accepted)
    assert {(each["event"], each["job"]) for each in hook.accepted} == {("warning", "crm")}
    assert "with a warning: exit code 24" in site.cli("run", "crm").stderr


def test_skips_share_a_record_hold_the_chain_back_and_end_in_one_alert(site, hook, target, where):
    is_up = f"date +%N; test -e {site.folder}/up"
    jobs = {
        "call": {"schedule": EACH_SECOND, "url": target.url, "only_if": is_up, "max_age_seconds": 2},
        "next": {"after": "call", "command": "true"},
    }
    site.serve(jobs=jobs, channels={"hook": hook.channel}, **where)
    site.wait("slot_skipped", 3, job="next")
    wait_for(lambda: hook.accepted)
    assert "its condition said not now" in hook.accepted[0]["text"] and not target.requests
    assert site.history("call")[0]["count"] >= 3 and site.job("next")["state"] == "held_back"

    (site.folder / "up").touch()
    site.wait("run_finished", job="next", state="succeeded")
    wait_for(lambda: len(hook.accepted) > 1)
    assert [each["event"] for each in hook.accepted] == ["overdue", "recovered"]
