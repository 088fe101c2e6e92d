"""Puts every slot between a job's cursor and now into the record. Firing and catching up are one path."""

from dataclasses import replace
from typing import Literal

from quzenixd.core.job import SIDE_BY_SIDE
from quzenixd.core.records import Pause, Run
from quzenixd.core.schedule import Span
from quzenixd.core.step import Step
from quzenixd.core.words import iso, local

ON_TIME_SECONDS = 60
NOT_RUNNING = "the scheduler was stopped, asleep or without its database, or the clock jumped"
_SUPERSEDED = "the job was busy, and a newer slot took this one's place in the queue"


def claim(step: Step, catch_up_seconds: float) -> None:
    """Run the newest slot that has passed, if it is recent enough, and record the others as missed."""
    settle_pause(step)
    span = take(step, step.now)
    if span is None:
        return
    late = step.now - span.last
    if late >= ON_TIME_SECONDS and late > catch_up_seconds:
        pass_over(step, span, "missed", NOT_RUNNING)
        if step.state.owed_since is None:
            step.state.owed_since = span.first
        return
    miss_all_but_newest(step, span)
    _admit(step, span.last)


def miss_all_but_newest(step: Step, span: Span) -> None:
    if older := span.slots > 1 and step.state.slots.between(span.first - 0.0005, span.last - 0.0005):
        pass_over(step, older, "missed", NOT_RUNNING)


def take(step: Step, until: float) -> Span | None:
    """Move the cursor. Whoever gets a span must put it into the record."""
    span = step.state.slots.between(step.state.cursor, until)
    if span:
        step.state.cursor = span.last
    return span


def settle_pause(step: Step) -> None:
    """Skip the slots that fell into a pause, and end the pause if its time has come."""
    state, now = step.state, step.now
    if not state.pauses:
        return
    since = min(pause.since for pause in state.pauses)
    if state.active:
        if before := take(step, min(since, now)):
            pass_over(step, before, "missed", NOT_RUNNING)
        for pause in state.pauses:
            if during := take(step, min(pause.until, now)):
                pass_over(step, during, "skipped", paused_reason(pause))
    until = max(pause.until for pause in state.pauses)
    state.pauses = tuple(replace(pause, since=since) for pause in state.pauses if pause.until > now)
    if not state.pauses:
        for run in step.live():
            if run.state == "waiting" and run.failure and run.budget_from is not None:
                held = max(until - max(since, run.failure.at), 0)
                step.touch(run).budget_from = run.budget_from + held


def miss_if_spoiled(step: Step, run: Run) -> None:
    """A slot that waited through a long downtime is as old as one that fell into it."""
    downtime = step.here.downtime
    if downtime is None or run.trigger != "schedule" or downtime.until > step.now:
        return
    unattended = downtime.until - max(downtime.since, run.scheduled_at)
    if unattended >= ON_TIME_SECONDS and unattended > step.job.catch_up_seconds:
        skip_waiting(step, run, NOT_RUNNING, "missed")


def paused_reason(pause: Pause) -> str:
    return f"paused by {pause.by}" + (f": {pause.note}" if pause.note else "")


def busy_reason(step: Step, run: Run) -> str:
    doing = "running" if run.state == "running" else "waiting to retry" if run.attempt else "waiting to start"
    return f"run {run.id} of {local(run.scheduled_at, step.job.timezone)} was still {doing}"


def pass_over(step: Step, span: Span, state: Literal["skipped", "missed"], reason: str) -> Run:
    """Record slots that get no run. Consecutive ones with one reason share a record."""
    record = _series(step, reason, span.first)
    if record:
        step.touch(record).slots += span.slots
    else:
        record = step.record("wrap" if step.state.wrapped else "schedule", span.first)
        record.state, record.reason, record.slots, record.node = state, reason, span.slots, step.here.node
        record.open = int(reason != NOT_RUNNING)
    record.last_slot, record.finished_at = span.last, step.now
    _log_passed(step, record, span)
    return record


def skip_waiting(step: Step, run: Run, reason: str, state: Literal["skipped", "missed"] = "skipped") -> None:
    """Turn a run that has made no attempt into the record of a skip."""
    step.touch(run)
    run.state, run.reason, run.finished_at, run.open = state, reason, step.now, 0
    leave_lock(step, run)
    _log_passed(step, run, Span(1, run.scheduled_at, run.scheduled_at))


def leave_lock(step: Step, run: Run) -> None:
    if run.lock:
        step.released.append(run.lock)
        run.lock = run.ticket = None


def _series(step: Step, reason: str, slot: float) -> Run | None:
    """The record that `slot` would continue, with no other slot in between."""
    for run in step.runs:
        if run.open and not run.live and run.reason == reason:
            return run if step.state.slots.next_after(run.last_slot) in (slot, None) else None
    return None


def _log_passed(step: Step, record: Run, span: Span) -> None:
    level, event = ("warning", "slot_missed") if record.state == "missed" else ("info", "slot_skipped")
    scheduled_at = iso(span.first, step.job.timezone)
    step.log(level, event, run_id=record.id, scheduled_at=scheduled_at, count=span.slots, reason=record.reason)


def _admit(step: Step, slot: float) -> None:
    """Apply `overlap`. A run by hand never costs a slot: that waits for it."""
    overlap = step.job.overlap
    others = [run for run in step.runs if run.live and run.trigger != "manual"]
    queued = next((run for run in others if not run.attempt and run.trigger == "schedule"), None)
    if overlap == "queue" and queued:
        _supersede(step, queued, slot)
    elif (overlap == "skip" and others) or len(others) >= SIDE_BY_SIDE:
        pass_over(step, Span(1, slot, slot), "skipped", busy_reason(step, others[0]))
    else:
        step.record("schedule", slot)


def _supersede(step: Step, queued: Run, slot: float) -> None:
    """The new slot inherits the old one's turn at a shared lock."""
    if any(run.state == "running" and run.trigger != "manual" for run in step.runs):
        step.state.owed_since = step.now  # that run has a deadline of its own, which a run by hand has not
    step.touch(queued)
    if _series(step, _SUPERSEDED, queued.scheduled_at):
        pass_over(step, Span(1, queued.scheduled_at, queued.scheduled_at), "skipped", _SUPERSEDED)
        queued.scheduled_at = queued.last_slot = slot
        return
    successor = step.record("schedule", slot)
    successor.lock, successor.ticket, queued.lock, queued.ticket = queued.lock, queued.ticket, None, None
    successor.node = queued.node
    skip_waiting(step, queued, _SUPERSEDED)
    queued.open = 1
