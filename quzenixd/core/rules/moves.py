"""Keeps a slot from being lost, or from running twice, when an edit of the windows moves it across the present."""

from quzenixd.core.calendar.schedule import MOVED, Schedule, Span
from quzenixd.core.model.reasons import DoneAhead, MovedToThePast
from quzenixd.core.model.runs import Run
from quzenixd.core.rules import slots
from quzenixd.core.rules.draft import Draft


def settle(draft: Draft, former: Schedule) -> None:
    """Compares the schedule that has just been stored with the former one."""
    state, windows = draft.state, draft.job.windows
    done_ahead, state.done_ahead = dict(state.done_ahead), ()
    if draft.job.watched or MOVED not in former.text + state.schedule:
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
    """A run that is still at work counts, and so does one that has failed."""
    state = draft.state
    has_failed = state.undone is not None and state.undone.result == "failed" and state.undone.slot >= slot
    return has_failed or (state.done_slot or 0) >= slot or any(run.scheduled_at == slot for run in draft.live())
