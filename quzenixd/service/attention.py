"""What needs a person, in the order in which to look at it. The jobs of one outage are one entry."""

from collections import Counter
from itertools import takewhile
from operator import attrgetter
from typing import NamedTuple

from quzenixd.service.status import Assessment, Overview
from quzenixd.text import troubles


class Entry(NamedTuple):
    jobs: list[Assessment]  # those that nobody has acknowledged come first
    group: str | None  # if there are several

    @property
    def causes(self) -> list[tuple[str, int]]:
        """Returns the causes with their counts, the most common first."""
        incidents = (job.state.incident for job in self.jobs)
        return Counter(troubles.cause(each.trouble) if each else "a run has failed" for each in incidents).most_common()

    def acknowledged(self, now: float) -> int:
        return sum(is_acknowledged(job, now) for job in self.jobs)

    @property
    def since(self) -> float | None:
        return min((job.state.incident.since for job in self.jobs if job.state.incident), default=None)


def is_acknowledged(job: Assessment, now: float) -> bool:
    return bool(job.state.incident and job.state.incident.acked_until > now)


def in_order(view: Overview) -> list[Assessment]:
    """Returns all jobs: those in trouble, of which the acknowledged ones come last, and then the others."""
    troubled = sorted(
        (job for job in view.jobs if job.in_trouble), key=lambda job: is_acknowledged(job, view.source.now)
    )
    return troubled + [job for job in view.jobs if not job.in_trouble]


def entries(view: Overview, jobs: list[Assessment]) -> list[Entry]:
    """`jobs` is what `in_order` returns."""
    troubled = list(takewhile(attrgetter("in_trouble"), jobs))
    groups = view.source.config.routes.groups if len(troubled) > 1 else {}
    gathered: dict[str, list[Assessment]] = {}
    for job in troubled:
        gathered.setdefault(groups.get(job.name, job.name), []).append(job)  # no job has a group's name
    return [Entry(members, name if len(members) > 1 else None) for name, members in gathered.items()]
