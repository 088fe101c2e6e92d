"""Several real daemons on one real PostgreSQL, judged from the target's side."""

import signal
import sys
import time
from collections import Counter
from datetime import datetime

import asyncpg
import pytest

from tests.support.client import get
from tests.support.record import assert_no_slot_is_missing
from tests.support.servers import Proxy, in_background
from tests.support.site import EACH_SECOND, FAST_HTTP, NEVER_SOON, ROOT, Site
from tests.support.waiting import process_alive, wait_for

LEASE = 12
GATED = {"schedule": NEVER_SOON, "command": "echo $$ >>../pids; until [ -e ../go ]; do sleep 0.05; done", "cwd": "."}


@pytest.fixture
def fleet(tmp_path, keep):
    def fleet(names, **config):
        """They start together, on a database that has no schema yet."""
        sites = [keep(Site(tmp_path / name)).write(node=name, **config).start(ready=False) for name in names]
        for site in sites:
            site.wait("daemon_started")
        return sites

    return fleet


def skewed(site, seconds, monkeypatch):
    """Starts the daemon with a wall clock that is wrong."""
    launcher = site.folder / "launcher.py"
    launcher.write_text(
        f"import time\ntime.time = lambda real=time.time: real() + {seconds}\nfrom quzenixd.cli.main import main\nmain()\n"
    )
    with monkeypatch.context() as patch:
        patch.setattr("tests.support.site.QUZENIXD", [sys.executable, str(launcher)])
        return site.start()


@pytest.mark.slow
@pytest.mark.parametrize("rounds", [1, pytest.param(8, marks=pytest.mark.soak)])
def test_three_nodes_share_300_jobs_through_every_fault(
    own_postgres, tmp_path, keep, target, hook, monkeypatch, rounds
):
    name, period = own_postgres.new_database(), 4
    proxy = keep(Proxy(own_postgres.port).start())
    jobs = {f"job-{number}": {"url": f"{target.url}/?job-{number}"} for number in range(299)}
    jobs["broken"] = {"url": f"{target.url}/status/500?broken", "max_retries": 0}
    a, b, c = nodes = [keep(Site(tmp_path / node)) for node in "abc"]

    def configure(site, jobs):
        return site.write(
            node=site.folder.name,
            database=own_postgres.url(name, proxy.port if site is c else None),
            jobs=jobs,
            defaults={"schedule": f"@every {period}s", "retry_delay_seconds": 0.5},
            channels={"hook": hook.channel},
            lock_timeout_seconds=LEASE,
            http_limits=FAST_HTTP,
        )

    def all_work(*sites):
        for site, before in [(site, len(site.events("run_finished"))) for site in sites]:
            site.wait("run_finished", before + 30, seconds=90)

    def gone(node):
        return len({alert["id"] for alert in hook.accepted if f"node {node} is gone" in alert["title"]})

    for site in nodes:
        configure(site, jobs).start(ready=False)
    for round_number in range(1, rounds + 1):
        all_work(a, b, c)
        before = {node: gone(node) for node in "abc"}
        time.sleep(period - time.time() % period + 0.03)  # into the burst
        a.kill()
        b.process.send_signal(signal.SIGSTOP)
        wait_for(lambda before=before: gone("a") > before["a"] and gone("b") > before["b"], 90)
        b.process.send_signal(signal.SIGCONT)
        skewed(a, (-1) ** round_number * 5 * 3600, monkeypatch)
        all_work(a, b, c)
        proxy.cut = True
        wait_for(lambda before=before: gone("c") > before["c"], 90)
        proxy.cut = False
        all_work(a, b, c)
        own_postgres.stop()
        own_postgres.start()
        all_work(a, b, c)
        jobs = jobs | {f"new-{round_number}": {"url": f"{target.url}/?new-{round_number}"}}
        jobs["job-0"] = jobs["job-0"] | {"description": f"round {round_number}"}
        for site in nodes:
            configure(site, jobs).cli("reload")
            wait_for(lambda site=site: ("configs differ" in site.cli("status").stdout) == (site is not c))
        all_work(a, b, c)
        assert [gone(node) - before[node] for node in "abc"] == [1, 1, 1]
    for site in nodes:
        site.stop()

    marks = ("X-Quzenixd-Scheduled-At", "X-Quzenixd-Attempt", "Idempotency-Key")
    seen = [(request.path.partition("?")[2], *(request.headers[mark] for mark in marks)) for request in target.requests]
    assert max(Counter(each[:3] for each in seen).values()) == 1
    assert len({(job, slot) for job, slot, _, _ in seen}) == len({run for *_, run in seen})
    assert all(
        request.at >= datetime.fromisoformat(request.headers[marks[0]]).timestamp() for request in target.requests
    )
    record = a.json("history", "-n", 100_000)
    assert {run for *_, run in seen} <= {run["id"] for run in record}
    for job in list(jobs)[:300]:
        assert_no_slot_is_missing([run for run in record if run["job"] == job], period)
    assert list({alert["id"]: alert["job"] for alert in hook.accepted if alert["job"]}.values()) == ["broken"]


