"""A run's life: an attempt, perhaps a wait and another, and an end."""

from typing import Literal

from msgspec.structs import replace

from quzenixd.core.calendar.schedule import MANUAL, Span
from quzenixd.core.model import reasons
from quzenixd.core.model.decision import PassLock, Ping
from quzenixd.core.model.domain_events import AttemptFinished, RunFinished
from quzenixd.core.model.job import Command, Job
from quzenixd.core.model.job_state import Unfinished
from quzenixd.core.model.reasons import Reason
from quzenixd.core.model.runs import Attempt, Cleanup, Failure, Run
from quzenixd.core.model.troubles import FailedAttempt
from quzenixd.core.policy import params, replaced_files, retry, rewritten_files, terminal
from quzenixd.core.rules import cleanups, counting, holds, incidents, ledger, locks
from quzenixd.core.rules.draft import Draft

Result = Literal["succeeded", "failed", "cancelled"]

_CLOCKS_MAY_DIFFER_SECONDS = 1
_RECENT_RUNS = 20
_ATTEMPTS_TOLD = 25
_OUTPUT_BYTES_KEPT = 4000
_NEVER_STARTED = ("spawn", "condition")


def check_duration(job: Job, attempt: Attempt) -> None:
    if job.min_duration_seconds and attempt.outcome == "success" and attempt.duration < job.min_duration_seconds:
        attempt.outcome, attempt.detail = "too_fast", reasons.TooFast(job.min_duration_seconds)
        retry.note_unknown_fate(job, attempt)


def check_sources(draft: Draft, run: Run, attempt: Attempt) -> None:
    """The gate has seen the files whole, but nothing holds their jobs back while a command reads them."""
    for source in draft.before.file_sources:
        is_waived = run.forced == 1 or 0 < run.forced <= source.steps_up
        may_pass = attempt.outcome == "success" or retry.can_be_accepted(attempt.detail)
        if may_pass and not is_waived and rewritten_files.was_rewritten(source, run, attempt):
            attempt.outcome, attempt.detail = "file", reasons.FileRewritten(source.job.name)


def begin_attempt(draft: Draft, run: Run) -> None:
    run.state = "running"
    run.attempt += 1
    run.node = draft.moment.process.node
    run.started_at = draft.now
    run.due_at = run.process = run.wait = run.allowed_at = None
    run.ignores_windows = 0
    run.asleep = 0
    if draft.job.params:
        note_values(draft, run)
    if draft.state.skips and run.behaviour.counts:
        ledger.end_skips(draft)
    if run.budget_from is None:
        run.budget_from = draft.now
    else:
        run.budget_from += holds.seconds_in_windows(draft, run)
    if run.behaviour.counts:
        ledger.note_start(draft, run)
        if run.attempt == 1 and draft.job.ping_start_url:
            draft.afterwards(Ping(draft.job.ping_start_url))


def note_values(draft: Draft, run: Run) -> None:
    """A run keeps the values that it began with, whatever a reload does to the defaults. So does a failed slot, for
    as long as it keeps its key.
    """
    of_the_slot = draft.state.failed_params if run.key == draft.state.failed_key else None
    run.params = params.with_defaults(draft.job.params, run.params or run.chosen or of_the_slot) or None


def ended_now(draft: Draft, run: Run, attempt: Attempt) -> Attempt:
    """Gives an attempt that nobody has timed the times of the record."""
    attempt.started_at = min(run.started_at or draft.now, draft.now)
    attempt.finished_at = draft.now
    attempt.duration = attempt.finished_at - attempt.started_at
    return attempt


def cut_off(draft: Draft, run: Run, attempt: Attempt) -> Attempt:
    """Ends an attempt whose result nobody has seen. The run knows what it had started, even if the config does not."""
    if run.step is None and (run.could_harm_twice or retry.could_harm_twice(draft.job)):
        attempt.detail = reasons.MaybeDone(attempt.cause)
    return ended_now(draft, run, attempt)


def record_attempt(draft: Draft, run: Run, attempt: Attempt, retry_in: float | None = None) -> None:
    attempt.number = run.attempt
    attempt.node = run.node or ""
    run.warned = 0
    late = None
    if run.attempt == 1 and run.behaviour.claims_slot:
        late = run.lateness(attempt.started_at)
    counting.count_usage(draft, run, attempt)
    draft.report(AttemptFinished(run.id, attempt, retry_in, late))
    if draft.job.lock and draft.job.lock != run.lock:  # a reload gave it this one meanwhile
        draft.afterwards(PassLock(draft.job.lock))


