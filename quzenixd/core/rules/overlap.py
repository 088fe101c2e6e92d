"""What a slot does when its job is busy, whether it comes from the schedule or from a parent."""

from quzenixd.core.model.job import SIDE_BY_SIDE
from quzenixd.core.model.reasons import JobBusy
from quzenixd.core.model.runs import Run
from quzenixd.core.model.triggers import Trigger
from quzenixd.core.rules import locks
from quzenixd.core.rules.draft import Draft

_MOST_BEHIND_A_RERUN = 100


def counted(draft: Draft) -> list[Run]:
    return [run for run in draft.runs if run.live and run.behaviour.counts]


def in_the_way(draft: Draft, trigger: Trigger) -> Run | JobBusy | None:
    """Returns the queued run whose place a new slot takes, or why that slot is skipped.

    A run that does not count, such as one by hand, is not watched over. So it never costs a slot, which waits for it.
    Nor does a run that only finishes an earlier slot, since it does none of the job's work.
    """
    others = [run for run in counted(draft) if not run.only_finishes]
    queued = [run for run in others if not run.attempt and run.trigger == trigger]
    if draft.job.overlap == "queue" and queued:
        return queued[-1]
    if others and (draft.job.overlap == "skip" or len(others) >= SIDE_BY_SIDE):
        return locks.busy_with(others[0])
    return None


def is_behind_rerun(draft: Draft, slot: float, *, so_was_parent: bool = False) -> bool:
    """A slot behind a rerun waits whatever `overlap` says, until that queue is gone or the job itself is slow."""
    others = counted(draft)
    if len(others) >= _MOST_BEHIND_A_RERUN:
        return False
    if so_was_parent or any(run.rerun and run.state == "running" for run in draft.runs):
        return True
    if not others or not all(run.behind_rerun for run in others):
        return False
    busy_for = draft.now - (others[0].budget_from or draft.now)
    return busy_for < slot - others[-1].scheduled_at
