"""Puts every slot between a job's cursor and now into the record. Firing and catching up are one path."""

from itertools import groupby, islice
from typing import Literal

from quzenixd.core.calendar.schedule import INSTANT, Span
from quzenixd.core.model.happenings import SlotsPassed
from quzenixd.core.model.job import ON_TIME_SECONDS, SIDE_BY_SIDE
from quzenixd.core.model.reasons import InWindow, NotScheduled, Reason, Superseded
from quzenixd.core.model.records import Run
from quzenixd.core.model.triggers import Trigger
from quzenixd.core.rules import counting, holds, locks
from quzenixd.core.rules.draft import Draft

Passed = Literal["skipped", "missed"]

_MOST_PARTS = 200
_MOST_BEHIND_A_RERUN = 100


def claim(draft: Draft, catch_up_seconds: float) -> None:
    """Run the newest slot that has passed, if it is recent enough, and record the others as missed."""
    settle_holds(draft)
    span = take(draft, draft.now)
    if span is None:
        return
    newest = newest_outside_windows(draft, span, oldest_to_run(draft.now, catch_up_seconds))
    if newest is None:
        first_missed = miss(draft, span)
        draft.state.owed_since = draft.state.owed_since or first_missed
        return

    miss_between(draft, span.first, newest - INSTANT)
    _apply_overlap(draft, newest)
    miss_between(draft, newest + 2 * INSTANT, span.last)


def oldest_to_run(now: float, catch_up_seconds: float) -> float:
    return min(now - catch_up_seconds, now - ON_TIME_SECONDS + INSTANT)


def newest_outside_windows(draft: Draft, span: Span, not_before: float) -> float | None:
    windows, schedule = draft.job.windows, draft.state.slots
    if windows is None:
        return span.last if span.last >= not_before else None
    recent = schedule.between(max(span.first, not_before) - INSTANT, span.last)
    outside = [part.last for part, window in windows.split(schedule, recent) if not window] if recent else []
    return max(outside, default=None)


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


def miss(draft: Draft, span: Span, reason: Reason | None = None) -> float | None:
    """For slots that passed while nobody was scheduling. Those in a window are skipped. Returns the first missed."""
    first_missed = None
    for part, window in _by_window(draft, span):
        if window:
            pass_over(draft, part, "skipped", InWindow(window))
        else:
            pass_over(draft, part, "missed", reason or _not_scheduled(draft, part)).open = 0
            first_missed = first_missed or part.first
    return first_missed


def miss_between(draft: Draft, first: float, last: float) -> None:
    if first <= last and (span := draft.state.slots.between(first - INSTANT, last)):
        miss(draft, span)


def miss_if_spoiled(draft: Draft, run: Run) -> None:
    """A slot that waited through a long downtime is as old as one that fell into it."""
    downtime = draft.moment.downtime
    if downtime is None or downtime.until > draft.now or not run.behaviour.claims_slot:
        return
    since = max(downtime.since, run.scheduled_at)
    if windows := draft.job.windows:
        since = windows.end(since)  # until then it would have waited anyway
    if too_late(downtime.until - since, draft.job.catch_up_seconds):
        give_up_waiting(draft, run, "missed", NotScheduled(downtime.cause))


def pass_over(draft: Draft, span: Span, result: Passed, reason: Reason, trigger: Trigger = "schedule") -> Run:
    """Record slots that get no run. Consecutive ones with one reason share a record."""
    record = _series(draft, reason, span.first)
    if record:
        record.slots += span.slots
    else:
        record = draft.add_run("wrap" if draft.state.wrapped else trigger, span.first)
        record.state = result
        record.reason = reason
        record.slots = span.slots
        record.node = draft.moment.process.node
    record.last_slot = span.last
    record.finished_at = draft.now
    counting.count_slots(draft, record, span.slots, reason)
    draft.report(SlotsPassed(record.id, result, span, reason))
    return record


def give_up_waiting(draft: Draft, run: Run, result: Passed, reason: Reason) -> None:
    """Turn a run that has made no attempt into the record of a slot that had none."""
    run.state = result
    run.reason = reason
    run.finished_at = draft.now
    run.open = 0
    locks.leave_shared_lock(draft, run)
    counting.count_slots(draft, run, 1, reason)
    draft.report(SlotsPassed(run.id, result, Span.of(run.scheduled_at), reason))


