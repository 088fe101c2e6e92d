import os
import pty
import resource
import signal

import pytest
from wcwidth import width

from quzenixd.cli.main import cli
from tests.support.site import EACH_SECOND, NEVER_SOON
from tests.support.waiting import process_alive, wait_for

IDLE = {"schedule": NEVER_SOON, "cwd": "."}
GATED = IDLE | {"command": "echo $$ >pid; echo first; until [ -e go ]; do sleep 0.05; done; echo last"}
both_ways = pytest.mark.parametrize("daemon", [True, False], ids=["in the daemon", "in place"])


def prepare(site, daemon, **config):
    site.write(**config)
    return site.start() if daemon else site


@both_ways
def test_run_streams_respects_the_lock_and_leaves_the_counter(site, hook, daemon):
    prepare(site, daemon, jobs={"a": GATED, "bad": IDLE | {"command": "exit 75"}}, channels={"hook": hook.channel})
    running = site.spawn("run", "a")
    assert running.stdout.readline() == "first\n"
    assert "is busy" in site.cli("run", "a", code=75).stderr
    (site.folder / "go").touch()
    assert running.communicate(timeout=40)[0] == "last\n" and running.returncode == 0
    assert "exit code 75" in site.cli("run", "bad", code=1).stderr
    assert [(run["trigger"], len(run["attempts"])) for run in site.history("bad")] == [("manual", 1)]
    assert site.job("bad")["consecutive_failures"] == 0 and hook.accepted == []


@both_ways
def test_ctrl_c_cancels_a_run_and_a_dropped_terminal_does_not(site, daemon):
    prepare(site, daemon, jobs={"a": GATED})
    running = site.spawn("run", "a")
    running.stdout.readline()
    running.send_signal(signal.SIGINT)
    assert running.wait(40) == 1 and not process_alive(site.lines("pid")[0])
    running = site.spawn("run", "a")
    running.stdout.readline()
    running.stdout.close()
    running.send_signal(signal.SIGHUP)
    (site.folder / "go").touch()
    wait_for(lambda: [run["state"] for run in site.history("a")] == ["cancelled", "succeeded"])


@both_ways
def test_a_run_by_hand_prints_all_of_a_long_output(site, daemon):
    prepare(site, daemon, jobs={"a": IDLE | {"command": "seq -f é%.0f 200000"}})
    assert site.cli("run", "a").stdout.split() == [f"é{number}" for number in range(1, 200_001)]


def test_a_daemon_that_starts_during_a_run_in_place_waits_for_it(site):
    site.write(jobs={"a": GATED | {"schedule": EACH_SECOND}})
    site.spawn("run", "a").stdout.readline()
    site.start()
    wait_for(lambda: [run["state"] for run in site.history("a")][:2] == ["running", "waiting"])
    (site.folder / "go").touch()
    site.wait("run_finished", state="succeeded")


@both_ways
def test_retry_ack_pause_and_resume(site, hook, daemon):
    prepare(site, daemon, jobs={"a": IDLE | {"command": "test -e mended"}, "b": GATED}, channels={"hook": hook.channel})
    site.cli("start", "a", "-f", code=1)
    site.cli("ack", "a", env={"SUDO_USER": "ada"})
    assert site.job("a")["incident"]["acknowledged_by"] == "ada"
    site.cli("pause", "--all", "--for", "2h", "--note", "new disk")
    assert [job["pause"]["note"] for job in site.json("status")["jobs"]] == ["new disk"] * 2
    assert "is paused" in site.cli("retry", "a", code=1).stderr
    site.cli("resume", "a", "b")
    (site.folder / "mended").touch()
    site.cli("retry", "a", "-f")
    wait_for(lambda: hook.events() == ["failed", "recovered"])
    assert (site.job("a")["incident"], site.job("a")["paused_until"]) == (None, None)
    assert "no run to cancel" in site.cli("cancel", "b", code=1).stderr


def test_retry_in_place_makes_one_attempt_and_leaves_the_next_to_the_daemon(site):
    site.write(jobs={"a": IDLE | {"command": "exit $((QUZENIXD_ATTEMPT == 1 ? 75 : 0))", "retry_delay_seconds": 0}})
    assert "exit code 75" in site.cli("start", "a", code=1).stderr
    site.start().wait("run_finished", state="succeeded", attempts=2)


