"""Looks at the files that an attempt must write. A child does it, as the job's user, since a mount may hang."""

import glob
import marshal
import os
import signal
import stat
import time
from array import array
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from math import inf
from typing import NamedTuple

from quzenixd.holder.forking import become, in_a_child
from quzenixd.holder.messages import InputFile, Launch
from quzenixd.holder.poller import Poller

SECONDS_BEFORE = 5  # the look before the command is only an aid, so the command does not wait long for it
SECONDS_AFTER = 60
_READ_BYTES = 1 << 16
_COARSEST_FILE_TIME = 2  # FAT's, in seconds
_CLOCK_OF_FILES = 5  # CLOCK_REALTIME_COARSE, which can be a tick behind the fine one


class FileState(NamedTuple):
    """A sighting describes the newest match of one path."""

    path: bytes
    device: int | None = None  # with no match, that of the nearest folder
    size: int | None = None  # None with no match
    inode: int = 0
    modified: float = 0
    changed: float = 0
    is_unreadable: bool = False
    is_other_kind: bool = False  # such as a device
    is_folder: bool = False  # which has the sum of its files' sizes, and their latest change
    contents: bytes = b""  # of a folder: for each file, a hash of what a write would change


def file_clock() -> float:
    return time.clock_gettime(_CLOCK_OF_FILES)


def is_written(before: FileState, after: FileState, started_at: float) -> bool:
    """Returns whether the command wrote the file.

    Two sightings are compared where possible, since a file server has a clock of its own, and `cp -p` keeps old times.
    """
    if before.device != after.device:  # the command has mounted the disk, or the first look failed
        slack = _COARSEST_FILE_TIME if after.changed.is_integer() else 0
        return after.changed + slack >= started_at
    if before.size is None:
        return True
    if after.is_folder:
        return after.changed > before.changed and not _hashes(after) <= _hashes(before)
    if before.path == after.path and (before.size, before.modified) != (after.size, after.modified):
        return True
    return before.inode != after.inode and after.changed > before.changed


def _hashes(folder: FileState) -> set[int]:
    return set(array("q", folder.contents))


def lost_input(file: InputFile, found: FileState, started_at: float) -> str | None:
    """Returns what has become of an earlier job's file. One that is being written again is judged by the record."""
    if found.is_unreadable or found.is_other_kind:
        return None
    if found.size is None or (found.is_folder and not found.size):
        return "is gone" if file.must_exist else None
    if found.size >= file.least_size or found.changed >= started_at:
        return None
    return "is too small" if found.size else "is empty"


class FileLook:
    """One look at a launch's expected files, and then at its inputs. Unless it is cancelled, it calls `then`."""

    def __init__(self, launch: Launch, poller: Poller, then: Callable[[list[FileState]], None]) -> None:
        self.gives_up_at = inf
        self._launch, self._poller, self._then = launch, poller, then
        self._pipe: int | None = None
        self._received = bytearray()

    def begin(self, seconds: int) -> None:
        self.gives_up_at = time.monotonic() + seconds
        try:
            self._pipe, childs_end = os.pipe2(os.O_CLOEXEC)
            os.set_blocking(self._pipe, False)
            self._poller.watch(self._pipe, partial(self._read, self._pipe))
            try:
                in_a_child(partial(_look, self._launch, childs_end, seconds + 1), keep={childs_end})
            finally:
                os.close(childs_end)
        except OSError:
            self.give_up()

    def cancel(self) -> None:
        """Does not wait for the child, which a hung mount may keep for ever."""
        if self._pipe is not None:
            self._poller.close(self._pipe)
            self._pipe = None

    def give_up(self) -> None:
        self.cancel()
        self._then([FileState(path, is_unreadable=True) for _, path in self._launch.expected])

    def _read(self, pipe: int) -> None:
        try:
            data = os.read(pipe, _READ_BYTES)
        except BlockingIOError:
            return
        self._received += data
        if data:
            return
        try:
            sightings = [FileState(*fields) for fields in marshal.loads(self._received)]
        except (EOFError, ValueError):  # the child was killed
            self.give_up()
            return
        self.cancel()
        self._then(sightings)


def _look(launch: Launch, pipe: int, seconds: int) -> None:
    signal.alarm(seconds)
    become(launch.user)
    found = [_newest(pattern, path, _with_contents) for pattern, path in launch.expected]
    for file in (InputFile(*fields) for fields in launch.inputs):
        found.append(_newest(file.pattern, file.path, partial(_measured_up_to, file.least_size)))
    with open(pipe, "wb") as answer:
        answer.write(marshal.dumps([tuple(each) for each in found]))


def _newest(pattern: bytes, path: bytes, measure_folder: Callable[[FileState], FileState]) -> FileState:
    """A folder counts only if no file matches."""
    matches = glob.glob(pattern)
    files = list(_of_kind(stat.S_ISREG, matches))
    if not files and (folders := list(_of_kind(stat.S_ISDIR, matches))):
        return measure_folder(max(folders, key=_times))
    return max(files, key=_times) if files else _no_match(path)


def _times(file: FileState) -> tuple[float, float]:
    return file.modified, file.changed


def _of_kind(is_wanted: Callable[[int], bool], paths: Iterable[bytes]) -> Iterator[FileState]:
    for path in paths:
        with suppress(OSError):
            found = os.stat(path)
            if is_wanted(found.st_mode):
                yield FileState(path, found.st_dev, found.st_size, found.st_ino, found.st_mtime, found.st_ctime)


def _with_contents(folder: FileState) -> FileState:
    errors: list[OSError] = []
    size, changed, contents = 0, 0.0, array("q")
    for file in _files_in(folder, errors):
        size, changed = size + (file.size or 0), max(changed, file.changed)
        contents.append(hash((folder.path, file.inode, file.size, file.modified)))
    if errors:
        return FileState(folder.path, is_unreadable=True)
    return FileState(folder.path, folder.device, size, changed=changed, is_folder=True, contents=contents.tobytes())


def _measured_up_to(enough: int, folder: FileState) -> FileState:
    """Stops early, since the command waits for this."""
    errors: list[OSError] = []
    size = 0
    for file in _files_in(folder, errors):
        size += file.size or 0
        if size >= enough:
            break
    return folder._replace(size=size, is_unreadable=bool(errors), is_folder=True)


def _files_in(folder: FileState, errors: list[OSError]) -> Iterator[FileState]:
    paths = (os.path.join(at, name) for at, _, names in os.walk(folder.path, onerror=errors.append) for name in names)
    return _of_kind(stat.S_ISREG, paths)


def _no_match(path: bytes) -> FileState:
    """Tells a file that is missing from one that cannot be seen."""
    nearest = path
    while True:
        try:
            device = os.stat(nearest).st_dev
        except (FileNotFoundError, NotADirectoryError):
            nearest = os.path.dirname(nearest) or b"/"
        except OSError:
            return FileState(path, is_unreadable=True)
        else:
            return FileState(path, device, is_other_kind=nearest == path)
