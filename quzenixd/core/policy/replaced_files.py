"""Whether the files that a job wrote for a slot are still there for the jobs that follow or need it.

The last attempt with the same path has left the file, which may be half of one, or be for another slot or other values.
A path with a `*` means its newest match, which may be broken or outdated too. A good, newer match replaces nothing.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from math import inf

from quzenixd.core import placeholders
from quzenixd.core.model.decision import FileSource, Writer
from quzenixd.core.model.job import Command, ExpectedFile, Job
from quzenixd.core.model.reasons import NeedUnmet, Standing
from quzenixd.core.model.runs import Attempt, Run
from quzenixd.core.policy import params

MOST_WRITERS = 50  # that are looked at
_WORK_DONE = ("success", "cleanup")


def named_files(job: Job) -> Sequence[ExpectedFile]:
    return job.action.expect_file if isinstance(job.action, Command) else ()


def sources_of(job: Job, jobs: Mapping[str, Job]) -> Iterator[tuple[Job, int]]:
    """Yields the earlier and needed jobs that name files, each with its `steps_up`."""
    yield from ((jobs[name], 0) for name in job.needs if name in jobs and named_files(jobs[name]))
    steps_up = 0
    while job.after and job.after in jobs:
        job, steps_up = jobs[job.after], steps_up + 1
        if named_files(job):
            yield job, steps_up


def was_rewritten(source: FileSource, reader: Run, attempt: Attempt) -> bool:
    """Returns whether a file that the attempt began with was written again before its action had ended."""
    began, ended = attempt.started_at, attempt.started_at + attempt.duration
    writers = [each for each in source.writers if not (each.run.only_finishes and each.run.attempt == 1)]
    meanwhile = [each.run for each in writers if _end(each) > began and _beginning(each.run) < ended]
    before = [each.run for each in writers if _end(each) <= began and each.run.behaviour.starts_children]
    if source.steps_up and reader.behaviour.starts_children:
        values = next((run.params for run in before if run.scheduled_at == reader.scheduled_at), None)
        read = _paths(source.job, reader.scheduled_at, values)
    else:
        newest = max(before, key=lambda run: run.scheduled_at, default=None)
        read = _paths(source.job, newest.scheduled_at, newest.params) if newest else set()
    written = {path for run in meanwhile for path in _paths(source.job, run.scheduled_at, run.params)}
    return any("*" not in path for path in read & written)


def by_slot(job: Job, slots: Iterable[float], writers: Sequence[Writer]) -> dict[float, NeedUnmet]:
    return {slot: unmet for slot in slots if (unmet := in_the_way(job, slot, writers))}


def in_the_way(job: Job, slot: float, writers: Sequence[Writer]) -> NeedUnmet | None:
    """`writers` are the job's latest runs, newest first. The slot's own tries are judged elsewhere."""
    writers = sorted(writers, key=_end, reverse=True) if job.most_at_once > 1 else _with_late_reruns_first(writers)
    tries = [each for each in writers if each.run.behaviour.starts_children]
    own = next((each.run for each in tries if each.run.scheduled_at == slot), None)
    in_doubt = _paths(job, slot, own.params if own else None)
    chosen = own.chosen if own else None
    is_newest = not any(each.run.scheduled_at > slot and _has_done_the_work(each, chosen) for each in tries)
    for writer in writers:
        run = writer.run
        if run is own:
            break
        if run.only_finishes and run.attempt == 1:
            continue
        written = in_doubt & _paths(job, run.scheduled_at, run.params)
        if run.scheduled_at > slot and _has_done_the_work(writer, chosen):
            in_doubt -= {path for path in written if "*" in path}
            written &= in_doubt
        if not written:
            continue
        # A trial has no slot. If it is good, it only makes the newest slot's file fresher.
        if is_newest and not run.behaviour.starts_children and _has_done_the_work(writer, chosen):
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
    return bool(_paths(job, slot, run.params) & _paths(job, run.scheduled_at, run.params))


def _with_late_reruns_first(writers: Sequence[Writer]) -> list[Writer]:
    """The record's order holds, which no clock can upset, but a rerun that waits lets later runs pass."""
    ordered: list[Writer] = []
    for writer in writers:
        at = len(ordered)
        while writer.run.rerun and at and _end(ordered[at - 1]) < _end(writer):
            at -= 1
        ordered.insert(at, writer)
    return ordered


def _beginning(run: Run) -> float:
    return min(run.budget_from or inf, run.started_at or inf)


def _end(writer: Writer) -> float:
    return inf if writer.ended_at is None or writer.run.state == "running" else writer.ended_at


def _has_done_the_work(writer: Writer, chosen: dict[str, str] | None) -> bool:
    return writer.outcome in _WORK_DONE and writer.run.chosen == chosen


def _paths(job: Job, slot: float, given: dict[str, str] | None) -> set[str]:
    time, values = datetime.fromtimestamp(slot, job.timezone), params.with_defaults(job.params, given)
    return {placeholders.filled(file.path, time, values) for file in named_files(job)}


def _standing(writer: Writer) -> Standing:
    run = writer.run
    has_own_alert = run.behaviour.counts and writer.outcome and run.state not in ("cancelled", "succeeded")
    return "told in its own way" if has_own_alert else "owed"
