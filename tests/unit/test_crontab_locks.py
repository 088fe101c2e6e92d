"""Wherever an imported `flock -n` stands, a busy lock fails the line with a code of its own."""

import fcntl
import os
import subprocess

import pytest

from quzenixd.config.crontab.importer import import_crontab
from quzenixd.config.crontab.locks import BUSY_CODE
from quzenixd.config.load import load
from quzenixd.config.sources import Sources
from quzenixd.holder.memory_file import open_memory_file
from quzenixd.shell import step_log
from quzenixd.shell.invocation import invocation

LINES = [
    "sleep 0; {} | cat",
    "true | cat && {} && echo next",
    "true | cat && {} 2>&1 | cat && echo next",
    "true && {} | cat | grep -v fine",
    "true; echo input | {} | cat >log",
    "true; ( cd . && {} | cat ) && echo next",
    "if true; then {} | cat; fi",
]


@pytest.fixture(params=["/bin/sh", "/bin/bash"])
def ending(request, tmp_path):
    """ending(line) imports the line and runs its command. The lock `busy` is held."""

    def run(line):
        imported = import_crontab(f"SHELL={request.param}\nMAILTO=\n@daily {line}", system=False, owner="ada")
        (job,) = load(Sources.of_text(imported.yaml)).config.jobs.values()
        arguments, variables, logs_steps = invocation(job.action.command, "/bin/bash", has_success_codes=False)
        with os.fdopen(open_memory_file("steps"), "rb") as log:
            env = {"PATH": os.defpath, **variables, "QUZENIXD_STEP_LOG": str(log.fileno())}
            code = subprocess.run(arguments, cwd=tmp_path, env=env, pass_fds=[log.fileno()], input=b"").returncode
            log.seek(0)
            assert not job.action.has_success_codes
            if logs_steps and (failed := step_log.failure(log.read().decode(), code, (0,))):
                code = failed.code
        return {0: "success", BUSY_CODE: "busy"}.get(code, "failure")

    with (tmp_path / "busy").open("w") as busy:
        fcntl.flock(busy, fcntl.LOCK_EX)
        yield run


@pytest.mark.parametrize("line", LINES)
def test_a_busy_lock_is_no_success(ending, line):
    steps = ("flock -n busy cat", "flock -n free cat", "flock -n free false")
    assert [ending(line.format(step)) for step in steps] == ["busy", "success", "failure"]


@pytest.mark.parametrize("line", ["false | flock -n busy cat | cat", "true; flock -n busy cat | false"])
def test_a_busy_lock_hides_no_failure(ending, line):
    assert ending(line) != "success"


@pytest.mark.parametrize(
    "line",
    [
        "{}; touch done",
        "cd . && {} && true; touch done; exit 0",
        "{} | cat; touch done",
        "( {}; true ); touch done",
        "{{ {}; touch done; }} | cat",
        "for n in 1 2; do {}; done; touch done",
        "false || {}; true | touch done",
    ],
)
def test_a_busy_lock_before_the_last_step_is_no_success_and_the_line_goes_on(ending, tmp_path, line):
    assert ending(line.format("flock -n busy cat")) == "busy" and (tmp_path / "done").exists()
    assert ending(line.format("flock -n free cat")) == "success"


def test_a_busy_lock_hides_no_later_failure(ending):
    assert ending("flock -n busy cat; false | cat") == "failure"


def test_no_step_after_a_failed_stage_is_left_out_in_silence(ending, tmp_path):
    assert (ending("false | cat && touch done; true") == "success") == (tmp_path / "done").exists()


def test_a_line_that_waits_for_its_jobs_fails_with_one_of_them(ending):
    assert [ending(f"{first} & true & wait") for first in ("false", "true")] == ["failure", "success"]


def test_a_guard_that_sets_a_variable_stays_with_the_work_that_reads_it(ending, tmp_path):
    assert ending('[ -n "${DAYS:=7}" ] && echo "$DAYS" >days') == "success"
    assert (tmp_path / "days").read_text() == "7\n"


@pytest.mark.parametrize(
    "line", ["echo a | grep -v a >>{}/log", "sh -c 'echo a | grep -v a 2>{}/log | cat'", "grep a <{}/busy | cat"]
)
def test_a_grep_whose_redirection_fails_has_not_just_found_nothing(ending, line):
    assert [ending(line.format(folder)) for folder in (".", "absent")] == ["success", "failure"]
