"""What a server says stays out of the places where it does not belong, and a value that was set arrives."""

import json

import pytest
from aiohttp import web

from quzenixd.config.load import load
from quzenixd.config.sources import Sources
from tests.support.site import NEVER_SOON
from tests.support.waiting import wait_for

PRIVATE = "Jane Roe owes 500"


def test_an_alert_has_what_a_job_said_only_with_its_output(site, target, hook):
    target.answers["/bill"] = lambda _: web.json_response({"state": PRIVATE, "padding": "x" * 3000})
    target.answers["/word"] = lambda _: web.json_response({"state": "locked"})
    bill = {"url": target.url + "/bill", "expect_json": {"state": "done"}, "params": {"MODE": "due"}}
    jobs = {"bill": bill, "chosen": bill, "word": bill | {"url": target.url + "/word"}}
    jobs["asks"] = {"command": "true", "only_if": f"echo {PRIVATE}; exit 1", "max_age_seconds": 2}
    jobs["asks"]["schedule"] = "@every 1s"
    channels = {"bare": hook.channel | {"include_output": False}, "full": hook.channel}
    site.serve(jobs=jobs, defaults={"schedule": NEVER_SOON, "max_retries": 0}, channels=channels)
    site.cli("start", "bill", "word")
    site.cli("start", "chosen", "--set", "MODE=all")
    wait_for(lambda: len(hook.accepted) == 2 * len(jobs))

    assert not any(PRIVATE in alert["title"] for alert in hook.accepted)
    assert sorted(alert["job"] for alert in hook.accepted if PRIVATE in alert["text"]) == ["asks", "bill", "chosen"]
    assert all('state is "locked"' in alert["title"] for alert in hook.accepted if alert["job"] == "word")
    assert PRIVATE in site.history("bill")[0]["attempts"][0]["cause"]


@pytest.mark.parametrize(
    "echo",
    [
        pytest.param(r"ab\/cd+e&f\u00e9\"gh", id="PHP"),
        pytest.param(r"ab/cd+e&f\u00e9\"gh", id="Python"),
        pytest.param(r"ab/cd+e&fé\"gh", id="JavaScript"),
        pytest.param(r"ab/cd+e\u0026fé\"gh", id="Go"),
        pytest.param(r"ab/cd\u002Be\u0026f\u00E9\u0022gh", id=".NET"),
    ],
)
def test_a_secret_is_masked_in_a_servers_json(echo):
    job = {"schedule": NEVER_SOON, "url": "http://localhost/", "headers": {"Authorization": 'Bearer ab/cd+e&fé"gh'}}
    masker = load(Sources.of_text(json.dumps({"jobs": {"job": job}}, ensure_ascii=False))).config.masker
    assert masker.text(f'{{"error": "bad token {echo}"}}') == '{"error": "bad token ***"}'
