"""The holder's loop. Its arguments are descriptors: its socket, the state folder, and its own folder if it has one."""

import json
import os
import select
import signal
import socket
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from math import inf
from typing import Any

from quzenixd.core.secrets import Masker
from quzenixd.holder import expected_files, handover
from quzenixd.holder.attempt import AttemptSteps
from quzenixd.holder.command import IDENTIFY_SECONDS, boot_time
from quzenixd.holder.expected_files import FileLook, FileState
from quzenixd.holder.folder import Folder
from quzenixd.holder.memory import MemorySampler
from quzenixd.holder.messages import PROTOCOL, EndedBy, Launch, Link
from quzenixd.holder.poller import Poller
from quzenixd.holder.process_table import ProcessTable
from quzenixd.holder.reporting import ResultReporter
from quzenixd.holder.streams import Streams

_READ_BYTES = 1 << 16
_REPORT_SECONDS = 0.1
_LONGEST_SLEEP_SECONDS = 1  # while a command runs, since the machine may sleep through a lease
_SURVIVED = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2, signal.SIGQUIT)


class Holder:
    def __init__(self, link: Link, state: Folder, folder: Folder | None) -> None:
        self._link, self._state, self._reporter = link, state, ResultReporter(link, folder)
        self._poller = Poller()
        self._watch = self._poller.watch
        self._null = os.open(os.devnull, os.O_RDWR)
        self._attempts: dict[str, AttemptSteps] = {}
        self._by_pid: dict[int, AttemptSteps] = {}
        self._streams = Streams(self._poller, link)
        self._memory = MemorySampler()
        self._deadlines_at = inf
        self._masker = Masker()
        self._lease = (inf, inf)
        self._ending_all: EndedBy | None = None
        self._outlives_daemon = False
        self._own_bytes = 0
        self._orders: dict[str, Callable[..., None]] = {"end": self._end, "lease": self._extend_lease}
        self._messages: dict[str, Callable[..., None]] = self._orders | {
            "outlive": self._outlive_daemon,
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
        while self._attempts or self._streams.leftovers.pipes or not self._reporter.done:
            self._poller.run_once(self._seconds_to_sleep())
            if time.monotonic() >= self._deadlines_at:
                self._keep_deadlines()
            self._reporter.flush()
            self._streams.resume_reading()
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
                self._link.flush()
                report_at = time.monotonic() + _REPORT_SECONDS

    def _hear_successor(self, orders: int) -> None:
        with suppress(BlockingIOError):
            for line in os.read(orders, 1 << 20).splitlines():
                with suppress(ValueError, TypeError, LookupError):  # an order of a later release
                    kind, name, what, grace = json.loads(line)
                    self._orders[kind](name, what if kind == "end" else float(what), float(grace))

    def _lose_daemon(self) -> None:
        if not self._attempts:
            self._stop_taking_orders()
        self._poller.unwatch(self._link.socket.fileno())
        self._link.socket.close()
        self._reporter.link = None
        os.dup2(self._null, 0)  # whoever writes to `wrap` is not kept waiting
        if not self._outlives_daemon:
            self._end(None, "stop", inf)
        for attempt in self._attempts.values():
            attempt.command.output.stop_passing_on()
            if attempt.launch.role == "condition":  # nobody is left to hear its answer
                attempt.end("stop", inf)
                self._poll_within(0)
            else:
                attempt.command.output.use_files()
                self._reporter.report(attempt.report_so_far(), attempt.launch.role)

    def _stop_taking_orders(self) -> None:
        """Removes the FIFO, since some tools cannot copy a state folder that has one in it."""
        with suppress(OSError):
            if self._reporter.folder:
                self._reporter.folder.remove(handover.ORDERS)

    def _outlive_daemon(self) -> None:
        self._outlives_daemon = True

    def _use_secrets(self, secrets: list[str]) -> None:
        self._masker = Masker(secrets)

    def _start(self, fields: tuple[Any, ...]) -> None:
        launch = Launch(*fields)
        masker = self._masker.including(launch.secrets) if launch.secrets else self._masker
        attempt = self._attempts[launch.name] = AttemptSteps(launch, masker, self._state, self._lease)
        if self._ending_all or self._lease[0] <= boot_time():
            attempt.end(self._ending_all or "lease", inf)
        if attempt.command.ending:
            self._finish_command(attempt)
        elif not launch.arguments:
            attempt.command.report = attempt.command.report._replace(status=0)
            self._finish_command(attempt)
        elif launch.expected or launch.inputs:
            self._look(attempt, expected_files.SECONDS_BEFORE, self._after_first_look)
        else:
            self._spawn(attempt)

    def _end(self, name: str | None, by: EndedBy, grace: float) -> None:
        """Ends the named attempt or, with no name, all of them."""
        self._reap()  # one that has just ended by itself keeps its result
        if name is None:
            self._ending_all = by
        for attempt in self._named(name):
            attempt.end(by, grace)
        if name and name == handover.cleanup_name(owner := name.rpartition(".")[0]):
            for attempt in self._named(owner):
                attempt.end_cleanup(by, grace)
        self._poll_within(0)

    def _extend_lease(self, name: str | None, until: float, grace: float) -> None:
        if name is None:
            self._lease = until, grace
        for attempt in self._named(name):
            attempt.lease = until, grace

    def _note_read(self, name: str, offset: int) -> None:
        for attempt in self._named(name):
            self._streams.note_read(attempt.command, offset)

    def _named(self, name: str | None) -> list[AttemptSteps]:
        if name is None:
            return list(self._attempts.values())
        return [self._attempts[name]] if name in self._attempts else []

    # An attempt's steps.

    def _look(self, attempt: AttemptSteps, seconds: int, then: Callable[[AttemptSteps, list[FileState]], None]) -> None:
        attempt.look = FileLook(attempt.launch, self._poller, partial(then, attempt))
        attempt.look.begin(seconds)
        self._poll_within(min(seconds, attempt.launch.timeout))

    def _after_first_look(self, attempt: AttemptSteps, sightings: list[FileState]) -> None:
        attempt.look = None
        attempt.note_files_before(sightings)
        if attempt.command.ending:
            return
        if attempt.refuse_lost_input():
            self._finish_command(attempt)
        else:
            self._spawn(attempt)

    def _spawn(self, attempt: AttemptSteps) -> None:
        command = attempt.running
        assert command
        command.spawn(self._null)
        self._streams.open(command)
        if command.pid is None:
            self._finish_command(attempt)
            return
        self._by_pid[command.pid] = attempt
        self._poll_within(min(IDENTIFY_SECONDS, command.launch.timeout))

    def _finish_command(self, attempt: AttemptSteps) -> None:
        assert attempt.running
        if attempt.look:
            attempt.look.cancel()
            attempt.look = None
        self._streams.close(attempt.running)
        attempt.note_end()
        if attempt.needs_second_look():
            self._look(attempt, expected_files.SECONDS_AFTER, self._after_second_look)
        else:
            self._clean_up_or_report(attempt)

    def _after_second_look(self, attempt: AttemptSteps, sightings: list[FileState]) -> None:
        attempt.look = None
        attempt.note_files_after(sightings)
        self._clean_up_or_report(attempt)

    def _clean_up_or_report(self, attempt: AttemptSteps) -> None:
        if attempt.begin_cleanup():
            # The command's result must not depend on the holder outliving the clean-up.
            self._reporter.keep(attempt.report_so_far(), attempt.launch.role)
            self._spawn(attempt)
        else:
            del self._attempts[attempt.launch.name]
            self._reporter.report(attempt.last_report(), attempt.launch.role)

    # Ends.

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while (child := os.wait4(-1, os.WNOHANG))[0]:
                pid, status, usage = child
                attempt = self._by_pid.pop(pid, None)
                if attempt is None:  # it has looked at files, or read leftover pipes
                    continue
                if usage.ru_maxrss << 10 > self._own_bytes:
                    self._own_bytes = _own_peak_bytes()
                assert attempt.running
                attempt.running.note_exit(status, usage, self._own_bytes)
                if attempt.running.ending is None:
                    self._finish_command(attempt)

    def _keep_deadlines(self) -> None:
        self._reap()
        self._deadlines_at = inf
        attempts = list(self._attempts.values())
        gauges = [each.running.gauge for each in attempts if each.running and each.running.gauge]
        if gauges:
            self._poll_within(self._memory.sample(gauges))
        table = cache(ProcessTable)
        for attempt in attempts:
            if attempt.running and (process := attempt.running.identify()):
                self._reporter.tell("process", attempt.launch.name, process)
                if attempt.running is not attempt.command:
                    self._reporter.report(attempt.report_so_far(), attempt.launch.role)
            if attempt.seconds_to_deadline() <= 0:
                self._go_on_ending(attempt, table)
            if attempt.look and attempt.seconds_to_give_up_look() <= 0:
                attempt.look.give_up()
            self._poll_within(min(attempt.seconds_to_deadline(), attempt.seconds_to_give_up_look()))

    def _go_on_ending(self, attempt: AttemptSteps, table: Callable[[], ProcessTable]) -> None:
        command = attempt.running
        if not (command and command.ending):
            return
        is_gone = command.ending.step(table())
        if is_gone and (command.exited or command.pid is None):
            self._finish_command(attempt)
        elif command.ending.stuck and command.pid and attempt.cleans_up_regardless:
            self._by_pid.pop(command.pid, None)
            self._finish_command(attempt)
        elif command.ending.stuck != command.report.stuck:
            command.report = command.report._replace(stuck=command.ending.stuck)
            self._reporter.report(attempt.report_so_far(), attempt.launch.role)

    # The loop's own needs.

    def _poll_within(self, seconds: float) -> None:
        self._deadlines_at = min(self._deadlines_at, time.monotonic() + min(seconds, _LONGEST_SLEEP_SECONDS))

    def _seconds_to_sleep(self) -> float | None:
        wake_at = min(self._deadlines_at, self._reporter.write_at, *self._streams.paused.values())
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
