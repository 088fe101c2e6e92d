"""HTTP jobs against real servers."""

import asyncio
import gzip
import html
import ssl
import subprocess
import time
import uuid
from base64 import b64decode
from dataclasses import replace
from datetime import datetime
from email.utils import formatdate
from types import SimpleNamespace

import pytest
from aiohttp import web

from quzenixd.config.load import load
from quzenixd.config.sources import Sources
from quzenixd.core.model.runs import Run
from quzenixd.core.secrets import Masker
from quzenixd.execution.request import RequestAttempt
from quzenixd.host.network import Network
from tests.bench.rig import mebibytes
from tests.support.servers import Mailbox, Server, Target
from tests.support.site import EACH_SECOND, FAST_HTTP, NEVER_SOON, QUZENIXD
from tests.support.waiting import wait_for


def redirect(status, to):
    return lambda _: web.Response(status=status, headers={"Location": to})


@pytest.fixture
def once(site):
    """Runs each job once in a real daemon, and returns each one's attempt."""

    def once(**jobs):
        site.serve(jobs=jobs, defaults={"schedule": NEVER_SOON, "max_retries": 0}, http_limits=FAST_HTTP)
        for name in jobs:
            site.cli("start", name)
        site.wait("run_finished", len(jobs))
        return {run["job"]: run["attempts"][0] for run in site.json("history", "-n", 99)}

    return once


def test_each_kind_of_failure_has_its_outcome(once, target, certificates, keep):
    secure, refusing = keep(Target(certificates.server_context()).start()), keep(Server())
    misnamed = keep(Target(certificates.server_context("elsewhere.example")).start())
    attempts = once(
        ok={"url": secure.url, "ca_file": certificates.ca_file, "expect_body": "OK"},
        expected={"url": f"{target.url}/status/404", "expect_status": [404]},
        client={"url": f"{target.url}/status/404"},
        server={"url": f"{target.url}/status/503"},
        slow={"url": f"{target.url}/hang", "timeout_seconds": 0.3},
        refused={"url": f"http://127.0.0.1:{refusing.port}/"},
        untrusted={"url": secure.url},
        misnamed={"url": misnamed.url, "ca_file": certificates.ca_file},
        plain={"url": target.url.replace("http", "https")},
        body={"url": target.url, "expect_body": "done"},
    )
    assert {name: (attempt["outcome"], attempt["status"]) for name, attempt in attempts.items()} == {
        "ok": ("success", 200),
        "expected": ("success", 404),
        "client": ("http_status", 404),
        "server": ("http_status", 503),
        "slow": ("timeout", None),
        "refused": ("connection", None),
        "untrusted": ("tls", None),
        "misnamed": ("tls", None),
        "plain": ("tls", None),
        "body": ("body", 200),
    }
    assert (attempts["refused"]["cause"], attempts["ok"]["output"]) == ("connection refused", "OK")


def test_slow_or_failing_lookups_touch_only_their_own_jobs(site, target, monkeypatch):
    """The real daemon, with a resolver that never asks the network."""
    launcher = site.folder / "launcher.py"
    launcher.write_text(
        "import socket, time\n"
        "def resolve(host, *more, real=socket.getaddrinfo, **options):\n"
        "    if host.endswith('.invalid'):\n"
        "        time.sleep(999 * host.startswith('slow'))\n"
        "        raise socket.gaierror(socket.EAI_NONAME, 'no such name')\n"
        "    return real(host, *more, **options)\n"
        "socket.getaddrinfo = resolve\n"
        "from quzenixd.cli.main import main\n"
        "main()\n"
    )
    monkeypatch.setattr("tests.support.site.QUZENIXD", [QUZENIXD[0], str(launcher)])
    jobs = {f"slow-{number}": {"url": f"http://slow-{number}.invalid/", "timeout_seconds": 120} for number in range(60)}
    jobs |= {"unknown": {"url": "http://unknown.invalid/"}, "good": {"url": f"http://localhost:{target.port}/"}}
    site.serve(jobs=jobs, defaults={"schedule": EACH_SECOND}, shutdown_grace_seconds=0)
    site.wait("attempt_finished", job="unknown", outcome="dns")
    site.wait("attempt_finished", job="good", outcome="success")
    site.stop()


