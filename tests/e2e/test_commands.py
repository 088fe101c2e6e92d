"""Command jobs in the real daemon."""

import os
import pwd
import signal
import sys
import time
from types import SimpleNamespace

import pytest

from tests.bench.rig import mebibytes
from tests.support.site import EACH_SECOND, NEVER_SOON, ROOT
from tests.support.waiting import process_alive, wait_for


@pytest.fixture
def attempt(site):
    def attempt(**job):
        site.serve(jobs={"a": {"schedule": NEVER_SOON, "cwd": ".", "max_retries": 0} | job}).cli("start", "a")
        site.wait("run_finished", seconds=90)
        return site.history("a")[0]["attempts"][0]

    return attempt


def test_the_environment_is_clean(site, attempt):
    site.env = {"DAEMON_ONLY": "1", "LANG": "C.UTF-8"}
    variables = dict(line.split("=", 1) for line in attempt(command=["env"], env={"OWN": "x y"})["output"].splitlines())
    marks = {f"QUZENIXD_{name}" for name in ("JOB", "RUN_ID", "MARK", "ATTEMPT", "SCHEDULED_AT")}
    assert variables.keys() == {"PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "PYTHONUNBUFFERED", "OWN", *marks}
    assert (variables["OWN"], variables["QUZENIXD_RUN_ID"]) == ("x y", site.history("a")[0]["id"])


def test_output_is_in_order_and_stderr_is_no_failure(attempt, request):
    before = signal.signal(signal.SIGQUIT, signal.SIG_IGN)
    request.addfinalizer(lambda: signal.signal(signal.SIGQUIT, before))
    script = "cat; echo two >&2; umask; grep -E 'Sig(Blk|Ign)' /proc/self/status | cut -c 18-; ls /proc/self/fd | wc -l; exit 3"
    result = attempt(command=script, stdin="one\n", success_codes=[0, 3])
    assert (result["outcome"], result["output"]) == ("success", "one\ntwo\n0022\n0000000\n0000000\n4\n")


@pytest.mark.parametrize(
    ("job", "outcome", "cause"),
    [
        ({"command": "exit 3"}, "exit_code", "exit code 3"),
        ({"command": "kill -SEGV $$"}, "signal", "killed by SIGSEGV"),
        (
            {"command": ["no-such-program"], "env": {"PATH": "/bin"}},
            "spawn",
            "could not start: no such file or directory: no-such-program",
        ),
        ({"command": "true", "cwd": "/no/such"}, "spawn", "could not start: no such file or directory: /no/such"),
    ],
)
def test_failures(attempt, job, outcome, cause):
    result = attempt(**job)
    assert (result["outcome"], result["cause"]) == (outcome, cause)


def test_a_timeout_leaves_no_process_even_one_that_ignores_term(site, attempt):
    script = "(trap '' TERM; sleep 999) & echo $! >pids; sleep 999 & echo $! >>pids; wait; true"
    assert attempt(command=script, timeout_seconds=2, kill_grace_seconds=0.3)["outcome"] == "timeout"
    assert [process_alive(pid) for pid in site.lines("pids")] == [False, False]


@pytest.mark.parametrize("how", ["timeout", "cancel"])
def test_an_end_reaches_other_groups_other_sessions_and_orphans(site, how):
    escapes = (
        "timeout 999 sh -c 'echo $$ >>pids; exec sleep 999'",  # another group
        "setsid env -i /bin/sh -c 'echo $$ >>pids; trap \"\" TERM; sleep 999; true'",  # only below it
        "(setsid sh -c 'echo $$ >>pids; exec sleep 999' &)",  # only its mark
        "(timeout 999 env -i /bin/sh -c 'echo $$ >>pids; exec sleep 999' &)",  # only its session
    )
    job = {"command": " & ".join(escapes) + "; wait", "kill_grace_seconds": 0.3, "cwd": "."}
    job["timeout_seconds"] = 4 if how == "timeout" else 999
    site.serve(jobs={"a": job | {"schedule": NEVER_SOON}}).cli("start", "a")
    wait_for(lambda: len(site.lines("pids")) == 4)
    if how == "cancel":
        site.cli("cancel", "a")
    assert site.wait("attempt_finished")["outcome"].startswith(how)
    assert [process_alive(pid) for pid in site.lines("pids")] == [False] * 4


def test_a_background_child_can_go_on_writing_through_a_restart_and_a_stop(site, attempt):
    child = "until [ -e go ]; do sleep 0.05; done; seq 100000 && touch survived"
    assert attempt(command=f"({child}) & echo started")["output"] == "started\n"
    site.cli("restart")
    site.stop()
    (site.folder / "go").touch()
    wait_for((site.folder / "survived").exists)
    wait_for(lambda: not site.holders())


def test_another_user_can_open_its_standard_streams_by_name(as_root, attempt):
    result = attempt(command="cat /dev/stdin >/dev/stderr", stdin="hi\n" * 50_000, user="nobody", cwd=None)
    assert (result["outcome"], result["output_bytes"]) == ("success", 150_000)


def test_an_attempt_has_its_processor_time_and_its_memory_if_that_can_be_known(site):
    heavy = [sys.executable, "-c", "import time; b = b'x' * 80_000_000\nwhile time.process_time() < 0.3: pass"]
    site.serve(jobs={"heavy": {"command": heavy}, "light": {"command": "true"}}, defaults={"schedule": NEVER_SOON})
    for name in ("heavy", "light"):
        site.cli("run", name)
    heavy, light = (site.history(name)[0]["attempts"][0] for name in ("heavy", "light"))
    assert heavy["cpu_seconds"] >= 0.3 and 80e6 < heavy["peak_memory_bytes"] < 120e6
    assert light["cpu_seconds"] < 0.3 and light["peak_memory_bytes"] is None


def test_a_gigabyte_with_no_newline_costs_nothing(site, attempt):
    result = attempt(command="head -c 1000000000 /dev/zero; printf '\\377end'")
    assert result["outcome"] == "success" and result["output"] == "\0" * 16380 + "\ufffdend"
    assert mebibytes(site.process, "VmHWM") < 100
    assert mebibytes(SimpleNamespace(pid=site.holders()[0]), "VmHWM") < 20
    assert [len(event["line"]) for event in site.events("job_output")] == [4096]


def test_another_user_brings_its_own_groups_and_no_others(as_root, attempt):
    nobody = pwd.getpwnam("nobody")
    output = attempt(command="id -u; id -G; echo $USER; pwd", user="nobody", cwd=None)["output"]
    assert output.split() == [str(nobody.pw_uid), str(nobody.pw_gid), "nobody", "/"]


@pytest.mark.parametrize("command", ["echo $$ >>pids; sleep 300", "echo $$ >>pids; exec env -i sleep 300"])
def test_after_kill_9_of_daemon_and_holder_the_survivor_is_ended_before_the_job_runs_again(site, command):
    check = "for pid in $(cat pids); do grep -qs ') [^Z]' /proc/$pid/stat && touch overlap; done; "
    site.serve(jobs={"a": {"schedule": EACH_SECOND, "command": check + command, "cwd": "."}}, shutdown_grace_seconds=0)
    site.wait("slot_skipped", 2)
    site.kill(with_holders=True)
    assert process_alive(site.lines("pids")[0])
    site.start()
    wait_for(lambda: len(site.lines("pids")) == 2)
    assert not (site.folder / "overlap").exists()
    assert site.history("a")[0]["attempts"][0]["outcome"] == "interrupted"


def test_retry_has_the_failed_slot_and_key_and_a_crash_spares_what_the_failed_run_left(site, target):
    script = "echo $QUZENIXD_RUN_ID $QUZENIXD_SCHEDULED_AT >>seen; sleep 300 & echo $! >>pids; test -e hang && wait"
    jobs = {"a": {"command": script, "cwd": "."}, "b": {"url": f"{target.url}/status/500"}}
    site.serve(jobs=jobs, defaults={"schedule": NEVER_SOON, "max_retries": 0})
    for verb, name in (("start", "a"), ("start", "b"), ("retry", "b")):
        site.cli(verb, name, "-f", code=1)
    (site.folder / "hang").touch()
    site.cli("retry", "a")
    first, second = wait_for(lambda: len(site.lines("pids")) == 2 and site.lines("pids"))
    site.kill(with_holders=True)
    site.start().wait("attempt_finished", outcome="interrupted")
    assert process_alive(first) and not process_alive(second)
    os.kill(int(first), signal.SIGKILL)
    assert len(set(site.lines("seen"))) == 1 and len({run["key"] for run in site.history("a")}) == 1
    assert (
        len({(seen.headers["Idempotency-Key"], seen.headers["X-Quzenixd-Scheduled-At"]) for seen in target.requests})
        == 1
    )


def test_a_frozen_daemon_runs_the_slot_late_and_records_by_how_much(site):
    site.serve(jobs={"a": {"schedule": "@every 6s", "command": "true"}})
    site.process.send_signal(signal.SIGSTOP)
    slot = (time.time() // 6 + 1) * 6
    wait_for(lambda: time.time() > slot + 2)
    site.process.send_signal(signal.SIGCONT)
    wait_for(lambda: any((run["late_seconds"] or 0) >= 2 for run in site.history("a")))


def test_the_imported_sample_crontab_does_what_cron_did(site):
    crontab = (ROOT / "tests/data/sample.crontab").read_text().replace("/tmp/out", str(site.folder / "out"))
    if not os.access(pwd.getpwuid(os.geteuid()).pw_dir, os.X_OK):
        crontab = f"HOME={site.folder}\n{crontab}"  # cron runs nothing for a user with no home
    site.serve(site.cli("import-crontab", "-", input=crontab).stdout.replace("'* * * * *'", f"'{NEVER_SOON}'"))
    for job in site.json("status")["jobs"]:
        site.cli("run", job["name"])
    assert sorted(site.lines("out")) == (ROOT / "tests/data/sample.crontab.expected").read_text().splitlines()
