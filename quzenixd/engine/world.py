"""Everything outside the process that the engine touches, besides the database and the channels."""

import os
import random
import uuid
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING

import structlog

from quzenixd.actions import Action
from quzenixd.actions.capture import Capture
from quzenixd.actions.command import CommandAttempt
from quzenixd.core.job import Command, Job, Request
from quzenixd.core.records import Run
from quzenixd.core.secrets import Masker
from quzenixd.host import processes
from quzenixd.host.clock import Clock
from quzenixd.host.presence import Presence
from quzenixd.host.state_folder import StateFolder

if TYPE_CHECKING:
    from quzenixd.actions.request import Client, RequestAttempt


class World:
    def __init__(self, folder: StateFolder) -> None:
        self.clock = Clock()
        self.presence = Presence(folder)
        self.boot_id = processes.boot_id()
        self.pid = os.getpid()
        self.luck: Callable[[], float] = random.random
        self._log = structlog.get_logger().bind()

    def new_id(self) -> str:
        return str(uuid.uuid4())

    def prepare(self, job: Job, run: Run, masker: Masker, on_process: Callable[[Run, str], None]) -> Action:
        if isinstance(job.action, Request):
            attempt_class, client = self._http
            return attempt_class(job.action, job, run, client, masker)
        assert isinstance(job.action, Command)
        log = partial(self._log.info, "job_output", job=job.name, run_id=run.id, attempt=run.attempt)
        capture = Capture(masker, log, followed=run.trigger == "manual")
        return CommandAttempt(job.action, job, run, capture, partial(on_process, run))

    async def end_leftovers(self, run: Run, grace: float) -> None:
        await processes.end_leftovers(run.process, run.id, run.attempt, grace)

    async def ping(self, url: str) -> str | None:
        return await self._http[1].ping(url)

    async def close(self) -> None:
        if "_http" in vars(self):
            await self._http[1].close()

    @cached_property
    def _http(self) -> "tuple[type[RequestAttempt], Client]":
        """On first use: a wrapped command should not pay for aiohttp."""
        from quzenixd.actions.request import Client, RequestAttempt

        return RequestAttempt, Client(self.clock.now)
