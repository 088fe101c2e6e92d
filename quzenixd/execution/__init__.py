"""One attempt of a job, and what came of it. No retries, no timeout and no database here."""

from collections.abc import Callable
from typing import Protocol

from quzenixd.core.records import Attempt
from quzenixd.execution.output import Capture


class Action(Protocol):
    live: Capture | None  # output as it comes

    async def run(self) -> Attempt:
        """May be cancelled at any point, and `end` follows then."""

    async def end(self, grace: Callable[[], float], on_stuck: Callable[[str], None]) -> None:
        """Returns once nothing of the attempt is left running. `on_stuck` is told of what outlasts a KILL."""

    def close(self) -> bytes:
        """The output to store."""
