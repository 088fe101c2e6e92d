"""Keeps a slot from being lost, or from running twice, when a change of windows or zone moves it across now."""

from quzenixd.core.calendar.schedule import MOVED, Schedule, Span
from quzenixd.core.model.reasons import Cancelled, DoneAhead, MovedToThePast, Restored
from quzenixd.core.model.runs import Run
from quzenixd.core.rules import slots
from quzenixd.core.rules.draft import Draft


def settle(draft: Draft, former: Schedule) -> None:
    """Compares the schedule that has just been stored with the former one."""
    state, windows = draft.state, draft.job.windows
    done_ahead, state.done_ahead = dict(state.done_ahead), ()
    may_have_moved = done_ahead or former.zone.key != state.timezone or MOVED in former.text + state.schedule
    if draft.job.watched or not (former.text and may_have_moved):
        return
    from quzenixd.core.calendar import crossings  # which few configs need

    crossed = crossings.find(former, state.slots, state.cursor, done_ahead)
    state.done_ahead = tuple((slot, was) for slot, was in crossed.to_the_future.items() if _has_run(draft, was))
    for slot in crossed.to_the_past if state.active else ():
        if not (windows and windows.at(slot)):
            # The record is for now, since that time may have a record already.
            slots.pass_over(draft, Span.of(slots.take_now(draft)), "missed", MovedToThePast(slot)).open = 0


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
    return (state.done_slot or 0) >= slot or any(run.scheduled_at == slot for run in draft.live())
