"""What a wrong clock, or a database restored from a copy, does to a job's stored state."""

from msgspec.structs import replace

from quzenixd.core.calendar.schedule import Span
from quzenixd.core.model import totals
from quzenixd.core.model.events import AttemptsCutOff, ClockCorrected, DatabaseRestored, HeldAttempt
from quzenixd.core.model.job_state import FOREVER
from quzenixd.core.model.reasons import Interrupted, Restored
from quzenixd.core.model.runs import Attempt, Run
from quzenixd.core.policy import file_writers
from quzenixd.core.rules import cleanups, ledger, reruns, runs, slots, watched
from quzenixd.core.rules.draft import Draft

_CANCELLER = "the restore of the database"


def on_clock_corrected(draft: Draft, event: ClockCorrected) -> None:
    """Each instant that was written by the wrong clock keeps its distance from now."""
    state, now = draft.state, draft.now
    shift = event.set_back_by if state.updated_at > now else 0

    def past(instant: float) -> float:
        return instant if instant <= now else min(instant - shift, now)

    def not_after_now(instant: float | None) -> float | None:
        return None if instant is None else past(instant)

    def shifted(instant: float) -> float:
        return instant if instant == FOREVER else instant - shift

    state.era += 1
    state.done_ahead = tuple((slot, was) for slot, was in state.done_ahead if slot > state.cursor)
    state.cursor = min(state.cursor, now)
    ledger.correct_clock(draft, past)
    state.awaited = not_after_now(state.awaited)
    state.backlog_until = state.lost_since = state.lost_at = None
    if today := totals.running_day(state):
        state.today = totals.as_text(replace(today, day=min(today.day, totals.day_of(now))))
    state.last_run_at = not_after_now(state.last_run_at)
    state.last_success_at = not_after_now(state.last_success_at)
    state.recovered_at = not_after_now(state.recovered_at)
    state.pauses = tuple(replace(each, since=past(each.since), until=shifted(each.until)) for each in state.pauses)
    state.updated_at = now
    state.wake_at = 0
    if incident := state.incident:
        state.incident = replace(
            incident,
            since=past(incident.since),
            cause_since=past(incident.cause_since),
            told_at=past(incident.told_at),
            troubled_at=past(incident.troubled_at),
            acked_until=shifted(incident.acked_until),
        )
    for run in draft.runs:
        run.open = int(run.live)
        run.started_at = not_after_now(run.started_at)
        run.due_at = run.due_at and shifted(run.due_at)
        run.budget_from = run.budget_from and shifted(run.budget_from)
        if run.wait:
            run.wait = replace(run.wait, since=not_after_now(run.wait.since), ask_at=0)
        if run.failure:
            run.failure = replace(run.failure, at=past(run.failure.at))


def on_database_restored(draft: Draft, event: DatabaseRestored) -> None:
    """Starts no old work, since whatever the restored copy has not seen may have run."""
    state, process = draft.state, draft.moment.process
    held = [_put_on_record(draft, each) for each in event.held]
    for run in draft.live():
        if run not in held:
            _cancel(draft, run)
    watched.give_up(draft)
    slots.settle_holds(draft)
    if state.active and (gap := slots.take(draft, draft.now)):
        slots.pass_over(draft, gap, "missed", Restored())
    if state.boots and state.boots.get(process.machine, process.boot_id) != process.boot_id:
        state.boots = state.boots | {process.machine: process.boot_id}
        slots.pass_over(draft, Span.of(slots.take_now(draft)), "missed", Restored())
    reruns.end_series(draft, "cancelled")
    ledger.forget(draft)
    if file_writers.named_files(draft.job):
        state.unfinished = None  # the file may have changed, so `retry` has to write it again
    state.backlog_until = state.root_run = None
    state.wake_at = 0


def on_attempts_cut_off(draft: Draft, event: AttemptsCutOff) -> None:
    """The job's other runs are left alone, since they may have begun after the repair."""
    for attempt in event.attempts:
        _cancel(draft, _put_on_record(draft, replace(attempt, seq=0)))  # another run may have its `seq` by now
    if event.cleanups:
        draft.state.left_cleanups += event.cleanups
        cleanups.make_up(draft)
        draft.state.wake_at = 0


def _cancel(draft: Draft, run: Run) -> None:
    attempt = None
    if run.state == "running":
        attempt = runs.cut_off(draft, run, Attempt("interrupted", detail=Interrupted("restore")))
        runs.record_attempt(draft, run, attempt)
    runs.end(draft, run, "cancelled", Restored(), attempt)


def _put_on_record(draft: Draft, held: HeldAttempt) -> Run:
    """Records a held command, so that a daemon adopts and cancels it: with its grace, and with no run beside it."""
    run = next((run for run in draft.live() if run.id == held.run_id), None)
    if run is None:
        run = draft.add_run("found", held.started_at)
        run.id, run.seq = held.run_id, held.seq
    run.state, run.attempt, run.owner, run.due_at = "running", held.number, held.owner, None
    run.node, run.started_at = draft.moment.process.node, held.started_at
    run.cancelled_by = _CANCELLER
    return run
