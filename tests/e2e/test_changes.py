"""What changed since the last success, with real files, a real daemon and real reloads."""

import json
import sqlite3
from contextlib import closing

import pytest

from tests.support import client
from tests.support.site import NEVER_SOON
from tests.support.waiting import wait_for

TOKEN = "t" * 24
LEAD = "Changed since the last success: "


class Deployment:
    """Each job also fails once the file `broken` is there, so that a change need not be the cause."""

    def __init__(self, site, hook, **top):
        self.site, self.hook, self.folder = site, hook, site.folder
        self.top = {"channels": {"hook": hook.channel}, "web": {"listen": "127.0.0.1:0", "token": TOKEN}} | top
        self.jobs = {}

    def script(self, name, text=""):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{text}\ntest ! -e {self.folder}/broken\n")
        path.chmod(0o755)
        return path

    def add(self, name, command, **keys):
        self.jobs[name] = {"schedule": NEVER_SOON, "command": command, "cwd": str(self.folder), **keys}

    def write(self):
        return self.site.write(jobs=self.jobs, **self.top)

    def succeed(self):
        """A stop waits for the fingerprints, so whatever a test does next comes after them."""
        self.write().start()
        self.start_all()
        self.site.stop()
        (self.folder / "broken").touch()

    def fail(self):
        self.start_all()
        wait_for(lambda: sum(alert["event"] == "failed" for alert in self.hook.accepted) == len(self.jobs))

    def told(self, job):
        """Returns the changes as the API has them, after a check that the alert and `why` say the same."""
        why = client.get(f"{self.site.url}/api/v1/jobs/{job}/why", token=TOKEN).json
        (alert,) = (each for each in self.hook.accepted if (each["job"], each["event"]) == (job, "failed"))
        lines = [line for line in alert["text"].splitlines() if line.startswith(LEAD)]
        assert lines == [line for line in why["sentences"] if line.startswith(LEAD)]
        assert bool(lines) == bool(why["changes"]) and len(lines) <= 3
        return why["changes"]

    def facts(self, job):
        return [
            (each["kind"], each["text"].split(" at 20")[0].replace(f"{self.folder}/", "")) for each in self.told(job)
        ]

    def sql(self, statement):
        with closing(sqlite3.connect(self.site.state / "state.db", isolation_level=None)) as database:
            return database.execute(statement).fetchall()

    def start_all(self):
        ended = len(self.site.events("run_finished"))
        assert client.post(f"{self.site.url}/api/v1/start?jobs=*", token=TOKEN).status < 300
        self.site.wait("run_finished", ended + len(self.jobs))


@pytest.fixture
def deployment(site, hook):
    return Deployment(site, hook)


def test_each_change_to_a_file_is_told_and_a_touch_is_not(deployment):
    folder, add, script = deployment.folder, deployment.add, deployment.script
    for name in (
        "edited",
        "touched",
        "gone",
        "locked",
        "inner",
        "bin/found",
        "late/shadowed",
        "v1/run",
        "v2/run",
        "ok",
    ):
        script(name, f"# {name}")
    (folder / "current").symlink_to("v1")
    (folder / "env").write_text(f"PATH={folder}/bin:/usr/bin:/bin\n")
    for name in ("pin.env", "lost.env"):
        (folder / name).write_text("PIN=4711\n")
    for name in ("edited", "touched", "gone", "locked"):
        add(name, f"./{name}")
    add("behind", "cd bin && nice sh ../inner")
    add("by-path", ["found"], env_file="env")
    add("shadowed", "shadowed", env={"PATH": f"{folder}/early:{folder}/late"})
    add("linked", f"{folder}/current/run")
    add("env", "./ok", env_file="pin.env")
    add("no-env", "./ok", env_file="lost.env")
    deployment.succeed()

    for name in ("edited", "inner", "bin/found", "early/shadowed"):
        script(name, "# new")
    script("touched", "# touched")
    (folder / "gone").unlink()
    (folder / "locked").chmod(0o644)
    (folder / "current").unlink()
    (folder / "current").symlink_to("v2")
    (folder / "pin.env").write_text("PIN=4712\n")
    (folder / "lost.env").unlink()
    deployment.site.start()
    deployment.fail()

    assert {job: deployment.facts(job) for job in deployment.jobs} == {
        "edited": [("program", "edited changed")],
        "touched": [],
        "gone": [("program", "gone is gone")],
        "locked": [("program", "the mode of locked went from 755 to 644")],
        "behind": [("program", "bin/../inner changed")],
        "by-path": [("program", "bin/found changed")],
        "shadowed": [("program", "shadowed went from late/shadowed to early/shadowed")],
        "linked": [("program", "the target of current/run went from v1/run to v2/run")],
        "env": [("env_file", "the env file pin.env changed")],
        "no-env": [("env_file", "the env file lost.env is gone")],
    }
    assert deployment.told("edited")[0]["at"]
    pages = {job: client.get(f"{deployment.site.url}/jobs/{job}", token=TOKEN).text for job in ("env", "touched")}
    assert f"{LEAD}the env file " in pages["env"] and "pin.env changed" in pages["env"]
    assert "touched" in pages["touched"] and LEAD not in pages["touched"]
    deployment.site.stop()
    assert [each["kind"] for each in deployment.site.json("why", "edited")["changes"]] == ["program"]


