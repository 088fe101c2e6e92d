"""Brings a job up to the present, and says when it needs the next look."""

from quzenixd.core import incidents, runs, slots, watched
from quzenixd.core.step import Step


def visit(step: Step, places: int, *, tending: bool) -> float | None:
    """Returns the time of the next visit. Only the process `tending` a job claims its slots and alerts."""
    state, now = step.state, step.now
    tending = tending and bool(state.active)
    if tending and step.job.watched:
        watched.expect(step)
    elif tending:
        slots.claim(step, step.job.catch_up_seconds)
    runs.start_ready(step, places)
    times = [run.due_at for run in step.runs]
    if state.pause:
        times.append(state.pause.until)
    if tending:
        incidents.review(step)
        times += incidents.deadlines(step)
        times.append(state.slots.next_after(state.cursor))
        if state.awaited is not None:
            times.append(state.awaited + step.job.grace_seconds)
    wake_at = min([time for time in times if time is not None and time > now], default=None)
    # The stored time is what other processes go by: in the past, it invites them to do what this one cannot.
    state.wake_at = 0 if step.ready or (state.active and not tending) else wake_at
    return wake_at
