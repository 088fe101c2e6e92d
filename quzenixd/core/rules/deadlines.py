"""When a job becomes overdue."""

from functools import lru_cache
from math import inf

from quzenixd.core.model.records import Run
from quzenixd.core.rules.draft import Draft


def to_start(draft: Draft) -> float:
    """Returns the deadline for the start, or the ping, that the job owes."""
    owed_since, grace, downtime = draft.state.owed_since, draft.job.grace_seconds, draft.moment.downtime
    if owed_since is None or draft.state.pauses:
        return inf
    if draft.job.watched and downtime and owed_since < downtime.until:
        # The grace counts from the daemon's start, but restart after restart cannot put the alert off for ever.
        return min(downtime.until, owed_since + grace) + grace
    return owed_since + grace


def to_finish(draft: Draft, run: Run) -> float:
    """Returns the deadline for a running attempt that has not been reported as overdue yet."""
    if run.state != "running" or run.warned or run.started_at is None:
        return inf
    job, behaviour, downtime = draft.job, run.behaviour, draft.moment.downtime
    if not behaviour.counts:
        return inf
    allowed = job.warn_after_seconds or max(job.grace_seconds, 3 * _longest(draft.state.durations))
    deadline = run.started_at + allowed
    if behaviour.runs_elsewhere and downtime and run.started_at < downtime.until and downtime.since < deadline:
        return max(deadline, downtime.until + min(allowed, job.grace_seconds))  # its end may not have been heard
    return deadline


@lru_cache(maxsize=1024)
def _longest(durations: str) -> int:
    return max(map(int, durations.split()), default=0)
