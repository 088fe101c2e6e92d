"""Beside the real earlier releases, which are taken from the git history."""

import shutil
import signal
import subprocess
import time

import pytest

from quzenixd.text.formats import iso
from tests.support.site import EACH_SECOND, NEVER_SOON, ROOT, Site
from tests.support.waiting import wait_for

pytestmark = pytest.mark.soak
RELEASE_2_0_0 = "11a7d8b"


def unpack(commit, folder):
    archive = subprocess.run(["git", "archive", commit, "quzenixd"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("this checkout lacks the history")
    folder.mkdir(exist_ok=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return {"PYTHONPATH": str(folder)}


@pytest.fixture
def old(site, keep):
    """old(name) is a site that runs 2.0.0."""
    env = unpack(RELEASE_2_0_0, site.folder)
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


def test_slots_that_2_0_0_has_settled_raise_no_alert(site, hook):
    one_offs = [f"@at {iso(int(time.time()) + seconds)}" for seconds in (8, 9)]
    job = {"schedule": one_offs, "command": "true", "grace_seconds": 1}
    site.env = unpack(RELEASE_2_0_0, site.folder / "old")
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
    site.env = unpack(RELEASE_2_0_0, site.folder / "old")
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
    site.env = unpack(RELEASE_2_0_0, site.folder / "old")
    site.serve(jobs=jobs, defaults={"cwd": "."}, max_concurrent_commands=50).cli("retry", "gate")
    wait_for(lambda: shutil.disk_usage(site.state).free < 4_000_000)
    subprocess.run(["cp", "/dev/zero", site.state / "filler"], capture_output=True)  # whatever chance has left
    site.kill()

    site.env = {}
    site.start().wait("attempt_adopted", 40)
    (site.folder / "go").touch()
    site.wait("run_finished", 41, state="succeeded")