def test_retries_carry_one_idempotency_key_and_the_url_as_written(site, target):
    path = "/status/503?sig=a%2Fb%7e+c&list[]=1"
    job = {"schedule": EACH_SECOND, "url": target.url + path, "method": "post", "json": {"n": 1}}
    site.serve(jobs={"a": job | {"max_retries": 2, "retry_delay_seconds": 0.1}}, http_limits=FAST_HTTP)
    run_id = site.wait("run_finished")["run_id"]
    seen = target.requests[:3]
    assert [(r.method, r.path, r.json, r.headers["Idempotency-Key"]) for r in seen] == [
        ("POST", path, {"n": 1}, run_id)
    ] * 3
    assert [r.headers["X-Quzenixd-Attempt"] for r in seen] == ["1", "2", "3"]
    assert uuid.UUID(run_id).version == 4 and seen[0].headers["Content-Type"] == "application/json"
    assert datetime.fromisoformat(seen[0].headers["X-Quzenixd-Scheduled-At"]).timestamp() <= seen[0].at


@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE"])
def test_a_dropped_connection_is_never_answered_by_a_second_request(once, target, method):
    assert once(a={"url": f"{target.url}/drop", "method": method})["a"]["outcome"] == "connection"
    assert len(target.requests) == 1


def test_redirects(once, target, keep):
    other = keep(Target().start())
    target.answers = {f"/{status}": redirect(status, f"/end?{status}") for status in (301, 302, 303, 307)}
    target.answers |= {"/away": redirect(302, f"{other.url}/there"), "/loop": redirect(302, "/loop")}
    post = {"method": "POST", "body": "text", "headers": {"X-Api-Key": "private"}}
    attempts = once(
        get={"url": f"{target.url}/301"},
        moved=post | {"url": f"{target.url}/302"},
        done=post | {"url": f"{target.url}/303"},
        kept=post | {"url": f"{target.url}/307"},
        away={"url": f"{target.url}/away", "headers": {"X-Api-Key": "private"}},
        loop={"url": f"{target.url}/loop"},
        off={"url": f"{target.url}/301", "follow_redirects": False},
    )
    assert {name for name, attempt in attempts.items() if attempt["outcome"] == "success"} == {
        "get",
        "done",
        "kept",
        "away",
    }
    assert {attempts[name]["outcome"] for name in ("moved", "loop", "off")} == {"redirect"}
    assert sorted(seen.path for seen in target.requests if "end" in seen.path) == ["/end?301", "/end?307"]
    assert [(seen.body, seen.headers["X-Api-Key"]) for seen in target.at("/end?307")] == [(b"text", "private")]
    assert "X-Api-Key" not in other.requests[0].headers
    assert len(target.at("/loop")) == 11


def test_huge_bodies_and_headers_cost_bounded_memory(site, once, target):
    bomb = gzip.compress(bytes(1 << 20) * 300, 1)
    target.answers["/large"] = lambda _: web.Response(body=b"x" * 50_000_000, headers={"X-Long": "y" * 20_000})
    target.answers["/bomb"] = lambda _: web.Response(body=bomb, headers={"Content-Encoding": "gzip"})
    attempts = once(large={"url": f"{target.url}/large"}, bomb={"url": f"{target.url}/bomb"})
    assert [(each["outcome"], len(each["output"])) for each in attempts.values()] == [("success", 16384)] * 2
    assert mebibytes(site.process, "VmHWM") < 120


def test_the_timeout_covers_a_body_that_trickles(once, target):
    async def trickle(request):
        response = web.StreamResponse()
        await response.prepare(request)
        while True:
            await response.write(b".")
            await asyncio.sleep(0.05)

    target.answers["/"] = trickle
    assert once(a={"url": target.url, "timeout_seconds": 1})["a"]["outcome"] == "timeout"


