"""The files that are read only when a config is loaded: those of `${file:…}`, and the web server's certificate."""

from hashlib import sha256
from pathlib import Path
from stat import S_ISREG
from typing import NamedTuple

from quzenixd.host import files

MOST_BYTES = 1 << 20


class WatchedFile(NamedTuple):
    path: Path
    stamp: list[int] | None  # None for a pipe, which cannot be read again
    digest: bytes
    places: list[str]  # the keys that use it

    def has_changed(self) -> bool:
        """Reads the disk, so it blocks.

        A file that was only touched, or written anew with the same text, has not changed.
        """
        if self.stamp is None:
            return False
        try:
            return stamp(self.path) != self.stamp and read(self.path)[1].digest != self.digest
        except OSError:
            return True


def read(path: Path) -> tuple[bytes, WatchedFile]:
    """Reads up to one byte more than the limit. The stamp is taken first, so that a change in between is seen."""
    before = stamp(path)
    data = files.read(path, MOST_BYTES + 1)
    return data, WatchedFile(path, before, sha256(data).digest(), [])


def stamp(path: Path) -> list[int] | None:
    """Returns what changes with a file's text, and can be seen without the right to read it."""
    status = path.stat()
    return [status.st_ino, status.st_size, status.st_mtime_ns] if S_ISREG(status.st_mode) else None
