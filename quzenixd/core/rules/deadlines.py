"""When a job becomes overdue."""

from functools import lru_cache
from math import inf

from quzenixd.core.model.runs import Run
from quzenixd.core.policy.grace import end_of_grace
from quzenixd.core.rules.draft import Draft

_LEAST_SKIPPING_SECONDS = 86400
_MOST_SKIPPING_SECONDS = 8 * 86400


def to_start(draft: Draft) -> float:
    """Returns the deadline for the start, or the ping, that the job owes."""
    if draft.state.owed_since is None or draft.state.pauses:
        return inf
    return end_of_grace(draft.job, draft.state.owed_since, draft.moment.downtime)


def to_finish(draft: Draft, run: Run) -> float:
    """Returns the deadline for a running attempt that has not been reported as overdue yet."""
    if run.state != "running" or run.warned or run.started_at is None:
        return inf
    job, behaviour, downtime = draft.job, run.behaviour, draft.moment.downtime
    if not behaviour.counts:
        return inf
    allowed = job.warn_after_seconds or max(job.grace_seconds, 3 * _longest(draft.state.durations))
    deadline = run.started_at + allowed + run.asleep
    if behaviour.runs_elsewhere and downtime and run.started_at < downtime.until and downtime.since < deadline:
        return max(deadline, downtime.until + min(allowed, job.grace_seconds))  # its end may not have been heard
    return deadline


def leave_out_sleep(draft: Draft, run: Run) -> None:
    """Time that the machine slept through, or the clock jumped over, is no run time."""
    downtime, process = draft.moment.downtime, draft.moment.process
    if downtime is None or downtime.cause not in ("asleep", "clock") or run.owner != process.owner:
        return
    is_first_tick_since = draft.state.updated_at < downtime.until <= draft.now
    if is_first_tick_since and run.started_at is not None and run.started_at < downtime.until:
        run.asleep += downtime.until - max(downtime.since, run.started_at)


def to_succeed(draft: Draft) -> float:
    """Returns when the job will have gone without a success for too long. It may be early, if a window is to come."""
    state, job, now = draft.state, draft.job, draft.now
    if state.pauses or job.max_age_seconds == 0:
        return inf
    if job.max_age_seconds is None:
        if state.skips is None:
            return inf
        return state.skips.since + (_LEAST_SKIPPING_SECONDS if state.skips.slots > 1 else _MOST_SKIPPING_SECONDS)
    if state.age_from is None:
        return inf
    deadline = state.age_from + state.age_paused + job.max_age_seconds
    if job.windows is None or deadline > now:
        return deadline
    left = round(deadline + job.windows.seconds_inside(state.age_from, now) - now, 3)
    return job.windows.end(now) + left if left > 0 else now


@lru_cache(maxsize=1024)
def _longest(durations: str) -> int:
    return max(map(int, durations.split()), default=0)