@pytest.mark.slow
def test_a_dead_nodes_run_is_taken_over_and_a_cut_off_node_ends_its_own_first(postgres, tmp_path, keep, hook):
    name, proxy = postgres.new_database(), keep(Proxy(postgres.port).start())
    # The second attempt notes whether the first is still there.
    command = "test -e ../pids && grep -qs ') [^Z]' /proc/$(cat ../pids)/stat && touch ../overlap; " + GATED["command"]
    job = GATED | {"command": command, "retry_on": "any", "retry_delay_seconds": 0}
    config = {"jobs": {"long": job}, "channels": {"hook": hook.channel}, "lock_timeout_seconds": LEASE}
    a = keep(Site(tmp_path / "a")).serve(node="a", database=postgres.url(name, proxy.port), **config)
    a.cli("start", "long")
    a.wait("attempt_started")
    b = keep(Site(tmp_path / "b")).serve(node="b", database=postgres.url(name), **config)
    proxy.cut = True
    b.wait("attempt_started", attempt=2)
    a.wait("database_failed")
    proxy.cut = False
    (tmp_path / "go").touch()
    b.wait("run_finished", state="succeeded")
    a.wait("database_recovered")
    assert a.events("lease_lost") and not (tmp_path / "overlap").exists()
    assert [(each["node"], each["outcome"]) for each in a.history("long")[0]["attempts"]] == [
        ("a", "interrupted"),
        ("b", "success"),
    ]


@pytest.mark.slow
def test_a_node_that_froze_in_the_middle_of_a_statement_does_not_keep_its_locks(site, database):
    site.serve(database=database, jobs={"tick": {"schedule": EACH_SECOND, "command": "true"}})

    async def freeze():
        connection = await asyncpg.connect(database, server_settings={"application_name": "quzenixd"})
        await connection.execute("BEGIN; SELECT * FROM jobs FOR UPDATE")
        return connection

    frozen = in_background(freeze())
    site.wait("database_recovered")
    wait_for(frozen.is_closed)


def test_the_command_line_and_the_page_reach_the_node_concerned(fleet, database, tmp_path):
    jobs = {"pinned": GATED | {"nodes": "b"}, "quick": {"schedule": NEVER_SOON, "command": "echo hello", "nodes": "b"}}
    jobs["tick"] = {"schedule": EACH_SECOND, "command": "true", "nodes": "b"}
    a, b = fleet("ab", database=database, jobs=jobs, web={"listen": "127.0.0.1:0", "token": "a-long-token"})
    assert [(node["name"], node["state"]) for node in a.json("status")["nodes"]] == [("a", "up"), ("b", "up")]
    assert a.cli("run", "quick").stdout == "hello\n" and a.history("quick")[0]["node"] == "b"
    assert "hello" in get(f"{a.url}/jobs/quick", token="a-long-token").text
    assert "Nodes" in get(f"{a.url}/", token="a-long-token").text
    a.cli("start", "pinned")
    (pid,) = wait_for(lambda: a.lines("../pids"))
    a.cli("cancel", "pinned")
    b.wait("run_finished", job="pinned", state="cancelled")
    assert not process_alive(pid) and not a.events("attempt_started")
    a.cli("pause", "tick", "--forever")
    wait_for(lambda: b.history("tick")[-1]["state"] == "skipped")
    assert "is paused by" in b.cli("why", "tick").stdout


def test_nodes_follow_the_stored_schedule_and_a_job_goes_only_when_a_config_says_so(fleet, database):
    tick = {"schedule": NEVER_SOON, "command": "true"}
    a, b = fleet("ab", database=database, jobs={"tick": tick, "old": tick})
    a.reload(node="a", database=database, jobs={"tick": tick | {"schedule": EACH_SECOND, "nodes": "b"}})
    b.wait("run_finished", job="tick")
    assert {job["name"] for job in a.json("status")["jobs"]} == {"tick", "old"}
    b.stop()
    a.stop()
    assert {job["name"] for job in a.start().json("status")["jobs"]} == {"tick", "old"}
    b.serve(node="b", database=database, jobs={"tick": tick})
    assert [job["name"] for job in a.json("status")["jobs"]] == ["tick"]


def test_a_job_pinned_to_a_node_that_is_gone_does_not_keep_a_shared_lock(fleet, database, tmp_path):
    jobs = {"holder": GATED | {"nodes": "a"}, "pinned": GATED | {"nodes": "b"}, "later": GATED | {"nodes": "a"}}
    a, b = fleet("ab", database=database, jobs=jobs, defaults={"lock": "disk"})
    a.cli("start", "holder")
    b.cli("start", "pinned")
    a.cli("start", "later")
    b.stop()
    (tmp_path / "go").touch()
    a.wait("run_finished", job="later")
    b.start().wait("run_finished", job="pinned", state="succeeded")


