"""An engine inside the command itself, for when there is no daemon. It schedules nothing."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent import futures
from typing import Any, Self, TypeVar

from quzenixd.config.settings import Config
from quzenixd.errors import Misconfigured, Unavailable
from quzenixd.host import logs
from quzenixd.host.state_folder import StateFolder
from quzenixd.scheduler.databases import open_database
from quzenixd.scheduler.engine import Engine
from quzenixd.scheduler.environment import Role, this_machine

T = TypeVar("T")
_DATABASE_SECONDS = 12
_SIGNAL_SECONDS = 0.5


class LocalEngine:
    """Its loop has its own thread, so that a blocked terminal cannot hold up a timeout or a lease."""

    def __init__(self, folder: StateFolder, config: Config, role: Role, *, runs_a_command: bool = False) -> None:
        async def build() -> Engine:
            machine = self._machine = this_machine(folder, logs.silent())
            engine = Engine(config, open_database(config, folder), machine, role)
            if any(job.cleanup for name, job in config.jobs.items() if name in role.recovers):
                machine.actions.leave_reports_as(engine.process.owner)
            return engine

        self._folder, self._runs_a_command = folder, runs_a_command
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.engine = self._wait_for(build())
        self._started = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._wait_for(self._stop())

    def supervise(self, work: Coroutine[Any, Any, T]) -> T:
        """Runs the work with the engine started, and does not wait on an engine whose loop has died."""
        return self._wait_for(self._supervise(work))

    def _wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        """A signal that reaches another thread does not wake this one, which alone can run its handler."""
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        while not future.done():
            futures.wait([future], _SIGNAL_SECONDS)
        return future.result()

    async def _supervise(self, work: Coroutine[Any, Any, T]) -> T:
        crash = self.engine.tasks.crash
        try:
            await self._start()
        except BaseException:
            work.close()
            raise
        task = asyncio.ensure_future(work)
        await asyncio.wait((task, crash), return_when=asyncio.FIRST_COMPLETED)
        if crash.done():
            raise crash.result()
        return task.result()

    async def _start(self) -> None:
        if self._started:
            return
        self._folder.create()
        if self._runs_a_command:
            self._machine.actions.expect_command()
        try:
            async with asyncio.timeout(_DATABASE_SECONDS):
                await self.engine.start()
        except Misconfigured as error:
            self.engine.report_outage(str(error))
            raise
        except TimeoutError:
            raise Unavailable(self.engine.health.problem() or "the database is not available") from None
        self._started = True

    async def _stop(self) -> None:
        if self._started or self.engine.delivery.busy:
            await self.engine.stop(0)
        await self.engine.close()
