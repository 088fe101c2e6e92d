"""`finally`. The holder runs it after a command. An attempt that ends without it stays open for a step of its own."""

from copy import copy

from msgspec.structs import replace

from quzenixd.core.model.job_state import LeftCleanup
from quzenixd.core.model.reasons import Cause, Interrupted, NodeGone
from quzenixd.core.model.runs import Attempt, Cleanup, Run, Step
from quzenixd.core.rules.draft import Draft

_MOST_CUT_OFF = 3  # or a clean-up that brings its machine down would do so for ever
_PICK_UP_SECONDS = 60  # for a node that is thought to be up
_LEFT_SECONDS = 30 * 86400
_POLL_SECONDS = 60
_OUTPUT_CHARACTERS = 4000


def add_to(draft: Draft, run: Run, result: Attempt) -> Attempt | None:
    """Takes the result of an attempt or of its clean-up. Returns the attempt with both, or None while that is owed."""
    step = run.step
    if step is None or step.kind != "cleanup":
        if result.cleanup or result.outcome == "spawn":
            return result
        _owe(draft, run, Step("cleanup", result.outcome, result))
        return None
    if isinstance(result.detail, Interrupted) and step.cut_off < _MOST_CUT_OFF:
        _owe(draft, run, replace(step, cut_off=step.cut_off + 1))
        return None
    output = result.output.decode(errors="replace")[-_OUTPUT_CHARACTERS:]
    cleanup = Cleanup(None if result.outcome == "success" else result.cause, output, result.duration)
    return _with(draft, run, cleanup, result)


def give_up(draft: Draft, run: Run, cause: Cause) -> Attempt:
    """Returns the attempt with a clean-up that could not start."""
    step = run.step
    assert step
    if isinstance(cause, NodeGone) and step.outcome != "success":  # after a success, `retry` is for the clean-up
        left = LeftCleanup.of(run, cause.node, draft.now)
        draft.state.left_cleanups = (*(each for each in draft.state.left_cleanups if each.node != cause.node), left)
    return _with(draft, run, Cleanup(cause), Attempt("success", started_at=draft.now, finished_at=draft.now))


def went_with_its_node(attempt: Attempt) -> bool:
    return attempt.outcome == "interrupted" and bool(attempt.cleanup and isinstance(attempt.cleanup.failure, NodeGone))


def make_up(draft: Draft) -> float:
    """Gives a run to the clean-up that this node left when it went. Returns when to look again for the others."""
    kept = []
    for left in draft.state.left_cleanups:
        if left.node == draft.moment.process.node and draft.job.cleanup:
            run = draft.add_run("cleanup", left.slot)
            run.key, run.pinned_to, run.params = left.key, left.node, left.params
            run.step, run.forced = Step("cleanup", left.outcome, left_by=left.left_by), 1
        elif left.node != draft.moment.process.node and draft.now < left.since + _LEFT_SECONDS:
            kept.append(left)
    draft.state.left_cleanups = tuple(kept)
    return draft.now + _POLL_SECONDS


def _owe(draft: Draft, run: Run, step: Step) -> None:
    """The run stays `running`, and so keeps its locks. With no owner, it is for any process on its node."""
    run.step = step
    run.owner = run.process = None
    run.due_at = draft.now + _PICK_UP_SECONDS


def _with(draft: Draft, run: Run, cleanup: Cleanup, result: Attempt) -> Attempt:
    assert run.step
    if run.step.attempt is None:  # the clean-up is all that this run does
        return replace(result, outcome="success", exit_code=None, signal=None, detail=None, cleanup=cleanup)
    attempt = copy(run.step.attempt)
    attempt.cleanup, attempt.finished_at = cleanup, max(draft.now, attempt.started_at)
    run.step = run.due_at = None
    return attempt
