"""Prints an attempt's output as it comes."""

import re
import signal
from contextlib import suppress

import click

from quzenixd.cli.session import Session
from quzenixd.errors import Refused
from quzenixd.service.answers import Done, OutputChunk
from quzenixd.text.safety import printable

_UNFINISHED = re.compile(r"(\x1b(\[[0-?]{0,32})?|\r)\Z")  # an escape sequence or a line's end that a chunk has cut


def follow(
    session: Session, job: str, run_id: str, attempt: int, *, to_the_end: bool = True, own: bool = False
) -> OutputChunk:
    """Returns the last chunk. If the run is this command's `own`, Ctrl-C cancels it."""
    offset, held, cancel_wanted = 0, "", False

    def on_interrupt(*_: object) -> None:
        nonlocal cancel_wanted
        cancel_wanted = True
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a second Ctrl-C leaves

    if own:
        signal.signal(signal.SIGINT, on_interrupt)
    while True:
        if cancel_wanted:
            cancel_wanted = False
            with suppress(Refused):  # it has ended meanwhile
                session.act("cancel", job, {"run": run_id}, Done)
        given = {"run": run_id, "attempt": str(attempt), "offset": str(offset)}
        chunk = session.read("output", job, given, OutputChunk)
        last = chunk.done or not to_the_end
        text, held, offset = held + chunk.text, "", chunk.offset
        if not last and (cut := _UNFINISHED.search(text[-40:])):
            text, held = text.removesuffix(cut[0]), cut[0]
        try:
            if chunk.skipped:
                click.echo(f"[{chunk.skipped:,} bytes are left out]", err=True)
            click.echo(printable(text), nl=False)
        except OSError:
            if not own:  # its own run goes on when the terminal has gone
                raise
        if last:
            return chunk
