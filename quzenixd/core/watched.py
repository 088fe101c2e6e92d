"""Jobs that run elsewhere and report by ping."""

from math import inf

from quzenixd.core import incidents, runs, slots
from quzenixd.core.job import SIDE_BY_SIDE
from quzenixd.core.records import Attempt, Run
from quzenixd.core.schedule import Span
from quzenixd.core.step import Step

_EARLY_SECONDS = 60  # the other machine's clock may be ahead of ours
_REPEAT_SECONDS = 10  # a second start this soon is the client trying again


def expect(step: Step) -> None:
    """Await a ping for the newest slot, and record the slots that had none."""
    state = step.state
    _leave_out_downtime(step)
    if state.pauses:
        give_up(step)
    slots.settle_pause(step)
    span = slots.take(step, step.now)
    if span or give_up_at(step) <= step.now:
        give_up(step)
    if span is None:
        return
    if (running := step.live()) and not running[0].warned:
        slots.pass_over(step, span, "skipped", slots.busy_reason(step, running[0]))
        return
    slots.miss_all_but_newest(step, span)
    state.awaited = span.last
    if state.owed_since is None:
        state.owed_since = step.now  # the grace counts from when a ping could have been heard


def _leave_out_downtime(step: Step) -> None:
    """No ping could be heard then, so that time is not held against the job."""
    state, downtime = step.state, step.here.downtime
    if downtime and state.owed_since is not None and state.owed_since <= state.updated_at < downtime.until <= step.now:
        state.owed_since = min(state.owed_since + downtime.until - downtime.since, downtime.until)


def give_up_at(step: Step) -> float:
    state = step.state
    if state.awaited is None:
        return inf
    if state.owed_since is None:
        return state.awaited + step.job.grace_seconds
    return max(state.awaited + step.job.grace_seconds, incidents.overdue_at(step))


def give_up(step: Step) -> None:
    """On the ping that is awaited, if one is."""
    slot, step.state.awaited = step.state.awaited, None
    if slot is not None:
        slots.pass_over(step, Span(1, slot, slot), "missed", "no ping came")


def started(step: Step, rid: str | None) -> None:
    """`rid` is the client's name for its run. Runs that have one are told apart by it, and may overlap."""
    running = step.live()
    if rid and any(run.key == rid for run in running):
        return
    just_started = running and step.now - (running[-1].started_at or 0) < _REPEAT_SECONDS
    if just_started and not rid and step.job.overlap != "allow":
        return
    crowded = len(running) >= (SIDE_BY_SIDE if rid else step.job.most_at_once)
    for run in running:
        if run.warned or (crowded and run is running[0]):
            _finish(step, run, Attempt("interrupted", detail="it started again without having reported an end"))
    _begin(step).key = rid


def ended(step: Step, rid: str | None, exit_code: int | None, output: bytes) -> None:
    """`exit_code` is None for a failure that gave none."""
    running = step.live()
    matching = [run for run in running if run.key == rid] or [run for run in running if None in (rid, run.key)]
    run = matching[-1] if matching else _begin(step)
    run.key = run.key or rid
    attempt = Attempt("success" if exit_code == 0 else "exit_code", exit_code, output=output)
    attempt.detail = "a ping to /fail" if exit_code is None else None
    _finish(step, run, attempt)


def _begin(step: Step) -> Run:
    expect(step)
    state = step.state
    slot, state.awaited = state.awaited, None
    coming = state.slots.next_after(state.cursor)
    early = coming is not None and coming - step.now <= min(_EARLY_SECONDS, step.job.grace_seconds)
    if slot is None and coming and early and not state.pauses:
        slot = state.cursor = coming
    run = step.record("ping", slot or step.now)
    runs.begin(step, run)
    return run


def _finish(step: Step, run: Run, attempt: Attempt) -> None:
    attempt.started_at, attempt.finished_at = run.started_at or step.now, step.now
    attempt.duration = max(attempt.finished_at - attempt.started_at, 0)
    runs.finish_attempt(step, run, attempt)
