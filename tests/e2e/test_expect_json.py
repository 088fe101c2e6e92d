"""`expect_json` against a real server."""

import json

import pytest
from aiohttp import web

from quzenixd.core.policy import json_match
from quzenixd.core.secrets import Masker
from quzenixd.text import reasons
from tests.support.site import NEVER_SOON
from tests.support.waiting import wait_for

SECRET = 'a "long" secret'
MAYBE_DONE = "; the work may have been done"


@pytest.mark.parametrize(
    ("expected", "body", "cause"),
    [
        ({"ok": True}, '\ufeff {"more": 1, "ok": true}', None),
        ({"a": {"n": 1}}, '{"a": {"n": 1.0, "more": 2}}', None),
        ({"a": [{"ok": None}]}, '{"a": [{"ok": null, "more": 2}]}', None),
        ({"ok": True}, '{"ok": 1}', "the response's ok is 1, not true"),
        ({"n": 0}, '{"n": false}', "the response's n is false, not 0"),
        ({"ok": True}, '{"ok": "true"}', 'the response\'s ok is "true", not true'),
        ({"ok": True}, '{"result": {"ok": true}}', "the response has no ok, which should be true"),
        ({"error": None}, "{}", "the response has no error, which should be null"),
        ({"errors": []}, '{"errors": ["né"]}', 'the response\'s errors is ["né"], not []'),
        ({"errors": {}}, '{"errors": {"a": 1}}', 'the response\'s errors is {"a": 1}, not {}'),
        ({"errors": {}}, '{"errors": {}}', None),
        ({"a": [{"b": 1}]}, '{"a": [{"b": 2}]}', "the response's a.0.b is 2, not 1"),
        ({"a": "x"}, json.dumps({"a": f"no {SECRET}"}), 'the response\'s a is "no ***", not "x"'),
        *(({"ok": True}, body, "the response is not a JSON object") for body in ("", "<html>", "[]", '{"ok": true')),
        pytest.param({"ok": True}, "[" * 100_000, "the response is not a JSON object", id="deep"),
    ],
)
def test_what_a_response_must_contain(expected, body, cause):
    mismatch = json_match.mismatch(json.dumps(expected), body, Masker([SECRET]))
    assert (mismatch and reasons._json_mismatch(mismatch)) == cause


def test_a_wrong_answer_fails_the_run_and_the_alert_shows_the_value(site, target, hook):
    target.answers |= {
        "/good": lambda _: web.json_response({"padding": "x" * 100_000, "ok": True}),
        "/bad": lambda _: web.json_response({"ok": False}),
        "/huge": lambda _: web.json_response({"ok": True, "padding": "x" * 2_000_000}),
        "/posted": lambda _: web.Response(status=303, headers={"Location": "/good"}),
    }
    jobs = {path[1:]: {"url": target.url + path, "method": "POST"} for path in target.answers}
    defaults = {"schedule": NEVER_SOON, "max_retries": 0, "expect_json": {"ok": True}}
    site.serve(jobs=jobs, defaults=defaults, channels={"hook": hook.channel})
    for name in jobs:
        site.cli("start", name)
    site.wait("run_finished", len(jobs))
    attempts = {run["job"]: run["attempts"][0] for run in site.json("history")}
    assert {name: (attempt["outcome"], attempt["cause"]) for name, attempt in attempts.items() if name != "good"} == {
        "bad": ("body", "the response's ok is false, not true"),
        "huge": ("body", f"the response's size is 2 MB, not 1 MiB or less, as expect_json needs{MAYBE_DONE}"),
        "posted": ("body", f"the response is not a JSON object{MAYBE_DONE}"),
    }
    assert attempts["good"]["outcome"] == "success"
    wait_for(lambda: hook.events("bad"))
    assert "ok is false" in json.dumps([alert for alert in hook.accepted if alert["job"] == "bad"])


def test_a_post_whose_answer_is_too_long_to_check_is_not_sent_again(site, target):
    target.answers["/long"] = lambda _: web.json_response({"padding": "x" * 1_100_000, "ok": True})
    post = {"url": target.url + "/long", "method": "POST"}
    jobs = {"json": post | {"expect_json": {"ok": True}}, "text": post | {"expect_body": '"ok"'}}
    defaults = {"schedule": NEVER_SOON, "max_retries": 1, "retry_delay_seconds": 1}
    site.serve(jobs=jobs, defaults=defaults, http_limits={"retry_delay_seconds": [1, 60]})
    site.cli("start", *jobs)
    site.wait("run_finished", len(jobs))
    assert [(run["state"], len(run["attempts"])) for run in site.json("history")] == [("failed", 1)] * len(jobs)
