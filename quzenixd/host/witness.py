"""A file in the state folder that knows how far a database's commits have got, so that a restored copy can be told."""

import os
from contextlib import suppress
from typing import NamedTuple

from quzenixd.host.state_folder import StateFolder


class WitnessMark(NamedTuple):
    line: str  # an id for one database's line of commits
    position: int  # of its latest commit, which is higher than that of any before


class Witness:
    def __init__(self, folder: StateFolder, shared_database: str | None = None) -> None:
        """Each shared database has a file of its own, by its id, so that none is taken for a copy of another."""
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


def _encoded(mark: WitnessMark) -> bytes:
    return f"{mark.line} {mark.position:020}\n".encode()
