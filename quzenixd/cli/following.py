"""Prints an attempt's output as it comes."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Protocol

import click

from quzenixd.core.words import printable

_UNFINISHED = re.compile(r"(\x1b(\[[0-?]{0,32})?|\r)\Z")


class Session(Protocol):
    """The daemon, or an engine in this process."""

    def read(self, verb: str, job: str | None, given: Mapping[str, str]) -> Any: ...

    def act(self, verb: str, job: str | None, given: Mapping[str, str]) -> Any: ...


def follow(session: Session, job: str, run_id: str, *, to_the_end: bool = True, own: bool = False) -> dict[str, Any]:
    """Returns the last answer. If the run is this command's `own`, Ctrl-C cancels it."""
    offset, held = 0, ""
    while True:
        try:
            more: dict[str, Any] = session.read("output", job, {"run": run_id, "offset": str(offset)})
        except KeyboardInterrupt:
            if not own:
                raise
            own = False  # a second Ctrl-C leaves
            session.act("cancel", job, {"run": run_id})
            continue
        text, offset = held + more["text"], more["offset"]
        last = more["done"] or not to_the_end
        held = match[0] if not last and (match := _UNFINISHED.search(text[-40:])) else ""
        with suppress(*[OSError] * own):  # the run goes on when its terminal has gone
            if more["skipped"]:
                click.echo(f"[{more['skipped']:,} bytes are left out]", err=True)
            click.echo(printable(text[: len(text) - len(held)]), nl=False)
        if last:
            return more