def test_a_client_certificate_and_a_proxy(once, target, certificates, keep, tmp_path):
    context = certificates.server_context()
    context.verify_mode = ssl.CERT_REQUIRED
    certificates.authority.configure_trust(context)
    strict = keep(Target(context).start())
    certificates.authority.issue_cert("client").private_key_and_cert_chain_pem.write_to_path(tmp_path / "client.pem")
    job = {"url": strict.url, "ca_file": certificates.ca_file}
    front = keep(Target(certificates.server_context()).start())
    front.answers["/away"] = strict.answers["/within"] = redirect(302, f"{strict.url}/there")
    attempts = once(
        known=job | {"cert_file": "client.pem"},
        stranger=job,
        sent_on=job | {"cert_file": "client.pem", "url": f"{front.url}/away"},
        sent_within=job | {"cert_file": "client.pem", "url": f"{strict.url}/within"},
        proxied={"url": "http://127.0.0.1:1/x", "proxy": target.url},
    )
    succeeded = {name for name, attempt in attempts.items() if attempt["outcome"] == "success"}
    assert succeeded == {"known", "sent_within", "proxied"}
    assert target.requests[0].headers["Host"] == "127.0.0.1:1"


def test_more_requests_than_aiohttps_pool_holds_are_open_at_once(site, target):
    jobs = {f"job-{number}": {"url": f"{target.url}/hang", "timeout_seconds": 120} for number in range(140)}
    site.serve(jobs=jobs, defaults={"schedule": EACH_SECOND}, shutdown_grace_seconds=0)
    wait_for(lambda: [job["state"] for job in site.json("status")["jobs"]].count("waiting") == 12)
    wait_for(lambda: len(target.requests) == 128)


def attempts_in_turn(url, pauses, **changes):
    (job,) = load(Sources.of_text(f"jobs: {{a: {{schedule: '@daily', url: '{url}'}}}}")).config.jobs.values()

    async def main():
        network, clock, results = Network(), SimpleNamespace(now=lambda: 1_000_000_000), []
        for pause in pauses:
            await asyncio.sleep(pause)
            run = Run("id", "a", "schedule", 0, 0, 0)
            results.append(
                await RequestAttempt(job.action, replace(job, **changes), run, network, clock, Masker()).run()
            )
        await network.close()
        return results

    return asyncio.run(main())


def test_no_cookie_passes_and_no_idle_connection_is_reused(target):
    target.answers["/"] = lambda _: web.Response(headers={"Set-Cookie": "session=1"})
    attempts_in_turn(f"http://localhost:{target.port}/", [0, 1.2])
    attempts_in_turn(f"http://localhost:{target.port}/", [0, 0], idempotent=False)
    assert len({seen.peer for seen in target.requests}) == 4
    assert not any("Cookie" in seen.headers for seen in target.requests)


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("120", 120), (formatdate(1_000_000_090, usegmt=True), 90), ("Sun Sep  9 01:48:10 2001", 90), ("soon", None)],
)
def test_retry_after_is_read_in_every_form_whatever_the_hosts_zone(target, monkeypatch, request, header, seconds):
    request.addfinalizer(lambda: (monkeypatch.undo(), time.tzset()))
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    time.tzset()
    target.answers["/"] = lambda _: web.Response(status=429, headers={"Retry-After": header})
    assert attempts_in_turn(target.url, [0])[0].retry_after == seconds


def test_a_url_with_spaces_accents_and_a_user_goes_out_encoded(target):
    attempts_in_turn(f"http://ada:p%40ss@127.0.0.1:{target.port}/caf\u00e9 x?a=%2F", [0])
    (seen,) = target.requests
    assert (seen.path, seen.headers["Authorization"]) == ("/caf%C3%A9%20x?a=%2F", "Basic YWRhOnBAc3M=")


def test_pings_are_fetched_and_an_unknown_check_is_logged(site, target):
    target.answers["/a"] = lambda _: web.Response(text="OK (not found)")
    defaults = {"schedule": EACH_SECOND, "ping_url": target.url + "/{job}", "ping_fail_url": target.url + "/{job}/fail"}
    site.serve(jobs={"a": {"command": "true"}, "b": {"command": "false"}}, defaults=defaults)
    assert "not found" in site.wait("ping_failed", job="a")["error"]
    wait_for(lambda: target.at("/b/fail"))
    assert not target.at("/b")


