"""`report`, `plan` and the small verbs around them, and the how-tos that use them."""

import os
import pwd
import shlex
import subprocess
import time

import pytest
import yaml

from tests.e2e.test_docs import blocks, commands
from tests.support.site import EACH_SECOND, NEVER_SOON, Site
from tests.support.waiting import wait_for

IDLE = {"schedule": NEVER_SOON, "command": "true"}


@pytest.mark.parametrize("on_postgres", [False, True], ids=["sqlite", "postgres"])
def test_the_figures_of_a_history_worked_out_by_hand_before_and_after_pruning(site, request, on_postgres):
    top = {"database": request.getfixturevalue("database")} if on_postgres else {}
    script = "read code <codes; sed -i 1d codes; test $code != 0 || sleep 0.3; exit $code"
    job = {"schedule": NEVER_SOON, "command": script, "cwd": ".", "retry_delay_seconds": 0}
    (site.folder / "codes").write_text("0\n75\n0\n1\n0\n0\n")
    site.serve(jobs={"a": job, "b": {"after": "a", "command": "true"}}, **top)
    for count in range(1, 5):
        site.cli("start", "a")
        site.wait("run_finished", count, job="a")
    site.wait("run_finished", 3, job="b")
    site.cli("run", "a")

    before = site.json("report")
    names = ("name", "runs", "failed", "retried", "skipped", "missed")
    assert [[job[name] for name in names] for job in before["jobs"]] == [["a", 4, 1, 1, 0, 0], ["b", 3, 0, 0, 1, 0]]
    counted = [run["attempts"] for run in site.history("a")[:4]]
    durations = [attempts[-1]["duration"] for attempts in counted if attempts[-1]["outcome"] == "success"]
    processor = sum(attempt["cpu_seconds"] for attempts in counted for attempt in attempts)
    figures = [before["jobs"][0][name] for name in ("duration_mean", "duration_max", "cpu_seconds")]
    assert figures == pytest.approx([sum(durations) / 3, max(durations), processor], abs=0.005)
    assert [finding["kind"] for finding in before["findings"]] == ["failing", "retries"]

    site.reload(jobs={"a": job | {"keep_runs": 1}, "b": {"after": "a", "command": "true"}}, **top)
    wait_for(lambda: len(site.history("a")) < 5)
    site.stop()
    assert site.json("report") == before and [job["name"] for job in site.json("report", "b*")["jobs"]] == ["b"]
    text = site.cli("report").stdout
    assert text.startswith("- a failed in 1 of 4 runs.") and max(map(len, text.splitlines())) <= 80


def test_deploying_with_the_playbooks_commands(site):
    install, show, reload = yaml.safe_load(blocks("yaml", "docs/guides/deploying.md")[0])
    (site.folder / "jobs.d").mkdir()
    shop, draft = site.folder / "jobs.d/shop.yaml", site.folder / "upload.tmp"
    shop.write_text(yaml.safe_dump({"jobs": {"orders": IDLE}}))
    site.serve(jobs={"main": IDLE}, include="jobs.d/*.yaml")
    validate = shlex.split(install["ansible.builtin.template"]["validate"] % draft)[1:]

    draft.write_text(yaml.safe_dump({"jobs": {"main": IDLE}}))
    assert "duplicate job name" in site.cli(*validate, code=78).stderr
    draft.write_text(yaml.safe_dump({"jobs": {"orders": IDLE | {"schedule": "@hourly"}, "new": IDLE}}))
    assert site.cli(*validate).stdout == "" and "duplicate" in site.cli("check", "--with", draft, code=78).stderr
    assert not any("differs" in concern for concern in site.json("status")["concerns"])

    draft.replace(shop)
    assert "differs from the one in force" in site.cli("status").stdout
    said = site.cli(*show["ansible.builtin.command"].split()[1:]).stdout
    assert "orders changes (schedule), and gains 168 slots" in said and max(map(len, said.splitlines())) <= 80
    assert site.json("plan")["added"] == ["new"] and site.json("plan")["quiet"][0].keys() == {"from", "to"}
    site.cli(*reload["ansible.builtin.command"].split()[1:])
    assert "Nothing differs" in site.cli("plan").stdout and "differs from" not in site.cli("status").stdout

    # Ansible validates only a file that differs, so on a second run nothing but the reload can be red.
    shop.write_text(yaml.safe_dump({"jobs": {"orders": IDLE | {"env": {"A": "${env:NOT_SET}"}}}}))
    assert "when" not in reload
    for _ in range(2):
        assert "NOT_SET" in site.cli(*reload["ansible.builtin.command"].split()[1:], code=78).stderr
    site.cli("status", "--check", code=1)