def take_place_of(draft: Draft, queued: Run, successor: Run, reason: Reason) -> None:
    """The newer one inherits the older one's turn at a shared lock."""
    _note_progress(draft)
    successor.lock, successor.ticket, successor.node = queued.lock, queued.ticket, queued.node
    queued.lock = queued.ticket = None
    give_up_waiting(draft, queued, "skipped", reason)


def counted(draft: Draft) -> list[Run]:
    return [run for run in draft.runs if run.live and run.behaviour.counts]


def is_behind_rerun(draft: Draft, slot: float, *, so_was_parent: bool = False) -> bool:
    """Then the slot waits, whatever `overlap` says. That lasts until the queue is gone, or the job itself is slow."""
    others = counted(draft)
    if len(others) >= _MOST_BEHIND_A_RERUN:
        return False
    if so_was_parent or any(run.rerun and run.state == "running" for run in draft.runs):
        return True
    if not others or not all(run.behind_rerun for run in others):
        return False
    busy_for = draft.now - (others[0].budget_from or draft.now)
    return busy_for < slot - others[-1].scheduled_at


def too_late(seconds: float, catch_up_seconds: float) -> bool:
    return seconds >= ON_TIME_SECONDS and seconds > catch_up_seconds


def _not_scheduled(draft: Draft, span: Span) -> NotScheduled:
    downtime = draft.moment.downtime
    if downtime and downtime.since <= span.last and span.first <= downtime.until:
        return NotScheduled(downtime.cause)
    return NotScheduled()


def _by_window(draft: Draft, span: Span) -> list[tuple[Span, str | None]]:
    """After a very long downtime the oldest slots are told apart, and the rest count as outside."""
    windows, schedule = draft.job.windows, draft.state.slots
    if windows is None:
        return [(span, None)]
    pieces = list(islice(windows.split(schedule, span), _MOST_PARTS))
    if rest := schedule.between(pieces[-1][0].last, span.last):
        pieces.append((rest, None))

    parts = []
    for window, group in groupby(pieces, key=lambda piece: piece[1]):
        spans = [part for part, _ in group]
        parts.append((Span(sum(part.slots for part in spans), spans[0].first, spans[-1].last), window))
    return parts


def _series(draft: Draft, reason: Reason, slot: float) -> Run | None:
    """The record that `slot` would continue, with no other slot in between."""
    for run in draft.runs:
        if run.open and not run.live and run.reason == reason:
            following = draft.state.slots.next_after(run.last_slot)
            return run if following in (slot, None) and slot >= run.last_slot else None
    return None


def _apply_overlap(draft: Draft, slot: float) -> None:
    """A run that does not count, such as one by hand, never costs a slot: that waits for it."""
    others = counted(draft)
    behind_rerun = bool(draft.runs) and is_behind_rerun(draft, slot)
    if not others or behind_rerun or _were_held_by_a_window(draft, others, slot):
        draft.add_run("schedule", slot).behind_rerun = int(behind_rerun)
        return
    overlap = draft.job.overlap
    queued = [run for run in others if not run.attempt and run.behaviour.claims_slot]
    if overlap == "queue" and queued:
        _supersede(draft, queued[-1], slot)
    elif overlap == "skip" or len(others) >= SIDE_BY_SIDE:
        pass_over(draft, Span.of(slot), "skipped", locks.busy_with(others[0]))
    else:
        draft.add_run("schedule", slot)


def _were_held_by_a_window(draft: Draft, others: list[Run], slot: float) -> bool:
    """What has waited for a window's end does not cost the slot of that very instant."""
    windows = draft.job.windows
    return bool(windows and windows.at(slot - INSTANT) and len(others) == 1 and others[0].state == "waiting")


def _supersede(draft: Draft, queued: Run, slot: float) -> None:
    if _series(draft, Superseded(), queued.scheduled_at):
        _note_progress(draft)
        pass_over(draft, Span.of(queued.scheduled_at), "skipped", Superseded())
        queued.scheduled_at = queued.last_slot = slot
    else:
        take_place_of(draft, queued, draft.add_run("schedule", slot), Superseded())
        queued.open = 1  # the next slot that is superseded joins this record


def _note_progress(draft: Draft) -> None:
    """A slot in the queue is not overdue behind a running one, which has a deadline of its own."""
    if any(run.state == "running" and run.behaviour.counts for run in draft.runs):
        draft.state.owed_since = draft.now
