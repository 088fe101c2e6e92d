"""Beside the real earlier releases, which are taken from the git history."""

import os
import shutil
import signal
import subprocess
import time

import pytest

from quzenixd.text.formats import iso
from tests.support.released import unpack
from tests.support.site import EACH_SECOND, NEVER_SOON, QUZENIXD, Site
from tests.support.waiting import wait_for

pytestmark = pytest.mark.soak


@pytest.fixture
def old(site, keep):
    """old(name) is a site that runs 2.0.0."""
    env = unpack("2.0.0", site.folder / "old")
    job = {"schedule": EACH_SECOND, "command": "true"}

    def start(name, **top):
        node = keep(Site(site.folder / name))
        node.env = env
        node.serve(jobs={"a": job}, node=name, **top)
        assert node.wait("daemon_started")["version"] == "2.0.0"
        return node

    return start


def test_nodes_are_upgraded_one_by_one_and_2_0_0_then_refuses_the_format(old, database):
    first, last = old("first", database=database), old("last", database=database)
    first.stop()
    as_it_was, first.env = first.env, {}
    assert "last still runs" in first.start(ready=False).wait("database_failed")["error"]
    last.wait("run_finished", len(last.events("run_finished")) + 3)
    last.stop()
    first.wait("run_finished", len(first.events("run_finished")) + 3)
    slots = [run["scheduled_at"] for run in first.history("a")]
    assert len(slots) == len(set(slots))

    last.env = as_it_was
    assert last.start(ready=False).process.wait(40) == 78
    assert "from a newer quzenixd" in last.wait("config_rejected")["errors"]


def test_a_2_0_0_node_that_was_out_of_reach_during_the_migration_does_not_join_again(old, postgres, site):
    name = postgres.new_database()
    late = old("late", database=postgres.url(name))
    late.wait("run_finished")
    late.process.send_signal(signal.SIGSTOP)
    postgres.query(name, "UPDATE owners SET renewed_at = renewed_at - 60")
    site.serve(jobs={"a": {"schedule": EACH_SECOND, "command": "true"}}, database=postgres.url(name))
    its_attempts = "SELECT count(*) FROM attempts WHERE node = 'late'"
    before = postgres.query(name, its_attempts)[0][0]

    late.process.send_signal(signal.SIGCONT)
    assert late.process.wait(40) != 0
    assert postgres.query(name, its_attempts)[0][0] == before
    assert late.start(ready=False).process.wait(40) == 78
    site.wait("run_finished", len(site.events("run_finished")) + 2, state="succeeded")


def test_the_only_node_does_not_wait_for_the_2_0_0_that_it_replaces(site, database, hook):
    command = "echo began >>starts; until [ -e go ]; do sleep 0.05; done"
    jobs = {"a": {"schedule": NEVER_SOON, "command": command, "cwd": "."}}
    site.env = unpack("2.0.0", site.folder / "old")
    site.serve(jobs=jobs, database=database, channels={"hook": hook.channel}).cli("retry", "a")
    wait_for((site.folder / "starts").exists)
    site.process.send_signal(signal.SIGUSR2)
    site.process.wait(40)

    site.env = {}
    site.start().wait("attempt_adopted")
    (site.folder / "go").touch()
    site.wait("run_finished", state="succeeded")
    assert (site.events("database_failed"), hook.accepted, site.lines("starts")) == ([], [], ["began"])


@pytest.mark.parametrize("is_shared", [False, True], ids=["sqlite", "postgres"])
def test_a_call_of_2_0_0s_wrap_that_outlasts_the_upgrade_ends_and_is_told(site, request, hook, is_shared):
    top = {"database": request.getfixturevalue("database")} if is_shared else {}
    site.write(jobs={}, channels={"hook": hook.channel}, **top)
    script = f"cd {site.folder}; touch began; until [ -e go ]; do sleep 0.05; done; exit 3"
    words = [*QUZENIXD, "-c", site.config, "wrap", "long", "--", "sh", "-c", script]
    with subprocess.Popen(words, env=os.environ | unpack("2.0.0", site.folder / "old"), cwd=site.folder) as call:
        try:
            wait_for((site.folder / "began").exists)
            site.start()
            (site.folder / "go").touch()
            assert call.wait(30) == 3
        finally:
            call.kill()
    assert [alert["event"] for alert in hook.accepted] == ["failed"]
    site.cli("wrap", "long", "--", "true")


@pytest.mark.parametrize("is_shared", [False, True], ids=["sqlite", "postgres"])
def test_the_installers_check_leaves_the_state_to_2_0_0(old, request, is_shared):
    node = old("only", **({"database": request.getfixturevalue("database")} if is_shared else {}))
    as_it_was, node.env = node.env, {}
    assert "could not be checked" not in node.cli("check", "--database", "--upgrade", "--quiet").stderr
    node.stop()
    node.cli("check", "--database", "--upgrade")

    node.env = as_it_was
    node.start().wait("run_finished", len(node.events("run_finished")) + 1)


