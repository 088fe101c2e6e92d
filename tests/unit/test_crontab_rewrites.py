"""Under a real sh, a line that the importer has changed runs the same programs as before."""

import fcntl
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from quzenixd.config.crontab.importer import import_crontab
from quzenixd.config.crontab.locks import BUSY_CODE
from quzenixd.config.crontab.rewrites import rewrite


@pytest.fixture
def run(tmp_path):
    """run(line) gives the exit code and all that the line did. The lock `busy` is held."""
    for name, code in (("good", 0), ("other", 0), ("bad", 1)):
        (tmp_path / name).write_text(f'#!/bin/sh\necho "{name} $*" >>calls\necho fine\nexit {code}\n')
        (tmp_path / name).chmod(0o755)

    def run_line(line):
        traces = [tmp_path / "calls", tmp_path / "log"]
        for trace in traces:
            trace.write_text("")
        env = {"PATH": f"{tmp_path}:/usr/bin:/bin"}
        done = subprocess.run(["/bin/sh", "-c", line], cwd=tmp_path, env=env, input=b"", capture_output=True)
        return done.returncode, (done.stdout, *(trace.read_text() for trace in traces))

    with (tmp_path / "busy").open("w") as busy:
        fcntl.flock(busy, fcntl.LOCK_EX)
        yield run_line


def as_the_job(run, rewritten):
    """Like `run`. A slot that its condition skips has the code 0."""
    if rewritten.guard:
        code, did = run(rewritten.guard.condition)
        if code:
            return (code if code in (126, 127) else 0), did
    return run(rewritten.command)


@pytest.mark.parametrize(
    ("line", "succeeds"),
    [
        ("test -x absent && good", True),
        ("test -x good && good 'a && b' # not && this", True),
        ("test -x bad && bad", False),
        ("[ -x good ] && ! [ -d . ] && good", True),
        ("cd . && command -v absent >/dev/null && good && other", True),
        ("cd absent && test -x good && good", False),
        ("[ -d . ] && sleep 0 && [ $(echo 9) -le 7 ] && good", True),
        ("cd .; echo fine | grep -q never && other;", True),
        ("if [ -d . ]; then test -x absent && good; else bad; fi", True),
        ("test -x absent || { cd . && [ -e absent ] && good; }", True),
        ("test -f absent || exit; good", True),
        ("type absent >/dev/null && good", True),
        ("flock -n busy good", True),
        ("cd . && flock -n busy good", True),
        ("cd absent && flock -n free good", False),
        ("other; flock -n busy good", False),
        ("flock -n free bad", False),
        ("flock -n absent/lock good", False),
        ("X=1 nice -n 5 /usr/bin/flock -n busy -c 'good now' >>log 2>&1", True),
        ("flock -xn busy good && other", True),
        ("flock --nonblock free bad && other", False),
        ("[ -x good ] && flock -n busy good", False),
        ("good | grep -v fine >>log", True),
        ("good 2>&1 | grep fine >>log", True),
        ("bad && good | grep -v fine", False),
        ("good | grep -v fine absent", False),
    ],
)
def test_a_healthy_line_is_quiet_and_a_failure_still_fails(run, line, succeeds):
    rewritten = rewrite(line, "/bin/sh")
    code, did = as_the_job(run, rewritten)
    assert did == run(line)[1] and (code == 0) == succeeds
    comments = [
        each for each in import_crontab(f"@daily {line}", system=False, owner="ada").yaml.split("\n") if "# " in each
    ]
    assert "# Changed: " in comments[1] and f"  # It was: {line}" in comments


@pytest.mark.parametrize(
    ("line", "shell", "doubtful"),
    [
        ("dump && test -s dump.sql && upload", "/bin/sh", True),
        ("dump && { test -s dump.sql && upload; }", "/bin/sh", True),
        ("dump; [ $? -eq 0 ] && upload", "/bin/sh", True),
        ("dump >log; grep Success log", "/bin/sh", True),
        ("check | grep -q OK", "/bin/sh", True),
        ("check | grep -q OK && ping-home", "/bin/sh", True),
        ("flock -w 600 lock backup", "/bin/sh", True),
        ("sudo test -f x && a", "/bin/sh", True),
        ("b; test -f x || exit; a", "/bin/sh", True),
        ("cmp -s a b && c", "/bin/sh", True),
        pytest.param("test x && " + "a&&" * 1300 + "a", "/bin/sh", True, id="very long"),
        ("sh -c 'test -x a && a'", "/bin/sh", True),
        ("( flock -n 9 || exit 1; a ) 9>lock", "/bin/sh", True),
        ("diff a b | mail ops", "/bin/sh", True),
        ("(a &); b", "/bin/sh", True),
        ("sh -c 'a &'", "/bin/sh", True),
        ("test -x a && a 'open", "/bin/sh", True),
        ("test -x a && a", "/bin/tcsh", True),
        ("a || test -x b && b", "/bin/sh", True),
        ("test -x a && a || echo failed", "/bin/sh", True),
        ("flock -n -E 3 lock a", "/bin/sh", False),
        ("flock lock a", "/bin/sh", False),
        ("echo 'test && x' | logger", "/bin/sh", False),
    ],
)
def test_other_lines_stay_as_they_are_with_a_note_if_in_doubt(line, shell, doubtful):
    rewritten = rewrite(line, shell)
    assert (rewritten.command, rewritten.changes, bool(rewritten.doubt)) == (line, [], doubtful)