@pytest.mark.parametrize("shared", [False, True], ids=["sqlite", "postgres"])
def test_changed_keys_are_told_with_who_reloaded_and_never_with_a_secret(site, hook, target, request, shared):
    deployment = Deployment(site, hook, **({"database": request.getfixturevalue("database")} if shared else {}))
    deployment.script("ok")
    (site.folder / "pin").write_text("ab7")
    deployment.add("slow", "./ok", timeout_seconds=3600)
    deployment.add("secret", "./ok", env={"PIN": "${file:pin}"})
    deployment.add("bystander", "./ok")
    deployment.jobs["call"] = {"schedule": NEVER_SOON, "url": target.url, "max_retries": 0}
    deployment.write().start()
    deployment.start_all()

    deployment.jobs["slow"]["timeout_seconds"] = 60
    deployment.write().cli("reload", env={"SUDO_USER": "alice"})
    (site.folder / "pin").write_text("cd8")
    deployment.jobs["call"]["expect_status"] = [204]
    deployment.write().cli("reload", env={"SUDO_USER": "bob"})
    (site.folder / "broken").touch()
    deployment.fail()

    assert {job: deployment.facts(job) for job in deployment.jobs} == {
        "slow": [("key", "`timeout_seconds` went from 3600 to 60 in alice's reload")],
        "secret": [("key", "`env.PIN` changed in bob's reload")],
        "call": [("key", "`expect_status` went from [2xx] to [204] in bob's reload")],
        "bystander": [],
    }
    assert all("definition has changed" in each["text"] for each in hook.accepted if each["job"] != "bystander")
    (change,) = deployment.told("slow")
    assert [change[field] for field in ("subject", "before", "after", "by")] == [
        "timeout_seconds",
        "3600",
        "60",
        "alice",
    ]
    if not shared:
        rows = deployment.sql("SELECT job, facts FROM fingerprints ORDER BY job, since")
        assert [job for job, _ in rows].count("bystander") == 1
        assert [json.loads(facts)["keys"]["env.PIN"][1] for job, facts in rows if job == "secret"] == [None, None]
        assert len({json.loads(facts)["definition"] for job, facts in rows if job == "secret"}) == 1


def test_a_reboot_a_release_and_another_node_are_told_and_an_earlier_releases_history_is_not(deployment):
    deployment.script("ok")
    for name in ("rebooted", "upgraded", "moved", "from-2.0.0"):
        deployment.add(name, "./ok")
    deployment.succeed()
    deployment.sql("UPDATE fingerprints SET facts = json_set(facts, '$.boot_id', 'old') WHERE job = 'rebooted'")
    deployment.sql("UPDATE fingerprints SET facts = json_set(facts, '$.version', '0.9') WHERE job = 'upgraded'")
    for table in ("fingerprints", "runs"):
        deployment.sql(f"UPDATE {table} SET node = 'there' WHERE job IN ('moved', 'from-2.0.0')")
    deployment.sql("DELETE FROM fingerprints WHERE job = 'from-2.0.0'")
    for table, column in (("fingerprints", "since"), ("runs", "started_at")):  # before this machine's boot
        deployment.sql(f"UPDATE {table} SET {column} = 1 WHERE job = 'rebooted'")
    deployment.site.start()
    deployment.fail()

    version = deployment.site.events("daemon_started")[0]["version"]
    assert {job: deployment.facts(job) for job in deployment.jobs} == {
        "rebooted": [("reboot", "here was rebooted")],
        "upgraded": [("release", f"quzenixd went from 0.9 to {version}")],
        "moved": [("node", "it ran on here, and last succeeded on there")],
        "from-2.0.0": [],
    }


def test_a_wrapped_command_is_compared_across_its_calls(deployment):
    site, script = deployment.write(), deployment.script("work")
    site.cli("wrap", "work", "--", "./work")
    site.cli("wrap", "work", "--", "./work")
    assert len(deployment.sql("SELECT 1 FROM fingerprints")) == 1
    deployment.script("work", "exit 3")
    site.cli("wrap", "work", "--", "./work", code=3)
    assert f"{LEAD}{script} changed at " in deployment.hook.accepted[0]["text"]
    for pin in ("ab7cd8e", "fg9hi0j"):
        site.cli("wrap", pin, "--", "true", f"--password={pin}")
    assert len(deployment.sql("SELECT DISTINCT last_success_digest FROM jobs WHERE name != 'work'")) == 1
    assert (site.state / "fingerprint-key").stat().st_mode & 0o077 == 0