def finish_attempt(draft: Draft, run: Run, attempt: Attempt) -> None:
    """Takes the result of what the run had started. The attempt has ended only once its clean-up has."""
    if run.owes_cleanup or run.is_cleaning_up:
        with_cleanup = cleanups.add_to(draft, run, attempt)
        if with_cleanup is None:
            return
        attempt = with_cleanup
    judge_attempt(draft, run, attempt)


def judge_attempt(draft: Draft, run: Run, attempt: Attempt) -> None:
    run.owes_cleanup = 0
    if (ahead := attempt.finished_at - draft.now) > _CLOCKS_MAY_DIFFER_SECONDS:  # the clock has been corrected since
        attempt.started_at -= ahead
        attempt.finished_at = draft.now
    cleanup_failure = attempt.cleanup.failure if attempt.cleanup else None
    unfinished = None
    if retry.can_be_accepted(attempt.detail) or (cleanup_failure and attempt.outcome == "success"):
        unfinished = Unfinished(run.node, attempt.outcome == "file", bool(cleanup_failure), attempt.files)
    if attempt.outcome == "success":  # the work is done, whatever its clean-up did
        _note_work_done(draft, run, attempt)
    if run.step is None and attempt.outcome not in _NEVER_STARTED:
        _forget_spoilt_files(draft, run, attempt)
    if cleanup_failure and (attempt.outcome == "success" or cleanups.went_with_its_node(attempt)):
        attempt.outcome, attempt.detail = "cleanup", reasons.CleanupFailed(cleanup_failure)

    if attempt.outcome == "success":
        record_attempt(draft, run, attempt)
        end(draft, run, "succeeded", None, attempt)
        return
    _fail_attempt(draft, run, attempt)
    if unfinished:
        ledger.note_unfinished(draft, run, unfinished)


def _note_work_done(draft: Draft, run: Run, attempt: Attempt) -> None:
    if attempt.files:
        ledger.note_file_sizes(draft, run, attempt.files)
    if run.behaviour.counts and run.step is None:
        incidents.note_warning(draft, run, attempt)
        incidents.tell_output(draft, run, attempt)


def _forget_spoilt_files(draft: Draft, run: Run, attempt: Attempt) -> None:
    """Any attempt, even one by hand, may have left half a file, or the wrong one, in place of the judged one."""
    judged = [other.scheduled_at for other in draft.live() if other.failure]
    if draft.state.unfinished and draft.state.failed_slot is not None:
        judged.append(draft.state.failed_slot)
    is_wrong = run.chosen or any(replaced_files.takes_the_place_of(draft.job, run, slot) for slot in judged)
    if attempt.outcome == "success" and not is_wrong:
        return
    unfinished, action = draft.state.unfinished, draft.job.action
    if unfinished and not unfinished.file and isinstance(action, Command) and action.expect_file:
        draft.state.unfinished = None  # a clean-up alone would not bring the good file back
    if retry.can_be_accepted(attempt.detail) and not is_wrong:
        return  # the file is whole, so a person may still accept it
    if unfinished and unfinished.file:
        draft.state.unfinished = None
    for other in draft.live():
        if other is not run and other.failure and isinstance(other.failure.cause, reasons.BadFile):
            other.failure = replace(other.failure, is_file_spoilt=True)


def _fail_attempt(draft: Draft, run: Run, attempt: Attempt) -> None:
    attempt.number = run.attempt
    run.failure = _failure(run.failure, attempt)
    due_at = retry.next_start(draft.job, attempt, draft.luck())
    if ending := _why_not_again(draft, run, attempt, due_at):
        record_attempt(draft, run, attempt)
        end(draft, run, *ending, attempt)
        return
    record_attempt(draft, run, attempt, retry_in=max(due_at - attempt.finished_at, 0))
    run.state = "waiting"
    run.due_at = due_at
    if not run.behaviour.tied_to_process:
        run.owner = None  # any daemon may go on from here


