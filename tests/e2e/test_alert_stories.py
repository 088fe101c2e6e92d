"""What a real daemon's alerts say, and to whom."""

import sys

from aiohttp import web

from tests.support.servers import Hook
from tests.support.site import NEVER_SOON
from tests.support.waiting import wait_for

METER = "echo 'error: no space left'; printf '\\rcopying %s' $(seq 30000); exit 1"
SLEEPER = "import time; print('step one'); time.sleep(60)"


def test_alerts_show_the_output_that_matters_and_a_rejected_config_has_its_end(site, keep):
    hook, pager = keep(Hook().start()), keep(Hook().start())
    jobs = {
        "meter": {"schedule": NEVER_SOON, "command": METER},
        "hangs": {"schedule": NEVER_SOON, "command": "echo waiting for db-$((1)); sleep 60", "warn_after_seconds": 1},
        "python": {"schedule": NEVER_SOON, "command": [sys.executable, "-Sc", SLEEPER], "timeout_seconds": 2},
    }
    top = {
        "channels": {"hook": hook.channel, "pager": pager.channel},
        "defaults": {"escalate": {"after_seconds": "1h", "notify": "pager"}},
        "shutdown_grace_seconds": 0,
    }
    site.serve(jobs=jobs, **top).cli("start", "meter", "hangs", "python")
    wait_for(lambda: hook.accepted[2:])
    texts = {alert["job"]: alert["text"] for alert in hook.accepted}
    assert texts["meter"].endswith("End of the output:\nerror: no space left\ncopying 30000")
    assert texts["hangs"].endswith("End of the output:\nwaiting for db-1")
    assert texts["python"].endswith("End of the output:\nstep one")
    assert "waiting for db-1" in site.cli("why", "hangs").stdout

    site.reload(jobs={"bad": {}}, **top)
    wait_for(lambda: hook.accepted[3:])
    site.reload(jobs=jobs, **top)
    rejected, accepted = wait_for(lambda: hook.accepted[4:] and hook.accepted[3:])
    assert (rejected["event"], accepted["event"], accepted["job"]) == ("daemon", "recovered", None)
    assert rejected["incident"] == accepted["incident"] == rejected["id"] and not pager.requests


def test_a_dead_target_of_an_apprise_url_repeats_nothing_for_the_live_one(site, target):
    target.answers["/dead"] = lambda _: web.Response(status=503)
    url = f"json://127.0.0.1:{target.port}/live json://127.0.0.1:{target.port}/dead"
    job = {"schedule": NEVER_SOON, "command": "false"}
    site.serve(jobs={"a": job}, channels={"both": {"type": "apprise", "url": url}}).cli("start", "a")
    site.wait("alert_failed", channel="both target 2")
    del target.answers["/dead"]
    site.wait("alert_sent", channel="both target 2")
    assert len(target.at("/live")) == 1 and "a failed" in target.at("/dead")[-1].json["title"]
