"""One budget for all output in a state folder, whoever writes it.

The file `output-budget` has the limit and the bytes in use. A holder keeps it locked while it writes. The process
that has the config sets the limit, and counts the files again in case a crash has left the figure wrong.
"""

import errno
import fcntl
import os
import struct
import time
from contextlib import suppress
from typing import ClassVar, NamedTuple, Self

from quzenixd.holder.folder import Folder

_FILE_NAME = "output-budget"
_FIGURES = struct.Struct("<qqq")
_NO_LIMIT = (1 << 63) - 1
_PATIENCE_SECONDS = 1
_DATABASE_BYTES = 64_000_000  # for its write-ahead log and its growth, and for the holders' reports


class Disk(NamedTuple):
    free: int
    reserved: int  # no output may use these last bytes

    @classmethod
    def of(cls, folder: Folder) -> Self:
        status = os.fstatvfs(folder.descriptor)
        if not status.f_blocks:  # a file system that does not say
            return cls(_NO_LIMIT, 0)
        size = status.f_blocks * status.f_frsize
        return cls(status.f_bavail * status.f_frsize, max(size // 20, min(_DATABASE_BYTES, size // 3)))


class OutputBudget:
    """The budget is locked inside `with`, which raises OSError if it cannot be."""

    # A process that was frozen with the lock must not cost a holder its patience for each write.
    _found_stuck: ClassVar[bool] = False

    def __init__(self, state: Folder) -> None:
        self._state = state
        self.limit = _NO_LIMIT
        self.used = 0
        self.moved = 0  # the bytes ever written or freed, which say how far a count may be out of date
        self.is_new = True

    def __enter__(self) -> Self:
        self._file = self._state.open_or_create(_FILE_NAME)
        try:
            self._lock()
            self._stored = os.pread(self._file, _FIGURES.size, 0)
        except OSError:
            os.close(self._file)
            raise
        if len(self._stored) == _FIGURES.size:
            self.limit, self.used, self.moved = _FIGURES.unpack(self._stored)
            self.is_new = False
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if (figures := _FIGURES.pack(min(self.limit, _NO_LIMIT), self.used, self.moved)) != self._stored:
                os.pwrite(self._file, figures, 0)
        finally:
            os.close(self._file)

    def add(self, count: int) -> None:
        """Counts bytes as used. The count is less than 0 for bytes that were freed."""
        self.used = max(self.used + count, 0)
        self.moved += abs(count)

    def correct(self, counted: int, moved_before: int) -> None:
        """Corrects the budget by a count that was made without the lock, so that no writer had to wait for it."""
        doubt = abs(self.moved - moved_before)
        self.used = min(max(self.used, counted - doubt), counted + doubt)

    def _lock(self) -> None:
        give_up_at = time.monotonic() + (0 if OutputBudget._found_stuck else _PATIENCE_SECONDS)
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                OutputBudget._found_stuck = False
                return
            if time.monotonic() >= give_up_at:
                OutputBudget._found_stuck = True
                raise OSError(errno.EBUSY, "another process keeps the budget for output locked")
            time.sleep(0.0005)
