"""Checks `needs`: no job waits for itself by way of others, or counts on a file that may be on another node."""

from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from quzenixd.core.model.job import Command, Job
from quzenixd.core.policy.file_writers import named_files, sources_of

_MOST_CIRCLES = 10  # each is a search through all the jobs
_MOST_NAMED = 10


def problems(jobs: Mapping[str, Job]) -> Iterator[tuple[str, str]]:
    """Yields a job's name and a message for each circle."""
    if not any(job.needs for job in jobs.values()):
        return
    waits_for = {name: [*job.needs, job.after or ""] for name, job in jobs.items() if job.needs or job.after}
    for _ in range(_MOST_CIRCLES):
        try:
            TopologicalSorter(waits_for).prepare()
            return
        except CycleError as error:
            links = list(pairwise(reversed(error.args[1])))
        by_needs = [index for index, (name, other) in enumerate(links) if other in jobs[name].needs]
        start = min(by_needs, default=0)
        links = links[start:] + links[:start]
        first = links[0][0]
        del waits_for[first]
        if by_needs:  # a circle of `after` alone is a chain's fault
            words = [f"{'needs' if other in jobs[name].needs else 'after'} {other}" for name, other in links]
            path = " ".join([first, *words[:_MOST_NAMED], *["…"] * (len(words) > _MOST_NAMED)])
            yield first, f"these jobs would wait for each other for ever ({path}): remove one of the needs"


def files_out_of_reach(jobs: Mapping[str, Job]) -> Iterator[tuple[str, str]]:
    """Yields each command that needs another's file, although nothing says on which nodes the two run.

    A chain can follow its parent's node, but needed jobs could each choose another.
    """
    for job in jobs.values():
        sources = sources_of(job, jobs) if job.needs and isinstance(job.action, Command) else ()
        writers = [each for each, steps_up in sources if not steps_up]
        if writers and (parent := jobs.get(job.after or "")) and named_files(parent):
            writers.append(parent)  # with nodes of its own, the command no longer follows its parent
        if other := next((each for each in writers if not (each.nodes and job.nodes)), None):
            advice = "set nodes on both jobs, to the same one or to some that share the disk"
            yield job.name, f"{other.name} may write its expect_file on another node: {advice}"
