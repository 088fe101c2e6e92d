"""What the importer takes out of a line and puts into keys."""

from pathlib import Path

import pytest
import yaml

from quzenixd.config.crontab.importer import import_crontab
from quzenixd.config.load import load
from quzenixd.config.sources import Sources

IS_FREE = "flock -n lock true; [ $? != 1 ]"


def keys_of(line, above=""):
    result = import_crontab(f"{above}\n@daily {line}", system=False, owner="ada", root=Path("/no/such"))
    load(Sources.of_text(result.yaml))
    (keys,) = yaml.safe_load(result.yaml)["jobs"].values()
    assert any("max_age_seconds" in note for note in result.notes) == ("max_age_seconds" in keys)
    return {name: value for name, value in keys.items() if name != "schedule"}


@pytest.mark.parametrize(
    ("line", "only_if", "command", "max_age"),
    [
        ("test -x /a && /a >log 2>&1", "test -x /a", "/a >log 2>&1", 0),
        ("[ -x /a ] && ! pgrep a && /a && b &", "[ -x /a ] && ! pgrep a", "/a && b", 0),
        ("test -x /a && flock -n lock /a", "test -x /a", "flock -E 199 -n lock /a", 0),
        ("[ -d /b ] && flock -n lock /a", f"{{ [ -d /b ]; }} && {{ {IS_FREE}; }}", "flock -E 199 -n lock /a", None),
        ("flock -n lock a", IS_FREE, "flock -E 199 -n lock a", None),
        ("flock -n lock a && b", IS_FREE, "flock -E 199 -n lock a && b", None),
        ("flock -n lock a 2>&1 | logger", IS_FREE, "flock -E 199 -n lock a 2>&1 | logger", None),
        ("flock -n lock a | gzip >f && b", IS_FREE, "flock -E 199 -n lock a | gzip >f && b", None),
        ("flock -n lock a &", IS_FREE, "flock -E 199 -n lock a", 0),
        ("cd a && flock -n /l a", "flock -n /l true; [ $? != 1 ]", "cd a && flock -E 199 -n /l a", None),
        ("cd a && flock -n lock a", f"cd a || exit 126; {IS_FREE}", "cd a && flock -E 199 -n lock a", None),
        ("command -v a >/dev/null && a", "command -v a >/dev/null || exit 1", "a", 0),
        ("test -x /usr/sbin/anacron || { cd / && a; }", "! test -x /usr/sbin/anacron", "{ cd / && a; }", 0),
        ("if [ $(date +\\%d) -le 7 ]; then a; b; fi", "[ $(date +%d) -le 7 ]", "a; b", 0),
        ("[ -e /stop ] && exit 0; a", "! [ -e /stop ]", "a", 0),
        ("cd /srv && test -f todo && a", "cd /srv || exit 126; test -f todo", "cd /srv && a", 0),
        ("test -x a -a \\! -d /b && a", "test -x a -a \\! -d /b", "a", 0),
        ("[ -d /run/systemd/system ] && a", "[ -d /run/systemd/system ]", "a", 0),
        ("[ ! -d /b ] || a", "! [ ! -d /b ]", "a", None),
        ("[ ! -d /b ] && exit; a", "! [ ! -d /b ]", "a", None),
        ("[ -d /b ] || a", "! [ -d /b ]", "a", 0),
        ("! mountpoint -q /b && a", "! mountpoint -q /b", "a", 0),
        ("mountpoint -q /b && a", "mountpoint -q /b", "a", None),
        ("mountpoint -q /b || exit; a", "mountpoint -q /b", "a", None),
        ("[ -x a ] && [ -d /b ] && a", "[ -x a ] && [ -d /b ]", "a", None),
        ("[ -e /mnt/b/ready ] && a", "[ -e /mnt/b/ready ]", "a", None),
        ("test -f /srv/b/.mounted && a", "test -f /srv/b/.mounted", "a", None),
        ("[ -w /backup ] && a", "[ -w /backup ]", "a", None),
        ("[ ! -e /mnt/b/stop ] && a", "[ ! -e /mnt/b/stop ]", "a", 0),
        ("[ -f /etc/b/unmounted ] && a", "[ -f /etc/b/unmounted ]", "a", 0),
        ("[[ -d /b ]] && a", "[[ -d /b ]]", "a", None),
        ("grep -qs /b /proc/mounts && a", "grep -qs /b /proc/mounts", "a", None),
        ("mount | grep -q /b && a", "mount | grep -q /b", "a", None),
        ("ping -c1 nas >/dev/null && a", "ping -c1 nas >/dev/null", "a", None),
        ("grep -qs primary role && a", "grep -qs primary role", "a", None),
        ("grep -q primary role 2>/dev/null && a", "grep -q primary role 2>/dev/null", "a", None),
        ("nc -z nas 22 && a", "nc -z nas 22", "a", None),
        ("[ -d /b -a $(date +\\%d) -le 7 ] && a", "[ -d /b -a $(date +%d) -le 7 ]", "a", "40d"),
    ],
)
def test_a_guard_becomes_a_condition(line, only_if, command, max_age):
    keys = keys_of(line)
    assert (keys["only_if"], keys["command"], keys.get("max_age_seconds")) == (only_if, command, max_age)


