import pwd
import subprocess
from types import SimpleNamespace

import pytest

from quzenixd.config.crontab.rewrites import rewrite

CRON = {"PATH": "/usr/bin:/bin", "SHELL": "/bin/sh"}
WAYS_IN = [
    "sh -c '{}'",
    "bash -ec '{}'",
    "sh -c -- '{}'",
    "nice -n 5 /bin/sh -c '{}' >/dev/null",
    "flock lock -c '{}'",
    "cd . && flock -n lock --command '{}'",
    "flock -w 5 lock timeout 9 dash -c '{}'",
]
SCRIPTS = [
    ("(exit 3) | gzip >dump.gz", 1),
    ("echo a | (exit 4) | cat && echo more", 1),
    ("(exit 3) | grep -v a | cat", 1),
    ("echo a | gzip >dump.gz", 0),
    ("echo a | grep b | cat", 0),
    ("grep a missing | cat", 1),
    ("yes | head -1", 0),
    ("yes | sed 1q", 0),
    ("(exit 3) | head -1", 1),
    ("(echo a; exit 3) | grep -q a", 1),
    ("ls *.tmp | cat && exit 7 || exit 8", 7),
    ("if (echo a; exit 3) | grep -q a; then exit 7; fi", 7),
]


def code_of(line, folder):
    command = rewrite(line, "/bin/sh").command
    return subprocess.run(["/bin/sh", "-c", command], cwd=folder, capture_output=True, check=False).returncode


@pytest.mark.parametrize("way_in", WAYS_IN)
def test_a_failed_stage_in_an_inner_shell_fails_the_line_and_a_healthy_one_does_not(way_in, tmp_path):
    assert [(script, code_of(way_in.format(script), tmp_path)) for script, _ in SCRIPTS] == SCRIPTS


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ('sh -c "echo $(echo a | grep a | cat) | grep b | cat"', 0),
        ('sh -c "grep a missing | cat >$(echo a | cat)"', 1),
    ],
)
def test_the_quotes_around_an_inner_script_keep_their_meaning(line, code, tmp_path):
    assert code_of(line, tmp_path) == code


@pytest.mark.parametrize(
    "script",
    [
        ". ./missing.env; echo ran | cat",
        "exec 3>missing/log; echo ran | cat",
        r'printf "%s\n" "a\tb" | while read -r line; do echo "$line"; done',
        "echo {a,b} | cat",
        "seq 200000 | sed 1q && echo next",
        "seq 200000 | grep -m1 1 || echo fallback",
    ],
)
@pytest.mark.parametrize("way_in", ["sh -c '{}'", "flock lock -c '{}'"])
def test_without_a_failed_stage_the_script_does_what_it_did_under_sh(way_in, script, tmp_path):
    def result(command):
        ended = subprocess.run(["/bin/sh", "-c", command], cwd=tmp_path, env=CRON, capture_output=True, check=False)
        return ended.returncode == 0, ended.stdout

    line = way_in.format(script)
    rewritten = rewrite(line, "/bin/sh").command
    assert rewritten != line and result(rewritten) == result(line)


@pytest.fixture(autouse=True)
def accounts(monkeypatch):
    shells = {"root": "/bin/bash", "pg": "/bin/bash", "app": "/bin/sh", "www": "/usr/sbin/nologin"}
    monkeypatch.setattr(pwd, "getpwnam", lambda name: SimpleNamespace(pw_shell=shells[name]))


@pytest.mark.parametrize(
    ("line", "rewritten"),
    [
        ("su - pg -c '{}'", "su - pg -c '{bash}'"),
        ("su -c '{}'", "su -c '{bash}'"),
        ("su --command='{}' pg", "su --command='{bash}' pg"),
        ("su -g www pg -c'{}'", "su -g www pg -c'{bash}'"),
        ("su - app -c '{}'", "su -s /bin/bash - app -c '{sh}'"),
        ("su www -s /bin/sh -c '{}'", "su www -s /bin/bash -c '{sh}'"),
        ("su -c '{}' --shell=/bin/sh www", "su -c '{sh}' --shell=/bin/bash www"),
        ("runuser -l www -s/bin/bash -c '{}'", "runuser -l www -s/bin/bash -c '{bash}'"),
        ("runuser -u pg -- sh -c '{}'", "runuser -u pg -- /bin/bash -c '{sh}'"),
        ("sudo -u pg sh -c '{}'", "sudo -u pg /bin/bash -c '{sh}'"),
        ("flock l su pg -c '{}'", "flock l su pg -c '{bash}'"),
    ],
)
def test_another_users_pipeline_runs_in_bash(line, rewritten):
    stages = "-o pipefail; { a || [ $? = 141 ]; } | b"
    expected = rewritten.format(bash=f"set {stages}", sh=f"set +B -o posix {stages}")
    result = rewrite(line.format("a | b"), "/bin/sh")
    assert (result.command, result.doubt) == (expected, None)
    assert "inner shell" in result.changes[0]


@pytest.mark.parametrize(
    "line",
    [
        "docker exec db sh -c 'pg_dump db | gzip > db.gz'",
        "sh query.sh -c 'a | b'",
        "su pg -s /usr/bin/fish -c 'a | b'",
        r'sh -c "a | gzip >a-\$(date).gz"',
        "sh -c 'a | b && work; true'",
        "sh -c 'if a | b; then work; fi'",
        "su www -c 'a | b'",
        "su unknown -c 'a | b'",
        r'sh -c "grep \"a b\" log | c"',
        """su pg -c "flock l -c 'a | b'" """,
    ],
)
def test_an_inner_shell_that_cannot_be_changed_safely_is_named(line):
    result = rewrite(line, "/bin/sh")
    assert result.command == line
    assert "inner shell" in result.doubt


@pytest.mark.parametrize(
    "line",
    [
        "bash -o pipefail -c 'pg_dump db | gzip > /b/db.gz'",
        "sh -c 'work || exit 3'",
        'sh -c "work $(ls | head -1)"',
        "psql -c 'a | b'",
        "pg_dump db | gzip -c > /b/db.gz",
    ],
)
def test_a_line_that_hides_no_stage_stays_as_it_is(line):
    result = rewrite(line, "/bin/sh")
    assert (result.command, result.doubt, result.changes) == (line, None, [])


def test_a_stage_that_may_fail_in_good_health_gets_a_note():
    assert "when all is well" in rewrite("sh -c 'diff a b | mail root'", "/bin/sh").doubt


def test_an_echo_whose_option_only_dash_would_read_so_is_left_alone(monkeypatch):
    monkeypatch.setattr("quzenixd.config.crontab.inner_shells.sh_is_dash", lambda: True)
    assert "inner shell" in rewrite("sh -c 'echo -n a | b'", "/bin/sh").doubt


@pytest.mark.parametrize(
    "line",
    ["if ls *.tmp | cat; then exit 7; fi", "ls *.tmp | cat && exit 7 || true", "ls *.tmp | cat || exit 0; exit 7"],
)
def test_a_stage_that_may_fail_in_good_health_does_not_turn_a_question(line, tmp_path):
    command = rewrite(line, "/bin/sh").command
    assert subprocess.run(["bash", "-o", "pipefail", "-c", command], cwd=tmp_path, check=False).returncode == 7
