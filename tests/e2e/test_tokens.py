"""Named tokens and single sign-on."""

import asyncio
import re
import sqlite3
from base64 import b64encode
from contextlib import closing
from types import SimpleNamespace

import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from quzenixd.config.load import load
from quzenixd.config.sources import Sources
from quzenixd.errors import BadConfig
from quzenixd.service.verbs import Service
from quzenixd.store.narrowing import CONDITIONS
from quzenixd.web.site import application
from tests.e2e.test_web import log_in
from tests.support import nginx
from tests.support.client import get, post, request
from tests.support.site import NEVER_SOON, Site

KINDS = {
    "viewer": {},
    "deploy": {"can": "start"},
    "alice": {"can": "all"},
    "shop": {"can": "all", "jobs": "shop-*"},
    "nobody": {"can": "all", "jobs": []},
    "sso": {"can": "all", "user_header": "X-Forwarded-User"},
}
SECRET = {name: f"the-secret-of-{name}-0123" for name in (*KINDS, "token", "read_token")}
WEB = {"listen": "127.0.0.1:0", "token": SECRET["token"], "read_token": SECRET["read_token"]}
WEB["tokens"] = {name: keys | {"token": SECRET[name]} for name, keys in KINDS.items()}
JOBS = {
    "payroll": {"schedule": NEVER_SOON, "command": "exit 1"},
    "shop-after": {"after": "payroll", "command": "true"},
    "shop-alone": {"schedule": NEVER_SOON, "command": "true"},
    "payroll-after": {"after": "shop-alone", "command": "exit 1"},
    "shop-needs": {"schedule": NEVER_SOON, "command": "true", "needs": "payroll"},
}
_OPEN = re.compile(r"/(healthz|login|logout|ping/.*|static/app\.css)")


def build_application():
    config = load(Sources.of_text(yaml.dump({"web": WEB}))).config
    return application(config, config.web, SECRET["token"], None, SimpleNamespace(), Service(lambda: None))


def routes(job, run="0"):
    """Yields the method and an address of each route in the router's own table."""
    values = {"job": job, "run": run, "key": "no-such-key", "signal": "start"}
    for route in build_application().router.routes():
        info = route.resource.get_info()
        path = info.get("path") or info["formatter"]
        if "pattern" in info:  # the other parts have their one choice in the pattern
            fixed = dict(re.findall(r"\(\?P<(\w+)>([\w\\.-]+)", info["pattern"].pattern))
            path = path.format(**{name: text.replace("\\", "") for name, text in fixed.items()} | values)
        if route.method != "HEAD":
            yield route.method.replace("*", "GET"), path


def serve(site, **top):
    """Gives each job a history, and leaves `payroll` failing."""
    site.serve(jobs=JOBS, web=WEB, **top)
    for job in ("payroll", "shop-alone", "shop-needs"):
        post(f"{site.url}/api/v1/jobs/{job}/start", "wait=30", token=SECRET["token"])
    return site


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with closing(Site(tmp_path_factory.mktemp("tokens"))) as site:
        yield serve(site)


def test_every_route_with_every_kind_of_token(shared):
    """The job does not exist and the parameter is unknown, so whatever passes the guard changes nothing."""
    person = {"X-Forwarded-User": "carol"}
    csrf = re.search(
        r'name="csrf" value="(\w+)"', get(f"{shared.url}/jobs/payroll", token=SECRET["sso"], headers=person).text
    )
    cookie, cookie_csrf = log_in(shared.url, SECRET["deploy"])
    callers = [
        (None, None, {}),
        *((can, SECRET[name], {}) for name, can in (("token", "all"), ("read_token", "read"))),
        *((keys.get("can", "read"), SECRET[name], {}) for name, keys in KINDS.items() if name != "sso"),
        ("all", SECRET["sso"], person | {"X-CSRF-Token": csrf[1]}),
        ("read", SECRET["sso"], person),
        (None, SECRET["sso"], {}),
        (None, None, person),
        ("start", None, cookie | {"X-CSRF-Token": cookie_csrf}),
        ("read", None, cookie),
    ]
    walked, wrong = list(routes("none")), []
    for method, path in walked:
        for can, token, headers in callers:
            if path in ("/login", "/logout"):
                continue  # these would count as guesses
            answer = request(
                method, shared.url + path, "unknown=1" if method == "POST" else None, token=token, headers=headers
            )
            refused = answer.status in (401, 403) or answer.headers.get("Location", "").startswith("/login")
            reads, starts = method == "GET", path.endswith("/start")
            allowed = _OPEN.fullmatch(path) or can == "all" or (can and reads) or (can == "start" and starts)
            if refused == bool(allowed) or answer.status >= 500:
                wrong.append((method, path, token, headers, answer.status))
    assert wrong == [] and len(walked) > 40 and ("POST", "/jobs/none/pause") in walked
    assert post(f"{shared.url}/api/v1/jobs/shop-after/start", "force=true", token=SECRET["deploy"]).status == 403