@pytest.mark.parametrize(
    "line",
    [
        "dump && test -s dump.sql && upload",
        "test -x a && a || echo failed",
        "test -x a && a; b",
        "if test -x a; then a; else b; fi",
        "pgrep server || start-server",
        "mountpoint -q /b || exit 1; a",
        "nc nas 22 <report && a",
        "grep -q x && a%its input",
        "a && flock -n lock b",
        "flock -n lock a; b",
        "flock -n lock a || b",
    ],
)
def test_a_test_that_decides_less_or_more_stays_in_the_command(line):
    assert "only_if" not in keys_of(line)


def test_a_busy_lock_has_its_code_anywhere_in_the_line():
    assert keys_of("b; flock -n l a | logger") == {"command": "b; flock -E 199 -n l a | logger"}


@pytest.mark.parametrize(
    "line", ["flock -n l a", "flock -n l a && b", "sleep 30; flock -n l a", ". ./env && flock -n l a && b"]
)
def test_a_command_that_meets_a_busy_lock_is_no_success(line):
    keys = keys_of(line)
    assert "flock -E 199 " in keys["command"] and keys.keys().isdisjoint(["warning_codes", "success_codes"])


@pytest.mark.parametrize(
    ("line", "overlap"),
    [
        ("sleep 30; flock -n l a", "skip"),
        (". ./env && flock -n l a | logger && b", "skip"),
        ("test -x /a && flock -n l /a", "skip"),
        ("b; flock -n l a", None),
        ("flock -n l a; b", None),
        ("sleep 30; flock -n l a || b", None),
        ("sleep 30; flock l a", None),
    ],
)
def test_a_line_with_all_its_work_behind_a_lock_does_not_fail_behind_its_own_last_run(line, overlap):
    assert keys_of(line).get("overlap") == overlap


@pytest.mark.parametrize(
    ("line", "is_noted"),
    [("pgrep -f worker >/dev/null || /opt/worker", True), ("pgrep -x worker || /opt/worker", False)],
)
def test_a_search_that_would_find_its_own_line_gets_a_note(line, is_noted):
    assert ("finds this line" in import_crontab(f"@daily {line}", system=False, owner="ada").yaml) == is_noted


def test_a_condition_has_the_shell_of_its_command():
    assert keys_of("[[ -d /b ]] && a | b", "SHELL=/bin/bash")["only_if"] == "#!/bin/bash\nset +e; [[ -d /b ]]\n"
    assert keys_of("[[ -d /b ]] && a", "SHELL=/bin/bash")["shell"] == "/bin/bash"


@pytest.mark.parametrize(
    ("line", "keys"),
    [
        ("nice a -n 3", {"command": "a -n 3", "nice": 10}),
        ("/usr/bin/nice -n19 ionice -c3 /a >log", {"command": "/a >log", "nice": 19, "io_class": "idle"}),
        ("cd /b && X=1 ionice -c 3 nice -5 ./a", {"command": "cd /b && X=1 ./a", "nice": 5, "io_class": "idle"}),
        ("nice -n 20 ionice -c2 -n5 a", {"command": "ionice -c2 -n5 a", "nice": 19}),
        ("[ -d /b ] && nice a", {"only_if": "[ -d /b ]", "command": "a", "nice": 10}),
        *((line, {"command": line}) for line in ("nice a | b", "nice a; b", "b && nice a", "nice -n -5 a", "nice")),
        *((line, {"command": line}) for line in ("nice nice a", "nice echo -e a", "nice -n $N a", "nice 2>log a")),
    ],
)
def test_a_priority_becomes_keys_where_they_mean_the_same(line, keys):
    assert keys_of(line) == keys


def test_a_guard_that_hides_the_error_of_its_probe_may_not_stay_false_for_ever():
    assert "max_age_seconds" not in keys_of('[ "$(probe 2>/dev/null)" = f ] && a')
    assert keys_of('[ "$(probe)" = f ] && a')["max_age_seconds"] == 0
    assert keys_of("pgrep server >/dev/null 2>&1 && a")["max_age_seconds"] == 0
