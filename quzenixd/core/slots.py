"""Puts every slot between a job's cursor and now into the record. Firing and catching up are one path."""

from typing import Literal

from quzenixd.core import holds, locks
from quzenixd.core.draft import Draft
from quzenixd.core.happenings import SlotsPassed
from quzenixd.core.job import ON_TIME_SECONDS, SIDE_BY_SIDE
from quzenixd.core.reasons import NotScheduled, Reason, Superseded
from quzenixd.core.records import Run
from quzenixd.core.schedule import INSTANT, Span

Passed = Literal["skipped", "missed"]


def claim(draft: Draft, catch_up_seconds: float) -> None:
    """Run the newest slot that has passed, if it is recent enough, and record the others as missed."""
    settle_holds(draft)
    span = take(draft, draft.now)
    if span is None:
        return
    if _too_late(draft.now - span.last, catch_up_seconds):
        miss(draft, span)
        if draft.state.owed_since is None:
            draft.state.owed_since = span.first
        return
    miss_all_but_newest(draft, span)
    _apply_overlap(draft, span.last)


def take(draft: Draft, until: float) -> Span | None:
    """Move the cursor. Whoever gets a span must put it into the record."""
    span = draft.state.slots.between(draft.state.cursor, until)
    if span:
        draft.state.cursor = span.last
    return span


def take_now(draft: Draft) -> float:
    """A slot for something that has no time in a schedule, such as a boot."""
    draft.state.cursor = max(draft.now, draft.state.cursor + 2 * INSTANT)
    return draft.state.cursor


def settle_holds(draft: Draft) -> None:
    """Skip the slots that fell into a hold, and end the holds whose time has come."""
    if not draft.state.pauses:
        return
    if draft.state.active:
        unsettled = holds.unsettled(draft)
        began = min(hold.since for hold in unsettled)
        if before := take(draft, min(began, draft.now)):
            miss(draft, before)
        for hold in unsettled:
            if during := take(draft, min(hold.until, draft.now)):
                pass_over(draft, during, "skipped", hold.reason)
    holds.drop_ended(draft)


def miss(draft: Draft, span: Span) -> None:
    """For slots that passed while nobody was scheduling."""
    downtime = draft.moment.downtime
    explained = downtime and downtime.since <= span.last and span.first <= downtime.until
    reason = NotScheduled(downtime.cause) if downtime and explained else NotScheduled()
    pass_over(draft, span, "missed", reason).open = 0


def miss_all_but_newest(draft: Draft, span: Span) -> None:
    if span.slots > 1 and (older := draft.state.slots.between(span.first - INSTANT, span.last - INSTANT)):
        miss(draft, older)


def miss_if_spoiled(draft: Draft, run: Run) -> None:
    """A slot that waited through a long downtime is as old as one that fell into it."""
    downtime = draft.moment.downtime
    if downtime is None or downtime.until > draft.now or not run.behaviour.claims_slot:
        return
    waited_through = downtime.until - max(downtime.since, run.scheduled_at)
    if _too_late(waited_through, draft.job.catch_up_seconds):
        give_up_waiting(draft, run, "missed", NotScheduled(downtime.cause))


def pass_over(draft: Draft, span: Span, result: Passed, reason: Reason) -> Run:
    """Record slots that get no run. Consecutive ones with one reason share a record."""
    record = _series(draft, reason, span.first)
    if record:
        record.slots += span.slots
    else:
        record = draft.add_run("wrap" if draft.state.wrapped else "schedule", span.first)
        record.state = result
        record.reason = reason
        record.slots = span.slots
        record.node = draft.moment.process.node
    record.last_slot = span.last
    record.finished_at = draft.now
    draft.report(SlotsPassed(record.id, result, span, reason))
    return record


def give_up_waiting(draft: Draft, run: Run, result: Passed, reason: Reason) -> None:
    """Turn a run that has made no attempt into the record of a slot that had none."""
    run.state = result
    run.reason = reason
    run.finished_at = draft.now
    run.open = 0
    locks.leave_shared_lock(draft, run)
    draft.report(SlotsPassed(run.id, result, Span.of(run.scheduled_at), reason))


def _too_late(seconds: float, catch_up_seconds: float) -> bool:
    return seconds >= ON_TIME_SECONDS and seconds > catch_up_seconds


def _series(draft: Draft, reason: Reason, slot: float) -> Run | None:
    """The record that `slot` would continue, with no other slot in between."""
    for run in draft.runs:
        if run.open and not run.live and run.reason == reason:
            following = draft.state.slots.next_after(run.last_slot)
            return run if following in (slot, None) else None
    return None


def _apply_overlap(draft: Draft, slot: float) -> None:
    """A run that does not count, such as one by hand, never costs a slot: that waits for it."""
    others = [run for run in draft.runs if run.live and run.behaviour.counts]
    if not others:
        draft.add_run("schedule", slot)
        return
    overlap = draft.job.overlap
    queued = [run for run in others if not run.attempt and run.behaviour.claims_slot]
    if overlap == "queue" and queued:
        _supersede(draft, queued[0], slot)
    elif overlap == "skip" or len(others) >= SIDE_BY_SIDE:
        pass_over(draft, Span.of(slot), "skipped", locks.busy_with(others[0]))
    else:
        draft.add_run("schedule", slot)


def _supersede(draft: Draft, queued: Run, slot: float) -> None:
    """The new slot inherits the old one's turn at a shared lock."""
    if any(run.state == "running" and run.behaviour.counts for run in draft.runs):
        draft.state.owed_since = draft.now  # that run has a deadline of its own
    if _series(draft, Superseded(), queued.scheduled_at):
        pass_over(draft, Span.of(queued.scheduled_at), "skipped", Superseded())
        queued.scheduled_at = queued.last_slot = slot
        return
    successor = draft.add_run("schedule", slot)
    successor.lock, successor.ticket, successor.node = queued.lock, queued.ticket, queued.node
    queued.lock = queued.ticket = None
    give_up_waiting(draft, queued, "skipped", Superseded())
    queued.open = 1  # the next slot that is superseded joins this record
