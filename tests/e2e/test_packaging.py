"""Installing, and running where there is no systemd. tests/systemd has the checks that need one."""

import os
import pwd
import shutil
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from quzenixd.config import shared_home
from quzenixd.config.load import load
from quzenixd.config.sources import Sources
from quzenixd.host.state_folder import DEFAULT_CONFIG, StateFolder, default_config
from tests.support.client import get
from tests.support.site import EACH_SECOND, NEVER_SOON, ROOT
from tests.support.waiting import wait_for


def wheel(source):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=source, check=True)
    return next(source.glob("dist/*.whl"))


def git_url(source):
    for words in ("init", "add .", "commit --message=source"):
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.org")
        subprocess.run(["git", *identity, *words.split()], cwd=source, check=True)
    return f"git+{source.as_uri()}"


@pytest.mark.slow
@pytest.mark.parametrize("build", [wheel, git_url])
def test_pip_installs_it_outside_the_checkout_and_it_runs_a_job(site, monkeypatch, build):
    source, venv = site.folder / "source", site.folder / "venv"
    shutil.copytree(ROOT / "quzenixd", source / "quzenixd")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    # This lends it our libraries, so that it needs no network, but not our link to the checkout.
    (next(venv.glob("lib/*/site-packages")) / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed", "--disable-pip-version-check")
    subprocess.run([venv / "bin/python", "-m", "pip", "install", *offline, build(source)], cwd="/", check=True)
    shutil.rmtree(source)

    monkeypatch.setattr("tests.support.site.QUZENIXD", [venv / "bin/quzenixd"])
    site.serve(jobs={"a": {"schedule": EACH_SECOND, "command": "true"}}, web={"listen": "127.0.0.1:0"})
    site.wait("run_finished", state="succeeded")
    assert f"{venv}/bin/quzenixd token" in get(f"{site.url}/login").text
    assert get(f"{site.url}/static/app.css").status == 200


def test_a_person_has_a_config_of_their_own_and_root_has_not(open_folder, monkeypatch):
    config = open_folder / ".config/quzenixd/config.yaml"
    monkeypatch.setenv("HOME", str(open_folder))
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert default_config() == DEFAULT_CONFIG
    config.parent.mkdir(parents=True)
    config.touch()
    assert default_config() == config
    assert StateFolder.for_config(config).path == open_folder / ".local/state/quzenixd"
    config.with_suffix(".state").mkdir()  # from a time when it had to be named with -c
    assert StateFolder.for_config(config).path == config.with_suffix(".state")
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    assert default_config() == DEFAULT_CONFIG


def settings(unit):
    lines = (ROOT / "systemd" / unit).read_text().splitlines()
    return dict(line.split("=", 1) for line in lines if "=" in line and not line.startswith("#"))


def test_both_units_restart_and_stop_the_daemon_alike():
    system, user = settings("quzenixd.service"), settings("user.service")
    have_paths = {"Documentation", "ExecStart", "ExecReload", "EnvironmentFile", "WantedBy"}
    assert {key for key in user if user[key] != system[key]} == have_paths
    assert system["Restart"] == "always" and "remote-fs.target" in system["After"].split()


def test_an_upgrade_moves_what_jobs_left_in_the_state_folder_and_none_of_the_state(site):
    home, etc = site.folder / "home", site.folder / "etc"
    job = {"schedule": NEVER_SOON, "command": "seq 100000"}
    site.serve(jobs={"a": job}, web={"listen": "127.0.0.1:0"}).cli("run", "a")
    site.cli("wrap", "b", "--", "true")
    for folder in (home, etc, site.state / ".ssh", site.state / "dumps"):
        folder.mkdir()
    for name in (".ssh/key", ".pgpass", "a report", "dumps/1"):
        (site.state / name).write_text(name)
    (etc / "config.yaml").write_text(f"command: find {site.state}/dumps -delete")

    def move():
        script = '. packaging/home.sh; set -eu; move_out_of_state "$@"'
        return subprocess.check_output(["sh", "-c", script, "sh", site.state, home, etc], cwd=ROOT, text=True)

    assert f"Move {site.state}/dumps to {home}/dumps" in move()
    assert move() == ""
    links = {path.name: path.is_symlink() for path in home.iterdir()}
    assert links == {".ssh": False, ".pgpass": False, "a report": False, "dumps": True}
    for name in (".ssh/key", ".pgpass", "a report", "dumps/1"):
        assert (home / name).read_text() == (site.state / name).read_text() == name


@pytest.mark.parametrize(("installed", "is_told"), [(None, True), ("2.0.0", True), ("3.0.0", False), ("12.0.0", False)])
def test_the_installer_lists_what_has_changed_since_2_0_0_only_until_it_is_replaced(tmp_path, installed, is_told):
    if installed:
        command = tmp_path / "current/bin/quzenixd"
        command.parent.mkdir(parents=True)
        command.write_text(f"#!/bin/sh\necho quzenixd, version {installed}\n")
        command.chmod(0o755)
    script = ". packaging/releases.sh; set -eu; home=$1; check_config packaging/config.yaml echo check"
    said = subprocess.run(["sh", "-c", script, "sh", tmp_path], cwd=ROOT, text=True, capture_output=True, check=True)
    assert said.stderr.startswith("check --upgrade --quiet" if is_told else "check --quiet")


def test_check_names_the_jobs_that_would_start_in_the_state_folder(tmp_path, monkeypatch):
    text = "jobs: {here: {command: x}, there: {command: x, cwd: /tmp}, call: {url: 'http://localhost/'}}"
    jobs = load(Sources.of_text(f"defaults: {{schedule: '@daily'}}\n{text}")).config.jobs.values()
    assert shared_home.warnings(jobs, tmp_path) == []
    monkeypatch.setattr(pwd, "getpwuid", lambda uid: pwd.struct_passwd(("a", "", uid, 0, "", str(tmp_path), "")))
    (warning,) = shared_home.warnings(jobs, tmp_path)
    assert "database: here. " in warning


def test_a_daemon_whose_package_is_removed_says_so_as_it_stops(site, hook):
    site.serve(jobs={"a": {"schedule": NEVER_SOON, "command": "true"}}, channels={"hook": hook.channel})
    (site.state / "removing").mkdir()
    site.stop()
    assert [alert["title"] for alert in hook.accepted] == ["quzenixd on here: it is being removed"]


def children(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


def test_as_the_first_process_it_reaps_orphans_reloads_restarts_and_stops(site, as_root):
    jobs = {"a": {"schedule": NEVER_SOON, "command": "true"}}
    site.write(jobs=jobs).start(prefix=("unshare", "--pid", "--kill-child", "--mount-proc"))
    (first,) = map(int, children(site.process.pid))
    (daemon,) = children(first)
    orphan = ["nsenter", f"--target={first}", "--pid", "sh", "-c", "until [ -e go ]; do sleep 0.05; done &"]
    subprocess.run(orphan, cwd=site.folder, check=True)
    assert len(children(first)) == 2
    (site.folder / "go").touch()
    wait_for(lambda: children(first) == [daemon])

    os.kill(first, signal.SIGHUP)
    site.wait("config_reloaded")
    site.cli("restart", prefix=("nsenter", f"--target={first}", "--pid"))
    site.cli("run", "a")
    os.kill(first, signal.SIGTERM)
    assert site.process.wait(40) == 0 and len(site.events("daemon_stopped")) == 2
