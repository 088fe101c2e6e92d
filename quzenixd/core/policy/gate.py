"""Whether a step may start. Every attempt passes here, in the commit that starts it."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from quzenixd.core.model.decision import Earlier, EarlierJob
from quzenixd.core.model.job import Job
from quzenixd.core.model.reasons import EarlierStep, InWindow, Paused
from quzenixd.core.model.records import JobSummary, Run

# The end of an earlier job wakes its children. This is for one that ends with no result for them.
_POLL_SECONDS = 60


class Hold(NamedTuple):
    until: float  # infinite if the slot must not run at all
    reason: Paused | InWindow | EarlierStep


def hold_on(
    run: Run, job: Job, state: JobSummary, earlier: Earlier | None, now: float, *, by_hand: bool = False
) -> Hold | None:
    """Returns until when, and why, the run's next attempt is held. `by_hand` means that an operator is asking now."""
    if job.after and (hold := _behind_earlier_jobs(run, job.after, earlier, now, by_hand=by_hand)):
        return hold
    if not run.behaviour.obeys_holds:
        return None
    return paused(state, now) or (None if run.ignores_windows else in_window(job, now))


def paused(state: JobSummary, now: float) -> Hold | None:
    pause = state.paused(now)
    return Hold(pause.until, Paused(pause.by, pause.note)) if pause else None


def in_window(job: Job, now: float) -> Hold | None:
    if job.windows and (name := job.windows.at(now)):
        return Hold(job.windows.end(now), InWindow(name))
    return None


def node_of_parent(run: Run, earlier: Earlier | None) -> str | None:
    """Returns where the parent's command ran for this slot, and may have left its files."""
    parent = earlier.jobs[0] if earlier and earlier.jobs else None
    newest = parent.tries.get(run.scheduled_at) if parent and parent.is_command else None
    return newest.node if newest else None


def _behind_earlier_jobs(run: Run, parent: str, earlier: Earlier | None, now: float, *, by_hand: bool) -> Hold | None:
    jobs = _not_waived(run, earlier.jobs if earlier else ())
    for job in jobs:
        if by_hand and job.is_failing:
            return Hold(inf, EarlierStep(job.name, "failing"))
    if not run.behaviour.starts_children or run.forced == 1:
        return None
    if earlier is None or run.scheduled_at not in earlier.slots:
        return Hold(now, EarlierStep(parent, "at_work"))  # the next snapshot will know

    for job in jobs:
        newest = job.tries.get(run.scheduled_at)
        if newest is None:
            # A parent's success has vouched for the jobs above it, whose records may have been pruned since.
            if run.trigger != "after" and not run.attempt:
                return Hold(inf, EarlierStep(job.name, "no_try"))
        elif newest.state in ("waiting", "running"):
            return Hold(now + _POLL_SECONDS, EarlierStep(job.name, "at_work"))
        elif newest.state != "succeeded":
            return Hold(inf, EarlierStep(job.name, "cancelled" if newest.state == "cancelled" else "failed"))
    return None


def _not_waived(run: Run, jobs: Sequence[EarlierJob]) -> Sequence[EarlierJob]:
    """Returns the earlier jobs from the chain's head down. Force waives only those above the step that was forced."""
    return (jobs[: run.forced - 1] if run.forced else jobs)[::-1]
