"""Makes the action for an attempt."""

from collections.abc import Callable
from functools import cache, partial
from typing import Protocol

from quzenixd.core.job import Command, Job, Request
from quzenixd.core.records import Attempt, Run
from quzenixd.core.secrets import Masker
from quzenixd.execution.command import CommandAttempt
from quzenixd.execution.output import Capture
from quzenixd.host import processes
from quzenixd.host.clock import Clock
from quzenixd.host.logs import Log
from quzenixd.host.network import Network


class Action(Protocol):
    """One attempt of a job. It has no retries and no timeout."""

    live: Capture | None  # output as it comes

    async def run(self) -> Attempt:
        """May be cancelled at any point, and `end` follows then."""

    async def end(self, grace: Callable[[], float], on_stuck: processes.OnStuck) -> None:
        """Returns once nothing of the attempt is left running."""

    def close(self) -> bytes:
        """The output to store."""


class Actions:
    def __init__(self, network: Network, clock: Clock, log: Log) -> None:
        self._network, self._clock, self._log = network, clock, log

    def prepare(self, job: Job, run: Run, masker: Masker, on_process: Callable[[Run, str], None]) -> Action:
        if isinstance(job.action, Request):
            return _request_attempt()(job.action, job, run, self._network, self._clock, masker)
        assert isinstance(job.action, Command)
        log = partial(self._log.info, "job_output", job=job.name, run_id=run.id, attempt=run.attempt)
        capture = Capture(masker, log, followed=not run.behaviour.counts)  # whoever runs it by hand is watching
        return CommandAttempt(job.action, job, run, capture, masker, partial(on_process, run))

    async def end_leftovers(self, run: Run, grace: float, on_stuck: processes.OnStuck) -> None:
        await processes.end_leftovers(run.process, run.id, run.attempt, grace, on_stuck)


@cache
def _request_attempt() -> Callable[[Request, Job, Run, Network, Clock, Masker], Action]:
    """On first use: a wrapped command should not pay for aiohttp."""
    from quzenixd.execution.request import RequestAttempt

    return RequestAttempt
