"""The holder runs `finally` straight after the command."""

from copy import copy

import pytest

from quzenixd.core.model import reasons
from quzenixd.core.model.runs import Attempt, Run, Step
from tests.support.holder import SECRET, RealHolder
from tests.support.waiting import process_alive

NOTE = "echo $QUZENIXD_OUTCOME >>seen"
UNTIL_GO = f"{NOTE}; echo $$ >pid; until [ -e go ]; do sleep 0.02; done"
ENDINGS = [
    ({"command": "exit 3", "success_codes": [3]}, "success"),
    ({"command": "exit 24", "warning_codes": [24]}, "success"),
    ({"command": "(exit 24) | cat", "warning_codes": [24]}, "exit_code"),
    ({"command": "kill -9 $$"}, "signal"),
    ({"command": "true", "expect_output": "done"}, "output"),
    ({"command": "true", "min_duration_seconds": 600}, "too_fast"),
    ({"command": "true", "expect_file": "absent"}, "file"),
    ({"command": "sleep 99", "timeout_seconds": 0.05}, "timeout"),
]


@pytest.fixture
def holder(tmp_path, keep):
    return keep(RealHolder(tmp_path))


def test_it_is_told_the_true_outcome(holder):
    attempts = [holder.run(job | {"finally": NOTE}) for job, _ in ENDINGS]
    assert holder.lines("seen") == [attempt.outcome for attempt in attempts] == [outcome for _, outcome in ENDINGS]
    assert [attempt.cleanup.failure for attempt in attempts] == [None] * len(ENDINGS)
    assert [attempt.warning for attempt in attempts[:3]] == [0, 1, 0]
    holder.until(lambda: [path.read_bytes() for path in holder.state.glob("holders/*/journal")] == [b""])


def test_a_command_that_never_started_has_none(holder):
    attempt = holder.run({"command": ["/no/such/program"], "finally": NOTE})
    assert (attempt.outcome, attempt.cleanup, holder.lines("seen")) == ("spawn", None, [])


def test_its_failure_output_and_time_are_kept_apart(holder):
    attempt = holder.run({"command": "echo work; exit 2", "finally": f"seq 20000\necho {SECRET}\nexit 5"})
    assert (attempt.exit_code, attempt.output) == (2, b"work\n")
    assert attempt.cleanup.failure == reasons.StepFailed(5, 3) and attempt.cleanup.output.endswith("20000\n***\n")
    assert not list(holder.state.glob("output/*"))

    attempt = holder.run({"command": "true", "finally": "sleep 99", "finally_timeout_seconds": 0.2})
    assert (attempt.outcome, attempt.cleanup.failure) == ("success", reasons.TimedOut(0.2))
    assert attempt.finished_at - attempt.started_at >= attempt.duration + 0.199


@pytest.mark.parametrize(("by", "grace"), [("cancel", 5), ("cancel", 0), ("stop", 5), ("lease", 5)])
def test_the_order_that_ended_the_command_does_not_end_it(holder, by, grace):
    action = holder.begin({"command": "touch began; sleep 99", "finally": UNTIL_GO})
    holder.until((holder.folder / "began").exists)
    holder.order_end(action, by, grace)
    holder.until(lambda: holder.lines("pid"))
    holder.order_end(action, by, grace)
    holder.loop.call_soon(holder.actions.extend_lease, 0, 0)
    holder.run({"command": "true"})  # by its end the holder has acted on both
    (holder.folder / "go").touch()
    attempt = holder.result(action)
    assert attempt.cleanup.failure is None
    assert holder.lines("seen") == [attempt.outcome] == ["cancelled" if by == "cancel" else "interrupted"]


def test_a_forced_cancel_ends_one_that_hangs(holder):
    action = holder.begin({"command": "true", "finally": UNTIL_GO})
    holder.until(lambda: holder.lines("pid"))
    holder.order_end(action, "cancel", 0)
    attempt = holder.result(action)
    assert (attempt.outcome, attempt.cleanup.failure) == ("success", reasons.Cancelled())


def test_a_holder_that_dies_in_it_loses_only_the_clean_up(holder):
    action = holder.begin({"command": "echo work; exit 2", "finally": UNTIL_GO})
    holder.until(lambda: holder.lines("pid"))
    holder.kill_holders()
    attempt = holder.result(action)
    assert (attempt.exit_code, attempt.output, attempt.cleanup) == (2, b"work\n", None)
    assert not process_alive(holder.lines("pid")[0])


def test_one_that_has_finished_is_on_disk_before_the_commit(holder):
    action = holder.begin({"command": "exit 2", "finally": "echo tidy"})
    holder.result(action, release=False)
    holder.kill_holders()
    holder.until(lambda: holder.actions.survey().attempts)
    survey = holder.actions.survey()
    found = holder.actions.standing(survey, *survey.attempts)
    assert (found.exit_code, found.cleanup.output) == (2, "tidy\n")


def test_a_step_that_only_cleans_up_leaves_the_attempts_output_alone(holder):
    job = {"command": "seq 20000", "finally": f"{NOTE}; seq 30000 60000"}
    action = holder.begin({"command": job["command"]})
    holder.result(action)
    kept = {path: path.read_bytes() for path in holder.state.glob("output/*/*")}
    step = holder.run(job, run=action.of_run, step=Step("cleanup", "interrupted", Attempt("interrupted")))
    assert (step.outcome, holder.lines("seen")) == ("success", ["interrupted"]) and step.output.endswith(b"\n60000\n")
    assert kept and kept == {path: path.read_bytes() for path in holder.state.glob("output/*/*")}


@pytest.mark.parametrize("holder_dies", [False, True])
def test_stop_signal_comes_in_place_of_term(holder, holder_dies):
    command = "exec 2>&-; trap 'echo INT >>got; exit' INT; trap 'echo TERM >>got' TERM; touch began; sleep 99"
    action = holder.begin({"command": command, "stop_signal": "INT"})
    holder.until((holder.folder / "began").exists)
    if holder_dies:
        holder.kill_holders()
    else:
        holder.order_end(action, "cancel")
    holder.result(action)
    assert holder.lines("got") == ["INT"]


@pytest.mark.parametrize("is_forced_again", [False, True])
def test_the_step_after_a_forced_cancel_takes_the_holders_clean_up(holder, is_forced_again):
    job = {"command": "touch began; sleep 99", "finally": f"{UNTIL_GO}; echo tidy"}
    action = holder.begin(job)
    holder.until((holder.folder / "began").exists)
    holder.order_end(action, "cancel", 0)
    step = holder.begin(job, run=copy(action.of_run), step=Step("cleanup", "cancelled", Attempt("cancelled")))
    holder.until(lambda: holder.lines("pid"))
    if is_forced_again:
        holder.order_end(step, "cancel", 0)
        assert holder.result(action).cleanup.failure == reasons.Cancelled()
    else:
        (holder.folder / "go").touch()
        assert holder.result(step).output == b"tidy\n"
    assert holder.lines("seen") == ["cancelled"]


def test_a_run_that_makes_up_for_a_node_that_was_away_does_not_repeat_what_its_holder_did(holder):
    job = {"command": "false", "finally": NOTE}
    action = holder.begin(job)
    holder.result(action)
    for number in (1, 2):  # the holder has had only the first attempt
        run = Run(f"made-up-{number}", "a", "cleanup", 0, 0, 0, "running", attempt=1, seq=7 + number)
        step = Step("cleanup", "interrupted", left_by=(action.of_run.id, number))
        assert holder.run(job, run=run, step=step).outcome == "success"
    assert holder.lines("seen") == ["exit_code", "interrupted"]
