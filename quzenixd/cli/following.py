"""Prints an attempt's output as it comes."""

import re
import signal
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Protocol

import click

from quzenixd.core.step import Refused
from quzenixd.core.words import printable

_UNFINISHED = re.compile(r"(\x1b(\[[0-?]{0,32})?|\r)\Z")


class Session(Protocol):
    """The daemon, or an engine in this process."""

    def read(self, verb: str, job: str | None, given: Mapping[str, str]) -> Any: ...

    def act(self, verb: str, job: str | None, given: Mapping[str, str]) -> Any: ...


def follow(
    session: Session, job: str, run_id: str, attempt: int, *, to_the_end: bool = True, own: bool = False
) -> dict[str, Any]:
    """Returns the last answer. If the run is this command's `own`, Ctrl-C cancels it."""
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
                session.act("cancel", job, {"run": run_id})
        more: dict[str, Any] = session.read(
            "output", job, {"run": run_id, "attempt": str(attempt), "offset": str(offset)}
        )
        text, offset = held + more["text"], more["offset"]
        last = more["done"] or not to_the_end
        held = match[0] if not last and (match := _UNFINISHED.search(text[-40:])) else ""
        with suppress(*[OSError] * own):  # the run goes on when its terminal has gone
            if more["skipped"]:
                click.echo(f"[{more['skipped']:,} bytes are left out]", err=True)
            click.echo(printable(text[: len(text) - len(held)]), nl=False)
        if last:
            return more
