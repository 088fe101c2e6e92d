"""Daemons that show and watch each other."""

import asyncio
import gzip
import json
import signal
import socket

import pytest
from aiohttp import web

from quzenixd.config.settings import Peer
from quzenixd.core.secrets import Masker
from quzenixd.scheduler import peer_request
from tests.support.client import get, post
from tests.support.servers import Hook
from tests.support.site import NEVER_SOON, Site
from tests.support.waiting import wait_for

TOKEN, SHOP = "a-long-enough-token", "a-token-for-the-shop"
WEB = {"listen": "127.0.0.1:0", "token": TOKEN, "tokens": {"shop": {"token": SHOP, "jobs": "shop-*"}}}
WELL = {"daemon": {"running": True}, "jobs": []}


def failing(name, cause="exit code 1", **incident):
    return {"name": name, "state": "failing", "incident": {"cause": cause, "since": "2027-01-01T00:00:00Z"} | incident}


def ask(target, answer, seconds=30):
    target.answers["/api/v1/status"] = answer
    return asyncio.run(peer_request.ask(Peer(url=target.url, token=TOKEN), Masker([TOKEN]), seconds))


@pytest.mark.parametrize(
    ("response", "state", "error"),
    [
        ({"text": "<html>"}, "unreachable", "not the status"),
        ({"text": "{}"}, "unreachable", "not the status"),
        ({"body": b'{"x": "\xff", "jobs": 1}'}, "unreachable", "not the status"),
        ({"text": '{"x":' + "[" * 100_000}, "unreachable", "not the status"),
        (
            {"body": gzip.compress(b" " * (9 << 20)), "headers": {"Content-Encoding": "gzip"}},
            "unreachable",
            "too large",
        ),
        ({"status": 401}, "unreachable", "refuses the token"),
        ({"status": 429}, "unreachable", "check the token"),
        ({"status": 302, "headers": {"Location": "/elsewhere"}}, "unreachable", "a redirect"),
        ({"status": 503}, "unhealthy", "HTTP 503"),
        ({"text": json.dumps(WELL | {"daemon": {"running": True, "problem": TOKEN}})}, "unhealthy", "***"),
    ],
)
def test_an_answer_that_is_not_a_healthy_status_is_a_loss(target, response, state, error):
    seen = ask(target, lambda _: web.Response(**response))
    assert seen.state == state and error in seen.error and len(target.requests) == 1


def test_an_answer_that_never_ends_is_given_up(target):
    async def drip(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(b"{")
        await asyncio.Event().wait()

    assert "no answer within" in ask(target, drip, 0.2).error


def test_an_older_peer_is_asked_in_its_own_way_and_its_words_are_cut_to_plain_lines(target):
    jobs = [{"name": "fine", "state": "ok"}, failing("a\x1b[2J\nb", "x" * 9999, since="0001-01-01")]
    jobs += [failing(f"job-{number}") for number in range(2000)]
    seen = ask(target, lambda request: web.json_response(WELL | {"jobs": jobs}, status=400 if request.query else 200))
    first = seen.troubles[0]
    assert (seen.state, first.job, len(first.cause), first.since) == ("up", "a b", 300, None)
    assert len(seen.troubles) == peer_request.MOST_TROUBLES and "more troubles" in seen.concerns[0]


def reserve_address(keep):
    """The port stays ours while its daemon is dead, and refuses connections meanwhile."""
    reservation = keep(socket.socket())
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    return "{}:{}".format(*reservation.getsockname())


@pytest.mark.slow
def test_three_daemons_watch_each_other(tmp_path, keep, target):
    sites = {name: keep(Site(tmp_path / name)) for name in "abc"}
    hooks = {name: keep(Hook().start()) for name in sites}
    jobs = {name: {"schedule": NEVER_SOON, "command": "exit 1", "notify": []} for name in ("shop-sync", "payroll")}
    urls = {name: f"http://{reserve_address(keep)}" for name in sites}
    lie = failing("<script>", "<img src=x>") | {"url": "javascript:alert(1)", "state": '"><b>'}
    target.answers["/api/v1/status"] = lambda _: web.json_response(WELL | {"jobs": [lie]})
    urls["liar"] = target.url

    def config(name, without=None):
        peers = {other: {"url": url, "token": TOKEN, "grace_seconds": 2} for other, url in urls.items()}
        peers = {other: peer for other, peer in peers.items() if other not in (name, without)}
        web = WEB | {"listen": urls[name].removeprefix("http://")}
        return {"node": name, "jobs": jobs, "web": web, "peers": peers, "channels": {"hook": hooks[name].channel}}

    def told(name, peer):
        alerts = [alert for alert in hooks[name].accepted if f"the peer {peer} " in alert["title"]]
        return [alert["title"].partition(f"the peer {peer} is ")[2] for alert in alerts]

    def states():
        return {peer["name"]: peer["state"] for peer in a.json("status", "--peers")["peers"]}

    a, b, c = sites.values()
    for name, site in sites.items():
        site.serve(**config(name) | {"peers": {}})
    for name, site in sites.items():
        assert site.reload(**config(name)).get("errors") is None
    for job in jobs:
        post(f"{urls['b']}/api/v1/jobs/{job}/start", "wait=30", token=TOKEN)
    page = wait_for(lambda: f"{urls['b']}/jobs/payroll" in (text := get(f"{a.url}/", token=TOKEN).text) and text)
    assert "peers need attention" in page and "&lt;script&gt;" in page and "&lt;img src=x&gt;" in page
    assert "<img src=x" not in page and "javascript:" not in page and "<b>" not in page
    assert "payroll" in a.cli("status", "--peers", "--check", code=1).stdout
    for path in ("/", "/api/v1/status?peers=true"):
        text = get(a.url + path, token=SHOP).text
        assert "shop-sync" in text and "payroll" not in text

    b.kill()
    wait_for(lambda: told("a", "b") and told("c", "b"))
    c.process.send_signal(signal.SIGSTOP)
    assert states() == {"b": "unreachable", "c": "unreachable", "liar": "up"}
    wait_for(lambda: told("a", "c"))
    assert 'quzenixd_peer_up{peer="c"} 0' in get(f"{a.url}/metrics", token=TOKEN).text
    assert "The peer b is unreachable" in get(f"{a.url}/api/v1/status", token=TOKEN).text

    wait_for(lambda: not get(f"{a.url}/api/v1/status", token=TOKEN).json["alerts_waiting"])
    a.kill()
    a.start()
    c.process.send_signal(signal.SIGCONT)
    wait_for(lambda: told("a", "c")[1:])
    c.reload(**config("c", without="b"))
    b.start()
    wait_for(lambda: told("a", "b")[1:] and told("c", "b")[1:])
    assert told("a", "b") == told("a", "c") == ["unreachable", "back"]
    assert told("c", "b") == ["unreachable", "no longer watched"]
    assert hooks["a"].events() == ["daemon", "daemon", "recovered", "recovered"] and not told("c", "a")
