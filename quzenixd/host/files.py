"""Reading and finding files, so that an accident is an error, and never a hang or a file left out."""

import errno
import os
import re
import select
import stat
import time
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

_PIPE_SECONDS = 3
_MOST_LINKS = 40
_WILDCARD = re.compile(r"[*?[]")


def read(path: Path, most: int) -> bytes:
    """Reads up to `most` bytes."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
    try:
        deadline = time.monotonic() + _PIPE_SECONDS
        data = bytearray()
        while len(data) < most:
            try:
                chunk = os.read(descriptor, min(most - len(data), 1 << 20))
            except BlockingIOError:
                _wait_for_more(descriptor, deadline)
                continue
            if not chunk:
                break
            data += chunk
        if not data and stat.S_ISFIFO(os.fstat(descriptor).st_mode):
            raise OSError(errno.ENODATA, "it is a pipe, and nothing writes to it")
        return bytes(data)
    finally:
        os.close(descriptor)


def _wait_for_more(descriptor: int, deadline: float) -> None:
    poll = select.poll()
    poll.register(descriptor, select.POLLIN)
    seconds = deadline - time.monotonic()
    if seconds <= 0 or not poll.poll(1000 * seconds):
        raise OSError(errno.ETIMEDOUT, f"it is a pipe or a device, and did not end within {_PIPE_SECONDS} s")


def matching(pattern: str, folder: Path) -> list[Path]:
    """Returns the files that a glob names. Unlike `glob`, it raises OSError for a folder that it cannot look into."""
    parts = (folder / pattern).parts
    literal = len(parts) - len(Path(pattern).parts)  # the config's own folder may have a `[` in its name
    while literal < len(parts) and not _WILDCARD.search(parts[literal]):
        literal += 1
    start, rest = Path(*parts[:literal]), parts[literal:]
    if not rest:
        if start.is_dir():
            raise IsADirectoryError(0, f"it is a folder: write {pattern.rstrip('/')}/*.yaml")
        return [start]
    if rest[-1] == "**":
        rest += ("*",)
    return sorted(_walk(start, rest, set()), key=str)


def _walk(folder: Path, parts: Sequence[str], seen: set[tuple[str, int]]) -> Iterator[Path]:
    part, rest = parts[0], parts[1:]
    if part == "**":
        visit = (os.path.realpath(folder), len(parts))
        if visit not in seen:  # a link may lead back up
            seen.add(visit)
            yield from _walk(folder, rest, seen)
            for path in filter(_is_folder, _entries(folder, "*")):
                yield from _walk(path, parts, seen)
        return
    for path in _entries(folder, part):
        if rest and _is_folder(path):
            yield from _walk(path, rest, seen)
        elif not rest and not path.is_dir():
            yield path


def _entries(folder: Path, part: str) -> list[Path]:
    if not _WILDCARD.search(part):
        try:
            (folder / part).lstat()
        except FileNotFoundError:
            return []
        return [folder / part]
    found = []
    for path in sorted(folder.iterdir()):
        hidden = path.name.startswith(".") and not part.startswith(".")
        # Each mounted disk has a lost+found, which only root can read.
        if fnmatchcase(path.name, part) and not hidden and path.name != "lost+found":
            found.append(path)
    return found


def _is_folder(path: Path) -> bool:
    """Raises OSError for a broken link, which may stand for a folder on a disk that is not mounted."""
    return stat.S_ISDIR(path.stat().st_mode)


def others_can_write(status: os.stat_result) -> bool:
    """Returns whether anyone but root can write it. In a sticky folder they can replace only their own files."""
    sticky = stat.S_ISDIR(status.st_mode) and status.st_mode & stat.S_ISVTX
    open_to_others = status.st_mode & (stat.S_IWOTH | (stat.S_IWGRP if status.st_gid else 0))
    return status.st_uid != 0 or bool(open_to_others and not sticky)


def replaceable_by_others(path: Path) -> bool:
    """Returns whether anyone but root can change what an absolute path leads to, through any folder or link."""
    here, left, links = Path("/"), list(path.parts[1:]), 0
    while left:
        step = Path(os.path.normpath(here / left.pop(0)))
        status = step.lstat()
        if not stat.S_ISLNK(status.st_mode):
            if others_can_write(status):
                return True
            here = step
            continue
        links += 1
        if status.st_uid != 0 or links > _MOST_LINKS:
            return True
        left[:0] = step.readlink().parts
    return False
