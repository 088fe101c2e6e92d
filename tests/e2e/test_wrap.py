import os
import signal
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.site import NEVER_SOON
from tests.support.waiting import process_alive, wait_for

GATED = ("--", "sh", "-c", "echo $$ >>pids; until [ -e go ]; do sleep 0.05; done")
LINEAR = ("--max-retries", 2, "--retry-delay", 0.2, "--backoff", "linear", "--retry-on", "any")


def test_it_retries_alerts_once_with_the_output_and_pings_on_success(site, hook, target):
    site.write(channels={"hook": hook.channel})
    call = (
        "wrap",
        "backup",
        *LINEAR,
        "--ping-url",
        target.url,
        "--",
        "sh",
        "-c",
        "echo no space; test -e mended || exit 3",
    )
    assert site.cli(*call, code=3).stderr.splitlines() == [
        "quzenixd: backup: attempt 1 failed: exit code 3; retrying in 200 ms",
        "quzenixd: backup: attempt 2 failed: exit code 3; retrying in 400 ms",
        "quzenixd: backup: attempt 3 failed: exit code 3; giving up: 3 of 3 attempts used",
        "no space",
    ]
    site.cli(*call, code=3)
    assert hook.events() == ["failed"] and hook.accepted[0]["text"].endswith("no space") and not target.requests
    assert site.job("backup")["consecutive_failures"] == 2
    (site.folder / "mended").touch()
    result = site.cli(*call)
    assert (result.stdout, result.stderr) == ("", "")
    assert hook.events() == ["failed", "recovered"] and len(target.requests) == 1


def test_it_runs_in_the_callers_environment_and_takes_options_from_it(site):
    script = 'test "$MINE $(cat) $PWD" = "1 input $0" && exit $((70 + QUZENIXD_ATTEMPT))'
    env = {"MINE": "1", "QUZENIXD_MAX_RETRIES": "0", "QUZENIXD_RETRY_ON": "71, 72"}
    result = site.write().cli("wrap", "a", "--", "sh", "-c", script, site.folder, input="input", env=env, code=71)
    assert "1 of 1 attempts used" in result.stderr


@pytest.mark.parametrize(
    ("call", "code"),
    [
        (("--timeout", 0.2, "--", "sleep", 99), 124),
        (("--", "no-such-program"), 127),
        (("--", os.fsdecode(b"caf\xe9")), 127),
        (("--", "sh", "-c", "kill $$"), 143),
    ],
)
def test_exit_codes(site, hook, call, code):
    assert "giving up" in site.write(channels={"hook": hook.channel}).cli("wrap", "a", *call, code=code).stderr
    assert hook.events() == ["failed"]


@pytest.mark.slow
def test_an_outage_of_the_database_is_one_alert_however_many_calls_meet_it(site, hook):
    site.write(channels={"hook": hook.channel})
    for outage in (1, 2):
        site.cli("wrap", "a", "--", "true")
        holder = sqlite3.connect(site.state / "state.db", isolation_level=None)
        holder.execute("BEGIN IMMEDIATE")
        calls = [site.spawn("wrap", f"job-{number}", "--", "touch", "ran") for number in range(4)]
        calls.append(site.spawn("pause", "a", "--forever"))
        assert [call.wait(90) for call in calls] == [1] * 5
        holder.close()
        assert (
            hook.events() == ["daemon", "recovered", "daemon"][: 2 * outage - 1] and not (site.folder / "ran").exists()
        )
    assert "not run later" in hook.accepted[0]["text"] and "by itself" not in hook.accepted[0]["text"]


def test_of_several_calls_at_once_one_runs(site):
    calls = [site.write().spawn("wrap", "a", *GATED) for _ in range(4)]
    wait_for(lambda: [call.poll() for call in calls].count(75) == 3)
    (site.folder / "go").touch()
    assert sorted(call.wait(40) for call in calls) == [0, 75, 75, 75] and len(site.lines("pids")) == 1
    assert [(run["state"], run["count"]) for run in site.history("a")] == [("succeeded", 1), ("skipped", 3)]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_the_next_call_takes_over_from_one_that_is_gone(site, hook, number):
    first = site.write(channels={"hook": hook.channel}, lock_timeout_seconds=2).spawn("wrap", "a", *GATED)
    (pid,) = wait_for(lambda: site.lines("pids"))
    with closing(sqlite3.connect(site.state / "state.db", timeout=40)) as database:
        database.execute("BEGIN IMMEDIATE")  # a process that froze with this lock would keep every other one out
        first.send_signal(number)
    wait_for(lambda: site.cli("wrap", "a", "--", "true", code=None).returncode == 0)
    assert not process_alive(pid) and hook.events() == ["failed", "recovered"]
    first.send_signal(signal.SIGCONT)
    assert first.wait(40) != 0
    assert [attempt["outcome"] for attempt in site.history("a")[0]["attempts"]] == ["interrupted"]


def test_term_ends_the_command(site):
    call = site.write().spawn("wrap", "a", *GATED)
    (pid,) = wait_for(lambda: site.lines("pids"))
    call.terminate()
    assert call.wait(40) == 143 and not process_alive(pid)


