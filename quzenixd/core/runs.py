"""A run's life: waiting, an attempt, perhaps a wait and another, and an end."""

from collections.abc import Collection
from typing import Literal

from quzenixd.core import alert_text, incidents, retry
from quzenixd.core.records import Attempt, Run
from quzenixd.core.slots import leave_lock, settle_pause
from quzenixd.core.step import Step

RECENT_RUNS = 20
RECENT_LETTERS = {"s": "succeeded", "r": "succeeded on a retry", "f": "failed", "c": "cancelled"}
_BUDGET_SLACK_SECONDS = 1  # a retry that is due at the very end of its budget still starts


def review_retry(step: Step, run: Run) -> None:
    """A retry is judged again when its turn comes: a reload or downtime may have spoiled it."""
    settle_pause(step)
    if step.state.paused(step.now):
        if run.lock:  # or pausing one job would stop all that share its lock
            leave_lock(step, step.touch(run))
    elif _due(step, run) and run.budget_from is not None:
        elapsed = step.now - run.budget_from - _BUDGET_SLACK_SECONDS
        if reason := retry.why_exhausted(step.job, run.attempt, elapsed):
            end(step, run, "failed", reason)


def consider(step: Step, run: Run, places: int) -> None:
    """Start a waiting run if it is due, and the job's lock, any shared lock and `places` allow."""
    if not _due(step, run):
        return
    if run.trigger != "manual" and step.state.owed_since is None:
        step.state.owed_since = step.now  # not the slot: a run that catches up gets the whole grace to start
    if _blocked(step, run):
        return
    if not _may_start_here(step, run):
        step.ready = True
    elif _holds_shared_lock(step, run):
        if len(step.starts) >= places:
            step.ready = step.lacks_place = True
        else:
            begin(step, run)
            run.owner = step.here.owner
            step.starts.append(run)


def _may_start_here(step: Step, run: Run) -> bool:
    job, here = step.job, step.here
    if job.watched or not (job.enabled or run.trigger == "manual"):
        return False
    if run.owner or not here.daemon:
        return run.owner == here.owner
    if not here.machine:
        return True
    if step.state.schedule == "@reboot" and run.node:
        return run.node == here.node
    return not job.nodes or here.node in job.nodes


def _due(step: Step, run: Run) -> bool:
    held = run.trigger != "manual" and step.state.paused(step.now)
    return not held and (run.due_at is None or run.due_at <= step.now)


def _blocked(step: Step, run: Run) -> bool:
    """The job's own lock belongs to its oldest live run."""
    if step.job.overlap == "allow" or len(step.runs) == 1:
        return False
    live = step.live()
    return live[0] is not run or any(other.state == "running" for other in live)


def _holds_shared_lock(step: Step, run: Run) -> bool:
    name = step.job.lock
    if run.lock != name:
        leave_lock(step, step.touch(run))
        if name:
            turns = step.turns[name]
            turns.last += 1
            turns.first = turns.first or turns.last
            run.lock, run.ticket, run.node = name, turns.last, step.here.node
    return name is None or (run.ticket == step.turns[name].first and not step.turns[name].taken)


def leave_lock_if_stranded(step: Step, live_nodes: Collection[str], unattended: bool) -> None:
    """A run that only a node which is gone can go on with must not hold up the other jobs of its lock."""
    job = step.job
    may_move = job.enabled and step.state.schedule != "@reboot"
    taken_over = may_move and any(node in live_nodes for node in job.nodes or live_nodes)
    for run in step.live():
        stranded = unattended if run.state == "running" else not taken_over
        if run.lock and run.node not in live_nodes and stranded:
            leave_lock(step, step.touch(run))


def note_stuck(step: Step, claim: Run, what: str) -> None:
    if run := still_held(step, claim):
        incidents.stuck(step, run, what)


def begin(step: Step, run: Run) -> None:
    step.touch(run)
    run.state, run.attempt, run.node = "running", run.attempt + 1, step.here.node
    run.started_at, run.due_at, run.process, run.warned = step.now, None, None, 0
    if run.trigger != "manual":
        step.state.owed_since = None
        step.ping(step.job.ping_start_url if run.attempt == 1 else None)
    if run.attempt == 1:
        run.budget_from = step.now


def still_held(step: Step, claim: Run) -> Run | None:
    """The fence: a write about an attempt counts only while the run is as its writer knew it."""
    run = step.find(claim.id)
    held = run and (run.state, run.attempt, run.owner) == (claim.state, claim.attempt, claim.owner)
    return run if held else None