def test_root_does_not_run_from_a_copy_of_the_config_that_another_user_could_write(site, as_root):
    site.serve(jobs={"a": IDLE | {"command": "true"}}).stop()
    os.chown(site.state, 1234, 1234)
    site.write("jobs: [").cli("run", "a", code=1)
    site.cli("serve", code=78)
    site.cli("pause", "a", "--forever")
    assert site.job("a")["paused_until"]


def test_output_live_followed_and_stored(site):
    site.serve(jobs={"a": GATED}).cli("start", "a")
    site.wait("job_output")
    assert site.cli("output", "a").stdout == "first\n"
    following = site.spawn("output", "a", "-f")
    assert following.stdout.readline() == "first\n"
    (site.folder / "go").touch()
    assert following.communicate(timeout=40)[0] == "last\n"
    assert site.cli("output", "a", "--run", site.history("a")[0]["id"][:8]).stdout == "first\nlast\n"


def test_why_tells_of_skips_failures_and_who_heard(site, hook):
    job = GATED | {"schedule": EACH_SECOND, "command": GATED["command"] + "; exit 2"}
    site.serve(jobs={"a": job, "rare": job | {"schedule": "30 2 29 2 *"}}, channels={"hook": hook.channel}).wait(
        "slot_skipped"
    )
    (site.folder / "go").touch()
    site.wait("alert_sent")
    site.stop()
    first, skipped = site.history("a")[:2]

    def why(*arguments):
        return " ".join(site.json("why", *arguments)["sentences"])

    assert f"skipped: run {first['id']}" in why("a", "--at", skipped["scheduled_at"])
    assert "exit code 2, and this job retries only after exit code 75" in why("a")
    assert 'hook accepted "a failed on here' in why("a")
    assert "The daemon has been down since" in why("a")
    assert "is not in the schedule" in why("rare", "--at", "03:00")
    assert "write a time such as" in site.cli("why", "a", "--at", "yesterday", code=2).stderr


def test_reading_works_with_the_daemon_down_and_the_file_broken_or_gone(site):
    site.env = {"SECRET": "x"}
    site.serve(jobs={"a": {"schedule": EACH_SECOND, "command": "echo hi", "env": {"A": "${env:SECRET}"}}}).wait(
        "run_finished"
    )
    site.stop()
    site.env = {}
    assert "SECRET is not set" in site.cli("check").stderr
    for spoil in (lambda: None, lambda: site.write("jobs: ["), (site.state / "last-good-config.json").unlink):
        spoil()
        status = site.json("status")
        assert (status["daemon"]["running"], [job["name"] for job in status["jobs"]]) == (False, ["a"])
        assert site.cli("output", "a").stdout == "hi\n"


@pytest.mark.slow
def test_reading_works_while_the_daemon_is_frozen(site):
    site.serve(jobs={"a": GATED}).process.send_signal(signal.SIGSTOP)
    assert "did not answer" in site.cli("status").stdout


def test_reading_creates_no_state(site):
    assert site.write(jobs={"a": GATED}).job("a")["next_at"].startswith("2069")
    assert site.history("a") == [] and not site.state.exists()


def test_tables_fit_80_columns_in_the_jobs_zone_and_pass_no_escapes(site):
    job = {"schedule": EACH_SECOND, "command": r"printf '\033[2J\033]0;x\007hi'; false", "timezone": "Asia/Tokyo"}
    site.serve(jobs={"a": job, "バックアップ" * 16: job, "b" * 100: job}).wait("alert_raised", 3)
    site.cli("pause", "a", "--forever")  # `output` and `run` would print nothing just as a slot starts
    wait_for(lambda: site.job("a")["running_since"] is None)
    about_a = [f"{verb} a" for verb in ("history", "why", "output", "run", "next")]
    for verb in ("status", "history", "check", *about_a, "--help", "wrap -h"):
        text = site.cli(*verb.split(), code=None).stdout
        assert text and "\x1b" not in text and max(map(width, text.splitlines())) <= 80, text
    assert " JST (" in site.cli("status").stdout


