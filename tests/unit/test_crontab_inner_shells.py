import subprocess

import pytest

from quzenixd.config.crontab.rewrites import rewrite

WAYS_IN = [
    "sh -c '{}'",
    "bash -ec '{}'",
    "nice -n 5 /bin/sh -c '{}' >/dev/null",
    "flock lock -c '{}'",
    "cd . && flock -n lock --command '{}'",
    "flock -w 5 lock timeout 9 dash -c '{}'",
]
SCRIPTS = [
    ("(exit 3) | gzip >dump.gz", 3),
    ("echo a | (exit 4) | cat && echo more", 4),
    ("(exit 3) | grep -v a | cat", 3),
    ("echo a | gzip >dump.gz", 0),
    ("echo a | grep b | cat", 0),
    ("grep a missing | cat", 1),
    ("yes | head -1", 0),
    ("(exit 3) | head -1", 1),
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
        (r'sh -c "(echo \"a | b\"; exit 3) | cat"', 3),
        (r"sh -c '(echo '\''a | b'\''; exit 3) | cat'", 3),
    ],
)
def test_the_quotes_around_an_inner_script_keep_their_meaning(line, code, tmp_path):
    assert code_of(line, tmp_path) == code


@pytest.mark.parametrize(
    ("line", "rewritten"),
    [
        ("su - pg -c 'a | b'", "su -s /bin/bash - pg -c 'set -o pipefail; a | b'"),
        ("su www -s /bin/sh -c 'a | b'", "su www -s /bin/bash -c 'set -o pipefail; a | b'"),
        ("su -c 'a | b' -s /bin/sh www", "su -c 'set -o pipefail; a | b' -s /bin/bash www"),
        ("runuser -l pg --shell=/bin/bash -c 'a | b'", "runuser -l pg --shell=/bin/bash -c 'set -o pipefail; a | b'"),
        ("runuser -u pg -- sh -c 'a | b'", "runuser -u pg -- /bin/bash -c 'set -o pipefail; a | b'"),
        ("sudo -u pg sh -c 'a | b'", "sudo -u pg /bin/bash -c 'set -o pipefail; a | b'"),
        ("flock l su pg -c 'a | b'", "flock l su -s /bin/bash pg -c 'set -o pipefail; a | b'"),
    ],
)
def test_another_users_pipeline_runs_in_bash(line, rewritten):
    result = rewrite(line, "/bin/sh")
    assert (result.command, result.doubt) == (rewritten, None)
    assert "inner shell" in result.changes[0]


@pytest.mark.parametrize(
    "line",
    [
        "docker exec db sh -c 'pg_dump db | gzip > db.gz'",
        "sh query.sh -c 'a | b'",
        "su pg -s /usr/bin/fish -c 'a | b'",
        r"""sh -c 'echo "a\nb" | c'""",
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
        "sh -c 'work || other'",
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