def note_process(step: Step, claim: Run, process: str) -> None:
    if run := still_held(step, claim):
        step.touch(run).process = process


def report(step: Step, claim: Run, attempt: Attempt) -> None:
    if run := still_held(step, claim):
        finish_attempt(step, run, attempt)


def finish_attempt(step: Step, run: Run, attempt: Attempt) -> None:
    attempt.number, attempt.node = run.attempt, run.node or ""
    step.attempts.append((step.touch(run), attempt))
    if step.job.lock and step.job.lock != run.lock:
        step.released.append(step.job.lock)
    run.warned = 0
    fields: dict[str, object] = {
        "job": run.job,
        "run_id": run.id,
        "attempt": attempt.number,
        "outcome": attempt.outcome,
        "duration": round(attempt.duration, 3),
    }
    if attempt.exit_code is not None:
        fields["exit_code"] = attempt.exit_code
    if attempt.status is not None:
        fields["status"] = attempt.status
    step.events.append(("info" if attempt.outcome == "success" else "warning", "attempt_finished", fields))
    if attempt.outcome == "success":
        end(step, run, "succeeded", None, attempt)
        return
    fields["cause"] = attempt.cause
    run.failure = alert_text.failure(run.failure, attempt, step.job.timezone)
    if run.cancelled_by or attempt.outcome == "cancelled":
        end(step, run, "cancelled", f"cancelled by {run.cancelled_by or 'an operator'}", attempt)
        return
    due_at = retry.next_start(step.job, attempt, step.here.luck())
    if reason := _why_final(step, run, attempt, due_at):
        end(step, run, "failed", reason, attempt)
    elif not step.state.active or step.job.watched:
        end(step, run, "cancelled", "the job was removed or disabled before its retry", attempt)
    else:
        run.state, run.due_at = "waiting", due_at
        run.owner = run.owner if run.trigger == "wrap" else None  # any daemon may go on from here
        fields["retry_in"] = round(max(due_at - attempt.finished_at, 0), 3)


def _why_final(step: Step, run: Run, attempt: Attempt, due_at: float) -> str | None:
    if run.trigger == "manual":
        return f"{attempt.cause}, and a run by hand makes one attempt"
    if run.trigger == "ping":
        return f"the job reported a failure ({attempt.cause})"
    if run.trigger == "wrap" and attempt.outcome == "interrupted":
        return "its wrap process was stopped or died"
    elapsed = due_at - (run.budget_from or due_at)
    exhausted = retry.why_exhausted(step.job, run.attempt, elapsed)
    return (retry.why_not_retryable(step.job, attempt) if step.job.idempotent else None) or exhausted


def abandon(step: Step, claim: Run) -> None:
    """The one process that could start this waiting run is gone."""
    if not (run := still_held(step, claim)):
        return
    if run.trigger == "retry":
        step.touch(run).owner = None
    else:
        end(step, run, "failed" if run.failure else "cancelled", "its process was stopped or died while it waited")


def end(
    step: Step,
    run: Run,
    result: Literal["succeeded", "failed", "cancelled"],
    reason: str | None,
    attempt: Attempt | None = None,
) -> None:
    state = step.state
    step.touch(run)
    run.state, run.reason, run.open, run.owner, run.due_at = result, reason, 0, None, None
    run.finished_at = attempt.finished_at if attempt else step.now
    leave_lock(step, run)
    fields: dict[str, object] = {"job": run.job, "run_id": run.id, "state": result, "attempts": run.attempt}
    if reason:
        fields["reason"] = reason
    step.events.append(("error" if result == "failed" else "info", "run_finished", fields))
    if run.trigger != "manual":
        state.owed_since = None if state.awaited is None else step.now
        letter = "r" if result == "succeeded" and run.attempt > 1 else result[0]
        state.recent, state.last_run_at = state.recent[1 - RECENT_RUNS :] + letter, run.finished_at
        state.last_duration = attempt.duration if attempt else None
        earlier_alerts = len(step.alerts)
        if state.active and result == "succeeded" and attempt:
            incidents.succeeded(step, run, attempt)
        elif state.active and result == "failed":
            incidents.failed(step, run)
        for alert in step.alerts[earlier_alerts:]:
            alert.run_id = run.id
    run.failure = None
