"""Looks at the files that a job starts or reads. All of this blocks, and on a hung mount it may never return."""

import os
import stat
import time
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from quzenixd.core.model.fingerprints import File, FileKind
from quzenixd.core.model.job import Job
from quzenixd.core.policy import changes
from quzenixd.core.secrets import Masker
from quzenixd.execution.environment import User
from quzenixd.holder.messages import Launch
from quzenixd.shell.started import StartedFile, started

_MOST_BYTES = 64 << 20  # of a larger file, only its size and this much of its start count
_CHUNK_BYTES = 256 << 10


class Errand(NamedTuple):
    job: Job
    launch: Launch | None
    began: float  # by this machine's clock, as a file's times are
    earlier: Sequence[File]  # what the job's last look has found


class _Unknown(Exception):
    pass


class FileLooker:
    """A looker serves one batch, and asks the system about each path once."""

    def __init__(self, key: bytes, masker: Masker, hung: Container[str]) -> None:
        """`hung` has the areas that must not be touched."""
        self._key, self._masker, self._hung = key, masker, hung
        self._statuses: dict[str, os.stat_result | None] = {}
        self._digests: dict[tuple[int, ...], str] = {}  # by device and stamp
        self.at_work: tuple[str, float] | None = None  # in which area, and since when

    def files_of(self, errand: Errand) -> tuple[File, ...]:
        job, launch = errand.job, errand.launch
        wanted: list[tuple[FileKind, StartedFile]] = (
            [("program", each) for each in _programs(job, launch)] if launch else []
        )
        wanted += [("env_file", StartedFile(path.removeprefix("-"), "/", None)) for path in changes.env_files(job)]
        found = [self._file(kind, sought, errand) for kind, sought in wanted]
        if launch is None:  # nothing new is known of its programs
            found[:0] = [file for file in errand.earlier if file.kind == "program"]
        return tuple({(file.kind, file.name): file for file in found}.values())

    def _file(self, kind: FileKind, sought: StartedFile, errand: Errand) -> File:
        mask = self._mask_for(errand)
        name = mask(sought.word)
        earlier = next((file for file in errand.earlier if (file.kind, file.name) == (kind, name)), None)
        try:
            path = self._find(sought, errand.launch.user if errand.launch else None)
            status = self._status(path) if path else None
            if not (path and status):
                return File(kind, name, "missing")
            stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            if earlier and earlier.stamp == stamp and earlier.path == mask(path):
                return earlier
            self._touch(path)
            target, changed_at = os.path.realpath(path), max(status.st_ctime, os.lstat(path).st_ctime)
            digest = self._digest(path, (status.st_dev, *stamp), status.st_size)
            if errand.began < max(changed_at, Path(path).stat().st_ctime) <= time.time():
                raise _Unknown  # this may not be what the attempt got
        except (_Unknown, OSError, ValueError):
            return File(kind, name, "unknown")
        finally:
            self.at_work = None
        file = File(kind, name, "found", mask(path), mask(target), digest, stat.S_IMODE(status.st_mode), stamp)
        was_only_touched = earlier and replace(earlier, stamp=stamp, changed_at=0) == file
        return replace(file, changed_at=earlier.changed_at if earlier and was_only_touched else changed_at)

    def _mask_for(self, errand: Errand) -> Callable[[str], str]:
        if not (errand.launch and errand.launch.secrets):
            return self._masker.text
        own = Masker(errand.launch.secrets)
        return lambda text: own.text(self._masker.text(text))

    def _find(self, sought: StartedFile, user: User | None) -> str | None:
        """In a PATH, the first file that the user may start counts, or else the first that is there."""
        if sought.search is None:
            return _joined(sought.folder, sought.word)
        first = None
        for folder in sought.search.split(":"):
            path = _joined(sought.folder, folder, sought.word)
            with suppress(PermissionError):
                if status := self._status(path):
                    if _may_start(status, user):
                        return path
                    first = first or path
        return first

    def _status(self, path: str) -> os.stat_result | None:
        """Returns None unless a regular file is there."""
        if path not in self._statuses:
            self._touch(path)
            try:
                status = Path(path).stat()
            except (FileNotFoundError, NotADirectoryError):
                self._statuses[path] = None
            else:
                self._statuses[path] = status if stat.S_ISREG(status.st_mode) else None
        return self._statuses[path]

    def _digest(self, path: str, identity: tuple[int, ...], size: int) -> str:
        if identity not in self._digests:
            try:
                self._digests[identity] = self._read(path, size)
            except PermissionError:
                self._digests[identity] = ""
        return self._digests[identity]

    def _read(self, path: str, size: int) -> str:
        digest = blake2b(str(size).encode(), key=self._key, digest_size=8)
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        try:
            for offset in range(0, min(size, _MOST_BYTES), _CHUNK_BYTES):
                self._touch(path)
                digest.update(os.pread(descriptor, _CHUNK_BYTES, offset))
        finally:
            os.close(descriptor)
        return digest.hexdigest()

    def _touch(self, path: str) -> None:
        """Notes where the next call may hang. An area is the first two folders of a path."""
        area = "/".join(path.split("/")[:-1][:3])
        if area in self._hung:
            raise _Unknown
        self.at_work = area, time.monotonic()


def _programs(job: Job, launch: Launch) -> Iterator[StartedFile]:
    variables = {_text(name): _text(value) for name, value in launch.env.items()}
    folder = _text(launch.cwd) if launch.cwd else _own_folder()
    for command in job.commands.values():
        yield from started(command.command, variables, folder)


def _own_folder() -> str:
    try:
        return str(Path.cwd())
    except OSError:
        return "/"


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


@lru_cache(maxsize=256)
def _joined(*parts: str) -> str:
    return str(Path(*parts))


def _may_start(status: os.stat_result, user: User | None) -> bool:
    uid, _, groups = user or (os.geteuid(), 0, [os.getegid(), *os.getgroups()])
    if uid == 0:
        return bool(status.st_mode & 0o111)
    return bool(status.st_mode & (0o100 if status.st_uid == uid else 0o010 if status.st_gid in groups else 0o001))