def as_in_the_docs(word, root):
    """Runs the lines that begin with this word, below `root`."""
    user = pwd.getpwuid(os.geteuid()).pw_name
    for line in commands("docs/guides/deploying.md"):
        if line.startswith(word):
            line = (
                line.replace(" /var", f" {root}/var")
                .replace("-C / ", f"-C {root} ")
                .replace("-o quzenixd", f"-o {user}")
            )
            subprocess.run(line, shell=True, check=True, cwd=root.parent, capture_output=True)


def host(keep, root):
    for folder in ("etc", "var/lib/quzenixd-home", "var/backups"):
        (root / folder).mkdir(parents=True)
    site = keep(Site(root / "etc/quzenixd"))
    site.state = root / "var/lib/quzenixd"
    site.env = {"QUZENIXD_STATE_DIR": str(site.state)}
    return site


def test_a_backup_starts_no_old_work_and_a_moved_state_goes_on(tmp_path, keep):
    old, new = host(keep, tmp_path / "old"), host(keep, tmp_path / "new")
    copy = tmp_path / "old/var/backups/quzenixd.db"
    old.serve(jobs={"a": IDLE | {"schedule": EACH_SECOND}}).wait("run_finished")
    old.cli("backup", copy)
    old.cli("backup", old.state / "state.db", code=1)
    assert [path.stat().st_mode & 0o777 for path in copy.parent.iterdir()] == [0o600]
    old.wait("run_finished", len(old.events("run_finished")) + 2)
    old.stop()

    as_in_the_docs(("install -m", "tar -C / -c"), tmp_path / "old")
    assert (tmp_path / "quzenixd.tar.gz").stat().st_mode & 0o777 == 0o600
    as_in_the_docs("tar -C / -x", tmp_path / "new")
    assert new.history("a") == old.history("a")
    new.start().wait("run_finished", len(old.events("run_finished")) + 1)
    assert not new.events("alert_raised")

    as_in_the_docs(("rm", "install --backup"), tmp_path / "old")
    assert "restored" in old.start().wait("alert_raised")["title"]


def test_patterns_until_since_and_check(site):
    site.write(jobs={"cust-a": IDLE, "cust-b": IDLE | {"command": "false"}, "other": IDLE}).cli(
        "status", "--check", code=1
    )
    site.start().cli("status", "--check")
    until = time.strftime("%H:%M", time.gmtime(time.time() - 120))
    assert site.cli("pause", "cust-*", "--until", until).stdout.endswith("\n2 jobs paused\n")
    assert [job["paused_until"][11:16] for job in site.json("status", "cust-?")["jobs"]] == [until] * 2
    assert (
        site.cli("resume", "*").stdout.endswith("\n2 jobs resumed\n")
        and "no job matches" in site.cli("pause", "x*", "--forever", code=1).stderr
    )

    site.cli("start", "cust-b", "-f", code=1)
    site.cli("status", "--check", code=1)
    site.cli("status", "other", "--check")
    assert [len(site.json("history", "--since", since)) for since in ("1h", "2999-01-01")] == [1, 0]


@pytest.mark.parametrize("with_daemon", [False, True])
def test_forget_drops_a_wrapped_job_but_no_configured_one(site, with_daemon):
    site.write(jobs={"kept": IDLE})
    if with_daemon:
        site.start()
    site.cli("wrap", "old", "--", "false", code=1)
    assert "still in a config" in site.cli("forget", "kept", code=1).stderr
    site.cli("forget", "old")
    assert [job["name"] for job in site.json("status")["jobs"]] == ["kept"] and not site.json("history")
    site.cli("wrap", "old", "--", "true")
    assert site.job("old")["state"] == "ok" and len(site.history("old")) == 1
