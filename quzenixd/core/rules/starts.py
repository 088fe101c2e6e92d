"""Starts what the gate lets pass, once it has its locks, its node and a permit."""

from math import inf
from typing import Literal

from msgspec.structs import replace

from quzenixd.core.model import reasons
from quzenixd.core.model.decision import Start, WaitForPermit
from quzenixd.core.model.runs import Attempt, Run
from quzenixd.core.policy import gate, inputs, retry
from quzenixd.core.rules import cleanups, conditions, holds, ledger, locks, moves, runs, slots
from quzenixd.core.rules.draft import Draft

_BUDGET_SLACK_SECONDS = 1  # a retry that is due at the very end of its budget still starts
_NO_CLEANUP = reasons.CouldNotStart("the config here no longer has its finally")


def review_retry(draft: Draft, run: Run) -> None:
    """A retry is judged again when its turn comes: a reload or downtime may have spoiled it."""
    slots.settle_holds(draft)
    if _is_due(draft, run) and run.budget_from is not None:
        elapsed = draft.now - run.budget_from - holds.seconds_in_windows(draft, run) - _BUDGET_SLACK_SECONDS
        if run.failure:
            run.failure = replace(run.failure, cause=retry.cause_with_fate(draft.job, run.failure), knows_fate=True)
        unsafe = run.failure and retry.why_not_sent_again(draft.job, run.failure.cause)
        if reason := unsafe or retry.why_exhausted(draft.job, run.attempt, elapsed):
            runs.end(draft, run, "failed", reason)


def try_to_start(draft: Draft, run: Run, *, has_permit: bool) -> Literal["started", "ready", "waiting"]:
    """Starts the run if it may. A run that is `ready` lacks only a permit, or a process that may start it."""
    if run.is_asking or not _passes_gate(draft, run):
        return "waiting"
    if not (run.step or run.behaviour.tied_to_process):
        run.pinned_to = gate.node_of_parent(run, draft.before.earlier) or run.pinned_to
    if not locks.holds_own_lock(draft, run):
        return "waiting"
    if not _may_start_here(draft, run):
        return "ready"
    if not locks.queue_for_shared_lock(draft, run):
        return "waiting"
    if not (has_permit or run.allowed_at == draft.now):  # an attempt takes over the permit of its condition
        draft.afterwards(WaitForPermit())
        return "ready"
    if gate.must_ask(run, draft.job, draft.now):
        conditions.ask(draft, run)
    else:
        _start(draft, run)
    return "started"


def start_cleanup(draft: Draft, run: Run) -> float:
    """Starts a clean-up that is owed. It needs no permit, and no gate holds it. Returns when to wake the job."""
    process = draft.moment.process
    if process.machine and run.node != process.node:
        if run.due_at and run.due_at > draft.now:
            return run.due_at
        runs.judge_attempt(draft, run, cleanups.give_up(draft, run, reasons.NodeGone(run.node or "")))
    elif draft.job.cleanup is None:
        runs.judge_attempt(draft, run, cleanups.give_up(draft, run, _NO_CLEANUP))
    else:
        run.owner, run.due_at = process.owner, None
        draft.afterwards(Start(run))
    return inf


def _passes_gate(draft: Draft, run: Run) -> bool:
    """Acts on what the gate says, and returns whether the run is due and free to go."""
    if draft.state.done_ahead and moves.skip_if_done(draft, run):
        return False
    hold = holds.on_start(draft, run)
    is_due = run.due_at is None or run.due_at <= draft.now
    reason = hold.reason if hold else None
    if hold and hold.until == inf and isinstance(reason, reasons.EarlierStep | reasons.ValuesRefused):
        _hold_back(draft, run, reason)
        return False
    if is_due and run.behaviour.counts and (reason is None or isinstance(reason, reasons.EarlierStep)):
        ledger.note_due(draft)  # the other holds are the operator's choice, and excuse the wait
    if hold and isinstance(reason, reasons.NeedUnmet) and is_due and locks.holds_own_lock(draft, run):
        conditions.wait_for_needs(draft, run, reason, hold.until)
        return False
    gives_way = run.rerun and not locks.holds_own_lock(draft, run)
    if gives_way or hold:
        locks.leave_shared_lock(draft, run)  # or holding one job would stop all that share its lock
        return False
    if run.wait:
        conditions.note_needs_met(draft, run)
    return is_due


def _start(draft: Draft, run: Run) -> None:
    wanted = tuple(inputs.of_run(run, draft.before))
    runs.begin_attempt(draft, run)
    if run.is_cleaning_up and draft.job.cleanup is None:  # the operator has taken it out, so nothing is left to do
        runs.judge_attempt(draft, run, runs.ended_now(draft, run, Attempt("success")))
        return
    run.owner = draft.moment.process.owner
    if run.step is None:
        run.owes_cleanup = int(draft.job.cleanup is not None)
        run.could_harm_twice = int(retry.could_harm_twice(draft.job))
        ledger.note_unfinished(draft, run, None)  # the action may now spoil what it had done
    normal_sizes = None if run.chosen else draft.state.file_sizes
    draft.afterwards(Start(run, run.step.file_sizes if run.step else normal_sizes, wanted))


def _hold_back(draft: Draft, run: Run, why: reasons.EarlierStep | reasons.ValuesRefused) -> None:
    results: dict[str, Literal["cancelled", "missed"]] = {"cancelled": "cancelled", "no_try": "missed"}
    reason = (
        reasons.HeldBack(why.job, results.get(why.problem, "failed")) if isinstance(why, reasons.EarlierStep) else why
    )
    if run.attempt:
        runs.end(draft, run, "failed", reason)
    else:
        slots.give_up_waiting(draft, run, "skipped", reason)


def _is_due(draft: Draft, run: Run) -> bool:
    if run.due_at is not None and run.due_at > draft.now:
        return False
    return not holds.on_start(draft, run)


def _may_start_here(draft: Draft, run: Run) -> bool:
    job, process = draft.job, draft.moment.process
    if job.watched or (run.behaviour.obeys_holds and not job.enabled):
        return False
    if run.owner or not process.daemon:
        return run.owner == process.owner
    if not process.machine:
        return True
    if pinned := locks.pinned_node(job, run):
        return pinned == process.node
    return not job.nodes or process.node in job.nodes
