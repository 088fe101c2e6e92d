"""The daemon on a machine that is short of something, or belongs to somebody else."""

import os
import resource
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest

from tests.support.client import get
from tests.support.site import EACH_SECOND, NEVER_SOON
from tests.support.waiting import wait_for

TICK = {"schedule": EACH_SECOND, "command": "true"}
MARK = {"schedule": NEVER_SOON, "command": "touch ran", "cwd": "."}
KEY = "a-key-of-sixteen-or-more"
# Root without the capabilities that let it pass over file modes and signal other users.
WEAK_ROOT = ("setpriv", "--bounding-set=-dac_override,-dac_read_search,-fowner,-chown,-kill")


def few_files():
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))


def mount(*arguments):
    if subprocess.run(["mount", *map(str, arguments)], capture_output=True).returncode:
        pytest.skip("this machine does not let root mount a file system")


@contextmanager
def another_owner(state):
    os.chown(state, 1234, 1234)
    yield
    os.chown(state, 0, 0)


@contextmanager
def files_of_another_owner(state):
    os.chown(state / "state.db", 1234, 1234)
    (state / "state.db").chmod(0o644)
    yield
    for path in state.glob("state.db*"):
        os.chown(path, 0, 0)


@contextmanager
def read_only(state):
    mount("-o", "remount,ro", state)
    yield
    mount("-o", "remount,rw", state)


@contextmanager
def out_of_inodes(state):
    with pytest.raises(OSError, match="No space"):
        for number in range(99):
            (state / f"filler-{number}").touch()
    yield
    for path in state.glob("filler-*"):
        path.unlink()


@pytest.mark.slow
@pytest.mark.parametrize("trouble", [another_owner, files_of_another_owner, read_only, out_of_inodes])
def test_a_state_folder_that_cannot_be_used_at_the_start_is_one_alert_and_a_wait(as_root, site, hook, request, trouble):
    if trouble in (read_only, out_of_inodes):
        site.state.mkdir()
        mount("-t", "tmpfs", "-o", "nr_inodes=30,mode=700", "tmpfs", site.state)
        request.addfinalizer(lambda: subprocess.run(["umount", "--lazy", site.state], check=True))
    site.serve(jobs={"tick": TICK}, channels={"hook": hook.channel}, web={"listen": "127.0.0.1:0"}).stop()
    with trouble(site.state):
        site.start(ready=False, prefix=WEAK_ROOT).wait("alert_sent")
        runs = len(site.events("run_finished"))
    site.wait("run_finished", runs + 1)
    assert get(f"{site.url}/healthz").status == 200 and site.json("status")["daemon"]["pid"] == site.process.pid
    wait_for(lambda: hook.accepted[1:])
    assert hook.events() == ["daemon", "recovered"] and str(site.state) in hook.accepted[0]["text"]


@pytest.mark.slow
def test_a_state_folder_that_changes_owner_under_a_running_daemon(as_root, site, hook):
    site.write(jobs={"tick": TICK}, channels={"hook": hook.channel}).start(prefix=WEAK_ROOT)
    with another_owner(site.state):
        site.wait("alert_sent")
        runs = len(site.events("run_finished"))
    site.wait("run_finished", runs + 2)
    site.wait("alert_sent", 2)
    site.stop()
    assert hook.events() == ["daemon", "recovered"]


def test_with_few_open_files_jobs_wait_for_a_place(site, target):
    jobs = {f"command-{number}": {"command": "sleep 0.5"} for number in range(200)}
    jobs |= {f"request-{number}": {"url": f"http://127.0.0.1:{target.port}/"} for number in range(200)}
    site.write(jobs=jobs, defaults={"schedule": "@every 3s", "ping_url": target.url + "/{job}"})
    site.start(preexec_fn=few_files)
    wait_for(lambda: {event["job"] for event in site.events("attempt_finished")} == set(jobs))
    assert {event["outcome"] for event in site.events("attempt_finished")} == {"success"}
    assert not site.events("ping_failed")


def test_idle_clients_cannot_use_up_what_jobs_and_other_clients_need(site, keep):
    jobs = {"tick": TICK, "watched": {"schedule": NEVER_SOON, "ping_key": KEY}}
    site.write(jobs=jobs, web={"listen": "127.0.0.1:0"}).start(preexec_fn=few_files)
    for _ in range(300):
        keep(socket.create_connection(("127.0.0.1", int(site.url.rpartition(":")[2])), timeout=20))
    site.wait("run_finished", len(site.events("run_finished")) + 2)
    assert {event["outcome"] for event in site.events("attempt_finished")} == {"success"}
    assert get(f"{site.url}/ping/{KEY}").status == 200 and not site.events("library_error")


