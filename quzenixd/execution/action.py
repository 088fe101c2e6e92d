"""What the runner needs of one attempt, whatever it does."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from quzenixd.core.model import reasons
from quzenixd.core.model.job import Job
from quzenixd.core.model.runs import Attempt, Run
from quzenixd.holder.messages import EndedBy, Launch
from quzenixd.host.kept_output import Piece


class Listener(NamedTuple):
    """A listener hears of what happens during an attempt."""

    on_process: Callable[[Run, str], None]
    on_stuck: Callable[[Run, tuple[int, ...]], None]  # processes that have outlasted a KILL
    line_logger: Callable[[Run], Callable[..., object]]  # returns what logs a line of that attempt's output
    on_start: Callable[[Job, Run, Launch | None], None] = lambda *_: None  # with the launch, if there is one


class Action(Protocol):
    """An action makes one attempt, and has no retries."""

    @property
    def timeout(self) -> float:
        """Returns the seconds from now until the attempt times out."""

    @property
    def held(self) -> bool:
        """Returns whether the attempt would go on without this process."""

    async def run(self) -> Attempt:
        """Makes the attempt. It may be cancelled at any point, and `end` follows then."""

    async def end(self, by: EndedBy, grace: Callable[[], float]) -> Attempt | None:
        """Returns once nothing of the attempt is left running: with its result, if it knows better than `by`."""

    def complete(self, attempt: Attempt) -> None:
        """Adds the output to the result, and puts right what else it knows better."""

    def recent_output(self, read_to: int | None) -> Piece:
        """Returns the end of the output. `read_to` is given by a reader who wants all of it."""

    def release(self) -> None:
        """Lets go of the attempt, since its result is on disk."""


def ended_early(by: EndedBy, timeout: float) -> Attempt:
    if by == "timeout":
        return Attempt("timeout", detail=reasons.TimedOut(timeout))
    if by == "cancel":
        return Attempt("cancelled", detail=reasons.Cancelled())
    assert by != "memory"  # only a report has that, with the limit
    return Attempt("interrupted", detail=reasons.Interrupted(by))
