"""A job that follows another: each piece of news from its parent becomes exactly one record."""

from quzenixd.core.calendar.schedule import Span
from quzenixd.core.model.events import ParentEnded
from quzenixd.core.model.job import SIDE_BY_SIDE
from quzenixd.core.model.reasons import Disabled, HeldBack, Reason, Removed, Superseded
from quzenixd.core.model.records import ParentNews, Run
from quzenixd.core.rules import definitions, holds, locks, slots
from quzenixd.core.rules.draft import Draft


def on_parent_ended(draft: Draft, event: ParentEnded) -> None:
    state, news = draft.state, event.news
    if draft.before.listed and draft.job.enabled and not state.active:  # no daemon has seen the job yet
        definitions.adopt(draft)
    if state.slots.parent == news.parent:
        state.cursor = max(state.cursor, news.last)
    slots.settle_holds(draft)

    behind_rerun = slots.is_behind_rerun(draft, news.first, so_was_parent=bool(news.behind_rerun))
    may_be_lost = not (news.rerun or behind_rerun)
    if reason := news.reason or _why_not(draft, news) or (_why_busy(draft) if may_be_lost else None):
        record = slots.pass_over(draft, Span(news.slots, news.first, news.last), "skipped", reason, trigger="after")
        # Each of the parent's runs has a record of its own here. Only slots that had none share one.
        record.open = int(isinstance(reason, HeldBack) and reason.result in ("skipped", "missed"))
        return

    queued = _queued(draft) if draft.job.overlap == "queue" and may_be_lost else None
    run = draft.add_run("after", news.first)
    run.key, run.pinned_to, run.chain, run.rerun = event.key, news.node, news.chain, news.rerun
    run.behind_rerun = int(behind_rerun)
    if queued:
        slots.take_place_of(draft, queued, run, _window(draft) or Superseded())


def _why_not(draft: Draft, news: ParentNews) -> Reason | None:
    if not draft.state.active and draft.before.listed:
        return Disabled()
    if not draft.state.active or draft.state.slots.parent != news.parent:
        return Removed()
    hold = holds.pause(draft)
    return hold.reason if hold else None


def _why_busy(draft: Draft) -> Reason | None:
    others = slots.counted(draft)
    if not others or not draft.before.listed:
        return None
    if draft.job.overlap == "skip" or len(others) >= SIDE_BY_SIDE:
        return _window(draft) or locks.busy_with(others[0])
    return None


def _window(draft: Draft) -> Reason | None:
    """A slot that gives way during a window was not lost to a busy job."""
    hold = holds.window(draft)
    return hold.reason if hold else None


def _queued(draft: Draft) -> Run | None:
    waiting = [run for run in slots.counted(draft) if not run.attempt and run.trigger == "after"]
    return waiting[-1] if waiting else None
