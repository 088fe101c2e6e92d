"""Prints an attempt's output: all that is kept, and then more as it comes."""

import re
import signal
import time
from base64 import b64decode
from contextlib import suppress

import click

from quzenixd.cli.session import Reading, Session
from quzenixd.errors import NoAnswer, Refused
from quzenixd.service.answers import Done, OutputChunk
from quzenixd.text.safety import printable

_UNFINISHED = re.compile(r"(\x1b(\[[0-?]{0,32})?|\r)\Z")  # an escape sequence or a line's end that a chunk has cut
_RESTART_SECONDS = 120


class _Printer:
    def __init__(self, *, raw: bool) -> None:
        self._raw = raw
        self._held = ""
        self._in_a_line = False

    def show(self, chunk: OutputChunk, *, last: bool) -> None:
        if chunk.gap:
            self._write(("\n" if self._in_a_line else "") + chunk.gap + "\n")
        if self._raw:
            self._write(b64decode(chunk.base64 or ""))
            return
        text, self._held = self._held + chunk.text, ""
        if not last and (cut := _UNFINISHED.search(text[-40:])):
            text, self._held = text.removesuffix(cut[0]), cut[0]
        self._write(printable(text))

    def _write(self, data: str | bytes) -> None:
        if data:
            self._in_a_line = data[-1:] not in ("\n", b"\n")
            click.echo(data, nl=False)


def print_output(
    session: Reading, job: str, run_id: str, attempt: int, *, tail: int | None, raw: bool, following: bool
) -> None:
    given = {"run": run_id, "attempt": str(attempt), "raw": str(raw)}
    printer = _Printer(raw=raw)
    position = {"offset": "0"} if tail is None else {"tail": str(tail)}
    while True:
        chunk = session.read("output", job, given | position, OutputChunk)
        stands_still = position == {"offset": str(chunk.offset)}
        last = chunk.done or (not following and (stands_still or not chunk.more))
        printer.show(chunk, last=last)
        if last:
            return
        position = {"offset": str(chunk.offset)}


def watch(session: Session, job: str, run_id: str, attempt: int) -> OutputChunk:
    """For a run that this command has started: Ctrl-C cancels it. Returns the last chunk."""
    printer, offset, cancel_wanted = _Printer(raw=False), 0, False

    def on_interrupt(*_: object) -> None:
        nonlocal cancel_wanted
        cancel_wanted = True
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a second Ctrl-C leaves

    signal.signal(signal.SIGINT, on_interrupt)
    answered_at = time.monotonic()
    while True:
        given = {"run": run_id, "attempt": str(attempt), "offset": str(offset), "keep_up": "true"}
        try:
            if cancel_wanted:
                with suppress(Refused):  # it has ended meanwhile
                    session.act("cancel", job, {"run": run_id}, Done)
                cancel_wanted = False
            chunk = session.read("output", job, given, OutputChunk)
        except NoAnswer:  # the next daemon adopts the attempt
            if time.monotonic() - answered_at > _RESTART_SECONDS:
                raise
            time.sleep(0.2)
            continue
        with suppress(OSError):  # the run goes on when the terminal has gone
            printer.show(chunk, last=chunk.done)
        if chunk.done:
            return chunk
        offset, answered_at = chunk.offset, time.monotonic()
