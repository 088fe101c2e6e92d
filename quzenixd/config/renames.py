"""Checks `renamed_from`, and puts a config's jobs under the names and `H` times that the record has for them."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import fields, replace
from operator import attrgetter
from typing import NamedTuple

from quzenixd.config.settings import Config
from quzenixd.core.calendar.schedule import AFTER, parse_schedule, stored_schedule, union
from quzenixd.core.model.job import Job
from quzenixd.core.model.names import Names
from quzenixd.core.policy.renaming import Outlook
from quzenixd.errors import Problem
from quzenixd.text.renames import refusal

_meaning = attrgetter(*{each.name for each in fields(Job) if each.compare} - {"renamed_from", "digest"})


class Differences(NamedTuple):
    added: list[str]
    changed: list[str]
    removed: list[str]


def problems(jobs: Mapping[str, Job], names: Container[str]) -> Iterator[tuple[str, str]]:
    """Yields a job's name and a message. `names` also has the jobs that could not be read."""
    takers: dict[str, str] = {}
    for name, job in jobs.items():
        if (former := job.renamed_from) is None:
            continue
        if former == name:
            yield name, "this is the job's own name: give the one that it had before"
        elif former in names:
            yield name, f"{former} is still in the config: remove that job, or this key"
        elif takers.setdefault(former, name) != name:
            yield name, f"{takers[former]} is renamed from {former} too: only one job can take over its history"


def refusals(outlook: Outlook) -> list[Problem]:
    return [Problem("", 0, f"jobs.{job.name}.renamed_from", refusal(job)) for job in outlook.refused]


def has_hashed_times(job: Job) -> bool:
    return any("h" in text.lower() and not text.lstrip().startswith("@") for text in _schedules(job))


def seeded(job: Job, seed: str) -> Job:
    """Returns the job with the `H` times of a job whose name is `seed`."""
    if not has_hashed_times(job):
        return job
    from quzenixd.core.calendar.moving import moved  # which few configs need

    try:
        slots = union([parse_schedule(text, job.timezone, seed) for text in _schedules(job)])
        slots = moved(slots, job.windows, job.in_window)
    except ValueError:  # with that seed it would never fire
        return job
    return job if slots is job.slots else replace(job, slots=slots)


def as_recorded(config: Config, names: Names, in_force_at: int | None = None) -> Config:
    """Returns the config in which a job that has been renamed since it was written has its new name.

    `in_force_at` is the number of the last rename when the config came into force, if that was earlier.
    """
    if not names.last and not any(job.renamed_from for job in config.jobs.values()):
        return config
    outdated: dict[str, str] = {}
    meant = names.present if in_force_at is None else names.meant_at(in_force_at)
    for former, name in meant.items():
        if former in config.jobs and name not in config.jobs and name not in outdated.values():
            outdated[former] = name

    renamed = (under_new_names(job, outdated) for job in config.jobs.values())
    jobs = {job.name: _seeded_as_recorded(job, names) for job in renamed}
    former_names = {former: name for former, name in names.present.items() if former not in jobs}
    unused = {former: name for former, name in outdated.items() if former in names.present}  # by any other job
    return replace(config, jobs=jobs, former_names=former_names, outdated_names=unused)


def with_recorded_times(config: Config, names: Names) -> Config:
    return replace(config, jobs={name: _seeded_as_recorded(job, names) for name, job in config.jobs.items()})


def under_new_names(job: Job, names: Mapping[str, str]) -> Job:
    """Returns the job under its new names.

    `names` leads from former names to new ones, for the job itself, its parent and those that it needs.
    """
    if job.name in names:
        job = replace(job, name=names[job.name])
    if job.after and job.after in names:
        parent = names[job.after]
        job = replace(job, after=parent, slots=stored_schedule(AFTER + parent, job.timezone.key))
    if any(needed in names for needed in job.needs):
        job = replace(job, needs=tuple(dict.fromkeys(names.get(needed, needed) for needed in job.needs)))
    return job


def carried_over(jobs: Mapping[str, Job], new: Config) -> Mapping[str, Job]:
    """Returns an earlier config's jobs under the names that they have in the new one."""
    if not new.former_names:
        return jobs
    renamed = (under_new_names(job, new.former_names) for job in jobs.values())
    return {job.name: job for job in renamed}


def is_changed(old: Job, new: Job) -> bool:
    """A rename alone changes neither a job nor its child, and neither does the key's removal."""
    if old.slots != new.slots or old.action != new.action:  # most edits are here, and this is quicker
        return True
    return bool(_meaning(old) != _meaning(new))


def differences(old: Mapping[str, Job], new: Mapping[str, Job]) -> Differences:
    """Compares two sets of jobs. `old` must have been carried over to the new names."""
    return Differences(
        added=[name for name in new if name not in old],
        changed=[name for name, job in new.items() if is_changed(old.get(name, job), job)],
        removed=[name for name in old if name not in new],
    )


def _seeded_as_recorded(job: Job, names: Names) -> Job:
    if job.renamed_from or job.name in names.seeds:
        return seeded(job, names.seeds.get(job.name, job.name))
    return job


def _schedules(job: Job) -> tuple[str, ...]:
    return (job.schedule,) if isinstance(job.schedule, str) else job.schedule or ()
