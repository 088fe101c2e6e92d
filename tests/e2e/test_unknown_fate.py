"""A POST is sent again only if it is known that the work was not done."""

import ssl
from collections import Counter

from aiohttp import web

from tests.support.raw_http import CLOSE, RawTarget
from tests.support.servers import Server, Silent, Target
from tests.support.site import FAST_HTTP, NEVER_SOON
from tests.support.waiting import wait_for

POST = {"method": "POST", "body": "pay", "max_retries": 1, "retry_delay_seconds": 0}


def redirect(status, to):
    return lambda _: web.Response(status=status, headers={"Location": to})


def test_what_is_sent_again(site, target, hook, certificates, keep):
    refusing, silent = f"http://127.0.0.1:{keep(Server()).port}/", keep(Silent().start())
    cut = keep(RawTarget({"": [b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ndone", CLOSE]}).start())
    context = certificates.server_context()
    context.verify_mode = ssl.CERT_REQUIRED
    wants_certificate = keep(Target(context).start())
    target.answers = {
        "/to-refusing": redirect(307, refusing),
        "/to-drop": redirect(307, "/drop"),
        "/moved": redirect(301, "/new"),
        "/found": redirect(302, "/thanks"),
        "/see-other": redirect(303, "/thanks"),
        "/closed": redirect(303, "/maintenance.html"),
        "/diverted": redirect(307, "/maintenance.html"),
    }
    brief = {"timeout_seconds": 2}
    unknown = {
        "slow": {"url": f"{target.url}/hang"} | brief,
        "dropped": {"url": f"{target.url}/drop"},
        "patch": {"url": f"{target.url}/drop", "method": "PATCH"},
        "cut": {"url": cut.url},
        "diverted": {"url": f"{target.url}/diverted"},
        "bad-gateway": {"url": f"{target.url}/status/502", "retry_on": 502},
        "gateway-timeout": {"url": f"{target.url}/status/504"},
        "redirected": {"url": f"{target.url}/to-drop"},
        "odd-origin": {"url": f"{target.url}/status/520"},
        "slow-origin": {"url": f"{target.url}/status/524"},
        "maintenance": {"url": f"{target.url}/closed"},
        "found": {"url": f"{target.url}/found"},
        "found-and-not-followed": {"url": f"{target.url}/found", "follow_redirects": False},
        "see-other": {"url": f"{target.url}/see-other", "expect_body": "paid"},
        "too-fast": {"url": target.url, "min_duration_seconds": 20},
    }
    again = {
        "refused": {"url": refusing},
        "no-handshake": {"url": f"https://127.0.0.1:{silent.port}/"} | brief,
        "no-tunnel": {"url": "https://127.0.0.1:1/", "proxy": f"http://127.0.0.1:{silent.port}"} | brief,
        "untrusted": {"url": wants_certificate.url},
        "redirected-and-refused": {"url": f"{target.url}/to-refusing"},
        "moved": {"url": f"{target.url}/moved"},
        "wrong-body": {"url": target.url, "expect_body": "paid"},
        "failed": {"url": f"{target.url}/status/500"},
        "unavailable": {"url": f"{target.url}/status/503"},
        "put": {"url": f"{target.url}/drop", "method": "PUT"},
        "declared": {"url": f"{target.url}/drop", "idempotent": True},
    }
    jobs = unknown | again
    defaults = POST | {"schedule": "@every 1s"}
    site.serve(
        jobs=jobs, defaults=defaults, channels={"hook": hook.channel}, http_limits=FAST_HTTP, shutdown_grace_seconds=0
    )
    wait_for(lambda: {alert["job"] for alert in hook.accepted} == set(jobs))

    ends = {name: site.wait("run_finished", job=name)["run_id"] for name in jobs}
    attempts = {name: len(site.events("attempt_finished", run_id=run_id)) for name, run_id in ends.items()}
    assert attempts == dict.fromkeys(unknown, 1) | dict.fromkeys(again, 2)
    received = Counter(seen.headers["Idempotency-Key"] for seen in target.requests)
    assert [received[ends[name]] for name in ("slow", "dropped", "patch", "declared")] == [1, 1, 1, 2]
    told = {alert["job"] for alert in hook.accepted if "the work may have been done" in alert["title"]}
    assert told == {*unknown, "declared"}
    # The job goes on each second, and `why` speaks of its newest run.
    wait_for(lambda: "not sent again without idempotent: true" in " ".join(site.json("why", "dropped")["sentences"]))


def test_a_stop_leaves_the_fate_unknown_only_after_sending(site, target, keep):
    silent = keep(Silent().start())
    jobs = {"sent": {"url": f"{target.url}/hang"}, "unsent": {"url": f"https://127.0.0.1:{silent.port}/"}}
    site.serve(jobs=jobs, defaults=POST | {"schedule": NEVER_SOON}, http_limits=FAST_HTTP, shutdown_grace_seconds=0)
    for name in jobs:
        site.cli("start", name)
    wait_for(lambda: target.requests and silent.connections)
    site.stop()
    assert {run["job"]: run["state"] for run in site.json("history")} == {"sent": "failed", "unsent": "waiting"}
