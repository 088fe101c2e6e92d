"""Jobs that run elsewhere and report by ping."""

from math import inf

from quzenixd.core.calendar.schedule import INSTANT, MANUAL, Span
from quzenixd.core.model.events import EndPinged, StartPinged
from quzenixd.core.model.job import SIDE_BY_SIDE
from quzenixd.core.model.job_state import JobState
from quzenixd.core.model.reasons import Interrupted, NoPing, SingleAttempt, TooFast
from quzenixd.core.model.runs import Attempt, Run
from quzenixd.core.rules import deadlines, ledger, locks, runs, slots
from quzenixd.core.rules.draft import Draft

_EARLY_SECONDS = 60  # the other machine's clock may be ahead of ours
_LONGEST_LOOK_BACK_SECONDS = 40 * 86400  # for a slot outside the windows, after downtime
_REPEAT_SECONDS = 10  # a second start this soon is the client trying again
_RID_SECONDS = 1800  # longer than clients go on trying. After that a `rid` may name a new run


def on_start(draft: Draft, event: StartPinged) -> None:
    """Runs that have a `rid` are told apart by it, and so may overlap."""
    running = draft.live()
    if _is_repeated(draft, running, event.rid) or _lately_ended(draft, event.rid):
        return
    most = SIDE_BY_SIDE if event.rid else draft.job.most_at_once
    for run in running:
        crowded_out = len(running) >= most and run is running[0]
        if run.warned or crowded_out:
            attempt = runs.ended_now(draft, run, Attempt("interrupted", detail=Interrupted("new_start")))
            runs.finish_attempt(draft, run, attempt)
    _begin(draft).key = event.rid


def on_end(draft: Draft, event: EndPinged) -> None:
    running = draft.live()
    matching = [run for run in running if run.key == event.rid]
    # Another result is news, whatever its `rid`: a failure must not hide behind a success.
    if not matching and any(_has_heard(run, event) for run in _lately_ended(draft, event.rid)):
        return
    matching = matching or [run for run in running if event.rid is None or run.key is None]
    run = matching[-1] if matching else _begin(draft)
    run.key = run.key or event.rid
    attempt = Attempt("success" if event.exit_code == 0 else "exit_code", event.exit_code, output=event.output)
    attempt.output_offset = event.left_out
    attempt.output_bytes = event.left_out + len(event.output)
    runs.ended_now(draft, run, attempt)
    if matching:  # without a start ping, its duration is not known
        runs.check_duration(draft.job, attempt)
    runs.finish_attempt(draft, run, attempt)


def expect(draft: Draft) -> None:
    """Awaits a ping for the newest slot, and records the slots that had none."""
    state = draft.state
    ledger.leave_out_downtime(draft)
    slots.settle_holds(draft)
    if state.awaited is not None and not state.pauses:
        ledger.note_due(draft)
    span = slots.take(draft, draft.now)
    newest = span and slots.newest_outside_windows(draft, span, span.last - _LONGEST_LOOK_BACK_SECONDS)
    if newest or give_up_at(draft) <= draft.now:
        give_up(draft)
    if span is None:
        return
    if newest is None:
        slots.miss(draft, span)
        return

    running = draft.live()
    if running and not running[0].warned:
        slots.pass_over(draft, span, "skipped", locks.busy_with(running[0]))
        return

    slots.miss_between(draft, span.first, newest - INSTANT)
    slots.miss_between(draft, newest + 2 * INSTANT, span.last)
    state.awaited = newest
    ledger.note_due(draft)  # the grace counts from when a ping could have been heard


def give_up_at(draft: Draft) -> float:
    """Returns when the awaited ping is given up. `expect` must have noted it as due."""
    state = draft.state
    if state.awaited is None or state.pauses:
        return inf
    return max(state.awaited + draft.job.grace_seconds, deadlines.to_start(draft))


def give_up(draft: Draft) -> None:
    """Records the slot whose ping is awaited as missed, if there is one."""
    if draft.state.awaited is not None:
        slots.pass_over(draft, Span.of(draft.state.awaited), "missed", NoPing())
        draft.state.awaited = None


def _is_repeated(draft: Draft, running: list[Run], rid: str | None) -> bool:
    if rid:
        return any(run.key == rid for run in running)
    if not running or draft.job.overlap == "allow":
        return False
    return draft.now - (running[-1].started_at or 0) < _REPEAT_SECONDS


def _lately_ended(draft: Draft, rid: str | None) -> list[Run]:
    """Returns the recent runs of that `rid`, since a client may send its ping again, and a start can arrive late."""
    if rid is None:
        return []
    ended = (run for run in (*draft.before.ended_runs, *draft.runs) if run.key == rid and not run.live)
    return [run for run in ended if abs(draft.now - (run.finished_at or 0)) < _RID_SECONDS]


def _has_heard(run: Run, event: EndPinged) -> bool:
    """Returns whether this ended run knows what the ping says. It may have failed a success as too fast."""
    if event.exit_code != 0:
        return run.state == "failed"
    return run.state == "succeeded" or (isinstance(run.reason, SingleAttempt) and isinstance(run.reason.cause, TooFast))


def _lacks_a_success(state: JobState) -> bool:
    """Returns whether the latest slot has had only failures or silence, so that a success now is its first."""
    if not (state.failures or state.owed_since) or state.slots.next_after(state.cursor - INSTANT) != state.cursor:
        return False
    return (state.last_success_at or 0) < state.cursor - _EARLY_SECONDS


def _begin(draft: Draft) -> Run:
    expect(draft)
    state = draft.state
    slot = state.awaited
    state.awaited = None
    if slot is None and not state.pauses:
        coming = state.slots.next_after(state.cursor) or inf
        is_near, windows = coming - draft.now <= min(_EARLY_SECONDS, draft.job.grace_seconds), draft.job.windows
        if is_near and not (windows and windows.at(coming)):
            slot = state.cursor = coming
    run = draft.add_run("ping", slot or draft.now)
    run.extra = int(slot is None and state.schedule != MANUAL and not _lacks_a_success(state))
    runs.begin_attempt(draft, run)
    return run