@pytest.mark.parametrize(("env", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_a_terminal_gets_colour_unless_it_asks_for_none(site, env, coloured):
    ours, theirs = pty.openpty()
    assert site.write(jobs={"a": GATED}).spawn("status", stdout=theirs, env=env).wait(40) == 0
    assert (b"\x1b[" in os.read(ours, 9999)) == coloured
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("verb", ["status", "history", "why", "output", "check", "next", "run", "ack"])
def test_a_mistyped_name_gets_the_nearest(site, verb):
    assert "did you mean backup?" in site.write(jobs={"backup": GATED}).cli(verb, "bakcup", code=1).stderr


@pytest.mark.parametrize(
    "words", ["pause a", "pause --for 2h", "pause a --for soon", "next 60_*_*_*_*", "history -n 0", "nonsense"]
)
def test_usage_errors_exit_2(site, words):
    assert site.write(jobs={"a": GATED}).cli(*(word.replace("_", " ") for word in words.split()), code=2).stderr


def test_next_needs_no_config_for_an_expression(site):
    slots = site.json("next", "30 2 * * *", "-n", 2, "--timezone", "europe/berlin", "--after", "2027-03-27T12:00")
    assert slots == ["2027-03-28T03:00:00+02:00", "2027-03-29T02:30:00+02:00"]


def test_check_describes_the_policy(site):
    job = {
        "schedule": "*/2 * * * *",
        "url": "https://example.org/x?key=1",
        "backoff": "linear",
        "notify_after_failures": 2,
    }
    nightly = {"schedule": "30 2 * * *", "timezone": "Europe/Berlin", "command": "true"}
    site.write(jobs={"a": job, "b": nightly}, channels={"ops": {"type": "sendmail", "to": "root"}})
    short = " ".join(site.cli("check").stdout.split())
    assert "Worst case" not in short and "the clock skips 02:30, so it runs at 03:00" in short
    text = " ".join(site.cli("check", "--verbose").stdout.split())
    for part in (
        "GET https://example.org/x?***",
        "Every 2 minutes",
        "0 s, 1 min, 3 min, 6 min",
        "The next slot can come after 2 min, so in both cases the run may still be going on then.",
        "To ops, at once after 2 failed",
    ):
        assert part in text


def test_check_keeps_the_lines_of_a_script(site):
    job = {"schedule": NEVER_SOON, "command": "cd /srv\nrm -f old.tar\ntar cf new.tar data\n"}
    lines = [line.strip() for line in site.write(jobs={"a": job}).cli("check").stdout.splitlines()]
    assert {"rm -f old.tar", "tar cf new.tar data"} <= set(lines)


def test_history_breaks_no_id_and_its_short_ones_find_the_run(site):
    site.serve(jobs={"a": GATED | {"schedule": EACH_SECOND}}).wait("slot_skipped")
    running = site.history("a")[0]["id"]
    table = site.cli("history", "a", env={"COLUMNS": "60"}).stdout
    assert table.count(running[:8]) == 2 and running[:9] not in table
    (site.folder / "go").touch()
    site.wait("run_finished")
    assert site.cli("output", "a", "--run", running[:8]).stdout == "first\nlast\n"


def test_every_verb_has_an_example_and_completion_knows_jobs(site):
    assert all(f"quzenixd {name}" in command.help for name, command in cli.commands.items())
    words = {"_QUZENIXD_COMPLETE": "bash_complete", "COMP_WORDS": "quzenixd why ba", "COMP_CWORD": "2"}
    assert site.write(jobs={"backup": GATED, "other": GATED}).cli(env=words).stdout == "plain,backup\n"
    assert "_QUZENIXD_COMPLETE" in site.cli("completion", "zsh").stdout


LAUGHS = "x-0: &a0 [a, a]\n" + "".join(f"x-{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("make", "verb", "message"),
    [
        (lambda: "#" * (33 << 20), "check", "32 MiB"),
        (lambda: "jobs: " + "[" * 1_000_000, "check", "32 levels"),
        (lambda: "x-a: [" + "a," * 6_000_000, "check", "5,000,000 values"),
        (lambda: LAUGHS, "check", "5,000,000 values"),
        (lambda: "jobs:\n" + "".join(f"  j{n}: {{}}\n" for n in range(100_001)), "check", "100,000 jobs"),
        (lambda: "include: /dev/zero", "check", "32 MiB"),
        (lambda: "node: ${file:/dev/zero}", "check", "1 MiB"),
        (lambda: f"jobs: {{a: {{command: x, schedule: '{'1,' * 999_999}1 * * * *'}}}}", "check", "500 characters"),
        (lambda: "#" * (2 << 20), "import-crontab config.yaml", "1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_input_past_a_limit_is_refused_within_little_memory_and_processor_time(site, make, verb, message):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    result = site.write(make()).cli(*verb.split(), code=None, preexec_fn=cap)
    assert result.returncode in (1, 78) and message in result.stderr
