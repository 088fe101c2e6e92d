"""Reads the jobs of all files, and checks what holds between them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from quzenixd.config import chains, needs, renames, templates
from quzenixd.config.items import Item
from quzenixd.config.jobs import JobBuilder
from quzenixd.config.layers import Layer, blame
from quzenixd.config.reader import Reader
from quzenixd.config.tree import Node
from quzenixd.core.calendar.parsing import suggestion
from quzenixd.core.model.job import Job, Watch
from quzenixd.errors import BadConfig, Problem

MOST_JOBS = 100_000
_MOST_HINTS = 20  # each compares the name with every job's


class JobFile(NamedTuple):
    reader: Reader
    entries: Mapping[str, Node]  # those under `jobs`
    defaults: Sequence[Layer]


def read(builder: JobBuilder, files: Sequence[JobFile], *, on_nodes: bool) -> dict[str, Job]:
    _check_size(files)
    jobs: dict[str, Job] = {}
    places: dict[str, tuple[JobFile, Node]] = {}  # also of the jobs that cannot be read
    for file in files:
        for name, node, item in _expanded(file):
            if name in places:
                first = f"{places[name][0].reader.file}:{places[name][1].line}"
                file.reader.error(node.line, f"jobs.{name}", f"duplicate job name, first at {first}")
            places[name] = file, node
            if job := builder.read(file.reader, name, node, file.defaults, item):
                # The record may know a still earlier name.
                jobs[name] = renames.seeded(job, job.renamed_from) if job.renamed_from else job

    parents = {name: job.after for name, job in jobs.items() if job.after}
    needed = [(name, other) for name, job in jobs.items() for other in job.needs]
    problems = [
        ("after", _missing(parents.items(), jobs, places)),
        ("after", chains.problems(parents)),
        ("needs", _missing(needed, jobs, places)),
        ("needs", needs.problems(jobs)),
        ("needs", needs.files_out_of_reach(jobs) if on_nodes else ()),
        ("renamed_from", renames.problems(jobs, places)),
        ("ping_key", _shared_ping_keys(jobs)),
    ]
    for key, found in problems:
        for name, message in found:
            file, node = places[name]
            entries = node.value if isinstance(node.value, dict) else {}
            blame([*file.defaults, Layer(file.reader, f"jobs.{name}", node.line, entries, {})], key, message)
    return jobs


def _check_size(files: Sequence[JobFile]) -> None:
    """Counts what templates stand for, before any is expanded."""
    count = size = 0
    for file in files:
        for typed, node in file.entries.items():
            more_jobs, more_characters = templates.extent(node) if templates.is_template(node) else (1, 0)
            count, size = count + more_jobs, size + more_characters
            if count > MOST_JOBS or size > templates.MOST_CHARACTERS:
                limit = f"{MOST_JOBS:,} jobs" if count > MOST_JOBS else "128 MiB of expanded jobs"
                message = f"with {typed[:100]} there are more than {limit}: share them out among several daemons"
                raise BadConfig(Problem(file.reader.file, node.line, "jobs", message))


def _expanded(file: JobFile) -> Iterator[tuple[str, Node, Item | None]]:
    for typed, node in file.entries.items():
        if not templates.is_template(node):
            yield file.reader.name(typed, node, "jobs"), node, None
            continue
        for expanded, item in templates.expand(file.reader, typed, node, file.defaults):
            yield file.reader.name(expanded, node, "jobs"), node, item


def _missing(
    links: Iterable[tuple[str, str]], jobs: Mapping[str, Job], names: Collection[str]
) -> Iterator[tuple[str, str]]:
    """Finds the links from a job to one that does not exist. `names` also has the jobs that could not be read."""
    broken = [(name, other) for name, other in links if other not in names]
    new_names = {job.renamed_from: job.name for job in jobs.values()} if broken else {}
    hints: dict[str, str] = {}
    for name, other in broken:
        if other in new_names:
            hints[other] = f": write its new name, {new_names[other]}"
        elif other not in hints and len(hints) < _MOST_HINTS:
            hints[other] = suggestion(other, names)
        yield name, f"there is no job {other}{hints.get(other) or ': name a job of this config'}"


def _shared_ping_keys(jobs: Mapping[str, Job]) -> Iterator[tuple[str, str]]:
    owners: dict[str, str] = {}
    for name, job in jobs.items():
        key = job.action.ping_key if isinstance(job.action, Watch) else ""
        if key and owners.setdefault(key, name) != name:
            yield name, f"{owners[key]} has the same key"