def end(draft: Draft, run: Run, result: Result, reason: Reason | None, attempt: Attempt | None = None) -> None:
    """Ends the run. `attempt` is the one that ends it, if one does."""
    draft.stop_question(run)
    run.state = result
    run.reason = reason
    run.open = 0
    run.owner = run.due_at = run.wait = None
    if run.step and (run.is_asking or run.step.attempt):
        run.step = None
    run.finished_at = attempt.finished_at if attempt else draft.now
    locks.leave_shared_lock(draft, run)
    counting.count_run(draft, run, attempt)
    draft.report(RunFinished(run.id, result, run.attempt, reason))
    if reason:
        ledger.note_no_success(draft, run, Span.of(run.scheduled_at), reason)
    else:
        ledger.note_success(draft, run)
    if run.behaviour.counts:
        if not _is_outdated(draft, run):
            _count(draft, run, attempt)
    elif result == "failed" and (run.trigger == "cleanup" or (run.chosen and run.trigger != "manual")):
        incidents.tell_once(draft, run, "chosen_values" if run.chosen else "left_cleanup")
    elif draft.job.slots.text == MANUAL and run.trigger != "cleanup" and not run.chosen:  # it has no other runs to show
        _note_as_latest(draft, run, attempt)
    run.failure = None


def end_without_process(draft: Draft, run: Run) -> None:
    end(draft, run, "failed" if run.failure else "cancelled", reasons.ProcessGone())


def _is_outdated(draft: Draft, run: Run) -> bool:
    """A clean-up that has waited for its node says nothing of a later slot that was not done meanwhile."""
    is_late = (draft.state.failed_slot or 0) > run.scheduled_at
    return is_late and run.only_finishes and run.state == "succeeded"


def _note_as_latest(draft: Draft, run: Run, attempt: Attempt | None) -> None:
    state = draft.state
    retried = run.state == "succeeded" and run.attempt > 1
    state.recent = state.recent[1 - _RECENT_RUNS :] + ("r" if retried else run.state[0])
    state.last_run_at = run.finished_at
    state.last_duration = attempt.duration if attempt else None
    if run.state == "succeeded":
        state.last_success_at = run.finished_at
        state.last_success_digest = draft.job.digest


def _count(draft: Draft, run: Run, attempt: Attempt | None) -> None:
    state = draft.state
    if state.awaited is None:
        ledger.nothing_is_due(draft)
    else:
        ledger.note_due_anew(draft)
    _note_as_latest(draft, run, attempt)
    if run.state == "succeeded":
        state.failures = 0
        if attempt and state.active:
            incidents.run_succeeded(draft, run, attempt)
    elif run.state == "failed":
        state.failures += 1
        incidents.run_failed(draft, run)


def _failure(earlier: Failure | None, attempt: Attempt) -> Failure:
    attempts = earlier.attempts if earlier else ()
    cleanup = attempt.cleanup or Cleanup()
    second_cause = None if attempt.outcome == "cleanup" else cleanup.failure
    attempts += (FailedAttempt(attempt.number, attempt.started_at, attempt.duration, attempt.cause, second_cause),)
    shown = terminal.shown(cleanup.output if attempt.outcome == "cleanup" else attempt.output.decode(errors="replace"))
    output = shown.rstrip().encode()[-_OUTPUT_BYTES_KEPT:].decode(errors="replace")
    told = attempts[-_ATTEMPTS_TOLD:]
    output_bytes = 0 if attempt.outcome == "cleanup" else attempt.output_bytes or 0
    return Failure(
        attempt.finished_at, attempt.cause, told, output, output_bytes, knows_fate=True, file_sizes=attempt.files
    )


def _why_not_again(draft: Draft, run: Run, attempt: Attempt, due_at: float) -> tuple[Result, Reason] | None:
    job, behaviour = draft.job, run.behaviour
    is_cancelled = run.cancelled_by or attempt.outcome == "cancelled"
    left_unclean = attempt.cleanup and attempt.cleanup.failure not in (None, reasons.Cancelled())
    if left_unclean and (is_cancelled or attempt.outcome == "cleanup"):  # a cancel excuses the work, not what it leaves
        return "failed", reasons.NotCleanedUp()
    if is_cancelled:
        return "cancelled", reasons.Cancelled(run.cancelled_by)
    if not behaviour.retries or run.step:
        return "failed", reasons.SingleAttempt(attempt.cause, reported=behaviour.runs_elsewhere)
    if behaviour.tied_to_process and attempt.outcome == "interrupted":
        return "failed", reasons.ProcessGone()
    if job.idempotent is not False and (not_retried := retry.why_not_retryable(job, attempt)):
        return "failed", not_retried
    if exhausted := retry.why_exhausted(job, run.attempt, due_at - (run.budget_from or due_at)):
        return "failed", exhausted
    if unsafe := retry.why_not_sent_again(job, attempt.cause):
        return "failed", unsafe
    if job.watched:
        return "cancelled", reasons.KindChanged(watched=True)
    if not draft.state.active:
        return "failed", reasons.Removed()
    return None