def test_term_is_heard_whichever_thread_it_reaches(site):
    """After Ctrl-Z and `kill %1`, it reaches the thread that wakes first."""
    call = site.write().spawn("wrap", "a", *GATED)
    (pid,) = wait_for(lambda: site.lines("pids"))
    threads = {int(path.name) for path in Path(f"/proc/{call.pid}/task").iterdir()}
    os.kill(min(threads - {call.pid}), signal.SIGTERM)
    assert call.wait(40) == 143 and not process_alive(pid)


def test_an_alert_left_by_an_earlier_call_is_sent_by_the_next(site, hook):
    hook.status = 503
    assert (
        "waits for the next call"
        in site.write(channels={"hook": hook.channel}).cli("wrap", "a", "--", "false", code=1).stderr
    )
    hook.status = 200
    site.cli("wrap", "other", "--", "true")
    assert hook.events() == ["failed"]


def test_beside_a_daemon_it_can_be_cancelled_and_paused_and_may_not_borrow_a_name(site):
    site.serve(jobs={"backup": {"schedule": NEVER_SOON, "command": "true"}})
    assert "another name" in site.cli("wrap", "backup", "--", "true", code=2).stderr
    call = site.spawn("wrap", "a", *GATED)
    wait_for(lambda: site.lines("pids"))
    site.cli("cancel", "a")
    assert call.wait(40) == 1
    site.cli("pause", "a", "--forever")
    assert site.cli("wrap", "a", "--", "false").stderr == ""
    assert [run["state"] for run in site.history("a")] == ["cancelled", "skipped"]


def test_it_works_for_a_user_with_no_config_and_no_access_to_the_state_folder(site, monkeypatch):
    """The default config's path is bent to one that does not exist, so that this machine's own is not touched."""
    launcher = site.folder / "launcher.py"
    launcher.write_text(
        "import pathlib, quzenixd.host.state_folder as folder\n"
        "folder.DEFAULT_CONFIG, folder.DEFAULT_FOLDER = map(pathlib.Path, ['/proc/no.yaml', '/proc/no-state'])\n"
        "from quzenixd.cli.main import main\n"
        "main()\n"
    )
    monkeypatch.setattr("tests.support.site.QUZENIXD", [sys.executable, str(launcher)])
    site.env = {"QUZENIXD_CONFIG": "", "XDG_STATE_HOME": str(site.folder / "xdg")}
    assert site.cli("wrap", "a", "--", "true").stderr == ""
    assert (site.folder / "xdg/quzenixd/state.db").exists()
    assert [run["trigger"] for run in site.history("a")] == ["wrap"]


def test_a_typo_in_the_config_does_not_stop_a_wrapped_line(site, hook):
    site.write(channels={"hook": hook.channel}).cli("wrap", "a", "--", "true")
    assert "which is bad" in site.write("chanels: {}").cli("wrap", "a", "--", "false", code=1).stderr
    assert hook.events() == ["failed"]


def test_options_outrank_defaults_input_is_read_again_and_the_callers_secrets_are_masked(site):
    (site.folder / "input").write_text("header\nrow\n")
    script = "cat >>seen; echo $DB_PASSWORD $MYSQL_PWD $URL $PWD; exit 75"
    env = {"DB_PASSWORD": "canary", "MYSQL_PWD": "another", "URL": "x://a:and-a-third@b", "PWD": str(site.folder)}
    with (site.folder / "input").open("rb", buffering=0) as stdin:
        stdin.read(7)
        call = site.write(defaults={"idempotent": False}).spawn(
            "wrap", "a", *LINEAR, "--", "sh", "-c", script, stdin=stdin, env=env
        )
    assert call.wait(40) == 75 and site.lines("seen") == ["row"] * 3
    assert site.cli("output", "a").stdout == f"*** *** x://a:***@b {site.folder}\n"


def test_a_command_without_dashes_before_it_is_refused(site):
    assert "put -- before" in site.write().cli("wrap", "a", "df", "-h", code=2).stderr


@pytest.mark.parametrize(
    "words", ["--timeout 2hours30 -- true", "--ping-url canary77 -- true", "--max-retry 1 -- true", "df -h", "--"]
)
def test_a_call_with_a_wrong_command_line_tells_a_person_once(site, hook, words):
    site.write(channels={"hook": hook.channel}).cli("wrap", "backup", "--", "true")
    for _ in range(2):
        site.cli("wrap", "backup", *words.split(), code=2)
    (alert,) = hook.accepted
    assert alert["title"].endswith("the wrapped command backup does not run") and "canary77" not in alert["text"]


@pytest.mark.parametrize("job", [{"backup": {}}, {"other": {"renamed_from": "backup"}}])
def test_a_call_whose_name_a_job_has_taken_tells_a_person_once(site, hook, job):
    site.write(channels={"hook": hook.channel}).cli("wrap", "backup", "--", "true")
    jobs = {name: keys | {"schedule": NEVER_SOON, "command": "true"} for name, keys in job.items()}
    site.write(channels={"hook": hook.channel}, jobs=jobs)
    for _ in range(2):
        site.cli("wrap", "backup", "--", "touch", site.folder / "ran", code=2)
    (alert,) = hook.accepted
    assert alert["title"].endswith("the wrapped command backup does not run") and "another name" in alert["text"]
    assert not (site.folder / "ran").exists()
