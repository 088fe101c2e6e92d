"""A `;` does not hide a failure that has left out the steps after &&."""

from pathlib import Path

import pytest
import yaml

from quzenixd.config.crontab.importer import import_crontab
from tests.support.holder import RealHolder


def imported(line, shell):
    result = import_crontab(f"SHELL={shell}\n@daily {line}", system=False, owner="ada", root=Path("/no/such"))
    (keys,) = yaml.safe_load(result.yaml)["jobs"].values()
    return {name: keys[name] for name in keys.keys() & {"command", "shell"}}, result.notes


@pytest.mark.parametrize("shell", ["/bin/sh", "/bin/bash"])
@pytest.mark.parametrize(
    ("line", "outcome", "does_the_work"),
    [
        ("false | cat >new && touch done; touch last", "exit_code", False),
        ("true | cat >new && touch done; touch last # a remark", "success", True),
        ("true | cat >new && touch done; touch last; false", "exit_code", True),
        ("grep never /dev/null | cat >new && touch done; touch last", "success", True),
        ("false | grep -q yes && touch done; touch last", "success", False),
        ("mountpoint -q absent && touch done; touch last", "exit_code", False),
        ("cd .; [ -d /mnt/absent ] && touch done; touch last", "exit_code", False),
        ("mountpoint -q absent && touch done; false | cat && true; touch last", "exit_code", False),
        ("mountpoint -q / && touch done; touch last", "success", True),
        ("mountpoint -q / && touch done; touch last; false | cat", "exit_code", True),
        ("cd absent && touch done; touch last", "exit_code", False),
        ("true && false && touch done; touch last", "exit_code", False),
        ("cd . && touch done; touch last", "success", True),
        ("cmp -s /dev/null /etc/passwd && touch done; touch last", "success", False),
        ("touch last; for x in false true; do $x >out; done", "exit_code", False),
        ("touch last; for x in false true; do $x | cat && touch done; done", "exit_code", True),
        ("for x in true true; do $x | cat && touch done; done; touch last", "success", True),
        ("for x in a b; do grep $x /dev/null | cat; done; touch last", "success", False),
        ("for x in a b; do [ -f $x ] && touch done; done; touch last", "success", False),
        ("touch last; for x in false true; do $x && touch done && break; done", "success", True),
        ("false && exit 0; touch done last", "success", True),
        ("mountpoint -q absent && umount absent; touch done last", "success", True),
        ("sh -c 'exit 3' && true; [ $? = 3 ] && touch done; touch last", "exit_code", True),
        ("if true | grep z | cat; then touch done; fi; touch last", "success", True),
        ("touch last; true | grep z | cat || exit 0; touch done", "success", True),
        ("touch last; echo last | xargs grep -l z | cat && touch done || true", "success", True),
        ("failed=7; true && touch done; touch last", "success", True),
        ("false && touch done; touch last; exit 0", "exit_code", False),
        ("true && touch done; touch last; exit 0", "success", True),
        ("false && touch done; touch last; if true; then exit; fi; true", "exit_code", False),
        ("false && touch done; exec touch last", "exit_code", False),
        ("false && true; (exit 0) && touch done; touch last", "exit_code", True),
        ("! mountpoint -q / && touch done; touch last", "success", False),
        ("mountpoint -q absent && touch done || true; touch last", "success", False),
    ],
)
def test_the_later_step_runs_and_the_job_fails(tmp_path, keep, line, shell, outcome, does_the_work):
    holder = keep(RealHolder(tmp_path))
    attempt = holder.run(imported(line, shell)[0])
    assert (attempt.outcome, (holder.folder / "done").exists()) == (outcome, does_the_work)
    assert (holder.folder / "last").exists()


@pytest.mark.parametrize(
    ("line", "has_a_note"),
    [
        ("[ -d tmp ] && rm -r tmp; work", True),
        ("(mountpoint -q /b && work) >>log; tidy", True),
        ("{ mountpoint -q /b && work; tidy; } >>log", True),
        ("mountpoint -q /b && work; tidy", False),
        ("[ -x work ] && work; tidy", False),
    ],
)
def test_a_guard_that_still_hides_a_missing_place_gets_a_note(line, has_a_note):
    assert any("succeeds without the work" in note for note in imported(line, "/bin/sh")[1]) == has_a_note


@pytest.mark.parametrize(
    ("line", "has_a_note"),
    [
        ("dump | gzip >f; tidy", True),
        ("cd /b && dump; tidy", True),
        ("ls | while read x; do dump $x; done", True),
        ("for x in a b; do dump $x; tidy; done", True),
        ("for x in a b; do dump $x; done", False),
        ("umask 077; sleep 9; dump", False),
        ("a || b; c", False),
    ],
)
def test_work_whose_failure_a_later_step_drops_gets_a_note(line, has_a_note):
    assert any("only the last step" in note for note in imported(line, "/bin/sh")[1]) == has_a_note


@pytest.mark.parametrize(
    ("line", "has_a_note"),
    [
        ("dump || true", True),
        ("dump && copy || notify", True),
        ("[ -x dump ] && dump || notify", True),
        ("flock -n lock dump || notify", True),
        ("if dump; then copy; fi", True),
        ("if ! dump; then notify; fi", True),
        ("sh -c 'dump || notify'", True),
        ("dump || exit 0; copy", True),
        ("dump || true; copy || exit 1", True),
        ("if ! dump; then notify; exit 1; fi", False),
        ("dump || exit 1; copy", False),
        ("dump || exit; copy", False),
        ("dump || { notify; false; }", False),
        ("pgrep server || server", False),
        ("cd /b || exit; dump", False),
        ("dump | grep -v fine", False),
        ('sh -c "dump | gzip >f"', False),
        ("dump && copy", False),
    ],
)
def test_work_whose_failure_only_chooses_the_next_step_gets_a_note(line, has_a_note):
    assert any("only chooses" in note for note in imported(line, "/bin/sh")[1]) == has_a_note


@pytest.mark.parametrize("guard", ["[ -d /mnt/absent ]", "mount | grep -q /mnt/absent", "false | grep -q yes"])
@pytest.mark.parametrize("form", ["cd . && sleep 0 && {}", "sleep 0; {}", "true && {}", "sleep 0; {{ {}; }} >log"])
def test_a_line_ends_under_bash_as_it_does_under_sh(tmp_path, keep, guard, form):
    holder, line = keep(RealHolder(tmp_path)), form.format(f"{guard} && seq 9 | gzip >done")
    assert [holder.run(imported(line, shell)[0]).outcome for shell in ("/bin/sh", "/bin/bash")] == ["exit_code"] * 2


def test_a_line_that_is_wrapped_already_gets_a_note():
    assert any("told of twice" in note for note in imported("/usr/bin/quzenixd wrap a -- work", "/bin/sh")[1])
