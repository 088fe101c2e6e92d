"""The pipes of running commands: feeds their input, and reads their output no faster than it is taken."""

import fcntl
import os
import select
import time
from contextlib import suppress
from functools import partial

from quzenixd.holder.command import HeldCommand
from quzenixd.holder.leftovers import Leftovers
from quzenixd.holder.messages import Link
from quzenixd.holder.poller import Poller

_USUAL_PIPE_BYTES = 1 << 16
_READ_BYTES = 1 << 18
_MOST_UNSENT = 1 << 19
_PATIENCE_SECONDS = 10  # for a daemon or a reader that lags. Then the command goes on without them
_PATIENCE_FOR_FIRST_READ_SECONDS = 2


class Streams:
    def __init__(self, poller: Poller, link: Link) -> None:
        self._poller, self._link = poller, link
        self.leftovers = Leftovers(poller)
        self.paused: dict[HeldCommand, float] = {}  # until when, at the latest

    def open(self, command: HeldCommand) -> None:
        if command.pipe is not None:
            self._poller.watch(command.pipe, partial(self._read, command))
        if command.stdin_pipe is not None:
            self._poller.watch(command.stdin_pipe, partial(self._feed, command), select.EPOLLOUT)

    def close(self, command: HeldCommand) -> None:
        """All that the command wrote is in the pipe by now. A background child's later words are not its output."""
        self._resume(command)
        if command.pipe is not None:
            self._read(command, fcntl.fcntl(command.pipe, fcntl.F_GETPIPE_SZ))
        self._resume(command)
        if command.stdin_pipe is not None:
            self._poller.close(command.stdin_pipe)
        if command.pipe is not None:
            self.leftovers.take(command.pipe)
        command.stdin_pipe = command.pipe = None
        self._pass_on(command, command.output.write_rest())

    def note_read(self, command: HeldCommand, offset: int) -> None:
        if command.output.read_to is not None:
            command.output.read_to, command.output.has_reader = offset, True
            if command in self.paused:
                self.paused[command] = time.monotonic() + _PATIENCE_SECONDS

    def _feed(self, command: HeldCommand) -> None:
        assert command.stdin_pipe is not None
        try:
            command.unfed = command.unfed[os.write(command.stdin_pipe, command.unfed) :]
        except BlockingIOError:
            return
        except OSError:
            command.unfed = command.unfed[:0]  # it does not want the rest
        if not command.unfed:
            self._poller.close(command.stdin_pipe)
            command.stdin_pipe = None

    def _read(self, command: HeldCommand, most: int = _READ_BYTES) -> None:
        assert command.pipe is not None
        try:
            data = os.read(command.pipe, most)
        except BlockingIOError:
            return
        if not data:
            self._poller.close(command.pipe)
            command.pipe = None
        else:
            command.search.feed(data)  # before the mask, which may hide a part of what is sought
            self._pass_on(command, command.output.write(data))
            if self._must_wait(command):
                self._pause(command)
            elif len(data) == _USUAL_PIPE_BYTES and not command.output.passing_on:
                _widen(command.pipe)

    def _pass_on(self, command: HeldCommand, data: bytes) -> None:
        if data:
            self._link.add("output", command.name, data)

    def _must_wait(self, command: HeldCommand) -> bool:
        output = command.output
        return output.passing_on and (output.reader_lags or len(self._link.unsent) > _MOST_UNSENT)

    def _pause(self, command: HeldCommand) -> None:
        assert command.pipe is not None
        self._poller.unwatch(command.pipe)
        unread = command.output.reader_lags and not command.output.has_reader
        self.paused[command] = time.monotonic() + (_PATIENCE_FOR_FIRST_READ_SECONDS if unread else _PATIENCE_SECONDS)

    def _resume(self, command: HeldCommand) -> None:
        if self.paused.pop(command, None):
            assert command.pipe is not None
            self._poller.watch(command.pipe, partial(self._read, command))

    def resume_reading(self) -> None:
        for command, until in list(self.paused.items()):
            if time.monotonic() >= until:
                command.output.stop_passing_on()
            if not self._must_wait(command):
                self._resume(command)


def _widen(pipe: int) -> None:
    """Lets a flood come in larger pieces, since each piece costs a turn at the budget and the files."""
    with suppress(OSError):  # the user's pipes may have used up their share
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _READ_BYTES)