def test_slots_that_2_0_0_has_settled_raise_no_alert(site, hook):
    one_offs = [f"@at {iso(int(time.time()) + seconds)}" for seconds in (8, 9)]
    job = {"schedule": one_offs, "command": "true", "grace_seconds": 1}
    site.env = unpack("2.0.0", site.folder / "old")
    site.serve(jobs={"a": job, "tick": {"schedule": NEVER_SOON, "command": "true"}}, channels={"hook": hook.channel})
    site.stop()
    time.sleep(10)
    site.start().wait("run_finished", job="a")
    assert [run["state"] for run in site.history("a")].count("missed") == 1
    site.stop()

    site.env = {}
    site.serve(jobs={"a": job, "tick": {"schedule": EACH_SECOND, "command": "true"}}, channels={"hook": hook.channel})
    site.wait("run_finished", 15, job="tick")  # lost slots are gathered for 10 s
    assert not site.events("alert_raised")


def test_a_command_of_2_0_0_is_adopted_and_its_output_comes_under_the_budget(site):
    command = "seq 2000000; touch printed; until [ -e go ]; do sleep 0.05; done; echo the end; exit 3"
    jobs = {"a": {"schedule": NEVER_SOON, "command": command, "cwd": ".", "idempotent": False}}
    site.env = unpack("2.0.0", site.folder / "old")
    site.serve(jobs=jobs).cli("retry", "a")
    wait_for((site.folder / "printed").exists)
    assert not (site.state / "output-budget").exists()
    site.process.send_signal(signal.SIGUSR2)
    site.process.wait(40)

    site.env = {}
    site.serve(jobs=jobs).wait("attempt_adopted")
    assert site.cli("output", "a").stdout.split() == [str(number) for number in range(1, 2_000_001)]
    site.reload(jobs=jobs, max_output_total="5MB")
    wait_for(lambda: len(site.cli("output", "a").stdout) <= 5_000_000)
    (site.folder / "go").touch()
    assert site.wait("attempt_finished")["exit_code"] == 3
    assert site.cli("output", "a", "--tail", 2).stdout == "2000000\nthe end\n"
    assert len(site.events("attempt_started")) == 1


def test_a_disk_that_2_0_0_has_filled_is_given_back(site, mounted):
    mounted(site.state, "-t", "tmpfs", "-o", "size=64m,mode=700", "tmpfs")
    chatty = {"after": "gate", "command": "head -c 6000000 /dev/zero; until [ -e go ]; do sleep 1; done"}
    jobs = {f"chatty-{number}": chatty for number in range(40)} | {"gate": {"schedule": NEVER_SOON, "command": "true"}}
    site.env = unpack("2.0.0", site.folder / "old")
    site.serve(jobs=jobs, defaults={"cwd": "."}, max_concurrent_commands=50).cli("retry", "gate")
    wait_for(lambda: shutil.disk_usage(site.state).free < 4_000_000)
    subprocess.run(["cp", "/dev/zero", site.state / "filler"], capture_output=True)  # whatever chance has left
    site.kill()

    site.env = {}
    site.start().wait("attempt_adopted", 40)
    (site.folder / "go").touch()
    site.wait("run_finished", 41, state="succeeded")


@pytest.mark.parametrize("release", ["1.0.0", "2.0.0"])
def test_an_upgrade_tells_nothing_that_is_known_or_excused(site, hook, release):
    each_second, never = {"schedule": EACH_SECOND, "command": "true"}, {"schedule": NEVER_SOON, "command": "true"}
    jobs = {
        "tick": each_second | {"grace_seconds": 60},
        "failing": each_second | {"command": "exit 3"},
        "below-threshold": never | {"command": "exit 3", "notify_after_failures": 2},
        "retrying": never | {"command": "exit 75", "retry_delay_seconds": 3600},
        "paused": each_second,
        "disabled": each_second | {"enabled": False},
        "watched": {"schedule": NEVER_SOON, "ping_key": "0123456789abcdef0123"},
    }
    top = {"channels": {"hook": hook.channel}, "web": {"listen": "127.0.0.1:0"}, "defaults": {"cwd": "."}}
    if release == "2.0.0":
        top["windows"] = {"now": {"from": iso(time.time() - 3600)[:16], "to": iso(time.time() + 3600)[:16]}}
        jobs |= {
            "in-window": each_second | {"skip_during": "now"},
            "boot": {"schedule": "@reboot", "command": "echo booted >>boots"},
            **{f"after-{name}": {"after": name, "command": "true"} for name in ("failing", "paused", "in-window")},
        }
    site.env = unpack(release, site.folder / "old")
    site.serve(jobs=jobs | {"removed": each_second}, **top)
    site.cli("pause", "paused", "--forever")
    for name in ("below-threshold", "retrying"):
        site.cli("retry", name)
    site.wait("alert_sent")
    site.reload(jobs=jobs, **top)
    site.stop()
    before = {job["name"]: job for job in site.json("status")["jobs"]}
    boots = site.lines("boots")

    site.env = {}
    site.start().wait("run_finished", len(site.events("run_finished", job="tick")) + 14, job="tick")
    told = [(alert["event"], alert["job"]) for alert in hook.accepted]
    assert told == [("failed", "failing")] and site.lines("boots") == boots
    for job in site.json("status")["jobs"]:
        for fact in ("pause", "retry_at"):
            assert job[fact] == before[job["name"]][fact]
    assert site.job("failing")["incident"]["id"] == before["failing"]["incident"]["id"]
    assert site.job("below-threshold")["consecutive_failures"] == 1
