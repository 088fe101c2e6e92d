"""Everything outside the process that the engine touches, besides the database and the channels."""

import os
import random
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING

from quzenixd.core.job import Command, Job, Request
from quzenixd.core.records import Run
from quzenixd.core.secrets import Masker
from quzenixd.execution import Action
from quzenixd.execution.command import CommandAttempt
from quzenixd.execution.output import Capture
from quzenixd.host import descriptors, processes
from quzenixd.host.clock import Clock
from quzenixd.host.logs import Log
from quzenixd.host.presence import Presence
from quzenixd.host.state_folder import StateFolder
from quzenixd.host.witness import Witness

if TYPE_CHECKING:
    from quzenixd.execution.request import Client, RequestAttempt

_UUID_RANDOM_BITS = 0xFFFFFFFF_FFFF_0FFF_3FFF_FFFFFFFFFFFF
_UUID_FIXED_BITS = 0x00000000_0000_4000_8000_000000000000


class World:
    def __init__(self, folder: StateFolder, log: Log) -> None:
        self.log = log
        self.clock = Clock()
        self.presence = Presence(folder)
        self.witness = Witness(folder)
        self.boot_id = processes.boot_id()
        self.pid = os.getpid()
        self.shares = descriptors.shares()
        self.luck: Callable[[], float] = random.random

    def new_id(self) -> str:
        """A version 4 UUID. uuid.uuid4() takes three times as long, and lets go of the GIL."""
        text = f"{random.getrandbits(128) & _UUID_RANDOM_BITS | _UUID_FIXED_BITS:032x}"
        return f"{text[:8]}-{text[8:12]}-{text[12:16]}-{text[16:20]}-{text[20:]}"

    def prepare(self, job: Job, run: Run, masker: Masker, on_process: Callable[[Run, str], None]) -> Action:
        if isinstance(job.action, Request):
            attempt_class, client = self._http
            return attempt_class(job.action, job, run, client, masker)
        assert isinstance(job.action, Command)
        log = partial(self.log.info, "job_output", job=job.name, run_id=run.id, attempt=run.attempt)
        capture = Capture(masker, log, followed=run.trigger == "manual")
        return CommandAttempt(job.action, job, run, capture, partial(on_process, run))

    async def end_leftovers(self, run: Run, grace: float, on_stuck: Callable[[str], None]) -> None:
        await processes.end_leftovers(run.process, run.id, run.attempt, grace, on_stuck)

    async def ping(self, url: str) -> str | None:
        return await self._http[1].ping(url)

    async def close(self) -> None:
        if "_http" in vars(self):
            await self._http[1].close()

    @cached_property
    def _http(self) -> "tuple[type[RequestAttempt], Client]":
        """On first use: a wrapped command should not pay for aiohttp."""
        from quzenixd.execution.request import Client, RequestAttempt

        return RequestAttempt, Client(self.clock.now, reuse=self.shares.idle_connections)
