"""What decides when a job next runs, besides its schedule: its parent, a window, a backlog or a rerun."""

from collections.abc import Iterator, Sequence
from math import inf

from quzenixd.core.model.job import Job
from quzenixd.core.model.job_state import LATELY_SECONDS, JobSummary
from quzenixd.core.model.troubles import kind_of
from quzenixd.text import reruns, troubles
from quzenixd.text.formats import command, local, plural, relative


def notes(job: Job, state: JobSummary, above: Sequence[tuple[Job, JobSummary]], now: float) -> Iterator[str]:
    """Yields clauses with no capital and no full stop. `above` has the job's parent first."""
    for other, others_state in above:
        if trouble := _trouble(other, others_state, now):
            through = "" if other.name == job.after else f", which follows {other.name}"
            yield f"it runs after {job.after}{through}, and {other.name} is {trouble}"
            break
    if job.windows and job.enabled and (window := job.windows.at(now)):
        yield f"it is in the window {window}{until(job.windows.end(now), job, now)}"
    if state.backlog_until and (owed := state.slots.between(state.cursor, now)):
        yield f"it is catching up, with {plural(owed.slots, 'slot')} to go from {local(owed.first, job.timezone)}"
    if job.watched and state.owed_since and not state.paused(now):
        yield f"a ping has been due since {local(state.owed_since, job.timezone)}, and none has come"
    if state.debt and not job.watched:
        debt = state.debt.owed
        yield f"it has lost {troubles.span(debt.slots, debt.first, debt.last, job.timezone)}, and has not run since"
    elif state.lost_at and now - state.lost_at < LATELY_SECONDS:
        yield f"it has lost {plural(state.lost, 'slot')} lately, the last {relative(min(state.lost_at, now), now)}"
    if state.rerunning:
        yield reruns.progress(job, state.rerunning)
    if state.active and state.slots.is_over(state.cursor) and not state.records:
        yield "its time had already passed when it was added, so it never ran"


def until(end: float, job: Job, now: float) -> str:
    return "" if end == inf else f", and may start again at {local(end, job.timezone)} ({relative(end, now)})"


def one_off_passed(job: Job, instant: float) -> str:
    return f"the time {local(instant, job.timezone)} had already passed when it was added, so it never runs"


def dropped_but_running(name: str) -> str:
    return (
        f"{name} is no longer scheduled, but it is still running. If it fails, there is one alert and no retry. "
        f"`{command('output', name, ' -f')}` shows how it ends"
    )


def _trouble(job: Job, state: JobSummary, now: float) -> str | None:
    if not job.enabled:
        return "disabled"
    if state.paused(now):
        return "paused"
    if state.failures:
        return "failing"
    if state.incident and not state.incident.healed:
        return "failing" if kind_of(state.incident.trouble) == "failed" else "overdue"
    return None
