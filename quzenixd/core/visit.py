"""Brings a job up to the present, and says when it needs the next look."""

from math import inf

from quzenixd.core import incidents, runs, slots, watched
from quzenixd.core.step import Step


def visit(step: Step, places: int, *, tending: bool) -> float | None:
    """Returns the time of the next visit. Only the process `tending` a job claims its slots and alerts."""
    state, now = step.state, step.now
    tending = tending and bool(state.active)
    for run in step.runs:  # first, or a slot would be skipped behind a run that then gives up
        if run.state == "waiting" and run.attempt:
            runs.review_retry(step, run)
        elif run.state == "waiting" and tending:
            slots.miss_if_spoiled(step, run)
    wake_at = _settle_slots(step) if tending else inf
    for run in step.runs:
        if run.state == "waiting":
            runs.consider(step, run, places)
            if run.due_at and run.due_at > now:
                wake_at = min(wake_at, run.due_at)
    if pause := state.paused(now):
        wake_at = min(wake_at, pause.until)
    if state.incident:
        incidents.restate(step, state.incident)
    if tending:
        if (deadline := incidents.next_deadline(step)) <= now:
            incidents.review(step)
            deadline = incidents.next_deadline(step)
        wake_at = min(wake_at, deadline)
    next_visit = None if wake_at == inf else wake_at
    # The stored time is what other processes go by: in the past, it invites them to do what this one cannot.
    state.wake_at = 0 if step.ready or (state.active and not tending) else next_visit
    return next_visit


def _settle_slots(step: Step) -> float:
    """Returns when there will be more to settle."""
    state = step.state
    if step.job.watched:
        watched.expect(step)
        return min(state.slots.next_after(state.cursor) or inf, watched.give_up_at(step))
    schedule = state.slots
    coming = schedule.next_after(state.cursor) or inf
    if coming > step.now and not state.pauses:
        return coming
    slots.claim(step, step.job.catch_up_seconds)
    return schedule.next_after(state.cursor) or inf
