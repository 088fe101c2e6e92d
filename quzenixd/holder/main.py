"""The holder's loop. Its arguments are descriptors: its socket, the state folder, and its own folder if it has one."""

import fcntl
import json
import os
import select
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import inf
from typing import Any

from quzenixd.core.secrets import Masker
from quzenixd.holder import handover
from quzenixd.holder.command import IDENTIFY_SECONDS, HeldCommand, boot_time
from quzenixd.holder.ending import ProcessTable
from quzenixd.holder.folder import Folder
from quzenixd.holder.leftovers import Leftovers
from quzenixd.holder.messages import PROTOCOL, EndedBy, Launch, Link
from quzenixd.holder.output import Output
from quzenixd.holder.output_files import OutputFiles
from quzenixd.holder.poller import Poller
from quzenixd.holder.reporting import ResultReporter

_READ_BYTES = 1 << 16
_MOST_UNSENT = 1 << 19
_REPORT_SECONDS = 0.1
_PATIENCE_SECONDS = 10  # for a daemon or a reader that lags. Then the command goes on without them
_PATIENCE_FOR_FIRST_READ_SECONDS = 2
_LONGEST_SLEEP_SECONDS = 1  # while a command runs, since the machine may sleep through a lease
_SURVIVED = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2, signal.SIGQUIT)


