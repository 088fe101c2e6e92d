"""Puts every slot between a job's cursor and now into the record. Firing and catching up are one path."""

from itertools import groupby, islice
from typing import Literal

from quzenixd.core.calendar.schedule import INSTANT, Span
from quzenixd.core.model.domain_events import SlotsPassed
from quzenixd.core.model.job import ON_TIME_SECONDS
from quzenixd.core.model.reasons import DoneAhead, InWindow, NeedUnmet, NotNow, NotScheduled, Paused, Reason, Superseded
from quzenixd.core.model.runs import Run
from quzenixd.core.model.triggers import Trigger
from quzenixd.core.rules import counting, deadlines, holds, ledger, locks, overlap, window_edits
from quzenixd.core.rules.draft import Draft

Passed = Literal["skipped", "missed"]

_MOST_PARTS = 200


def claim(draft: Draft, catch_up_seconds: float) -> None:
    """Runs the newest slot that has passed, if it is recent enough, and records the others as missed."""
    settle_holds(draft)
    span = take(draft, draft.now)
    if span is None:
        return
    newest = newest_outside_windows(draft, span, oldest_to_run(draft.now, catch_up_seconds))
    if newest is None:
        miss(draft, span)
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
    """Moves the cursor. Whoever gets a span must put it into the record."""
    span = draft.state.slots.between(draft.state.cursor, until)
    if span:
        draft.state.cursor = span.last
    return span


def take_now(draft: Draft) -> float:
    """Makes a slot for something that has no time in a schedule, such as a boot."""
    draft.state.cursor = max(draft.now, draft.state.cursor + 2 * INSTANT)
    return draft.state.cursor


def settle_holds(draft: Draft) -> None:
    """Skips the slots that fell into a hold, and ends the holds whose time has come."""
    if not draft.state.pauses:
        return
    if draft.state.active:
        pauses = draft.state.pauses  # each reaches back to the start of the first
        if before := take(draft, min(draft.now, *(pause.since for pause in pauses))):
            miss(draft, before)
        for pause in pauses:
            if during := take(draft, min(pause.until, draft.now)):
                pass_over(draft, during, "skipped", Paused(pause.by, pause.note))
    holds.drop_ended(draft)


def miss(draft: Draft, span: Span, reason: Reason | None = None) -> None:
    """Records slots that passed while nobody was scheduling. Those in a window, or done ahead, are skipped."""
    for slot, was in draft.state.done_ahead:
        if span.first <= slot <= span.last:
            miss_between(draft, span.first, slot - INSTANT, reason)
            pass_over(draft, Span.of(slot), "skipped", DoneAhead(was)).open = 0
            miss_between(draft, slot + 2 * INSTANT, span.last, reason)
            return
    for part, window in _by_window(draft, span):
        if window:
            pass_over(draft, part, "skipped", InWindow(window))
        else:
            pass_over(draft, part, "missed", reason or _not_scheduled(draft, part)).open = 0


def miss_between(draft: Draft, first: float, last: float, reason: Reason | None = None) -> None:
    if first <= last and (span := draft.state.slots.between(first - INSTANT, last)):
        miss(draft, span, reason)


def miss_in_new_windows(draft: Draft) -> None:
    """Records the slots up to the last one that only a new window covers. That window keeps it from catching up."""
    windows = draft.job.windows
    if not (windows and draft.state.active and window_edits.has_new_windows(draft)):
        return
    settle_holds(draft)
    span = draft.state.slots.between(draft.state.cursor, draft.now)
    parts = islice(window_edits.split(draft, windows, span), _MOST_PARTS) if span else ()
    ends = [part.last for part, window in parts if not window and windows.at(part.last)]
    if ends and (lost := take(draft, ends[-1])):
        miss(draft, lost)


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


def pass_over(
    draft: Draft, span: Span, result: Passed, reason: Reason, trigger: Trigger = "schedule", rerun: int = 0
) -> Run:
    """Records slots that get no run. Consecutive ones with one reason share a record."""
    if isinstance(reason, Paused) and not rerun:
        _skip_what_the_pause_has_outlasted(draft, reason)
    record = None if rerun else _series(draft, reason, span.first)
    if record:
        record.slots += span.slots
    else:
        record = draft.add_run("wrap" if draft.state.wrapped else trigger, span.first)
        record.state = result
        record.reason = reason
        record.slots = span.slots
        record.rerun = rerun
        record.node = draft.moment.process.node
    record.last_slot = span.last
    record.finished_at = draft.now
    _note_passed(draft, record, span, result, reason)
    return record


def _skip_what_the_pause_has_outlasted(draft: Draft, reason: Paused) -> None:
    """A slot waits out a pause, unless that lasts until the next one. Then the pause covers all of its time."""
    for run in overlap.counted(draft):
        if not (run.attempt or run.behaviour.tied_to_process):
            give_up_waiting(draft, run, "skipped", reason)
    awaited, draft.state.awaited = draft.state.awaited, None
    if awaited is not None:
        ledger.nothing_is_due(draft)
        pass_over(draft, Span.of(awaited), "skipped", reason)


def give_up_waiting(draft: Draft, run: Run, result: Passed, reason: Reason) -> None:
    """Turns a run that has made no attempt into the record of a slot that had none."""
    draft.stop_question(run)
    run.state = result
    run.reason = reason
    run.finished_at = draft.now
    run.open = 0
    run.owner = run.due_at = run.step = run.wait = None
    locks.leave_shared_lock(draft, run)
    _note_passed(draft, run, Span.of(run.scheduled_at), result, reason)
    if not (overlap.counted(draft) or draft.job.watched):
        ledger.nothing_is_due(draft)


