"""A file in the state folder that knows how far a database's commits have got, so that a restored copy can be told."""

import os
from contextlib import suppress
from typing import NamedTuple

from quzenixd.host.state_folder import StateFolder

# It names the witnesses of the databases that know all that this folder's daemon has done.
_CURRENT = "current-databases"


class WitnessMark(NamedTuple):
    line: str  # an id for one database's line of commits
    position: int  # of its latest commit, which is higher than that of any before


class Witness:
    def __init__(self, folder: StateFolder, shared_database: str | None = None) -> None:
        """Each shared database has a file of its own, by its id, since their positions cannot be compared."""
        self._folder = folder
        self._name = f"witness-{shared_database}" if shared_database else "witness"
        self._descriptor: int | None = None

    def read(self) -> WitnessMark | None:
        words = (self._folder.read(self._name) or b"").split()
        if len(words) != 2 or not words[1].isdigit():
            return None
        return WitnessMark(words[0].decode(errors="replace"), int(words[1]))

    def create(self, line: str) -> WitnessMark:
        """Writes a new witness, which is on disk before the database names it."""
        mark = WitnessMark(line, 0)
        self._folder.write(self._name, _encoded(mark))
        return mark

    def is_superseded(self) -> bool:
        """Returns whether the daemon has worked with another database since."""
        current = self._current()
        return bool(current) and self._name not in current

    def make_current(self) -> None:
        if self._current() != [self._name]:
            with suppress(OSError):  # a full disk must not keep the daemon from its jobs
                self._folder.write(_CURRENT, self._name.encode())

    def note_copy(self, shared_database: str) -> None:
        """A copy is as current as its source, until the daemon works with one of them."""
        if not self.is_superseded():
            names = [*(self._current() or [self._name]), Witness(self._folder, shared_database)._name]
            self._folder.write(_CURRENT, " ".join(names).encode())

    def can_be_opened(self) -> bool:
        """A file system that has given up after errors may refuse this, and still not call itself read-only."""
        try:
            os.close(self._folder.open(self._name, os.O_WRONLY))
        except OSError:
            return False
        return True

    def note(self, mark: WitnessMark) -> None:
        """Writes the mark in place and unflushed: it always has one length, and an old position does no harm."""
        with suppress(OSError):
            if self._descriptor is None:
                self._descriptor = self._folder.open(self._name, os.O_WRONLY)
            os.pwrite(self._descriptor, _encoded(mark), 0)

    def _current(self) -> list[str]:
        return (self._folder.read(_CURRENT) or b"").decode(errors="replace").split()


def _encoded(mark: WitnessMark) -> bytes:
    return f"{mark.line} {mark.position:020}\n".encode()