ODD_LOCATIONS = ["http://[]@", "http://[", "http://:80", "//", "http://a:b/", "http://\u2100/", "http://[::1]x:/@"]


def test_no_redirect_can_end_the_daemon(site, target):
    target.answers = {f"/{number}": redirect(302, to) for number, to in enumerate(ODD_LOCATIONS)}
    jobs = {f"job{path[1:]}": {"url": target.url + path, "ping_fail_url": target.url + path} for path in target.answers}
    defaults = {"schedule": EACH_SECOND, "max_retries": 0}
    site.serve(jobs=jobs, defaults=defaults, heartbeat_url=f"{target.url}/0", heartbeat_seconds=0.2)
    site.wait("ping_failed", url="heartbeat_url")
    for name in jobs:
        site.wait("ping_failed", job=name)
        assert site.wait("attempt_finished", job=name)["outcome"] == "redirect"


@pytest.mark.parametrize(
    ("start", "end", "outcome"),
    [
        ("/cron/export", "/login?next=/cron/export", "redirect"),
        ("/cron/export", "/accounts/Login/", "redirect"),
        ("/cron/export", "/users/sign_in", "redirect"),
        ("/cron/export", "/wp-login.php", "redirect"),
        ("/cron/export", "/realms/a/protocol/openid-connect/auth?client_id=b", "redirect"),
        ("/cron/export", "/cdn-cgi/access/login/app.example.org?redirect_url=/", "redirect"),
        ("/cron/export", "/cron/export/", "success"),
        ("/cron/export", "/cron/prune-login-attempts", "success"),
        ("/cron/export", "/reports/login/today.csv", "success"),
        ("/login", "/login/", "success"),
        ("/login", "/en/login", "success"),
    ],
)
def test_a_redirect_to_a_sign_in_page_is_no_success(target, start, end, outcome):
    target.answers[start] = redirect(302, end)
    assert attempts_in_turn(target.url + start, [0])[0].outcome == outcome


def test_why_says_where_a_redirect_ended_and_expect_body_decides_for_itself(site, once, target):
    target.answers = {"/old": redirect(301, "/new?token=private"), "/lost": redirect(303, "/login?next=/lost")}
    attempts = once(
        moved={"url": f"{target.url}/old"},
        lost={"url": f"{target.url}/lost"},
        posted={"url": f"{target.url}/lost", "method": "POST"},
        checked={"url": f"{target.url}/lost", "expect_body": "OK"},
    )
    assert {name for name, attempt in attempts.items() if attempt["outcome"] == "redirect"} == {"lost", "posted"}
    for job, path in (("moved", "/new"), ("lost", "/login")):
        why = " ".join(site.json("why", job)["sentences"])
        assert target.url + path in why and "private" not in why


def test_a_password_in_any_script_goes_out_as_utf_8(site, target):
    url = f"http://zoë:pä失%C3%9F@127.0.0.1:{target.port}"
    target.answers["/job"] = redirect(302, "/moved")
    jobs = {
        "direct": {"url": f"{url}/job", "ping_url": f"{url}/ping", "notify_on_output": True},
        "proxied": {"url": "http://127.0.0.1:1/far", "proxy": url},
    }
    site.serve(jobs=jobs, defaults={"schedule": EACH_SECOND}, channels={"c": {"type": "webhook", "url": f"{url}/hook"}})
    wait_for(lambda: len({seen.path for seen in target.requests}) == 5)
    for seen in target.requests:
        header = seen.headers["Proxy-Authorization" if "far" in seen.path else "Authorization"]
        assert b64decode(header.split()[1]).decode() == "zoë:pä失ß"


