"""Gives each attempt of a wrapped command the same standard input, or does not let it start."""

import fcntl
import os
import select
import stat
import struct
from contextlib import suppress
from typing import NamedTuple

from quzenixd.execution.environment import CannotStart


class _PipeState(NamedTuple):
    unread_bytes: int
    is_closed: bool
    written_at: int


class WrappedInput:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._start: int | _PipeState | None = None

    def prepare(self) -> None:
        """Rewinds a file. Raises CannotStart if an attempt may have read from a pipe: only the rest is left."""
        with suppress(OSError):
            if stat.S_ISFIFO(os.fstat(self._descriptor).st_mode):
                self._check_pipe()
            elif isinstance(self._start, int):
                os.lseek(self._descriptor, self._start, os.SEEK_SET)
            else:
                self._start = os.lseek(self._descriptor, 0, os.SEEK_CUR)

    def _check_pipe(self) -> None:
        """Lets an untouched pipe pass, such as the empty one that cron gives."""
        from termios import FIONREAD

        poller = select.poll()
        poller.register(self._descriptor, select.POLLHUP)
        is_closed = bool(poller.poll(0))
        (unread,) = struct.unpack("i", fcntl.ioctl(self._descriptor, FIONREAD, bytes(4)))
        state = _PipeState(unread, is_closed, os.fstat(self._descriptor).st_mtime_ns)
        if self._start is None:
            self._start = state
        elif state != self._start or (unread and not is_closed):  # a writer fills up what was read
            raise CannotStart(
                "its input is a pipe, which cannot be read again", "wrap the whole pipeline in bash -o pipefail -c"
            )
