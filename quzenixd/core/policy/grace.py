"""How long a job has for the start, or the ping, that it owes."""

from quzenixd.core.model.job import Job
from quzenixd.core.model.runs import Downtime


def end_of_grace(job: Job, owed_since: float, downtime: Downtime | None) -> float:
    grace = job.grace_seconds
    if job.watched and downtime and owed_since < downtime.until:
        # The grace counts from the daemon's start, but restart after restart cannot put the alert off for ever.
        return min(downtime.until, owed_since + grace) + grace
    return owed_since + grace