def test_a_route_with_no_rule_is_refused():
    async def forgotten(_):
        return web.Response(text="reached")

    async def ask():
        app = build_application()
        app.router.add_get("/forgotten", forgotten)
        async with TestClient(TestServer(app, host="127.0.0.1")) as client:
            return (await client.get("/forgotten", headers={"Authorization": f"Bearer {SECRET['token']}"})).status

    assert asyncio.run(ask()) == 403


def check_that_payroll_is_hidden(site):
    def ask(method, path, name="shop"):
        return request(method, site.url + path, token=SECRET[name])

    assert ask("POST", "/api/v1/jobs/payroll/pause?for=1s", "alice").status == 200
    told = set()
    for job in ("shop-after", "shop-alone", "shop-needs", "*"):
        run = next(iter(ask("GET", f"/api/v1/jobs/{job}/runs").json), {"id": "0"})["id"]
        for method, path in routes(job, run):
            if method == "GET" and not _OPEN.fullmatch(path):
                path += f"?run={run}" if path.endswith("/progress") else ""
                answer = ask(method, path)
                assert answer.status < 500 and "payroll" not in answer.text, (path, answer.text)
                told |= {path} if "payroll" in ask(method, path, "alice").text else set()
    assert {"/", "/metrics", "/api/v1/status", "/api/v1/runs", "/api/v1/report", "/jobs/shop-after"} <= told
    assert {"/jobs/shop-alone", "/api/v1/jobs/shop-after/why", "/api/v1/actions"} <= told
    assert "another job" in ask("GET", "/api/v1/jobs/shop-after/runs").json[0]["reason"]

    for (method, path), (_, unknown) in zip(routes("payroll"), routes("payrolx"), strict=True):
        if path != unknown:
            answers = [ask(method, each) for each in (path, unknown)]
            assert len({(each.status, re.sub(r"payrol.|as of [^<]*", "", each.text)) for each in answers}) == 1, path
    refusal = ask("POST", "/api/v1/jobs/shop-after/run")
    assert refusal.status == 409 and "another job" in refusal.text and "payroll" not in refusal.text
    assert "quzenixd why" not in refusal.text
    started = ask("POST", "/api/v1/jobs/shop-alone/start?wait=30")
    assert started.status == 424 and "payroll" not in started.text

    assert "attention" in ask("GET", "/api/v1/status", "alice").json["headline"]
    assert "attention" not in ask("GET", "/api/v1/status").json["headline"]
    assert ask("GET", "/api/v1/status", "nobody").json["jobs"] == ask("GET", "/api/v1/runs", "nobody").json == []
    assert ask("POST", "/api/v1/pause?for=1h").status == 200
    jobs = ask("GET", "/api/v1/status", "alice").json["jobs"]
    paused = {job["name"] for job in jobs for pause in job["pauses"] if pause["by"] == "shop"}
    assert paused == {"shop-after", "shop-alone", "shop-needs"}
    assert ask("POST", "/api/v1/resume").status == 200


def test_a_job_outside_jobs_is_in_no_answer(shared):
    check_that_payroll_is_hidden(shared)