def test_an_authority_made_by_plain_openssl_is_trusted_for_requests_and_mail(site, once, keep):
    """Python 3.13 and later would ask it for a key usage, which curl does not."""
    script = """
        new="openssl req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
        $new -x509 -subj /CN=authority -keyout ca.key -out ca.pem
        $new -subj /CN=server -keyout server.key -out server.csr
        echo subjectAltName=IP:127.0.0.1 >names
        openssl x509 -req -in server.csr -CA ca.pem -CAkey ca.key -set_serial 1 -extfile names -out server.pem
    """
    subprocess.run(["sh", "-ec", script], cwd=site.folder, check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(site.folder / "server.pem", site.folder / "server.key")
    secure, box = keep(Target(context).start()), keep(Mailbox("starttls", context).start())
    site.write(channels={"mail": box.channel | {"tls": "starttls", "ca_file": "ca.pem"}}).cli("test-alert")
    site.env = {"SSL_CERT_FILE": str(site.folder / "ca.pem")}
    site.write(channels={"hook": {"type": "webhook", "url": secure.url}}).cli("test-alert")
    attempts = once(named={"url": secure.url, "ca_file": "ca.pem"}, system={"url": secure.url})
    assert [attempt["outcome"] for attempt in attempts.values()] == ["success"] * 2


def test_a_post_that_may_not_be_repeated_has_a_new_connection(target):
    attempts_in_turn(target.url, [0, 0], idempotent=None)
    attempts_in_turn(target.url, [0, 0], idempotent=True)
    first, second, third, fourth = (seen.peer for seen in target.requests)
    assert first != second and third == fourth


def test_a_redirect_to_a_maintenance_page_fails_a_job_and_a_ping(site, target):
    target.answers["/a"] = redirect(302, "/maintenance.html")
    job = {"schedule": EACH_SECOND, "url": f"{target.url}/a", "ping_start_url": f"{target.url}/a", "max_retries": 0}
    site.serve(jobs={"a": job})
    assert site.wait("attempt_finished")["outcome"] == "redirect"
    assert site.wait("ping_failed")["error"] == "HTTP 302 to a maintenance page"


def test_a_get_that_ends_at_the_front_page_fails_and_a_form_does_not(once, target):
    target.answers["/cron"], target.answers["/form"] = redirect(302, "/"), redirect(303, "/")
    attempts = once(get={"url": f"{target.url}/cron"}, post={"url": f"{target.url}/form", "method": "POST"})
    assert (attempts["get"]["outcome"], attempts["post"]["outcome"]) == ("redirect", "success")


def test_a_post_that_is_sent_on_to_the_front_page_fails(once, target):
    target.answers["/cron"] = redirect(307, "/")
    assert once(post={"url": f"{target.url}/cron", "method": "POST"})["post"]["outcome"] == "redirect"


def test_a_copied_length_does_not_cut_the_body(once, target):
    copied = {
        "short": {"content-length": "2"},
        "long": {"Content-Length": "99"},
        "te": {"Transfer-Encoding": "chunked"},
    }
    post = {"url": f"{target.url}/", "method": "POST", "body": "abcdef", "timeout_seconds": 2}
    attempts = once(**{name: post | {"headers": headers} for name, headers in copied.items()})
    assert {each["outcome"] for each in attempts.values()} == {"success"}
    assert [each.body for each in target.requests] == [b"abcdef"] * 3


def test_a_query_that_the_server_echoes_is_masked_whatever_its_names(once, target):
    query = "task=export&t=canary"
    target.answers["/echo"] = lambda _: web.Response(
        status=404, text=f"/echo?{query} /echo?{html.escape(query)} export"
    )
    assert once(a={"url": f"{target.url}/echo?{query}"})["a"]["output"] == "/echo*** /echo*** export"


def test_so_is_a_single_value_of_the_query_or_a_header_unless_it_is_a_plain_word_or_number(once, target):
    target.answers["/echo"] = lambda _: web.Response(status=403, text="can/ary123 canary456 invoices 20270104")
    job = {"url": f"{target.url}/echo?code=can%2Fary123&task=invoices&day=20270104", "headers": {"X-T": "canary456"}}
    assert once(a=job)["a"]["output"] == "*** *** invoices 20270104"
