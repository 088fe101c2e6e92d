"""The files of one config, as read from disk or from the copy of the last good one."""

import json
import os
from base64 import b64decode, b64encode
from pathlib import Path

from quzenixd.errors import BadConfig, Problem
from quzenixd.host import files

MOST_BYTES = 32 << 20


class Sources:
    """Remembers what it reads, so that the very same can be read again."""

    def __init__(self, main: Path) -> None:
        self.main = main
        self.is_copy = False
        self._files: dict[str, bytes] = {}
        self._size = 0

    def read(self, path: Path) -> bytes:
        if str(path) not in self._files:
            self._files[str(path)] = data = files.read(path, MOST_BYTES - self._size + 1)
            self._size += len(data)
            if self._size > MOST_BYTES:
                raise BadConfig(Problem(str(path), 0, "", "the config is larger than the limit of 32 MiB in all"))
        return self._files[str(path)]

    def included(self) -> list[Path]:
        """Those that have been read, in order."""
        return [Path(name) for name in self._files if name != str(self.main)]

    def dump(self) -> bytes:
        encoded = {name: b64encode(data).decode() for name, data in self._files.items()}
        return json.dumps({"main": str(self.main), "files": encoded}).encode()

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
        sources._files = {name: b64decode(data) for name, data in document["files"].items()}
        return sources

    def writable_by_others(self) -> list[Problem]:
        """For a root daemon: whoever can change its config can become root."""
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
    mend = f"chown root {path}" if status.st_uid else f"chmod go-w {path}"
    return Problem(str(path), 0, "", f"another user can write this, so root refuses it: {mend}")