def skip_for_now(draft: Draft, run: Run, reason: NotNow | NeedUnmet) -> None:
    """Skips the run's slot. Slots in a row share a record, or a standby's history would hold nothing else."""
    give_up_waiting(draft, run, "skipped", reason)
    if run.trigger != "schedule" or run.root_run:
        return
    run.open = 1
    for earlier in draft.runs:
        if earlier is run or not earlier.open or earlier.live:
            continue
        earlier.open = 0
        if _say_the_same(earlier.reason, reason) and draft.state.slots.next_after(earlier.last_slot) == run.last_slot:
            run.scheduled_at, run.slots = earlier.scheduled_at, earlier.slots + 1
            earlier.slots = 0
            draft.state.records -= 1


def _say_the_same(earlier: Reason | None, reason: NotNow | NeedUnmet) -> bool:
    """A condition's last line may differ each time, and the record keeps the newest."""
    if isinstance(earlier, NotNow) and isinstance(reason, NotNow):
        return earlier.exit_code == reason.exit_code
    return earlier == reason


def _note_passed(draft: Draft, record: Run, span: Span, result: Passed, reason: Reason) -> None:
    has_passed_before = record.rerun or span.first == draft.state.failed_slot
    if record.behaviour.counts and not has_passed_before:
        counting.count_slots(draft, record, span.slots, reason)
    draft.report(SlotsPassed(record.id, result, span, reason))
    ledger.note_no_success(draft, record, span, reason)


def take_place_of(draft: Draft, queued: Run, successor: Run) -> None:
    """Replaces a queued run. Its successor inherits its turn at a shared lock."""
    _note_progress(draft)
    is_lost = _is_overdue_unnoticed(draft)
    successor.lock, successor.ticket, successor.node = queued.lock, queued.ticket, queued.node
    queued.lock = queued.ticket = None
    if is_lost:
        give_up_waiting(draft, queued, "missed", _not_scheduled(draft, Span(1, queued.scheduled_at, draft.now)))
        ledger.note_due_anew(draft)
    else:
        give_up_waiting(draft, queued, "skipped", Superseded())


def _is_overdue_unnoticed(draft: Draft) -> bool:
    """Returns whether a waiting slot's grace ran out while nobody was scheduling."""
    is_running = any(run.state == "running" for run in draft.runs)
    return deadlines.to_start(draft) < draft.now - ON_TIME_SECONDS and not (is_running or draft.state.incident)


def too_late(seconds: float, catch_up_seconds: float) -> bool:
    return seconds >= ON_TIME_SECONDS and seconds > catch_up_seconds


def _not_scheduled(draft: Draft, span: Span) -> NotScheduled:
    downtime = draft.moment.downtime
    if downtime and downtime.since <= span.last and span.first <= downtime.until:
        return NotScheduled(downtime.cause)
    return NotScheduled()


def _by_window(draft: Draft, span: Span) -> list[tuple[Span, str | None]]:
    """Splits a span by window. After a very long downtime, all but the oldest slots count as outside."""
    windows, schedule = draft.job.windows, draft.state.slots
    if windows is None:
        return [(span, None)]
    pieces = list(islice(window_edits.split(draft, windows, span), _MOST_PARTS))
    if rest := schedule.between(pieces[-1][0].last, span.last):
        pieces.append((rest, None))

    parts = []
    for window, group in groupby(pieces, key=lambda piece: piece[1]):
        spans = [part for part, _ in group]
        parts.append((Span(sum(part.slots for part in spans), spans[0].first, spans[-1].last), window))
    return parts


def _series(draft: Draft, reason: Reason, slot: float) -> Run | None:
    """Returns the record that `slot` would continue, with no other slot in between."""
    for run in draft.runs:
        if run.open and not run.live and run.reason == reason:
            following = draft.state.slots.next_after(run.last_slot)
            return run if following in (slot, None) and slot >= run.last_slot else None
    return None


def _apply_overlap(draft: Draft, slot: float) -> None:
    behind_rerun = bool(draft.runs) and overlap.is_behind_rerun(draft, slot)
    in_the_way = None if behind_rerun or _was_held_by_a_window(draft, slot) else overlap.in_the_way(draft, "schedule")
    if in_the_way is None:
        draft.add_run("schedule", slot).behind_rerun = int(behind_rerun)
    elif isinstance(in_the_way, Run):
        _supersede(draft, in_the_way, slot)
    else:
        pass_over(draft, Span.of(slot), "skipped", in_the_way)


def _was_held_by_a_window(draft: Draft, slot: float) -> bool:
    """What has waited for a window's end does not cost the slot of that very instant."""
    windows = draft.job.windows
    if not (windows and windows.at(slot - INSTANT)):
        return False
    return [run.state for run in overlap.counted(draft)] == ["waiting"]


def _supersede(draft: Draft, queued: Run, slot: float) -> None:
    if not _is_overdue_unnoticed(draft) and _series(draft, Superseded(), queued.scheduled_at):
        _note_progress(draft)
        pass_over(draft, Span.of(queued.scheduled_at), "skipped", Superseded())
        queued.scheduled_at = queued.last_slot = slot
    else:
        take_place_of(draft, queued, draft.add_run("schedule", slot))
        queued.open = int(queued.state == "skipped")  # the next slot that is superseded joins this record


def _note_progress(draft: Draft) -> None:
    """A slot in the queue is not overdue behind a running one, which has a deadline of its own."""
    if any(run.state == "running" and run.behaviour.counts for run in draft.runs):
        ledger.note_due_anew(draft)
