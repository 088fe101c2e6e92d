"""Which jobs name files, and which of their runs have written them."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from math import inf

from quzenixd.core import placeholders
from quzenixd.core.model.decision import Writer
from quzenixd.core.model.job import Command, ExpectedFile, Job
from quzenixd.core.policy import params

MOST_WRITERS = 50  # that are looked at
WORK_DONE = ("success", "cleanup")


def named_files(job: Job) -> Sequence[ExpectedFile]:
    return job.action.expect_file if isinstance(job.action, Command) else ()


def sources_of(job: Job, jobs: Mapping[str, Job]) -> list[tuple[Job, int]]:
    """Returns the earlier jobs, the needed ones and those above them that name files, each with its `steps_up`."""
    found = [(each, 0) for name in job.needs for each in _upwards(name, jobs)]
    found += [(each, steps_up) for steps_up, each in enumerate(_upwards(job.after, jobs), 1)]
    return [(each, steps_up) for each, steps_up in found if named_files(each)]


def in_order(job: Job, writers: Sequence[Writer]) -> list[Writer]:
    """The record's order holds, which no clock can upset, but a rerun that waits lets later runs pass."""
    if job.most_at_once > 1:
        return sorted(writers, key=end, reverse=True)
    ordered: list[Writer] = []
    for writer in writers:
        at = len(ordered)
        while writer.run.rerun and at and end(ordered[at - 1]) < end(writer):
            at -= 1
        ordered.insert(at, writer)
    return ordered


def end(writer: Writer) -> float:
    return inf if writer.ended_at is None or writer.run.state == "running" else writer.ended_at


def has_done_the_work(writer: Writer, chosen: dict[str, str] | None) -> bool:
    return writer.outcome in WORK_DONE and writer.run.chosen == chosen


def paths(job: Job, slot: float, given: dict[str, str] | None) -> set[str]:
    time, values = datetime.fromtimestamp(slot, job.timezone), params.with_defaults(job.params, given)
    return {placeholders.filled(file.path, time, values) for file in named_files(job)}


def _upwards(name: str | None, jobs: Mapping[str, Job]) -> Iterable[Job]:
    """Returns the job, then its parent, and so on. It also ends in a circle, which the reader is about to refuse."""
    found: dict[str, Job] = {}
    while name and name in jobs and name not in found:
        found[name] = jobs[name]
        name = jobs[name].after
    return found.values()
