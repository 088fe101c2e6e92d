"""A job that follows another: each slot that its parent ends gets a run here, or the reason why not."""

from quzenixd.core.calendar.schedule import Span
from quzenixd.core.model.events import ParentEnded
from quzenixd.core.model.reasons import Disabled, HeldBack, JobBusy, ParentChanged, Reason, Removed
from quzenixd.core.model.runs import ParentResult, Run
from quzenixd.core.rules import conditions, definitions, holds, overlap, slots
from quzenixd.core.rules.draft import Draft


def on_parent_ended(draft: Draft, event: ParentEnded) -> None:
    state, result = draft.state, event.result
    if draft.before.listed and draft.job.enabled and not state.active:  # no daemon has seen the job yet
        definitions.sync(draft)
    if result.chosen:
        _follow_chosen_values(draft, result, result.chosen)
        return
    if state.slots.parent == result.parent:
        state.cursor = max(state.cursor, draft.by_this_clock(result.last))
    slots.settle_holds(draft)
    if result.slots == 1 and _waits_with(draft, result.first):
        return  # the gate decides about that run, by the newest try

    if not result.rerun:
        conditions.make_way(draft, result.last)
    behind_rerun = overlap.is_behind_rerun(draft, result.first, so_was_parent=bool(result.behind_rerun))
    may_be_lost = draft.before.listed and not (result.rerun or behind_rerun)
    in_the_way = overlap.in_the_way(draft, "after") if may_be_lost else None
    if reason := result.reason or _why_not(draft, result) or (in_the_way if isinstance(in_the_way, JobBusy) else None):
        record = slots.pass_over(
            draft, Span(result.slots, result.first, result.last), "skipped", reason, "after", result.rerun
        )
        record.root_run = result.root_run if result.rerun else None
        # Each of the parent's runs has a record of its own here. Only slots that had none share one.
        had_no_run = isinstance(reason, HeldBack) and reason.result in ("skipped", "missed")
        record.open = int(had_no_run and not result.rerun)
        return

    run = draft.add_run("after", result.first)
    run.key, run.pinned_to, run.root_run, run.rerun = event.key, result.node, result.root_run, result.rerun
    run.behind_rerun, run.forced = int(behind_rerun), result.forced
    if isinstance(in_the_way, Run):
        slots.take_place_of(draft, in_the_way, run)


def _follow_chosen_values(draft: Draft, result: ParentResult, chosen: dict[str, str]) -> None:
    """Such a run is no slot of this job's, so it leaves a record only if the job takes part."""
    is_declared = chosen.keys() <= draft.job.params.keys() or not draft.before.listed
    if result.reason or not is_declared:
        return
    run = draft.add_run("after", result.first)
    run.chosen, run.pinned_to, run.forced = chosen, result.node, result.forced
    if reason := _why_not(draft, result):
        slots.give_up_waiting(draft, run, "skipped", reason)


def _waits_with(draft: Draft, slot: float) -> bool:
    return any(
        run.state == "waiting" and not run.attempt and run.scheduled_at == slot and run.behaviour.starts_children
        for run in draft.runs
    )


def _why_not(draft: Draft, result: ParentResult) -> Reason | None:
    if not draft.state.active:
        return Disabled() if draft.before.listed else Removed()
    if draft.state.slots.parent != result.parent:
        return ParentChanged()
    return holds.excuse(draft)