def test_copy_state_moves_everything_once_and_leaves_the_source(site, database, hook):
    hook.status = 503
    jobs = {
        "bad": {"schedule": NEVER_SOON, "command": r"printf 'a\0b'; false"},
        "boot": {"schedule": "@reboot", "command": "true"},
    }
    config = {"jobs": jobs, "channels": {"hook": hook.channel}}
    site.serve(**config).cli("start", "bad", "-f", code=1)
    site.cli("pause", "bad", "--forever")
    assert "stop the daemon first" in site.cli("copy-state", database, code=1).stderr
    site.stop()
    before, source = (site.json("status")["jobs"], site.history("bad")), (site.state / "state.db").read_bytes()
    assert "runs: 1 of 1 rows" in site.cli("copy-state", database).stderr
    assert "already holds a state" in site.cli("copy-state", database, code=1).stderr
    assert (site.state / "state.db").read_bytes() == source
    hook.status = 200
    site.serve(database=database, **config).wait("alert_sent")
    assert (site.json("status")["jobs"], site.history("bad")) == before and hook.events() == ["failed"]
    site.cli("run", "bad", code=1)
    assert len(site.history("bad")) == 2


@pytest.mark.parametrize("first", ["copy", "source"])
def test_after_copy_state_the_side_that_was_left_behind_starts_no_old_work(site, database, hook, first):
    job = {"schedule": "@every 2s", "command": "echo $QUZENIXD_SCHEDULED_AT >>slots", "cwd": ".", "catch_up": "all"}
    config = {"jobs": {"export": job}, "channels": {"hook": hook.channel}}
    site.serve(**config).wait("run_finished")
    site.stop()
    site.cli("copy-state", database)
    sides = [{"database": database}, {}]
    for side in sides if first == "copy" else sides[::-1]:
        assert not any("restored" in alert["title"] for alert in hook.accepted)
        before = len(site.lines("slots"))
        site.serve(**config, **side)
        wait_for(lambda before=before: len(site.lines("slots")) > before + 1)
        site.stop()
    assert len(site.lines("slots")) == len(set(site.lines("slots")))
    assert sum("restored" in alert["title"] for alert in hook.accepted) == 1


def test_copy_state_takes_a_state_of_1_0_0_and_leaves_it_in_that_format(site, database):
    site.write().state.mkdir(mode=0o700)
    released = (ROOT / "tests/data/state-1.0.0.db").read_bytes()
    (site.state / "state.db").write_bytes(released)
    assert "runs: 5 of 5 rows" in site.cli("copy-state", database).stderr
    assert (site.state / "state.db").read_bytes() == released
    assert site.write(database=database).job("paused")["pause"]["note"] == "moving the disk"


@pytest.mark.slow
@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_a_killed_or_frozen_daemons_command_is_gone_before_another_node_retries_it(fleet, database, tmp_path, fate):
    command = "exec flock --nonblock ../lock env -i /bin/sh -c 'trap \"\" TERM; echo $$ >>../pids; until [ -e ../go ]; do sleep 0.05; done'"
    job = GATED | {"command": command, "retry_on": "interrupted", "retry_delay_seconds": 0}
    nodes = fleet("abc", database=database, jobs={"long": job}, lock_timeout_seconds=LEASE)
    nodes[0].cli("start", "long")
    (pid,) = wait_for(lambda: nodes[0].lines("../pids"))
    (first,) = wait_for(lambda: [site for site in nodes if site.events("attempt_started")])
    other = next(site for site in nodes if site is not first)
    first.process.send_signal(fate)
    wait_for(lambda: not process_alive(pid))
    assert len(other.history("long")[0]["attempts"]) == 1, "another node had to end it"
    wait_for(lambda: len(other.lines("../pids")) == 2)
    (tmp_path / "go").touch()
    wait_for(lambda: other.history("long")[0]["state"] == "succeeded")


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGUSR2])
def test_a_successor_keeps_the_lease_and_another_node_says_where_the_output_is(fleet, database, tmp_path, hook, how):
    job = GATED | {"command": "seq 100000; " + GATED["command"], "nodes": "a"}
    a, b = fleet(
        "ab", database=database, jobs={"long": job}, channels={"hook": hook.channel}, lock_timeout_seconds=LEASE
    )
    a.cli("start", "long")
    wait_for(lambda: a.lines("../pids"))
    past_the_old_lease = time.monotonic() + LEASE + 2
    a.process.send_signal(how)
    a.process.wait(40)
    a.start().wait("attempt_adopted")
    wait_for(lambda: time.monotonic() > past_the_old_lease)
    (tmp_path / "go").touch()
    a.wait("run_finished", state="succeeded", attempts=1)
    assert "the node a has the file" in b.cli("output", "long").stdout and not hook.accepted
    assert [(node["name"], node["state"]) for node in b.json("status")["nodes"]] == [("a", "up"), ("b", "up")]
