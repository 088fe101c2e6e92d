"""What a server says stays out of the places where it does not belong, and a value that was set arrives."""

import html
import json
from urllib.parse import quote, quote_plus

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


def _start_all(site):
    """Returns each job's first attempt."""
    site.cli("start", "*", "-f", code=1)
    return {run["job"]: run["attempts"][0] for run in site.history("*")}


def test_a_secret_is_masked_however_a_server_quotes_it(site, target):
    secret = "Zq7/a+b&<ü>'\\ Wx9"
    pages = {
        "html": html.escape(secret).encode(),
        "link": html.escape("/login?next=" + quote("/?key=" + quote_plus(secret), safe="")).encode(),
        "repr": repr(f'"{secret}"').encode(),
        "latin": secret.encode("latin-1"),
        "at-the-cut": b"." * (16384 - 12) + quote(secret).encode(),
    }
    for name, page in pages.items():
        target.answers[f"/{name}"] = lambda _, page=page: web.Response(status=500, body=page)
    target.answers["/login"] = lambda request: web.Response(status=500, text=request.headers["Authorization"])
    jobs = {name: {"url": f"{target.url}/{name}", "headers": {"X-Api-Key": secret}} for name in pages}
    jobs["login"] = {"url": target.url.replace("//", "//bob:pass%40word@") + "/login"}
    site.serve(jobs=jobs, defaults={"schedule": NEVER_SOON, "max_retries": 0})

    assert {name: attempt["output"].lstrip(".") for name, attempt in _start_all(site).items()} == {
        "html": "***",
        "link": "/login?next=%2F%3Fkey%3D***",
        "repr": "'\"***\"'",
        "latin": "***",
        "at-the-cut": "***",
        "login": "Basic ***",
    }


def test_a_redirect_that_is_expected_still_fails_if_it_leads_to_a_dead_end(site, target):
    for path, to in {"/expired": "/login", "/closed": "/maintenance.html", "/form": "/thanks"}.items():
        target.answers[path] = lambda _, to=to: web.Response(status=302, headers={"Location": to}, text="Found")
    post = {"url": target.url + "/expired", "method": "POST", "expect_status": 302}
    failing = {
        "post": post,
        "not-followed": post | {"follow_redirects": False},
        "get": {"url": target.url + "/closed", "expect_status": ["2xx", "3xx"]},
    }
    working = {
        "done": post | {"url": target.url + "/form"},
        "by-its-body": post | {"expect_body": "Found"},
        "probe": post | {"method": "GET"},
    }
    site.serve(jobs=failing | working, defaults={"schedule": NEVER_SOON, "max_retries": 0})

    outcomes = {name: attempt["outcome"] for name, attempt in _start_all(site).items()}
    assert outcomes == dict.fromkeys(failing, "redirect") | dict.fromkeys(working, "success")


def test_a_secret_is_masked_in_a_channels_refusal(site, target):
    target.answers["/hook"] = lambda request: web.Response(status=401, text=html.escape(request.headers["X-Key"]))
    site.serve(
        jobs={}, channels={"hook": {"type": "webhook", "url": target.url + "/hook", "headers": {"X-Key": "Zq7<&>Wx9"}}}
    )
    assert "HTTP 401 ***" in site.cli("test-alert", code=1).stdout


def test_a_secret_beside_a_placeholder_is_masked():
    headers = {"Cookie": "day=${slot:%F}; id=Zq7Wx9Ab", "Authorization": "Bearer ${slot:%F}"}
    job = {"schedule": NEVER_SOON, "url": "http://localhost/", "headers": headers}
    masker = load(Sources.of_text(json.dumps({"jobs": {"job": job}}))).config.masker
    assert masker.text("Bearer of day=2027-01-02; id=Zq7Wx9Ab") == "Bearer of day=2027-01-02***"
