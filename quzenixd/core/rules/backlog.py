"""`catch_up: all`. The cursor stays behind, and moves on by one slot whenever the job and its chain are at rest."""

from quzenixd.core.calendar.schedule import INSTANT
from quzenixd.core.model.job import ON_TIME_SECONDS
from quzenixd.core.model.reasons import FellBehind
from quzenixd.core.rules import ledger, overlap, slots
from quzenixd.core.rules.draft import Draft


def claim(draft: Draft) -> None:
    state, now = draft.state, draft.now
    slots.settle_holds(draft)
    owed = state.slots.between(state.cursor, now)
    if owed is None:
        if state.root_run is None:
            state.backlog_until = None
        return
    caught_up = state.backlog_until is None or (owed.first > state.backlog_until and not overlap.counted(draft))
    if caught_up and owed.slots == 1 and now - owed.first < ON_TIME_SECONDS:
        state.backlog_until = None
        slots.claim(draft, draft.job.catch_up_seconds)
        return

    if state.backlog_until is None or _spoiled_by_downtime(draft, state.backlog_until):
        _begin(draft, fell_behind=False)
    elif owed.first > state.backlog_until:  # these came due meanwhile
        _begin(draft, fell_behind=True)

    slot = _next_outside_windows(draft)
    if slot is None:
        if state.root_run is None:
            state.backlog_until = None
    elif not overlap.counted(draft):
        _run_if_chain_has_ended(draft, slot)


def can_wait(draft: Draft) -> bool:
    """Returns whether all due slots are in the backlog, so that a wait for a condition or a need costs none."""
    until = draft.state.backlog_until
    return draft.job.catch_up == "all" and until is not None and draft.state.slots.between(until, draft.now) is None


def _spoiled_by_downtime(draft: Draft, backlog_until: float) -> bool:
    downtime = draft.moment.downtime
    if downtime is None or not backlog_until < downtime.until <= draft.now:
        return False
    return slots.too_late(downtime.until - downtime.since, draft.job.catch_up_seconds)


def _begin(draft: Draft, *, fell_behind: bool) -> None:
    """Begins a backlog. A slot that is young enough now gets its run, however long its turn takes."""
    draft.state.backlog_until = draft.now
    too_old = slots.take(draft, slots.oldest_to_run(draft.now, draft.job.catch_up_seconds) - INSTANT)
    if too_old:
        slots.miss(draft, too_old, FellBehind() if fell_behind else None)


def _next_outside_windows(draft: Draft) -> float | None:
    """Returns the first slot that is due and in no window. Those in a window before it are skipped here."""
    state, windows = draft.state, draft.job.windows
    slot = windows.next_slot(state.slots, state.cursor) if windows else state.slots.next_after(state.cursor)
    if slot is not None and slot > draft.now:
        slot = None
    if inside := slots.take(draft, draft.now if slot is None else slot - INSTANT):
        slots.miss(draft, inside)
    return slot


def _run_if_chain_has_ended(draft: Draft, slot: float) -> None:
    state = draft.state
    if state.root_run:
        ledger.note_due(draft)  # or a chain that is stuck would stop the job in silence
        return
    state.cursor = slot
    run = draft.add_run("schedule", slot)
    run.root_run = state.root_run = run.id
