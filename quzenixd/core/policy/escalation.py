"""When an incident that nobody has acknowledged goes to further channels."""

from math import inf

from quzenixd.core.model.job import Job
from quzenixd.core.model.job_state import FOREVER, JobState


def next_at(job: Job, state: JobState, now: float) -> float:
    """Returns the time of the first step that has not been taken, which is `now` or later."""
    incident = state.incident
    if incident is None or incident.healed or incident.escalations >= len(job.escalate):
        return inf
    announced_at = job.quiet.end(incident.since) if job.quiet else incident.since
    due_at = announced_at + job.escalate[incident.escalations].after_seconds
    due_at = max(due_at, now, incident.acked_until, *(pause.until for pause in state.pauses))
    if job.quiet and due_at < FOREVER:
        return job.quiet.end(due_at)
    return due_at
