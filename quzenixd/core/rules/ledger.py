"""What a job owes. A slot that was not done is owed, unless the operator has excused it.

`state.debt` has the owed slots since the last start, and `state.owed_since` says since when a run that waits, or a
ping, has been due. Only this module changes them. `incidents.keep_deadlines` tells a person when their grace is over.
"""

from collections.abc import Callable, Collection
from math import inf
from typing import assert_never

from msgspec.structs import replace

from quzenixd.core.calendar.schedule import Span
from quzenixd.core.model import reasons
from quzenixd.core.model.domain_events import SlotsLost
from quzenixd.core.model.job_state import Debt, Skips, Undone, Unfinished
from quzenixd.core.model.reasons import Standing
from quzenixd.core.model.runs import Run
from quzenixd.core.model.troubles import SlotsOwed
from quzenixd.core.rules import counting
from quzenixd.core.rules.draft import Draft


def standing(reason: reasons.Reason) -> Standing:
    """Judges a slot that has ended without success. mypy makes sure that each new reason is listed here."""
    match reason:
        case reasons.Paused() | reasons.InWindow() | reasons.Disabled() | reasons.Cancelled():
            return "excused"
        case reasons.JobBusy() | reasons.Superseded():
            return "excused"  # by `overlap`, behind a run that has its own deadlines
        case reasons.NotNow():
            return "excused"  # for as long as `max_age_seconds` allows
        case reasons.NeedUnmet():
            return reason.standing  # it ends as the needed job's slot did
        case reasons.HeldBack():
            return "told in its own way"  # it ends as its parent's slot did
        case reasons.Restored():
            return "told in its own way"  # the alert about the restore names the job
        case reasons.DoneAhead():
            return "excused"  # the run that it had was watched over
        case reasons.MovedToThePast():
            return "owed"
        case reasons.NotScheduled() | reasons.FellBehind() | reasons.NoPing() | reasons.ProcessGone():
            return "owed"
        case reasons.Removed() | reasons.KindChanged() | reasons.ParentChanged() | reasons.Worded():
            return "owed"
        case reasons.AttemptsUsed() | reasons.NotRetried() | reasons.OutOfTime() | reasons.SingleAttempt():
            return "owed"
        case reasons.NotIdempotent() | reasons.NotSentAgain() | reasons.NotCleanedUp() | reasons.ValuesRefused():
            return "owed"
    assert_never(reason)


# Slots that have ended.


def note_success(draft: Draft, run: Run) -> None:
    state, slot = draft.state, draft.by_this_clock(run.scheduled_at)
    if run.behaviour.counts or _is_of_newest_slot(draft, run, slot):
        _reset_age(draft)
    if not _stands_for_slot(run):
        return
    state.done_slot = max(state.done_slot or slot, slot)
    if state.undone and state.undone.slot <= slot:
        state.undone = None
    for other in draft.live():
        if other.rerun and not other.attempt and other.key == (run.key or run.id):
            other.key = None  # a slot keeps its key only until it succeeds
    if state.failed_slot is not None and state.failed_slot <= slot:
        state.failed_key = state.failed_params = state.failed_pinned_to = state.unfinished = None
        state.failed_slot = None if run.behaviour.counts else state.failed_slot
    if not run.behaviour.counts:
        _move_on(draft, slot)


def note_no_success(draft: Draft, record: Run, span: Span, reason: reasons.Reason) -> None:
    """Notes slots that have ended without success, whether or not they had a run."""
    if isinstance(reason, reasons.DoneAhead):
        return  # the slot stands as its run has left it
    span = Span(span.slots, draft.by_this_clock(span.first), draft.by_this_clock(span.last))
    _note_for_retry(draft, record, span.last)
    if record.behaviour.counts and record.state == "skipped" and isinstance(reason, reasons.NotNow | reasons.NeedUnmet):
        _note_skip(draft, span.last, reason)
    if (record.behaviour.counts or record.attempt) and _is_of_newest_slot(draft, record, span.last):
        _note_undone(draft, record, span.last, reason)
    # A failure is told at its threshold, by the counter.
    if record.state == "failed" or not record.behaviour.counts or record.extra or standing(reason) != "owed":
        return
    debt, owed = draft.state.debt, SlotsOwed(span.slots, span.first, span.last, reason)
    if debt and debt.told and not draft.state.incident:
        debt = None  # the message that has gone out does not cover these
    moved_at = draft.now if isinstance(reason, reasons.MovedToThePast) else 0
    if debt:
        earlier, moved_at = debt.owed, debt.moved_at
        owed = SlotsOwed(
            earlier.slots + span.slots, min(earlier.first, span.first), max(earlier.last, span.last), reason
        )
    draft.state.debt = Debt(owed, told=bool(debt and debt.told), moved_at=moved_at)
    if not draft.state.active:
        close(draft)