@pytest.mark.parametrize(
    ("line", "succeeds"),
    [
        ("(mountpoint -q absent && good) >>log 2>&1", False),
        ("sleep 0 && mountpoint -q absent && good", False),
        ("umask 077; [ -d absent ] && good", False),
        ("umask 077; [ -x good ] && [ -d absent ] && good", False),
        ("umask 077; [ -x absent ] && [ -d absent ] && good", True),
        ("umask 077; [ -d . ] && [ -x absent ] && good", True),
        ("umask 077; ! [ -d . ] && good", True),
        ('sleep 0 && [ "$(absent)" = primary ] && good', False),
        ("sleep 0 && [ -x good ] && grep -q primary absent && good", False),
        ("sleep 0 && grep -q primary good && good", True),
        ("sleep 0 && grep -q fine good && good", True),
        ("sleep 0 && grep -q fine bad && bad", False),
    ],
)
def test_a_missing_place_or_an_error_is_no_success_where_its_guard_cannot_become_a_condition(run, line, succeeds):
    code, did = as_the_job(run, rewrite(line, "/bin/sh"))
    assert did == run(line)[1] and (code == 0) == succeeds


@pytest.mark.parametrize(("lock", "answer"), [("busy", 1), ("free", 0)])
def test_a_busy_lock_is_a_skip_and_no_success(run, lock, answer):
    assert run(rewrite(f"flock -n {lock} good", "/bin/sh").guard.condition)[0] == answer


@pytest.mark.parametrize(
    ("line", "answer"),
    [
        ("grep -q primary absent && good", 126),
        ("cd . && test -x good && grep -q primary absent && good", 126),
        ("grep -q primary absent || exit 0; good", 126),
        ("grep -q primary absent && flock -n free good", 126),
        ('[ "$(cat absent)" -gt 5 ] && good', 126),
        ("[ $UNSET = primary ] && good", 126),
        ('[ "$(cat absent)" = primary ] && good', 126),
        ('[ -n "$(sed 1q absent)" ] && good', 126),
        ('[ "$(cat absent)" != primary ] || good', 126),
        ("cat absent | grep -q primary && good", 126),
        ("cat good | grep -q primary && good", 1),
        ('[ "$(cat absent 2>/dev/null)" = primary ] && good', 1),
        ('[ "$(other)" = primary ] && good', 1),
        ('[ "$(other)" = fine ] && good', 0),
        ('[ -n "$(ls absent*)" ] && good', 1),
        ("grep -q primary good && good", 1),
        ("grep -q fine good && good", 0),
        ('[ "$(echo 3)" -gt 5 ] && good', 1),
        ("grep -qs primary absent && good", 2),
        ("grep -q primary absent 2>/dev/null && good", 2),
        ("grep -q primary absent >/dev/null 2>&1 && good", 2),
    ],
)
def test_a_guards_error_that_cron_mailed_breaks_the_condition(run, line, answer):
    assert run(rewrite(line, "/bin/sh").guard.condition)[0] == answer


@pytest.mark.parametrize(
    ("line", "shell", "is_hidden"),
    [
        ("sleep 9; flock -n l a | b", "/bin/sh", False),
        ("sleep 9; flock -n l a | b", "/bin/zsh", True),
        ("flock -n l a | b", "/bin/zsh", False),
        ("flock -n l a; b", "/bin/sh", False),
        ("flock -n l a; echo $?", "/bin/sh", True),
        ("flock -n l a; exec b", "/bin/sh", True),
        ("trap c EXIT; flock -n l a; b", "/bin/sh", True),
        ("flock -n l a | c; b", "/bin/zsh", True),
    ],
)
def test_a_busy_lock_that_the_job_cannot_see_gets_a_note(line, shell, is_hidden):
    assert bool(rewrite(line, shell).doubt) == is_hidden


SIMPLE = st.sampled_from(
    [
        *(
            "good",
            'other "$(echo ")")" \\;',
            "bad >>log",
            "cd .",
            "X=1",
            "test -x good",
            "[ -x absent ]",
            "! test -d .",
        ),
        *("flock -n busy good", "flock -n free bad", "good | grep -v fine", "other | grep -q fine", "exit 3"),
        *("exit 0", "nice -n 3 good"),
    ]
)


def joined(parts):
    return st.builds("{}{}{}".format, parts, st.sampled_from([" && ", "&&", " && ", " || ", "; "]), parts)


def nested(parts):
    forms = st.sampled_from(
        ["{{ {}; }}", "({})", "if good; then {}; fi", "if test -x good; then {}; fi", "for x in 1 2; do {}; done"]
    )
    return st.builds(str.format, forms, parts)


@settings(max_examples=250)
@given(line=st.recursive(SIMPLE, lambda parts: joined(parts) | joined(parts) | nested(parts), max_leaves=6))
def test_any_line_runs_the_same_programs_and_only_a_failed_one_makes_a_new_failure(run, line):
    rewritten = rewrite(line, "/bin/sh")
    if rewritten.command != line:
        (old_code, before), (code, after) = run(line), as_the_job(run, rewritten)
        is_dropped = "bad >>log&&" in line.replace(" &&", "&&") or "bad >>log; done" in line
        kept_failure = 1 if is_dropped and "bad" in after[1] else 0
        assert after == before and code in (old_code, 0, kept_failure, BUSY_CODE if "busy" in line else 0)
