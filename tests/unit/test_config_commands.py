"""The keys that say how a command runs."""

import json

import pytest

from quzenixd.config import script_warnings
from quzenixd.shell.invocation import invocation
from quzenixd.text import policy

JOB = "jobs:\n  a:\n    schedule: '@daily'\n"
COMMAND = JOB + "    command: x\n"

AS_IMPORTED = {"overlap": "allow", "idempotent": False}


@pytest.mark.parametrize(
    ("typed", "size"),
    [("0", 0), ("2048", 2048), ("100MB", 10**8), ("1.5 gb", 15 * 10**8), ("16KiB", 16384), ("2G", 2 * 10**9)],
)
def test_sizes(read, typed, size):
    assert read(COMMAND + f"    max_output: {typed}").config.jobs["a"].max_output == size


@pytest.mark.parametrize("key", ["stdin", "expect_output", "reject_output"])
def test_null_cancels_a_default_text_and_is_otherwise_the_word(read, key):
    def value(defaults, typed):
        return getattr(read(f"defaults: {defaults}\n{COMMAND}    {key}: {typed}").config.jobs["a"].action, key)

    assert not value(f"{{{key}: usual}}", "null")
    assert value(f"{{{key}: usual}}", '"null"') in ("null", ("null",))
    assert value("{}", "null") in ("null", ("null",))


@pytest.mark.parametrize(
    "line", ["max_output: 1,5GB", "max_output: -1", "pass_env: $HOME", "pass_env: A=1", "shell: sh -c 'x"]
)
def test_a_size_a_variable_or_a_shell_that_is_unclear_is_refused(errors, line):
    assert f"jobs.a.{line.partition(':')[0]}: " in errors(COMMAND + f"    {line}")


def test_a_shell_whose_path_has_a_space_still_needs_no_quotes(read, tmp_path):
    (tmp_path / "my sh").touch()
    assert read(COMMAND + "    shell: ./my sh").config.jobs["a"].action.own_shell == (str(tmp_path / "my sh"),)


def test_without_bash_a_script_is_out_of_reach_and_check_says_what_a_line_hides(read, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    jobs = {"script": "a\nb", "line": "a\n", "pipeline": "a | b", "python": "#!/bin/python3\npass"}
    loaded = read(with_commands(jobs))
    config = loaded.config
    assert [problem.key for problem in loaded.out_of_reach] == ["jobs.script.command"]
    assert [name for name, job in config.jobs.items() if job.fault] == ["script"]
    (warning,) = script_warnings.warnings(config.jobs.values())
    assert "bash is not installed" in warning and " pipeline " in warning
    assert "Without bash" in policy.describe(config.jobs["pipeline"], 0, config.masker)["Shell"]
    assert invocation("a | b", None, has_success_codes=False).arguments == ("/bin/sh", "-c", "a | b")


def with_commands(commands, **keys):
    jobs = {name: {"command": command, **keys} for name, command in commands.items()}
    return json.dumps({"defaults": {"schedule": "@daily", "notify": []}, "jobs": jobs})


@pytest.mark.parametrize("line", ["a", "a || b", "grep 'a|b' f", "a >| f", "a # b | c", "a && b", "a; b"])
def test_a_line_in_which_sh_hides_nothing_starts_as_it_did(read, line):
    assert invocation(line, "/bin/bash", has_success_codes=False).arguments == ("/bin/sh", "-c", line)
    assert read(with_commands({"a": line})).changed == []


@pytest.mark.parametrize(
    ("command", "keys", "notes"),
    [
        ("a|b", {}, ["a failed stage"]),
        ("a|b", {"shell": "/bin/sh"}, []),
        ("a && b", {"success_codes": [0, 1]}, ["before &&"]),
        ("flock -E 0 -n lock a", {}, ["a busy lock is a success"]),
        ("if mountpoint -q /b; then a; fi", {}, ["a false guard is a success"]),
        ("if [ -d /b ]; then a; fi", {"shell": "/bin/bash"}, ["a false guard is a success"]),
        ("if [ -d /b ]; then a; else b; fi", {}, []),
        ("a >>log 2>&1 &", AS_IMPORTED, ["the importer now"]),
        ("bash -lc 'a | gzip >f'", AS_IMPORTED, ["the importer now"]),
        ("curl -s http://shop.example.org/ >/dev/null", AS_IMPORTED, ["the importer now"]),
        ("curl --fail -s http://shop.example.org/ >/dev/null", AS_IMPORTED, []),
        ("curl -s http://shop.example.org/ >/dev/null", {}, []),
        ("a &>f", {}, ["&> now redirects"]),
        ("a | b\n[ -f c ] && d\ne", {}, []),
        ("a\nb && c\nd && e\nf", {}, ["before && now ends the script (its lines 2, 3)"]),
        ("a\nexport B=$(c)", {}, ["inside $(…) in an assignment now ends the script (its line 2)"]),
        ("a $(date +%F)\nb $(c)\nd ${e:-$(f)}\ng <<E\n$(h)\nE", {}, ["<(…) now ends the script (its lines 2, 3, 5)"]),
        ('a\nb $(date -d "$c")', {}, ["<(…) now ends the script (its line 2)"]),
        ("a\n[ -f b ] && c", {}, ["no longer a failure (its line 2)"]),
        ("a\ngrep b | c", {}, ["finds nothing no longer fails"]),
        ("a &\nwait", {}, ["`wait` now fails"]),
        ("a\nb", {"success_codes": [0, 24]}, ["success_codes now judges"]),
        ("#!/bin/zsh\na", {}, ["chooses the interpreter"]),
        ("a", {"env": {"A": "$HOME/x", "B": "pa$word", "C": "$${HOME}"}}, ["$NAME is now replaced"]),
    ],
)
def test_check_names_each_command_that_means_something_else_than_in_2_0_0(read, command, keys, notes):
    changed = read(with_commands({"a": command}, **keys)).changed
    assert len(changed) == len(notes) and all(note in each.message for note, each in zip(notes, changed, strict=True))


def test_check_warns_of_a_script_that_no_shell_will_take(read):
    (warning,) = script_warnings.warnings(read(with_commands({"a": "x\ncat <<E\n y\n E"})).config.jobs.values())
    assert warning.startswith("line 2 of the command of a cannot be read: this here-document has no end")


def test_a_bad_line_of_an_env_file_is_one_error_with_its_place_and_no_value(errors, tmp_path):
    (tmp_path / "a.env").write_text("A=1\nPASSWORD='canary\n")
    (tmp_path / "b.env").write_text("A=1\nB=${A}${HOME}${PASSED}\n\nC=canary${TYPO}\n")
    jobs = {"a": "x", "b": "x"}
    assert errors(with_commands(jobs, env_file="a.env")).splitlines() == [
        "config.yaml:1: jobs.a.env_file: a.env, line 2: a quote is not closed"
    ]
    (error,) = errors(with_commands(jobs, env_file="-b.env", pass_env="PASS*")).splitlines()
    assert "b.env, line 4: ${TYPO} is not set" in error and "canary" not in error


def test_an_unset_name_is_an_error_unless_a_file_that_is_not_here_may_set_it(read, errors):
    job = COMMAND + "    env:\n      A: ${QUZENIXD_JOB}\n      B: ${A}${LATER}\n      LATER: x\n"
    assert errors(job).startswith("config.yaml:7: jobs.a.env.B: ${LATER} is not set")
    assert "LATER" in errors(job + "    env_file: -absent.env")
    assert read(job + "    env_file: absent.env").config.jobs["a"].action.assignments
