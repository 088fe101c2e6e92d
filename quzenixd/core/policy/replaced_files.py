"""Whether the files that a job wrote for a slot are still there for the jobs that follow or need it.

The last attempt with the same path has left the file, which may be half of one, or be for another slot or other values.
A path with a `*` means its newest match, which may be broken or outdated too. A good, newer match replaces nothing.
"""

from collections.abc import Iterable, Sequence

from quzenixd.core.model.decision import Writer
from quzenixd.core.model.job import Job
from quzenixd.core.model.reasons import NeedUnmet, Standing
from quzenixd.core.model.runs import Run
from quzenixd.core.policy import file_writers


def by_slot(job: Job, slots: Iterable[float], writers: Sequence[Writer]) -> dict[float, NeedUnmet]:
    return {slot: unmet for slot in slots if (unmet := in_the_way(job, slot, writers))}


def in_the_way(job: Job, slot: float, writers: Sequence[Writer]) -> NeedUnmet | None:
    """`writers` are the job's latest runs, newest first. The slot's own tries are judged elsewhere."""
    writers = file_writers.in_order(job, writers)
    tries = [each for each in writers if each.run.behaviour.starts_children]
    own = next((each.run for each in tries if each.run.scheduled_at == slot), None)
    in_doubt = file_writers.paths(job, slot, own.params if own else None)
    chosen = own.chosen if own else None
    is_newest = not any(each.run.scheduled_at > slot and file_writers.has_done_the_work(each, chosen) for each in tries)
    for writer in writers:
        run = writer.run
        if writer.is_restored and is_newest and in_doubt:
            return NeedUnmet(job.name, "restored", slot=slot)
        if run is own:
            has_moved = in_doubt and job.nodes and run.node and run.node not in job.nodes
            return NeedUnmet(job.name, "elsewhere", slot=slot) if has_moved else None
        if run.only_finishes and run.attempt == 1:
            continue
        written = in_doubt & file_writers.paths(job, run.scheduled_at, run.params)
        if run.scheduled_at > slot and file_writers.has_done_the_work(writer, chosen):
            in_doubt -= {path for path in written if "*" in path}
            written &= in_doubt
        if not written:
            continue
        # A trial has no slot. If it is good, it only makes the newest slot's file fresher.
        if is_newest and not run.behaviour.starts_children and file_writers.has_done_the_work(writer, chosen):
            in_doubt -= written
        elif run.live:
            return NeedUnmet(job.name, "at_work", _standing(writer))
        else:
            return NeedUnmet(job.name, "replaced", _standing(writer), slot)
    return None


def takes_the_place_of(job: Job, run: Run, slot: float) -> bool:
    """Returns whether the run is for another slot, and writes to a path of this one."""
    if not run.behaviour.starts_children or run.scheduled_at == slot:
        return False
    return bool(file_writers.paths(job, slot, run.params) & file_writers.paths(job, run.scheduled_at, run.params))


def _standing(writer: Writer) -> Standing:
    run = writer.run
    has_own_alert = run.behaviour.counts and writer.outcome and run.state not in ("cancelled", "succeeded")
    return "told in its own way" if has_own_alert else "owed"
