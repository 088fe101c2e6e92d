"""Keeps a slot from being lost, or from running twice, when a change of windows or zone moves it across now."""

from quzenixd.core.calendar.schedule import DAY, INSTANT, MOVED, Schedule, Span
from quzenixd.core.model.reasons import Cancelled, DoneAhead, InWindow, MovedToThePast, Restored
from quzenixd.core.model.runs import Run
from quzenixd.core.rules import ledger, slots
from quzenixd.core.rules.draft import Draft


def settle(draft: Draft, former: Schedule, former_cursor: float) -> None:
    """Compares the schedule that has just been stored with the former one."""
    state, windows = draft.state, draft.job.windows
    if state.active and former.text and former.zone.key != state.timezone:
        for run in draft.live():
            run.timezone = run.timezone or former.zone.key  # so that each attempt gets the same date for its slot
    on_record, state.done_ahead = dict(state.done_ahead), ()
    may_have_moved = on_record or former.zone.key != state.timezone or MOVED in former.text + state.schedule
    if draft.job.watched or not (former.text and may_have_moved):
        return
    from quzenixd.core.calendar import crossings  # which few configs need

    crossed = crossings.find(former, state.slots, state.cursor, on_record)
    done = {slot: was for slot, was in crossed.to_the_future.items() if _has_run(draft, was)}
    ledger.note_coming_again(draft, {was for slot, was in crossed.to_the_future.items() if slot not in done})
    past, former_cursor = crossed.within_the_past, former_cursor if state.records else 0
    for slot in crossed.to_the_past if state.active else ():
        if window := windows and windows.at(slot):
            record = Span.of(_time_for_record(draft, slot, former_cursor))
            slots.pass_over(draft, record, "skipped", InWindow(window)).open = 0
        else:
            past[slot] = _time_for_record(draft, slot, former_cursor)
            slots.pass_over(draft, Span.of(past[slot]), "missed", MovedToThePast(slot)).open = 0

    # The next edit may bring a past slot ahead again. A run that waits at its time is another slot's.
    oldest = draft.now - crossings.REACH_OF_ZONES_IN_DAYS * DAY
    waiting = {run.scheduled_at for run in draft.live()}
    done |= {slot: was for slot, was in past.items() if max(slot, was) > oldest and slot not in waiting}
    state.done_ahead = tuple(sorted(done.items()))


def _time_for_record(draft: Draft, slot: float, former_cursor: float) -> float:
    """Returns the slot's own time, unless a later one is on record: `retry` is for the newest, and no two share one."""
    state = draft.state
    newest = max(
        former_cursor,
        state.done_slot or 0,
        state.undone.slot if state.undone else 0,
        *(run.last_slot for run in draft.runs),
    )
    time = max(slot, newest + 2 * INSTANT)
    return time if newest <= slot and time <= state.cursor else slots.take_now(draft)


def skip_if_done(draft: Draft, run: Run) -> bool:
    was = dict(draft.state.done_ahead).get(run.scheduled_at)
    if was is None or run.trigger != "schedule" or run.attempt:
        return False
    slots.give_up_waiting(draft, run, "skipped", DoneAhead(was))
    return True


def _has_run(draft: Draft, slot: float) -> bool:
    """A run that is still at work counts, and so does one that had no success, or that a restore may have hidden."""
    state, undone = draft.state, draft.state.undone
    if (
        undone
        and undone.slot >= slot
        and (undone.result == "failed" or isinstance(undone.reason, Cancelled | Restored))
    ):
        return True
    if state.failures and undone and undone.slot > slot and (state.last_run_at or 0) >= slot:
        return True  # a later slot has passed since the failure
    return (state.done_slot or 0) >= slot or any(run.scheduled_at == slot for run in draft.live())
