"""Whether the jobs of `needs` have succeeded in their newest due slots."""

from collections.abc import Iterable, Sequence

from quzenixd.core.model.decision import Needed
from quzenixd.core.model.job import Job
from quzenixd.core.model.job_state import JobState
from quzenixd.core.model.reasons import HeldBack, JobBusy, NeedUnmet, Standing, Superseded
from quzenixd.core.model.runs import RunState

_WORST_FIRST: tuple[Standing, ...] = ("owed", "told in its own way", "excused")


def most_in_the_way(job: Job, slot: float, chains: Iterable[Sequence[Needed]], now: float) -> NeedUnmet | None:
    """Each chain has a needed job first, then its parent, and so on."""
    unmet = [found for chain in chains if (found := _unmet(job, slot, chain, now))]
    return min(unmet, key=lambda each: (each.problem != "at_work", _WORST_FIRST.index(each.standing)), default=None)


def unmet_in_the_same_slot(name: str, slot: float, states: Sequence[RunState | None]) -> NeedUnmet | None:
    """A later success does not make up for it. `states` are of the job's newest try, then its parent's, and so on."""
    if "waiting" in states or "running" in states:
        return NeedUnmet(name, "at_work")
    own = states[0]
    return NeedUnmet(name, own, slot=slot) if own in ("failed", "cancelled") else None


def _unmet(job: Job, slot: float, chain: Sequence[Needed], now: float) -> NeedUnmet | None:
    state = chain[0].state
    for other in chain:
        if _has_newest_slot_at_work(other) or _has_slot_to_claim(job, slot, other, now):
            is_paused = other.state.paused(now) is not None
            return NeedUnmet(state.name, "at_work", "excused" if is_paused else _told_or_owed(job, other.state))
    if not state.active:
        return NeedUnmet(state.name, "skipped", "excused") if state.records else NeedUnmet(state.name, "no_slot")
    if state.undone and not _has_only_run_late(slot, chain):
        return NeedUnmet(state.name, state.undone.result, _standing(job, chain))
    if state.failed_key:  # an earlier release has noted this
        return NeedUnmet(state.name, "failed", _told_or_owed(job, state))
    return NeedUnmet(state.name, "no_slot") if state.done_slot is None else None


def _has_newest_slot_at_work(needed: Needed) -> bool:
    state = needed.state
    if state.awaited is not None:
        return True
    return needed.slot_at_work is not None and needed.slot_at_work >= (state.done_slot or 0)


def _has_slot_to_claim(job: Job, slot: float, needed: Needed, now: float) -> bool:
    state = needed.state
    awaits_its_chain = needed.has_children and state.backlog_until and state.root_run
    if job.after and awaits_its_chain and (state.done_slot or 0) >= slot:
        return False  # it has caught up with this slot, and goes on only when its chain ends, which may be here
    coming = state.slots.next_after(state.cursor) if state.active else None
    return coming is not None and coming <= now


def _has_only_run_late(slot: float, chain: Sequence[Needed]) -> bool:
    """Returns whether the job has done what was due by this slot, and `overlap` has skipped its later slots."""
    state, undone = chain[0].state, _where_it_broke(chain).undone
    if state.done_slot is None or state.failed_key or not (undone and isinstance(undone.reason, JobBusy | Superseded)):
        return False
    return (chain[-1].state.slots.next_after(state.done_slot) or 0) > slot


def _where_it_broke(chain: Sequence[Needed]) -> JobState:
    broken = chain[0].state
    for parent in chain[1:]:
        if broken.undone and isinstance(broken.undone.reason, HeldBack):
            broken = parent.state
    return broken


def _standing(job: Job, chain: Sequence[Needed]) -> Standing:
    """A job that was held back stands as the one where its chain broke."""
    broken = _where_it_broke(chain)
    return "excused" if broken.undone and broken.undone.standing == "excused" else _told_or_owed(job, broken)


def _told_or_owed(job: Job, needed: JobState) -> Standing:
    is_in_trouble = needed.incident is not None and not needed.incident.healed
    has_told_them = set(job.notify) <= set((needed.notify or "").split(","))
    return "told in its own way" if is_in_trouble and has_told_them else "owed"
