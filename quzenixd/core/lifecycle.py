"""What a start, a reload or a correction of the clock does to a job's stored state."""

from dataclasses import replace

from quzenixd.core import runs, slots, watched
from quzenixd.core.records import FOREVER, Attempt
from quzenixd.core.schedule import Span
from quzenixd.core.step import Step

WRONG_CLOCK_SECONDS = 3 * 3600
RESTORED = "the database was restored from a copy, which does not know what has run since"


def adopt(step: Step) -> None:
    """Make the stored schedule this config's. A new or changed one counts from now."""
    state, job = step.state, step.job
    schedule = (job.slots.text, job.timezone.key)
    if job.fault and not job.slots.text:  # out of reach, so the stored slots go on, and each fails aloud
        schedule = (state.schedule, state.timezone)
    if state.awaited is not None and not job.watched:
        watched.give_up(step)
        state.owed_since = None
    if not state.active or (state.schedule, state.timezone) != schedule:
        if state.active:
            _close_schedule(step, run_if_on_time=not job.watched)
        state.schedule, state.timezone = schedule
        state.cursor = max(state.cursor, step.now)
    step.adopted = state.digest != job.digest
    state.active, state.wrapped, state.digest, state.grace_seconds = 1, 0, job.digest, job.grace_seconds
    for run in step.live():
        if job.watched and run.state == "waiting":
            runs.end(step, run, "cancelled", "the job became a watched one")
        elif not job.watched and run.trigger == "ping":
            runs.end(step, run, "cancelled", "the job is no longer a watched one")
    if state.schedule == "@reboot":
        _note_boot(step)
    else:
        state.boots = None


def retire(step: Step) -> None:
    """The job is removed or disabled everywhere. An attempt in flight finishes, and the history stays."""
    state = step.state
    if state.active:
        _close_schedule(step, run_if_on_time=False)
    state.active, state.boots = 0, None
    for run in step.live():
        if run.state == "waiting" or run.trigger == "ping":
            runs.end(step, run, "cancelled", "the job was removed or disabled")
        elif run.warned:
            step.touch(run).warned = 0  # its incident closes here, so if the job comes back it is judged anew
    if state.incident:
        step.log("info", "incident_closed", incident=state.incident.id, reason="the job was removed or disabled")
        state.incident = None


def _close_schedule(step: Step, *, run_if_on_time: bool) -> None:
    state = step.state
    watched.give_up(step)
    slots.settle_pause(step)
    if run_if_on_time:
        slots.claim(step, catch_up_seconds=0)
    elif span := slots.take(step, step.now):
        slots.pass_over(step, span, "missed", slots.NOT_RUNNING)
    state.owed_since = None


def _note_boot(step: Step) -> None:
    state, here = step.state, step.here
    if here.machine and step.job.nodes and here.node not in step.job.nodes:
        return
    boots = state.boots or {}
    state.boots = boots | {here.machine: here.boot_id}
    if boots.get(here.machine, here.boot_id) == here.boot_id:
        return
    state.cursor = slot = max(step.now, state.cursor + 0.001)
    if pause := state.paused(step.now):
        slots.pass_over(step, Span(1, slot, slot), "skipped", slots.paused_reason(pause))
    else:
        step.record("schedule", slot).node = here.node


def restore(step: Step) -> bool:
    """The database is a copy, so whatever it has not seen may have run. Returns whether the job loses anything."""
    state, live = step.state, step.live()
    for run in live:
        if run.state == "running":
            run.cancelled_by = "a restore of the database"
            runs.finish_attempt(step, run, interrupted(run.started_at, step.now, RESTORED))
        else:
            runs.end(step, run, "cancelled", RESTORED)
    watched.give_up(step)
    slots.settle_pause(step)
    gap = slots.take(step, step.now) if state.active else None
    if state.boots and state.boots.get(step.here.machine, step.here.boot_id) != step.here.boot_id:
        state.boots = state.boots | {step.here.machine: step.here.boot_id}
        state.cursor = slot = max(step.now, state.cursor + 0.001)
        gap = Span(1, slot, slot)
    if gap:
        slots.pass_over(step, gap, "missed", RESTORED)
    state.owed_since, state.wake_at = None, 0
    return bool(live or gap)


def interrupted(started_at: float | None, now: float, why: str) -> Attempt:
    started_at = min(started_at or now, now)
    return Attempt("interrupted", detail=why, started_at=started_at, finished_at=now, duration=now - started_at)


def rewind(step: Step) -> None:
    """The clock was wrong. What was still to come keeps its distance, and nothing has happened after now."""
    state, now = step.state, step.now
    shift = max(state.updated_at - now, 0)
    state.era += 1
    state.cursor = min(state.cursor, now)
    _clamp(state, now, "owed_since", "awaited", "last_run_at", "last_success_at", "recovered_at")
    if state.incident:
        _clamp(state.incident, now, "since", "told_at", "troubled_at", "cause_since")
        state.incident.acked_until -= shift
    state.pauses = tuple(
        replace(pause, since=min(pause.since, now), until=FOREVER if pause.until == FOREVER else pause.until - shift)
        for pause in state.pauses
    )
    for run in step.runs:
        step.touch(run).open = int(run.live)
        _clamp(run, now, "started_at")
        run.due_at = run.due_at and run.due_at - shift
        run.budget_from = run.budget_from and run.budget_from - shift
        if run.failure:
            _clamp(run.failure, now, "at")
    state.updated_at, state.wake_at = now, 0


def _clamp(record: object, now: float, *names: str) -> None:
    for name in names:
        if (getattr(record, name) or 0) > now:
            setattr(record, name, now)
