"""Whether the files that a job wrote for a slot are still there for the jobs that follow or need it.

Any later attempt with the same path, even a trial by hand, may have left half a file or one for other values.
"""

from collections.abc import Sequence
from datetime import datetime

from quzenixd.core import placeholders
from quzenixd.core.model.decision import Writer
from quzenixd.core.model.job import Command, ExpectedFile, Job
from quzenixd.core.model.reasons import NeedUnmet, Standing
from quzenixd.core.model.runs import Run
from quzenixd.core.policy import params

_WORK_DONE = ("success", "cleanup")


def named_files(job: Job) -> list[ExpectedFile]:
    """Leaves out a path with a `*`, which says that each attempt writes a file of its own."""
    files = job.action.expect_file if isinstance(job.action, Command) else ()
    return [file for file in files if "*" not in file.path]


def in_the_way(job: Job, slot: float, writers: Sequence[Writer]) -> NeedUnmet | None:
    """`writers` are the job's latest runs, newest first. The slot's own tries are judged elsewhere."""
    own = next((run for run, _ in writers if run.scheduled_at == slot and run.behaviour.starts_children), None)
    in_doubt = _paths(job, slot, own.params if own else None)
    chosen = own.chosen if own else None
    for run, outcome in writers:
        if run is own:
            break
        written = in_doubt & _paths(job, run.scheduled_at, run.params)
        is_running = run.state == "running"
        # To wait for a slot that is running would starve the children of a job that is always busy.
        if not written or (is_running and run.behaviour.counts and outcome is None):
            continue
        if outcome not in _WORK_DONE or run.chosen != chosen:
            return NeedUnmet(job.name, "at_work" if run.live else "replaced", _standing(run))
        in_doubt -= written
    return None


def _paths(job: Job, slot: float, given: dict[str, str] | None) -> set[str]:
    time, values = datetime.fromtimestamp(slot, job.timezone), params.with_defaults(job.params, given)
    return {placeholders.filled(file.path, time, values) for file in named_files(job)}


def _standing(run: Run) -> Standing:
    has_own_alert = run.behaviour.counts and run.state not in ("cancelled", "succeeded")
    return "told in its own way" if has_own_alert else "owed"