def test_an_error_in_the_logs_thread_ends_the_process(site, monkeypatch):
    launcher = site.folder / "launcher.py"
    launcher.write_text(
        "from quzenixd.host import log_output\n"
        "encode = log_output._encode\n"
        "log_output._encode = lambda event: 1 / 0 if event['event'] == 'run_finished' else encode(event)\n"
        "from quzenixd.cli.main import main\n"
        "main()\n"
    )
    monkeypatch.setattr("tests.support.site.QUZENIXD", [sys.executable, str(launcher)])
    assert site.write(jobs={"tick": TICK}).start(ready=False).process.wait(40) == 1
    assert site.events("daemon_crashed")[0]["traceback"].endswith("ZeroDivisionError")


@pytest.mark.parametrize("verb", ["run a", "retry a", "test-alert"])
def test_root_does_not_do_what_the_daemons_user_would_have_done(as_root, site, hook, verb):
    site.write(jobs={"a": MARK}, channels={"hook": hook.channel}).state.mkdir(mode=0o700)
    os.chown(site.state, 65534, 65534)
    assert f"sudo -u nobody quzenixd {verb}" in site.cli(*verb.split(), code=1).stderr
    site.cli("pause", "a", "--forever")
    assert not (site.folder / "ran").exists() and not hook.accepted
    assert {path.stat().st_uid for path in site.state.iterdir()} == {65534}


def test_root_runs_nothing_from_a_config_that_others_can_write(as_root, site):
    mailer = site.folder / "mailer"
    mailer.write_text(f"#!/bin/sh\ntouch {site.folder}/ran\n")
    mailer.chmod(0o755)
    channels = {"mail": {"type": "sendmail", "to": "root", "path": str(mailer)}}
    site.write(jobs={"a": MARK}, channels=channels).config.chmod(0o666)
    for verb in ("run a", "retry a", "test-alert"):
        assert "chmod go-w" in site.cli(*verb.split(), code=78).stderr
    assert "chmod go-w" in site.cli("wrap", "b", "--", "sh", "-c", "exit 3", code=3).stderr
    assert not (site.folder / "ran").exists()


def test_a_user_without_access_to_the_state_cannot_act_on_a_state_of_their_own_instead(as_root, site):
    site.env = {"XDG_STATE_HOME": str(site.folder / "xdg")}
    site.serve(jobs={"a": MARK})
    with another_owner(site.state):
        site.cli("wrap", "own", "--", "true", prefix=WEAK_ROOT)
        for verb in ("run a", "pause a --forever", "pause --all --forever"):
            assert "try sudo" in site.cli(*verb.split(), code=1, prefix=WEAK_ROOT).stderr
        site.cli("pause", "own", "--forever", prefix=WEAK_ROOT)


def test_wrap_learns_the_exit_code_under_a_parent_that_ignores_sigchld(site, hook, target):
    site.write(channels={"hook": hook.channel})
    call = ("wrap", "a", "--ping-url", target.url, "--", "sh", "-c", "exit 3")
    site.cli(*call, code=3, preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
    assert hook.events() == ["failed"] and not target.requests


@pytest.mark.slow
def test_a_survivor_that_the_next_daemon_may_not_signal_is_named_and_slots_go_on(as_root, site, hook):
    job = {"schedule": EACH_SECOND, "command": "echo $$; exec sleep 120", "user": "nobody", "kill_grace_seconds": 0}
    pid = site.serve(jobs={"a": job}, channels={"hook": hook.channel}).wait("job_output")["line"]
    site.wait("slot_skipped", 2)
    site.kill(with_holders=True)
    site.write(jobs={"a": job | {"command": "true"}}, channels={"hook": hook.channel}).start(prefix=WEAK_ROOT)
    site.wait("slot_skipped", len(site.events("slot_skipped")) + 2)
    assert f"process {pid} " in wait_for(lambda: hook.accepted)[0]["text"]
    os.kill(int(pid), signal.SIGKILL)
    wait_for(lambda: hook.events() == ["overdue", "failed", "recovered"])


@pytest.mark.slow
def test_a_process_that_a_timeout_cannot_end_keeps_the_lock_until_cancel_is_forced(as_root, site, hook):
    command = "test -e pid && exit; echo $$ >pid; exec setpriv --reuid nobody sleep 120"
    job = {"schedule": EACH_SECOND, "command": command, "cwd": ".", "timeout_seconds": 1, "kill_grace_seconds": 0}
    site.write(jobs={"a": job}, channels={"hook": hook.channel}, max_concurrent_commands=1).start(prefix=WEAK_ROOT)
    text, (pid,) = wait_for(lambda: hook.accepted)[0]["text"], site.lines("pid")
    assert f"process {pid} " in text and "cancel --force" in text
    site.cli("restart")
    site.cli("cancel", "a")
    site.wait("slot_skipped", len(site.events("slot_skipped")) + 2)
    assert len(site.events("attempt_started")) == 1
    site.cli("cancel", "a", "--force")
    wait_for(lambda: hook.events() == ["overdue", "recovered"])
    os.kill(int(pid), signal.SIGKILL)
    site.wait("late_result")
    assert site.history("a")[0]["state"] == "cancelled"