def note_coming_again(draft: Draft, slots: Collection[float]) -> None:
    """An edit has moved these slots, which had no run, ahead. They will get one, so `retry` must not give another."""
    state, debt = draft.state, draft.state.debt
    if state.failed_slot in slots:
        state.failed_slot = state.failed_key = state.failed_params = state.failed_pinned_to = None
    if debt and debt.owed.first in slots and debt.owed.last in slots:
        for _ in range(debt.owed.slots):
            counting.make_up(draft, "missed", debt.owed.reason, draft.now)
        state.debt = None


def note_unfinished(draft: Draft, run: Run, unfinished: Unfinished | None) -> None:
    """Notes whether `retry` may leave the job's action out."""
    if run.scheduled_at == draft.state.failed_slot and _stands_for_slot(run):
        draft.state.unfinished = unfinished


def note_file_sizes(draft: Draft, run: Run, sizes: dict[str, int]) -> None:
    """A trial or the rerun of an old slot says little of what is normal now, but more than nothing."""
    is_first = not (draft.state.file_sizes or run.chosen)
    if is_first or run.behaviour.counts or _is_of_newest_slot(draft, run, run.scheduled_at):
        draft.state.file_sizes = sizes


def _stands_for_slot(run: Run) -> bool:
    return run.behaviour.starts_children and not run.chosen


def _is_of_newest_slot(draft: Draft, run: Run, slot: float) -> bool:
    state = draft.state
    return _stands_for_slot(run) and slot >= max(state.done_slot or 0, state.undone.slot if state.undone else 0)


def _note_undone(draft: Draft, record: Run, slot: float, reason: reasons.Reason) -> None:
    result = record.state
    assert result in ("failed", "cancelled", "skipped", "missed")
    draft.state.undone = Undone(slot, result, reason, "owed" if result == "failed" else standing(reason))


def _note_skip(draft: Draft, slot: float, reason: reasons.Reason) -> None:
    state = draft.state
    if state.skips is None:
        state.skips = Skips(1, draft.now)
    elif state.undone is None or slot > state.undone.slot:  # a `retry` of a skipped slot is no further one
        state.skips = replace(state.skips, slots=state.skips.slots + 1)
    if state.debt and slot > state.debt.owed.last and standing(reason) == "excused":
        close(draft)  # the job is being looked after again, but no start has made up for what it lost


def end_skips(draft: Draft) -> None:
    draft.state.skips = None


def _note_for_retry(draft: Draft, record: Run, slot: float) -> None:
    """`retry` is for the newest slot that was not done, if no later one has succeeded."""
    state = draft.state
    if state.failed_slot == slot and record.attempt and _stands_for_slot(record):
        state.failed_key, state.failed_params = record.key or record.id, record.params
    was_held_back = isinstance(record.reason, reasons.NotNow | reasons.NeedUnmet) or record.trigger != "schedule"
    was_passed_by_choice = record.state == "skipped" and not was_held_back
    if was_passed_by_choice or not record.behaviour.can_be_redone or draft.job.watched:
        return
    if slot > max(state.failed_slot or 0, state.done_slot or 0):
        state.failed_slot, state.failed_key, state.failed_pinned_to = slot, record.key or record.id, record.pinned_to
        state.failed_params = record.params if record.attempt else None
        state.unfinished = None


# The debt.


def deadline(draft: Draft) -> float:
    """Returns by when a person must have been told of the debt."""
    debt = draft.state.debt
    return max(debt.owed.first, debt.moved_at) + draft.job.grace_seconds if debt and not debt.told else inf


