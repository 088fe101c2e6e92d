"""The keys that say how a command runs."""

import pytest

from quzenixd.text import policy

JOB = "jobs:\n  a:\n    schedule: '@daily'\n"
COMMAND = JOB + "    command: x\n"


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
    assert read(COMMAND + "    shell: ./my sh").config.jobs["a"].action.shell_words == (str(tmp_path / "my sh"),)


def test_a_missing_bash_is_like_a_missing_secret_and_concerns_only_scripts(read, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda *_, **__: None)
    loaded = read('defaults: {schedule: \'@daily\'}\njobs: {script: {command: "a\\nb"}, line: {command: "a\\n"}}')
    assert [problem.key for problem in loaded.out_of_reach] == ["jobs.script.command"]
    assert [bool(job.fault) for job in loaded.config.jobs.values()] == [True, False]


@pytest.mark.parametrize(
    ("command", "pointed_out"),
    [
        ("a | b", True),
        ("a|b", True),
        ("a || b", False),
        ("grep 'a|b' f", False),
        ("a >| f", False),
        ("a # b | c", False),
    ],
)
def test_check_points_out_a_pipeline_on_one_line(read, command, pointed_out):
    config = read(JOB + f'    command: "{command}"').config
    assert ("pipefail" in policy.describe(config.jobs["a"], 0, config.masker).get("Shell", "")) == pointed_out
