"""The files of one config, as read from disk or from the copy of the last good one."""

import glob
import json
import os
import re
import stat
from base64 import b64decode, b64encode
from pathlib import Path

from quzenixd.config.problems import BadConfig, Problem
from quzenixd.config.references import open_without_waiting

MOST_BYTES = 32 << 20


class Sources:
    """Remembers what it reads, so that the very same can be read again."""

    def __init__(self, main: Path) -> None:
        self.main = main
        self._files: dict[str, bytes] = {}
        self._globs: dict[str, list[str]] = {}
        self._size = 0

    def read(self, path: Path) -> bytes:
        if str(path) not in self._files:
            with open_without_waiting(path) as file:
                self._files[str(path)] = data = file.read(MOST_BYTES - self._size + 1)
            self._size += len(data)
            if self._size > MOST_BYTES:
                raise BadConfig(Problem(str(path), 0, "", "the config is larger than the limit of 32 MiB in all"))
        return self._files[str(path)]

    def matches(self, pattern: str, folder: Path) -> list[Path]:
        if pattern not in self._globs:
            # A missing folder may be a disk that is not mounted: its jobs must not vanish quietly.
            fixed = re.split(r"[*?[]", pattern)[0]
            if fixed != pattern:
                os.scandir(
                    folder / fixed.rpartition("/")[0] if fixed[:1] != "/" else fixed.rpartition("/")[0] or "/"
                ).close()
            elif (folder / pattern).is_dir():
                raise IsADirectoryError(0, f"it is a folder: write {pattern.rstrip('/')}/*.yaml")
            names = [pattern] if fixed == pattern else glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
            paths = (folder / name for name in sorted(names))
            self._globs[pattern] = [str(path) for path in paths if not path.is_dir()]
        return [Path(name) for name in self._globs[pattern]]

    def dump(self) -> bytes:
        files = {name: b64encode(data).decode() for name, data in self._files.items()}
        return json.dumps({"main": str(self.main), "files": files, "globs": self._globs}).encode()

    @classmethod
    def of_text(cls, text: str) -> "Sources":
        sources = cls(Path("config.yaml"))
        sources._files[str(sources.main)] = text.encode()
        return sources

    @classmethod
    def restore(cls, dumped: bytes) -> "Sources":
        document = json.loads(dumped)
        sources = cls(Path(document["main"]))
        sources._files = {name: b64decode(data) for name, data in document["files"].items()}
        sources._globs = document["globs"]
        return sources

    def writable_by_others(self) -> list[Problem]:
        """For a root daemon: whoever can change its config can become root."""
        paths = {Path(name).absolute() for name in self._files if Path(name).is_file()}
        paths |= {path.resolve() for path in paths}
        return [problem for path in paths.union(*(path.parents for path in paths)) if (problem := exposed(path))]


def exposed(path: Path) -> Problem | None:
    status = path.stat()
    sticky = stat.S_ISDIR(status.st_mode) and status.st_mode & stat.S_ISVTX
    others_write = status.st_mode & (stat.S_IWOTH | (stat.S_IWGRP if status.st_gid else 0))
    if status.st_uid == 0 and (sticky or not others_write):
        return None
    mend = f"chown root {path}" if status.st_uid else f"chmod go-w {path}"
    return Problem(str(path), 0, "", f"another user can write this, so a root daemon refuses it: {mend}")
