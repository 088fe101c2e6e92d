"""Brings a job up to the present, and says when to wake it next."""

from math import inf

from quzenixd.core.model.events import Tick
from quzenixd.core.rules import (
    backlog,
    cleanups,
    conditions,
    definitions,
    holds,
    incidents,
    reruns,
    slots,
    starts,
    watched,
)
from quzenixd.core.rules.draft import Draft


def on_tick(draft: Draft, event: Tick) -> None:
    before, state = draft.before, draft.state
    if (event.configured or not state.active) and definitions.is_scheduled_here(draft):  # a node may have dropped it
        definitions.sync(draft)
    responsible = _is_responsible(draft)
    next_wakeup = inf
    may_start_somewhere = False
    for run in draft.runs:
        if run.step and run.state == "running" and run.owner is None and not draft.moment.stopping:
            next_wakeup = min(next_wakeup, starts.start_cleanup(draft, run))
    is_owed_elsewhere = next_wakeup < inf
    if before.listed and not draft.moment.stopping:
        coming, may_start_somewhere = _advance(draft, responsible)
        next_wakeup = min(next_wakeup, coming)
    if before.unattended and state.active and not responsible and not draft.moment.stopping:
        next_wakeup = min(next_wakeup, incidents.watch_over(draft))
    if state.wrapped and draft.moment.process.daemon and not draft.moment.stopping:
        slots.settle_holds(draft)
        next_wakeup = min(next_wakeup, incidents.follow_wrapped(draft))
    draft.decision.next_wakeup = None if next_wakeup == inf else next_wakeup

    # Other processes go by the stored time. One in the past invites them to do what this one cannot.
    left_undone = not before.listed or draft.moment.stopping or (state.active and not responsible)
    if left_undone or may_start_somewhere or is_owed_elsewhere:
        state.wake_at = 0
    else:
        state.wake_at = draft.decision.next_wakeup


def _is_responsible(draft: Draft) -> bool:
    """Returns whether this process claims the job's slots and keeps its deadlines."""
    if not draft.state.active:
        return False
    if draft.moment.process.daemon:
        return definitions.is_scheduled_here(draft)
    return bool(draft.state.wrapped)


def _advance(draft: Draft, responsible: bool) -> tuple[float, bool]:
    """Returns when to wake the job next, and whether a run is ready that has not started."""
    # This comes first, or a slot would be skipped behind a run that then gives up.
    for run in draft.runs:
        if run.state == "waiting" and run.attempt:
            starts.review_retry(draft, run)
        elif run.state == "waiting" and responsible:
            slots.miss_if_spoiled(draft, run)

    next_wakeup = cleanups.make_up(draft) if draft.state.left_cleanups and responsible else inf
    if responsible and not (draft.state.root_run or draft.state.series):
        next_wakeup = min(next_wakeup, _settle_slots(draft))
    elif responsible:
        reruns.follow_chain(draft)
        next_wakeup = min(next_wakeup, _settle_slots(draft))
        next_wakeup = min(next_wakeup, reruns.advance(draft) or inf)
    elif not draft.state.active:
        reruns.follow_chain(draft)

    ready = False
    permits = draft.before.free_permits
    for run in draft.runs:
        if run.state != "waiting":
            continue
        progress = starts.try_to_start(draft, run, has_permit=permits > 0)
        if not run.live:  # that may free the job for a run before it in the list
            next_wakeup = draft.now
        elif progress == "started":
            permits -= 1
        elif progress == "ready":
            ready = True
        elif run.due_at and run.due_at > draft.now:
            next_wakeup = min(next_wakeup, run.due_at)
        elif hold := holds.on_start(draft, run):
            next_wakeup = min(next_wakeup, hold.until)

    if hold := holds.pause(draft):
        next_wakeup = min(next_wakeup, hold.until)
    if draft.state.incident and (responsible or not draft.before.unattended):
        incidents.restate(draft)
    if responsible:
        next_wakeup = min(next_wakeup, incidents.keep_deadlines(draft))
    return next_wakeup, ready


def _settle_slots(draft: Draft) -> float:
    """Returns when there will be more to settle."""
    state = draft.state
    schedule = state.slots
    if draft.job.watched:
        watched.expect(draft)
        return min(schedule.next_after(state.cursor) or inf, watched.give_up_at(draft))
    coming = schedule.next_after(state.cursor) or inf
    if coming > draft.now and not (state.pauses or state.backlog_until):
        return coming

    if draft.runs and coming <= draft.now and not (state.pauses or backlog.can_wait(draft)):
        conditions.make_way(draft, draft.now)
    if draft.job.catch_up == "all":
        backlog.claim(draft)
    else:
        state.backlog_until = None
        slots.claim(draft, draft.job.catch_up_seconds)
    return schedule.next_after(max(state.cursor, draft.now)) or inf
