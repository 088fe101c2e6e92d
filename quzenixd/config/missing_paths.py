"""Finds the files and folders that commands need and that are not there.

They are no error, since they may be made before the job runs, or be on another node.
"""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from quzenixd.core.job import Command, Job
from quzenixd.core.secrets import shown
from quzenixd.text.formats import listed

_MOST_NAMED = 3


def warnings(jobs: Iterable[Job]) -> list[str]:
    needed_by: dict[tuple[str, str], list[str]] = defaultdict(list)
    for job in jobs:
        if not isinstance(job.action, Command):
            continue
        for path in job.action.env_file:
            if not path.startswith("-"):
                needed_by["env_file", path].append(job.name)
        if job.action.cwd:
            needed_by["cwd", job.action.cwd].append(job.name)
    return [
        f"the {key} {shown(path)} does not exist here, and {listed(names, _MOST_NAMED)} cannot start without it"
        for (key, path), names in needed_by.items()
        if _is_missing(path)
    ]


def _is_missing(path: str) -> bool:
    try:
        Path(path).stat()
    except OSError as error:
        return not isinstance(error, PermissionError)  # the daemon may see what this user cannot
    return False
