"""The files of one config, as read from disk or from the copy of the last good one."""

import json
import os
import stat
import time
from base64 import b64decode, b64encode
from collections.abc import Sequence
from pathlib import Path

from quzenixd.errors import BadConfig, Problem
from quzenixd.host import files

MOST_BYTES = 32 << 20
RULES = 3  # the major release whose rules these are
_UNMARKED_RULES = 2
_SETTLED_SECONDS = 3  # file systems keep coarse times, so a second write may leave a file's time as it was


class Sources:
    """This class remembers what it reads, so that the very same can be read again."""

    def __init__(self, main: Path) -> None:
        self.main = main
        self.is_copy = False
        self.rules = RULES  # by which it was accepted
        self.with_jobs: set[str] = set()  # the files that have any
        self._files: dict[str, bytes] = {}
        self._found_unchanged: dict[str, tuple[int, ...]] = {}  # how each file stood when it was last compared
        self._size = 0
        self._trial: tuple[Path, Path | None] | None = None

    def try_out(self, file: Path, name: Path | None) -> None:
        """Reads on as if `file` were included, or stood in place of the file `name`, which may also be the main one."""
        if name and os.path.realpath(self.main.parent / name) == os.path.realpath(self.main):
            self._read_as(self.main, file)
        else:
            self._trial = file, name

    def with_trial(self, included: list[Path]) -> list[Path]:
        if self._trial is None:
            return included
        file, name = self._trial
        place = file.absolute()
        if name:
            alike = [path for path in included if path.parts[-len(name.parts) :] == name.parts]
            place = alike[0] if len(alike) == 1 else self.main.parent / name
            self._read_as(place, file)
        return [*(path for path in included if os.path.realpath(path) != os.path.realpath(place)), place]

    def _read_as(self, place: Path, file: Path) -> None:
        """Keeps the file under the name `place` alone, or a daemon that is sent the files would have it twice."""
        self.read(file)
        self._files[str(place)] = self._files.pop(str(file))

    def differ_from_disk(self, patterns: Sequence[str]) -> bool:
        """Returns whether the files have changed on disk, and blocks meanwhile. `patterns` are those of `include`."""
        try:
            listed = {os.path.realpath(path) for each in patterns for path in files.matching(each, self.main.parent)}
            if listed - {os.path.realpath(name) for name in self._files}:
                return True
            return any(map(self._differs_from_disk, self._files))
        except OSError:
            return True

    def _differs_from_disk(self, name: str) -> bool:
        """Each page and each `status` asks, so a file is read again only if something has touched it."""
        path = Path(name)
        now, status = time.time(), path.stat()
        stamp = status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        if stat.S_ISFIFO(status.st_mode) or self._found_unchanged.get(name) == stamp:
            return False
        if files.read(path, MOST_BYTES + 1) != self._files[name]:
            return True
        if now - status.st_ctime > _SETTLED_SECONDS:
            self._found_unchanged[name] = stamp
        return False

    def read(self, path: Path) -> bytes:
        if str(path) not in self._files:
            self._files[str(path)] = data = files.read(path, MOST_BYTES - self._size + 1)
            self._size += len(data)
            if self._size > MOST_BYTES:
                raise BadConfig(Problem(str(path), 0, "", "the config is larger than the limit of 32 MiB in all"))
        return self._files[str(path)]

    def included(self) -> list[Path]:
        """Returns the included files that have been read, in order."""
        return [Path(name) for name in self._files if name != str(self.main)]

    def dump(self) -> bytes:
        encoded = {name: b64encode(data).decode() for name, data in self._files.items()}
        document = {"main": str(self.main), "files": encoded, "rules": self.rules, "with_jobs": sorted(self.with_jobs)}
        return json.dumps(document).encode()

    @classmethod
    def of_text(cls, text: str) -> "Sources":
        sources = cls(Path("config.yaml"))
        sources._files[str(sources.main)] = text.encode()
        return sources

    @classmethod
    def restore(cls, dumped: bytes) -> "Sources":
        document = json.loads(dumped)
        sources = cls(Path(document["main"]))
        sources.is_copy = True
        sources.rules = int(document.get("rules", _UNMARKED_RULES))
        sources.with_jobs = set(document.get("with_jobs", ()))
        sources._files = {name: b64decode(data) for name, data in document["files"].items()}
        return sources

    def writable_by_others(self) -> list[Problem]:
        """Finds the paths that others can write, since whoever can change a root daemon's config can become root."""
        if self.is_copy:
            return []  # `last_good.recall` has looked at the copy's own file
        paths = {Path(name).absolute() for name in self._files if os.path.isfile(name)}  # noqa: PTH113 (never raises)
        paths |= {Path(os.path.realpath(path)) for path in paths}
        folders = {folder for path in paths for folder in path.parents}
        return list(filter(None, map(exposed, paths | folders)))


def exposed(path: Path) -> Problem | None:
    try:
        status = path.stat()
    except OSError as error:
        return Problem(str(path), 0, "", f"cannot read it: {error.strerror}")
    if not files.others_can_write(status):
        return None
    hint = f"chown root {path}" if status.st_uid else f"chmod go-w {path}"
    return Problem(str(path), 0, "", f"another user can write this, so root refuses it: {hint}")
