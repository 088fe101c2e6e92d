"""Random scripts, changed and unchanged, under the real bash."""

import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from quzenixd.config.crontab.importer import import_crontab
from quzenixd.config.load import load
from quzenixd.config.sources import Sources
from quzenixd.holder.memory_file import open_memory_file
from quzenixd.shell import step_log
from quzenixd.shell.invocation import invocation
from quzenixd.shell.reading import read

BASH = "/bin/bash"


def run(script):
    """The failure, if any, and the output."""
    arguments, variables, _ = invocation(script, BASH, has_success_codes=True)
    with os.fdopen(open_memory_file("steps"), "rb") as log:
        env = {"PATH": os.defpath, **variables, "QUZENIXD_STEP_LOG": str(log.fileno())}
        done = subprocess.run(arguments, env=env, pass_fds=[log.fileno()], input="", capture_output=True, text=True)
        log.seek(0)
        return step_log.failure(log.read().decode(), done.returncode, (0, 24)), done.stdout + done.stderr


def run_unchanged(script):
    done = subprocess.run([BASH, "-o", "pipefail", "-c", script], input="", capture_output=True, text=True)
    return done.stdout + done.stderr


# Each of these runs both of its parts, in order, and asks neither as a question.
IN_TURN = [
    "{}\n{}",
    "{{ {}\n}} && {{ {}\n}}",
    "( {}\n) &&\n( {}\n)",
    "{{ {}\n}} | cat\n{}",
    "true | {{ {}\n}} 2>&1 && if true; then {}\nfi",
    "for x in 1; do {}\ndone && case a in a) {}\n;; esac",
    "f() {{ {}\n}}; f && [ a = a ] && {{ {}\n}}",
    '{{ x=$( {{ {}\n}} >&3 ); export y="$( {{ {}\n}} >&3 )"; }} 3>&1',
    "{{ {}\n}} &\nwait\n{}",
]
QUESTIONS = ["{{ {}\n}} || {{ {}\n}}", "if {}\nthen {}\nfi", "! {{ {}\n}} && {{ {}\n}}"]
FINE = [
    "echo a",
    "cat <<E && :\n| && E\nE",
    "echo 'b && c' | cat # d |",
    "{ yes || :; } | head -1",
    "[ a = b ] || echo e",
]


def scripts(steps, forms):
    return st.recursive(
        st.sampled_from(steps), lambda inner: st.builds(str.format, st.sampled_from(forms), inner, inner), max_leaves=6
    )


@settings(max_examples=60)
@given(scripts([*FINE, "echo failing; (exit 24)", "echo failing; (exit 3)"], IN_TURN))
def test_a_script_does_what_it_did_up_to_its_first_failure_and_no_more(steps):
    script = f"{steps}\necho end"
    failure, output = run(script)
    before, failing, _ = run_unchanged(script).partition("failing\n")
    assert (output, bool(failure)) == (before + failing, bool(failing))


@settings(max_examples=60)
@given(scripts([*FINE, "false", "code() { return 3; }; code | cat"], IN_TURN[:-1] + QUESTIONS))
def test_after_set_plus_e_the_same_programs_run(steps):
    script = f"set +e\n{steps}\necho status $?"
    assert run(script) == (None, run_unchanged(script))


PIECES = [*"a \n;&|(){}'\"`$\\<>#!=", "&&", "$(", "${", "$((", "))", "<<E", "\nE\n", "[[ ", " ]]", "f() ", "x="]
PIECES += [f" {word} " for word in ("if", "then", "fi", "for x in", "while", "do", "done", "case a in", ";;", "esac")]


@settings(max_examples=600)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_is_read_or_refused_and_keeps_its_lines(text):
    script = f"a\nb {text}"
    reading = read(script, has_success_codes=False)
    assert reading.text.count("\n") == script.count("\n")
    assert reading.unreadable is None or reading.text == script


@pytest.mark.parametrize("piece", ["(", "$(", "${", '"$(', "$((", "{ ", "a && ", "a | ", "f() ", "`", "<<a ", "x=("])
def test_a_huge_nest_is_no_crash(piece):
    assert read("a\n" + piece * (100_000 // len(piece)), has_success_codes=False).needs_bash


def test_this_machines_cron_lines_and_scripts_load():
    """They are only read. bash checks the syntax of what would run."""
    scripts = [
        path.read_text(errors="replace") for path in Path("/etc").glob("cron.*ly/[!.]*") if os.access(path, os.R_OK)
    ]
    for crontab in (path for path in Path("/etc").glob("cron.d/[!.]*") if os.access(path, os.R_OK)):
        imported = import_crontab(crontab.read_text(errors="replace"), system=True, owner="root")
        assert not imported.unread, crontab
        scripts += [job.action.command for job in load(Sources.of_text(imported.yaml)).config.jobs.values()]
    if not scripts:
        pytest.skip("this machine has no cron jobs")
    for script in scripts:
        reading = read(script, has_success_codes=False)
        assert reading.unreadable is None, script
        subprocess.run([BASH, "-n"], input=reading.text, text=True, check=True)


@pytest.mark.parametrize("number", [3, 9, 10, 11, 56, 57, 58, 59, 60, 255])
def test_the_step_log_may_have_any_descriptor(tmp_path, number):
    """In a burst the holder's descriptors pass through all of these numbers."""
    arguments, variables, _ = invocation("echo ran\nfalse\necho too far", BASH, has_success_codes=False)
    opened = f'exec {number}>log; QUZENIXD_STEP_LOG={number} exec "$@"'
    command = [BASH, "-c", opened, BASH, *arguments]
    ended = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert (ended.returncode, ended.stdout, ended.stderr) == (1, "ran\n", "")
    assert step_log.failure((tmp_path / "log").read_text(), 1, [0]).line == 2


def test_the_log_of_steps_opens_on_a_python_without_memfd_create(monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    with os.fdopen(open_memory_file("steps"), "r+b", buffering=0) as log:
        log.write(b"3\n")
        assert os.pread(log.fileno(), 9, 0) == b"3\n" and not os.get_inheritable(log.fileno())