def has_told_of_a_later_slot(draft: Draft, run: Run) -> bool:
    debt = draft.state.debt
    return debt is not None and debt.told and debt.owed.last > run.scheduled_at


def mark_told(draft: Draft) -> None:
    if debt := draft.state.debt:
        draft.state.debt = replace(debt, told=True)


def tell_calmly(draft: Draft) -> None:
    """Tells of the debt without an incident, for a job that is running again, has one already, or is gone."""
    if (debt := draft.state.debt) and not debt.told:
        draft.report(SlotsLost(debt.owed))
        mark_told(draft)


def close(draft: Draft) -> None:
    """Tells of the debt without waiting for its grace, since nobody will look at the job again."""
    tell_calmly(draft)
    draft.state.debt = None


def forget(draft: Draft) -> None:
    """Forgets what is owed, since a restored copy does not know what has run, or who was told."""
    draft.state.debt = draft.state.owed_since = None


def _move_on(draft: Draft, slot: float) -> None:
    debt = draft.state.debt
    if debt and slot >= debt.owed.last:
        if deadline(draft) <= draft.now:
            tell_calmly(draft)
        draft.state.debt = None


# The start, or the ping, that is due.


def note_due(draft: Draft) -> None:
    """The grace counts from now and not from the slot, so that a run which catches up gets all of it."""
    if draft.state.owed_since is None:
        draft.state.owed_since = draft.now


def note_start(draft: Draft, run: Run) -> None:
    nothing_is_due(draft)
    _move_on(draft, inf if run.behaviour.runs_elsewhere else run.scheduled_at)


def nothing_is_due(draft: Draft) -> None:
    draft.state.owed_since = None


def note_due_anew(draft: Draft) -> None:
    draft.state.owed_since = draft.now


def leave_out_pause(draft: Draft, since: float, until: float) -> None:
    """A pause stops the grace. If it began the grace again, short pauses could put an alert off for ever."""
    state = draft.state
    if state.owed_since is not None:
        state.owed_since += max(until - max(since, state.owed_since), 0)
    if state.skips:
        state.skips = replace(state.skips, since=state.skips.since + max(until - max(since, state.skips.since), 0))
    if state.age_from is not None and (since := max(since, state.age_from)) < until:
        windows = draft.job.windows
        state.age_paused += until - since - (windows.seconds_inside(since, until) if windows else 0)


def begin_age(draft: Draft) -> None:
    """A job is not to blame for the time in which it was new or disabled."""
    if not draft.state.active or draft.state.age_from is None:
        _reset_age(draft)


def _reset_age(draft: Draft) -> None:
    draft.state.age_from, draft.state.age_paused, draft.state.skips = draft.now, 0, None


def leave_out_downtime(draft: Draft) -> None:
    """Takes the latest downtime off a watched job's wait, since no ping could be heard then."""
    state, downtime = draft.state, draft.moment.downtime
    if downtime is None or state.owed_since is None:
        return
    first_tick_since = state.updated_at < downtime.until <= draft.now
    if first_tick_since and state.owed_since < downtime.until:
        state.owed_since = min(state.owed_since + downtime.until - downtime.since, downtime.until)


def correct_clock(draft: Draft, corrected: Callable[[float], float]) -> None:
    """Leaves no slot after now in the ledger, or no later slot could ever take its place."""
    state, now = draft.state, draft.now
    if state.owed_since is not None:
        state.owed_since = corrected(state.owed_since)
    if state.age_from is not None:
        state.age_from = corrected(state.age_from)
    if state.skips:
        state.skips = replace(state.skips, since=corrected(state.skips.since))
    if state.undone and state.undone.slot > now:
        state.undone = replace(state.undone, slot=now)
    if state.done_slot and state.done_slot > now:
        state.done_slot = None
    if state.failed_slot and state.failed_slot > now:
        state.failed_slot = now
    if debt := state.debt:
        owed = replace(debt.owed, first=min(debt.owed.first, now), last=min(debt.owed.last, now))
        state.debt = replace(debt, owed=owed, moved_at=min(debt.moved_at, now))