class Holder:
    def __init__(self, link: Link, state: Folder, folder: Folder | None) -> None:
        self._link, self._state, self._reporter = link, state, ResultReporter(link, folder)
        self._poller = Poller()
        self._watch = self._poller.watch
        self._null = os.open(os.devnull, os.O_RDWR)
        self._commands: dict[str, HeldCommand] = {}
        self._by_pid: dict[int, HeldCommand] = {}
        self._paused: dict[HeldCommand, float] = {}  # until when, at the latest
        self._leftovers = Leftovers(self._poller)
        self._deadlines_at = inf
        self._masker = Masker()
        self._lease = (inf, inf)
        self._ending_all: EndedBy | None = None
        self._own_bytes = 0
        self._orders: dict[str, Callable[..., None]] = {"end": self._end, "lease": self._extend_lease}
        self._messages: dict[str, Callable[..., None]] = self._orders | {
            "secrets": self._use_secrets,
            "start": self._start,
            "read": self._note_read,
            "committed": self._reporter.settle,
        }
        self._watch(link.socket.fileno(), self._hear_daemon)
        self._watch_signals()
        if folder:
            orders = folder.open(handover.ORDERS, os.O_RDWR)
            self._watch(orders, partial(self._hear_successor, orders))

    def run(self) -> None:
        self._reporter.tell("ready")
        self._reporter.flush()
        while self._commands or self._leftovers.pipes or not self._reporter.done:
            self._poller.run_once(self._seconds_to_sleep())
            if time.monotonic() >= self._deadlines_at:
                self._keep_deadlines()
            self._reporter.flush()
            self._resume_reading()
            self._watch_for_room()
        self._stop_taking_orders()

    # Orders.

    def _hear_daemon(self) -> None:
        messages = self._link.receive()
        if messages is None:
            self._lose_daemon()
        report_at = time.monotonic() + _REPORT_SECONDS
        for kind, *facts in messages or ():
            self._messages[kind](*facts)
            if kind == "start":
                self._reap()  # each pipe that is open makes the next start slower
            if time.monotonic() >= report_at:  # a burst of starts must not hold back the results of its first
                self._reporter.flush()
                report_at = time.monotonic() + _REPORT_SECONDS

    def _hear_successor(self, orders: int) -> None:
        with suppress(BlockingIOError):
            for line in os.read(orders, 1 << 20).splitlines():
                with suppress(ValueError, TypeError, LookupError):  # an order of a later release
                    kind, name, what, grace = json.loads(line)
                    self._orders[kind](name, what if kind == "end" else float(what), float(grace))

    def _lose_daemon(self) -> None:
        if not self._commands:
            self._stop_taking_orders()
        self._poller.unwatch(self._link.socket.fileno())
        self._link.socket.close()
        self._reporter.link = None
        os.dup2(self._null, 0)  # whoever writes to `wrap` is not kept waiting
        if self._reporter.folder is None:
            self._end(None, "stop", inf)
        for command in self._commands.values():
            command.output.stop_passing_on()
            command.output.use_files()
            self._reporter.report(command.report_so_far())

    def _stop_taking_orders(self) -> None:
        """Removes the FIFO, since some tools cannot copy a state folder that has one in it."""
        with suppress(OSError):
            if self._reporter.folder:
                self._reporter.folder.remove(handover.ORDERS)

    def _use_secrets(self, secrets: list[str]) -> None:
        self._masker = Masker(secrets)

    def _start(self, fields: tuple[Any, ...]) -> None:
        launch = Launch(*fields)
        masker = self._masker.including(launch.secrets) if launch.secrets else self._masker
        output = Output(masker, OutputFiles(self._state, launch.name, launch.max_output), awaited=launch.awaited)
        command = self._commands[launch.name] = HeldCommand(launch, output, self._lease)
        if self._ending_all or self._lease[0] <= boot_time():
            command.end(self._ending_all or "lease")
        else:
            command.spawn(launch, self._null)
        if command.pipe is not None:
            self._watch(command.pipe, partial(self._read, command))
        if command.stdin_pipe is not None:
            self._watch(command.stdin_pipe, partial(self._feed, command), select.EPOLLOUT)
        if command.pid is None:
            self._finish(command)
            return
        self._by_pid[command.pid] = command
        self._poll_within(min(IDENTIFY_SECONDS, launch.timeout))

    def _end(self, name: str | None, by: EndedBy, grace: float) -> None:
        """Ends the named command or, with no name, all of them."""
        self._reap()  # one that has just ended by itself keeps its result
        if name is None:
            self._ending_all = by
        for command in self._named(name):
            command.end(by, grace)
        self._poll_within(0)

    def _extend_lease(self, name: str | None, until: float, grace: float) -> None:
        if name is None:
            self._lease = until, grace
        for command in self._named(name):
            command.lease = until, grace

    def _note_read(self, name: str, offset: int) -> None:
        for command in self._named(name):
            if command.output.read_to is not None:
                command.output.read_to, command.output.has_reader = offset, True
                if command in self._paused:
                    self._paused[command] = time.monotonic() + _PATIENCE_SECONDS

    def _named(self, name: str | None) -> list[HeldCommand]:
        if name is None:
            return list(self._commands.values())
        return [self._commands[name]] if name in self._commands else []

    # Input and output.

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

    def _pass_on(self, command: HeldCommand, data: bytes) -> None:
        if data:
            self._reporter.tell("output", command.name, data)

    def _must_wait(self, command: HeldCommand) -> bool:
        output = command.output
        return output.passing_on and (output.reader_lags or len(self._link.unsent) > _MOST_UNSENT)

    def _pause(self, command: HeldCommand) -> None:
        assert command.pipe is not None
        self._poller.unwatch(command.pipe)
        unread = command.output.reader_lags and not command.output.has_reader
        self._paused[command] = time.monotonic() + (_PATIENCE_FOR_FIRST_READ_SECONDS if unread else _PATIENCE_SECONDS)

    def _resume(self, command: HeldCommand) -> None:
        if self._paused.pop(command, None):
            assert command.pipe is not None
            self._watch(command.pipe, partial(self._read, command))

    def _resume_reading(self) -> None:
        for command, until in list(self._paused.items()):
            if time.monotonic() >= until:
                command.output.stop_passing_on()
            if not self._must_wait(command):
                self._resume(command)

    # Ends.

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while (child := os.wait4(-1, os.WNOHANG))[0]:
                pid, status, usage = child
                command = self._by_pid.pop(pid, None)
                if command is None:  # it has read leftover pipes
                    continue
                if usage.ru_maxrss << 10 > self._own_bytes:
                    self._own_bytes = _own_peak_bytes()
                command.note_exit(status, usage, self._own_bytes)
                if command.ending is None:
                    self._finish(command)

    def _keep_deadlines(self) -> None:
        self._reap()
        self._deadlines_at = inf
        table = None
        for command in list(self._commands.values()):
            if process := command.identify():
                self._reporter.tell("process", command.name, process)
            if command.seconds_to_deadline() <= 0 and command.ending:
                table = table or ProcessTable()
                gone = command.ending.step(table)
                if gone and command.exited:
                    self._finish(command)
                    continue
                if command.ending.stuck != command.report.stuck:
                    command.report = command.report._replace(stuck=command.ending.stuck)
                    self._reporter.report(command.report_so_far())
            self._poll_within(command.seconds_to_deadline())

    def _finish(self, command: HeldCommand) -> None:
        """All that the command wrote is in the pipe by now. A background child's later words are not its output."""
        self._resume(command)
        if command.pipe is not None:
            self._read(command, fcntl.fcntl(command.pipe, fcntl.F_GETPIPE_SZ))
        self._resume(command)
        self._let_go_of_pipes(command)
        self._pass_on(command, command.output.write_rest())
        del self._commands[command.name]
        self._reporter.report(command.last_report())

    def _let_go_of_pipes(self, command: HeldCommand) -> None:
        if command.stdin_pipe is not None:
            self._poller.close(command.stdin_pipe)
        if command.pipe is not None:
            self._leftovers.take(command.pipe)
        command.stdin_pipe = command.pipe = None

    # The loop's own needs.

    def _poll_within(self, seconds: float) -> None:
        self._deadlines_at = min(self._deadlines_at, time.monotonic() + min(seconds, _LONGEST_SLEEP_SECONDS))

    def _seconds_to_sleep(self) -> float | None:
        wake_at = min(self._deadlines_at, self._reporter.retry_at, *self._paused.values())
        return None if wake_at == inf else wake_at - time.monotonic()

    def _watch_for_room(self) -> None:
        if self._reporter.link:
            events = select.EPOLLIN | (select.EPOLLOUT if self._link.unsent else 0)
            self._watch(self._link.socket.fileno(), self._hear_daemon, events)

    def _watch_signals(self) -> None:
        """Installs handlers, since commands would inherit a signal that is ignored."""
        signals, wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, *_SURVIVED):
            signal.signal(number, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())

        def on_signal() -> None:
            os.read(signals, _READ_BYTES)
            self._reap()

        self._watch(signals, on_signal)


def _own_peak_bytes() -> int:
    """Reads the peak from /proc, since getrusage's figure for the holder starts from the daemon's."""
    with suppress(OSError), open("/proc/self/status", "rb") as status:
        for line in status:
            if line.startswith(b"VmHWM:"):
                return (int(line.split()[1]) << 10) + (1 << 20)  # the kernel's counts lag a little
    return sys.maxsize


def main(protocol: int) -> None:
    if protocol != PROTOCOL:
        return
    link, state, *own = descriptors = [int(word) for word in sys.argv[1:]]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    Holder(Link(socket.socket(fileno=link)), Folder(state), Folder(own[0]) if own else None).run()
