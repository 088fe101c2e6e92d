"""Whether a step may start. Every attempt passes here, in the commit that starts it."""

from collections.abc import Mapping, Sequence
from math import inf
from typing import NamedTuple

from quzenixd.core.model.decision import Earlier, EarlierJob, Needed, OldFile
from quzenixd.core.model.job import Job
from quzenixd.core.model.job_state import JobSummary
from quzenixd.core.model.reasons import EarlierStep, InWindow, NeedUnmet, NotNow, Paused, ValuesRefused
from quzenixd.core.model.runs import Run
from quzenixd.core.policy import needs, params

# The end of another job wakes those that wait for it. This is for an end that brings no result.
_POLL_SECONDS = 60


class Hold(NamedTuple):
    until: float  # infinite if the slot must not run at all
    reason: Paused | InWindow | EarlierStep | ValuesRefused | NeedUnmet | NotNow


def hold_on(
    run: Run,
    job: Job,
    state: JobSummary,
    earlier: Earlier | None,
    now: float,
    *,
    needed: Sequence[Sequence[Needed]] = (),
    by_hand: bool = False,
) -> Hold | None:
    """Returns until when, and why, the run's next attempt is held. `by_hand` means that an operator is asking now."""
    if run.chosen and (name := refused_value(job, run.chosen)):
        return Hold(inf, ValuesRefused(name))
    if job.after and (hold := _behind_earlier_jobs(run, job.after, earlier, now, by_hand=by_hand)):
        return hold
    if run.behaviour.obeys_holds:
        hold = paused(state, now) or (None if run.ignores_windows else in_window(job, now))
        if hold:
            return hold
    if run.step and not run.is_asking:
        return None  # it only finishes an attempt that has passed here
    if run.forced != 1 and (name := _not_looked_up(run.scheduled_at, needed)):
        return Hold(now, NeedUnmet(name, "at_work"))  # the next snapshot will know
    if run.forced != 1 and (unmet := _unmet_need(run, job, earlier, needed, now)):
        return Hold(_next_look_at_needs(run, job, unmet, now), unmet)
    if run.wait and run.wait.ask_at > now:
        return Hold(run.wait.ask_at, run.wait.reason)
    return None


def must_ask(run: Run, job: Job, now: float) -> bool:
    """Returns whether a run that nothing holds lacks its condition's yes, which counts only in its own commit."""
    return job.condition is not None and run.step is None and run.allowed_at != now and not job.fault


def end_of_wait(run: Run, job: Job, now: float) -> float:
    """Returns when a "not now" becomes final. The job's next slot ends a wait too."""
    if run.behaviour.has_audience:
        return now
    since = run.wait.since if run.wait and run.wait.since is not None else now
    return since + job.wait_seconds


def refused_value(job: Job, chosen: Mapping[str, str]) -> str | None:
    return next((name for name, value in chosen.items() if params.problem_with(job.params, {name: value})), None)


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
    if parent is None or not parent.is_command:
        return None
    # A trial or a start by force has a slot of its own, and so works on what the parent last did.
    slot = parent.done_slot if run.trigger in ("manual", "start") else run.scheduled_at
    newest = None if slot is None else parent.tries.get(slot)
    return newest.node if newest else None


def _behind_earlier_jobs(run: Run, parent: str, earlier: Earlier | None, now: float, *, by_hand: bool) -> Hold | None:
    jobs = _not_waived(run, earlier.jobs if earlier else ())
    for job in jobs:
        if by_hand and job.is_failing:
            return Hold(inf, EarlierStep(job.name, "failing"))
        if by_hand and job.lacks_a_need and not run.behaviour.starts_children:  # other runs go by their slot
            return Hold(inf, EarlierStep(job.name, "lacks_a_need"))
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


def _unmet_need(
    run: Run, job: Job, earlier: Earlier | None, needed: Sequence[Sequence[Needed]], now: float
) -> NeedUnmet | None:
    """A step also needs the files of the jobs before it to be as their successes left them."""
    slot = run.scheduled_at
    by_newest = [chain for chain in needed if not _old_file(chain[0], slot).is_same_slot]
    if by_newest and (unmet := needs.most_in_the_way(job, slot, by_newest, now)):
        return unmet
    replaced = [each.replaced for chain in by_newest for each in chain]
    replaced += [_old_file(each, slot).unmet for chain in needed for each in chain]
    for each in _not_waived(run, earlier.jobs) if earlier else ():
        # A trial belongs to no slot, so it would use the files of the last success.
        used = slot if run.behaviour.starts_children else each.done_slot
        if used is not None:
            replaced.append(each.replaced.get(used))
    # With no `nodes` of its own, a step follows its parent to the old node.
    return next((each for each in replaced if each and (job.nodes or each.problem != "elsewhere")), None)


def _not_looked_up(slot: float, needed: Sequence[Sequence[Needed]]) -> str | None:
    """Returns a needed job whose file for this slot is unknown, as the slot was claimed only in this commit."""
    further = (each for chain in needed if slot < chain[0].newest_slot for each in chain)
    unknown = (each.state.name for each in further if each.old_files is not None and slot not in each.old_files)
    return next(unknown, None)


def _old_file(needed: Needed, slot: float) -> OldFile:
    return (needed.old_files or {}).get(slot) or OldFile(None, is_same_slot=False)


def _next_look_at_needs(run: Run, job: Job, unmet: NeedUnmet, now: float) -> float:
    poll = (now // _POLL_SECONDS + 1) * _POLL_SECONDS  # on the minute, so that all who wait share one commit
    if unmet.problem == "at_work" and not run.behaviour.has_audience:
        return poll
    end = end_of_wait(run, job, now)
    return min(poll, end) if now < end else inf


def _not_waived(run: Run, jobs: Sequence[EarlierJob]) -> Sequence[EarlierJob]:
    """Returns the earlier jobs from the chain's head down. Force waives only those above the step that was forced."""
    return (jobs[: run.forced - 1] if run.forced else jobs)[::-1]
