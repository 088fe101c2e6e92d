"""A condition's answer is its exit code."""

from contextlib import closing

import pytest

from quzenixd.core.model.runs import Step
from quzenixd.execution import launch
from tests.support.holder import SECRET, RealHolder
from tests.support.waiting import process_alive, wait_for

ASK = Step("condition")


@pytest.fixture(scope="module")
def holder(tmp_path_factory):
    with closing(RealHolder(tmp_path_factory.mktemp("holder"))) as holder:
        yield holder


@pytest.mark.parametrize(
    ("condition", "code"),
    [
        ("(exit 32) && test -d /", 32),
        ("test -d / && test -f absent", 1),
        ("test -d / && true", 0),
        ("{ echo dead; exit 3; } | grep -q dead", 0),
        ("echo a | grep -q b && true", 1),
        ("yes | head -1", 0),
        ("(exit 3) | cat", 3),
        ("true\ntest -f absent && true", 1),
        ("ready() { test -f absent && true; }\nready", 1),
        ("if true; then\n  test -f absent && true\nfi", 1),
        ("test -f absent\ntrue", 1),
        ("test -f absent && exit 1\ntrue", 0),
        ("true\n! true", 1),
        ("no-such-program", 127),
        ("no-such-program | grep -q x", 127),
        ("! /etc/passwd | grep -q x", 126),
        ("sh -c 'kill -9 $$' | grep -q x", 137),
        ("true\nno-such-program | grep -q x", 127),
        ('[ "$(no-such-program)" = x ]', 127),
        ("true\n[ -z `no-such-program` ]", 127),
        ('[ "$(echo x; exit 3)" = x ]', 0),
        ('[ -n "$(command -v no-such-program)" ]', 1),
        ('[ -n "$(</etc/passwd)" ] && yes | grep -q y', 0),
    ],
)
def test_the_answer(holder, condition, code):
    answer = holder.run({"command": "true", "success_codes": [0, 1, 3], "only_if": condition}, step=ASK)
    assert (answer.exit_code, answer.outcome) == (code, "exit_code" if code else "success")


def test_it_has_the_variables_of_a_request_job_and_keeps_only_a_masked_tail(holder):
    condition = f"seq 20000; echo $A $QUZENIXD_JOB $QUZENIXD_ATTEMPT $MODE {SECRET}"
    job = {"url": "http://127.0.0.1:1/", "only_if": condition, "env": {"A": "b"}, "params": {"MODE": {"default": "m"}}}
    assert holder.run(job, step=ASK).output.endswith(b"\nb a 2 m ***\n")
    assert not list(holder.state.glob("output/*"))


def test_it_has_a_limit_of_its_own(holder, monkeypatch):
    monkeypatch.setattr(launch, "CONDITION_SECONDS", 0.1)
    assert holder.run({"command": "true", "only_if": "sleep 99"}, step=ASK).outcome == "timeout"


def test_it_ends_with_its_daemon_and_leaves_nothing_to_adopt(tmp_path):
    with closing(RealHolder(tmp_path)) as holder:
        asking = holder.begin({"command": "true", "only_if": "echo $$ >pid; exec sleep 99"}, step=ASK)
        holder.until(lambda: holder.lines("pid"))
        assert not asking.held
        asking.task.cancel()
        holder.loop.run_until_complete(holder.actions.part())
        wait_for(lambda: not holder.holders())
        assert not process_alive(holder.lines("pid")[0]) and not holder.actions.survey().attempts
