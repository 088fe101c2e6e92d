"""Prints an attempt's output: all that is kept, and then more as it comes."""

import os
import re
import signal
import sys
import time
from base64 import b64decode
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

import click

from quzenixd.cli.session import Reading, Session
from quzenixd.errors import NoAnswer, Refused
from quzenixd.host.clock import growing_pauses
from quzenixd.service.answers import Done, OutputChunk, Progress, StepProgress
from quzenixd.text.formats import command, duration
from quzenixd.text.safety import printable

_UNFINISHED = re.compile(r"(\x1b(\[[0-?]{0,32})?|\r)\Z")  # an escape sequence or a line's end that a chunk has cut
_RESTART_SECONDS = 120
_POLL_SECONDS = 0.1

T = TypeVar("T")


class _Printer:
    def __init__(self, *, raw: bool) -> None:
        self._raw = raw
        self._held = ""
        self.in_a_line = False

    def show(self, chunk: OutputChunk, *, last: bool) -> None:
        if chunk.gap:
            self._write(("\n" if self.in_a_line else "") + chunk.gap + "\n")
        if self._raw:
            self._write(b64decode(chunk.base64 or ""))
            return
        text, self._held = self._held + chunk.text, ""
        if not last and (cut := _UNFINISHED.search(text[-40:])):
            text, self._held = text.removesuffix(cut[0]), cut[0]
        self._write(printable(text))

    def end_line(self) -> None:
        """Keeps a verdict off the output's last line where both go to one place. The output itself stays as it is."""
        if self.in_a_line and os.path.sameopenfile(1, 2):
            say("")

    def _write(self, data: str | bytes) -> None:
        if data:
            self.in_a_line = data[-1:] not in ("\n", b"\n")
            click.echo(data, nl=False)


def print_output(
    session: Reading, job: str, run_id: str, attempt: int, *, tail: int | None, raw: bool, following: bool
) -> bool:
    """Returns whether the output's last line is left open."""
    given = {"run": run_id, "attempt": str(attempt), "raw": str(raw)}
    printer = _Printer(raw=raw)
    position = {"offset": "0"} if tail is None else {"tail": str(tail)}
    while True:
        chunk = session.read("output", job, given | position, OutputChunk)
        stands_still = position == {"offset": str(chunk.offset)}
        last = chunk.done or (not following and (stands_still or not chunk.more))
        printer.show(chunk, last=last)
        if last:
            return printer.in_a_line
        position = {"offset": str(chunk.offset)}


class Watcher:
    """A watcher shows runs that are there for this command's sake, so Ctrl-C cancels them."""

    def __init__(self, session: Session) -> None:
        self.is_interrupted = False
        self._session = session
        signal.signal(signal.SIGINT, self._on_interrupt)

    def watch(self, job: str, run_id: str, attempt: int) -> OutputChunk:
        """Returns the attempt's last chunk."""
        is_cancelled = False

        def cancel_if_wanted() -> None:
            nonlocal is_cancelled
            if self.is_interrupted and not is_cancelled:
                with suppress(Refused):  # it has ended meanwhile
                    self._session.act("cancel", job, {"run": run_id}, Done)
                is_cancelled = True

        return _show_attempt(self._session, job, run_id, attempt, cancel_if_wanted)

    def _on_interrupt(self, *_: object) -> None:
        self.is_interrupted = True
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a second Ctrl-C leaves


def follow_chain(session: Reading, job: str, run_id: str, first_attempt: int) -> bool:
    """Shows each attempt of the run and of the jobs after it. Returns whether all of them succeeded."""
    shown: dict[str, int] = defaultdict(int, {run_id: first_attempt - 1})
    told: set[tuple[str, str]] = set()
    pauses = growing_pauses(0.01, _POLL_SECONDS)
    try:
        while True:
            progress = _patiently(partial(session.read, "progress", job, {"run": run_id}, Progress))
            for step in progress.steps:
                while step.run_id and shown[step.run_id] < step.attempts:
                    shown[step.run_id] += 1
                    say(verdict(step.job, _show_attempt(session, step.job, step.run_id, shown[step.run_id])))
                if (change := _change_of(step)) and (step.job, change) not in told:
                    told.add((step.job, change))
                    say(f"{step.job} {change}")
            if progress.state != "running":
                return progress.state == "succeeded"
            time.sleep(next(pauses))
    except KeyboardInterrupt:
        say(f"\nThe work goes on. `{command('cancel', job)}` ends a run.")
        sys.exit(128 + signal.SIGINT)


def verdict(job: str, end: OutputChunk) -> str:
    if end.outcome == "success":
        warning = f", with a warning: {end.cause}" if end.warning else ""
        return f"{job} succeeded in {duration(end.duration or 0)}{warning}"
    if end.state == "skipped":
        return f"{job} did not run: {end.cause}"
    return f"{job} did not succeed: {end.cause}"


def _patiently(ask: Callable[[], T]) -> T:
    """Keeps asking through a restart, after which the next daemon adopts the attempt."""
    deadline = time.monotonic() + _RESTART_SECONDS
    while True:
        try:
            return ask()
        except NoAnswer:
            if time.monotonic() > deadline:
                raise
            time.sleep(_POLL_SECONDS)


def _show_attempt(
    session: Reading, job: str, run_id: str, attempt: int, before_each_poll: Callable[[], None] = lambda: None
) -> OutputChunk:
    printer, offset, has_said_wait = _Printer(raw=False), 0, False

    def look() -> OutputChunk:
        before_each_poll()
        given = {"run": run_id, "attempt": str(attempt), "offset": str(offset), "keep_up": "true"}
        return session.read("output", job, given, OutputChunk)

    while True:
        chunk = _patiently(look)
        with suppress(OSError):  # the run goes on when the terminal has gone
            printer.show(chunk, last=chunk.done)
            if chunk.done:
                printer.end_line()
        if chunk.done:
            return chunk
        if chunk.state == "waiting" and chunk.cause and not has_said_wait:
            say(f"{job} waits: {chunk.cause}")
            has_said_wait = True
        offset = chunk.offset


def _change_of(step: StepProgress) -> str | None:
    if step.reason and step.state == "waiting":
        return f"waits: {step.reason}"
    if step.retry_at:
        return f"is tried again at {step.retry_at}"
    if step.reason:
        return f"gave up: {step.reason}" if step.attempts else f"did not run: {step.reason}"
    return None


def say(text: str) -> None:
    with suppress(OSError):
        click.echo(printable(text), err=True)