def test_a_job_outside_jobs_is_in_no_answer_on_postgresql(site, database):
    check_that_payroll_is_hidden(serve(site, database=database))


def test_every_table_with_a_job_is_narrowed(shared):
    columns = "SELECT tables.name FROM sqlite_master tables, pragma_table_info(tables.name) columns WHERE columns.name = 'job'"
    with closing(sqlite3.connect(shared.state / "state.db")) as database:
        tables = {name for (name,) in database.execute(columns)}
    assert "runs" in tables and tables - CONDITIONS.keys() == set()


def test_a_bad_config_names_no_job_and_a_removed_token_ends_only_its_logins(shared):
    logins = {name: log_in(shared.url, SECRET[name])[0] for name in ("viewer", "alice")}
    assert "payroll" in shared.reload(jobs=JOBS | {"payroll": {}}, web=WEB)["errors"]
    status = get(f"{shared.url}/api/v1/status", token=SECRET["shop"])
    assert status.json["daemon"]["config_error"] and "payroll" not in status.text

    others = {name: keys for name, keys in WEB["tokens"].items() if name != "viewer"}
    shared.reload(jobs=JOBS, web=WEB | {"tokens": others})
    assert [get(f"{shared.url}/", headers=cookie).status for cookie in logins.values()] == [303, 200]
    assert "was changed or removed" in get(f"{shared.url}/login", headers=logins["viewer"]).text
    shared.reload(jobs=JOBS, web=WEB)


def test_single_sign_on_through_nginx(shared, keep):
    if not nginx.find_nginx():
        pytest.skip("nginx is not installed (on Debian: apt install nginx-light)")
    naming = "proxy_set_header X-Forwarded-User $remote_user"
    proxy = keep(nginx.Nginx())
    proxy.start(
        {
            "/": f"{shared.url}; proxy_set_header Authorization 'Bearer {SECRET['sso']}'; {naming}",
            "/without-token/": f"{shared.url}/; {naming}",
        }
    )
    basic = b64encode(f"{nginx.USER}:{nginx.PASSWORD}".encode()).decode()
    browser = {"Authorization": f"Basic {basic}", "X-Forwarded-User": "somebody-else"}

    def paused_by():
        return get(f"{shared.url}/api/v1/jobs/payroll-after/status", token=SECRET["token"]).json["jobs"][0]["pause"][
            "by"
        ]

    page = get(f"{proxy.url}/jobs/payroll-after", headers=browser).text
    assert f"Logged in as {nginx.USER}" in page and "Log out" not in page
    csrf, pause = re.search(r'name="csrf" value="(\w+)"', page)[1], "/jobs/payroll-after/pause"
    assert post(proxy.url + pause, headers=browser).status == 403
    assert post(proxy.url + pause, f"csrf={csrf}", headers=browser).status == 303 and paused_by() == nginx.USER

    assert get(f"{proxy.url}/without-token/api/v1/status", headers=browser).status == 401
    forged = {"X-Forwarded-User": "somebody-else"}
    assert post(shared.url + pause, f"csrf={csrf}", token=SECRET["sso"], headers=forged).status == 403
    assert post(shared.url + pause, "for=2h", token=SECRET["alice"], headers=forged).status == 303
    assert paused_by() == "alice"
    assert post(f"{shared.url}/login", f"token={SECRET['sso']}").status == 401


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ({"token": SECRET["alice"]}, "it must differ from web.tokens.alice"),
        ({"token": SECRET["token"]}, "it must differ from web.token"),
        ({"token": None}, "add token"),
        ({"can": "write"}, "write one of read, start, all"),
        ({"jobs": None}, "nothing under jobs"),
        ({"jobs": "a b"}, "names and patterns"),
        ({"user_header": "X User"}, "the name of the header"),
    ],
)
def test_a_token_that_would_not_do_what_it_says_is_refused(keys, error):
    tokens = WEB["tokens"] | {"new": {"token": "a-secret-of-its-own"} | keys}
    with pytest.raises(BadConfig, match=error):
        load(Sources.of_text(yaml.dump({"web": WEB | {"tokens": tokens}})))
