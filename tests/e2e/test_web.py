"""The web server, as programs and strangers meet it."""

import re
import shutil
import socket
import ssl
import subprocess

import pytest

from tests.support.client import get, post, request
from tests.support.site import EACH_SECOND, NEVER_SOON, ROOT, Site
from tests.support.waiting import wait_for

TOKEN, READ_TOKEN, KEY = "a-long-enough-token", "a-token-that-only-looks", "a-key-of-sixteen-or-more"
WEB = {"listen": "127.0.0.1:0", "token": TOKEN, "read_token": READ_TOKEN}
JOBS = {
    "a": {"schedule": NEVER_SOON, "command": "echo hello", "runbook": "javascript:alert(1)", "description": "<b>x</b>"},
    "watched": {"schedule": NEVER_SOON, "ping_key": KEY, "flap_seconds": 0},
}


@pytest.fixture
def url(site, hook):
    return site.serve(jobs=JOBS, web=WEB, channels={"hook": hook.channel}).url


def log_in(url, token=TOKEN):
    cookie = {"Cookie": post(f"{url}/login", f"token={token}").headers["Set-Cookie"].split(";")[0]}
    return cookie, re.search(r'name="csrf" value="(\w+)"', get(f"{url}/", headers=cookie).text)[1]


def test_nothing_but_health_pings_and_the_login_is_open(url):
    for path in ("/metrics", "/api/v1/status", "/api/v1/jobs/a/runs", "/static/app.js", "/no-such-page"):
        assert get(url + path).status == get(url + path, token="wrong").status == 401
    assert [get(url + path).headers["Location"] for path in ("/", "/jobs/a")] == ["/login", "/login?next=/jobs/a"]
    assert post(f"{url}/api/v1/jobs/a/run").status == post(f"{url}/jobs/a/run").status == 401
    assert [get(url + path).status for path in ("/healthz", "/login", "/static/app.css")] == [200] * 3
    assert post(f"{url}/api/v1/reload", token=TOKEN).status == 404


def test_the_api_has_the_clis_json_and_the_read_token_only_looks(site, url):
    assert post(f"{url}/api/v1/jobs/a/run", token=READ_TOKEN).status == 403
    assert post(f"{url}/api/v1/jobs/a/run", token=TOKEN).status == 202
    site.wait("run_finished")
    assert get(f"{url}/api/v1/jobs/a/runs", token=READ_TOKEN).json == site.json("history", "a")
    assert post(f"{url}/api/v1/jobs/a/pause", b'{"for": "2h", "note": "n"}', token=TOKEN).status == 200
    assert get(f"{url}/api/v1/status", token=TOKEN).json["jobs"] == site.json("status")["jobs"]
    assert "Run now</button>" not in get(f"{url}/jobs/a", token=READ_TOKEN).text


def test_a_login_is_a_guarded_cookie_that_ends_with_its_token(site, url):
    answer = post(f"{url}/login?next=//elsewhere.example", f"token={TOKEN}")
    assert answer.headers["Location"] == "/" and TOKEN not in answer.headers["Set-Cookie"]
    assert "HttpOnly" in answer.headers["Set-Cookie"] and "SameSite=Lax" in answer.headers["Set-Cookie"]
    cookie, csrf = log_in(url)
    for stale in ("", "csrf=", f"csrf={log_in(url)[1]}"):
        assert post(f"{url}/jobs/a/pause", stale, headers=cookie).status == 403
    assert post(f"{url}/jobs/a/pause", f"csrf={csrf}&for=1h", headers=cookie).status == 303
    site.reload(jobs=JOBS, web=WEB)
    assert get(f"{url}/", headers=cookie).status == 200
    site.reload(jobs=JOBS, web=WEB | {"token": "quite-another-token"})
    assert get(f"{url}/", headers=cookie).status == 303 and get(f"{url}/", token=TOKEN).status == 401


def test_guessing_is_throttled(url):
    assert [post(f"{url}/login", f"token=guess{number}").status for number in range(11)] == [401] * 10 + [429]
    assert post(f"{url}/login", f"token={TOKEN}").status == 429
    assert [get(f"{url}/metrics", token="guess").status for _ in range(11)][-1] == 429
    assert get(f"{url}/metrics", token=TOKEN).status == 200


def test_pages_escape_text_link_only_web_addresses_and_allow_no_inline_code(url):
    page = get(f"{url}/jobs/a", token=TOKEN)
    assert "&lt;b&gt;x" in page.text and "<b>" not in page.text and 'href="javascript' not in page.text
    assert (
        "default-src 'none'" in page.headers["Content-Security-Policy"]
        and "unsafe" not in page.headers["Content-Security-Policy"]
    )
    assert "<i>" not in get(f"{url}/?q=<i>", token=TOKEN).text + get(f"{url}/jobs/<i>", token=TOKEN).text


def test_a_bad_request_gets_a_4xx_and_disturbs_nothing(site, url):
    api = f"{url}/api/v1/jobs"
    bodies = [b"[1]", b"{broken", b'{"for": "soon"}', b'{"for": -1}', b'{"duration": "1h"}', b"[" * 9999, b"\xff=\xff"]
    assert [
        post(f"{api}/a/pause", body, token=TOKEN, headers={"Content-Type": "application/json"}).status
        for body in bodies
    ] == [400] * 7
    assert post(f"{api}/a/pause", b"x" * 100_000, token=TOKEN).status == 413
    assert [get(api + path, token=TOKEN).status for path in ("/a/runs?n=-1", "/%00/runs", "/a/run", "/a/why?at=x")] == [
        400,
        404,
        405,
        400,
    ]
    assert [post(f"{api}/{path}", token=TOKEN).status for path in ("none/run", "watched/run", "a/ack")] == [
        404,
        409,
        409,
    ]
    assert get(f"{url}/?page=99999999999999999999", token=TOKEN).status == 200
    assert get(f"{url}/", headers={"Cookie": "quzenixd-0=x.y.z"}).status == 303
    with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as raw:
        raw.sendall(b"\x00nonsense\r\n\r\n")
        assert b" 400 " in raw.recv(99)
    assert get(f"{url}/healthz").status == 200 and site.job("a")["paused_until"] is None


@pytest.mark.parametrize(("query", "body"), [("?for=1h&for=2h", None), ("", "for=1h&for=2h")])
def test_a_parameter_with_two_values_is_refused(site, url, query, body):
    answer = post(f"{url}/api/v1/jobs/a/pause{query}", body, token=TOKEN)
    assert (answer.status, answer.json["error"]) == (400, "`for` is given twice, with different values")
    assert site.job("a")["paused_until"] is None


def test_pings_count_as_runs(site, hook, url):
    assert [
        get(f"{url}/ping/{path}").status for path in ("x" * 16, f"{KEY}/256", *[f"{KEY}/start"] * 2, f"{KEY}/log")
    ] == [404, 400, 200, 200, 200]
    assert post(f"{url}/ping/{KEY}/3", b"x" * 500_000 + f" no space {KEY}".encode()).text == "OK"
    assert post(f"{url}/ping/{KEY}", headers={"Content-Length": str(11 << 20)}).status == 413
    assert get(f"{url}/ping/{KEY}/fail").status == request("HEAD", f"{url}/ping/{KEY}").status == 200
    record = site.history("watched")
    assert [(run["trigger"], run["attempts"][0]["exit_code"]) for run in record] == [
        ("ping", 3),
        ("ping", None),
        ("ping", 0),
    ]
    assert record[0]["attempts"][0]["output"].endswith("x no space ***")
    wait_for(lambda: hook.events() == ["failed", "recovered"])


def test_pings_are_matched_by_rid_and_may_end_in_a_slash(site, url):
    for path in ("start/?rid=one", "start?rid=two", "3/?rid=one", "?rid=two"):
        assert get(f"{url}/ping/{KEY}/{path}").status == 200
    assert [run["attempts"][0]["exit_code"] for run in site.history("watched")] == [3, 0]


@pytest.mark.slow
def test_one_daemon_is_the_dead_mans_switch_of_another(site, hook, keep):
    watched = {"schedule": EACH_SECOND, "ping_key": KEY, "grace_seconds": 5}
    first = keep(Site(site.folder / "first"))
    site.serve(web=WEB, channels={"hook": hook.channel})
    first.serve(heartbeat_url=f"{site.url}/ping/{KEY}", heartbeat_seconds=0.5)
    site.reload(jobs={"first": watched}, web=WEB, channels={"hook": hook.channel})
    site.wait("run_finished", 14)
    assert hook.events() == []
    first.kill()
    wait_for(lambda: hook.events() == ["overdue"])


def test_a_token_is_made_and_kept_and_https_works_under_a_path(site, certificates):
    certificates.authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(site.folder / "web.pem")
    token = (
        site.write(web={"listen": "127.0.0.1:0", "tls_cert": "web.pem", "public_url": "https://example.org/cron"})
        .cli("token")
        .stdout.strip()
    )
    tls = ssl.create_default_context(cafile=certificates.ca_file)
    assert 'href="/cron/static/app.css' in get(f"{site.start().url}/cron/", token=token, tls=tls).text
    assert "Secure" in post(f"{site.url}/login", f"token={token}", tls=tls).headers["Set-Cookie"]


def test_a_port_in_use_stops_no_job_at_the_start_and_spoils_a_reload(site, hook, target):
    config = {"jobs": {"a": {"schedule": EACH_SECOND, "command": "true"}}, "channels": {"hook": hook.channel}}
    site.serve(**config, web={"listen": target.port}).wait("run_finished")
    wait_for(lambda: hook.events() == ["daemon"])
    site.reload(**config, web=WEB)
    assert "already in use" in site.reload(**config, web={"listen": target.port})["errors"]
    assert get(f"{site.url}/", token=TOKEN).status == 200


def test_metrics_pass_promtool(site):
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed (on Debian: apt install prometheus)")
    flaky = {"schedule": EACH_SECOND, "command": "exit $((QUZENIXD_ATTEMPT == 1 ? 75 : 0))", "retry_delay_seconds": 0}
    site.serve(jobs=JOBS | {"fläky": flaky}, web=WEB).wait("run_finished")
    text = get(f"{site.url}/metrics", token=READ_TOKEN).text
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    assert re.search(r'quzenixd_retried_successes_total\{job_name="fläky"\} [1-9]', text)
    assert re.search(r'quzenixd_cpu_seconds_total\{job_name="fläky"\} \d', text)
    rules = re.search(r"```yaml\n(groups:.*?)```", (ROOT / "docs/reference/api.md").read_text(), re.DOTALL)[1]
    (site.folder / "rules.yaml").write_text(rules)
    subprocess.run(["promtool", "check", "rules", site.folder / "rules.yaml"], check=True)
    assert all(f"TYPE {name} " in text for name in re.findall(r"quzenixd_\w+", rules))
