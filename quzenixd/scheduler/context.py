"""What the engine's parts share: the config in force, the database, the world and their tasks."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any, TypeVar

from quzenixd.core import alert_text
from quzenixd.core.records import Alert, Downtime
from quzenixd.core.settings import Config
from quzenixd.core.step import Here
from quzenixd.scheduler.environment import World
from quzenixd.store import lineage
from quzenixd.store.database import Connection, Database, Unavailable

T = TypeVar("T")
RETRY_SECONDS = 0.5


class Context:
    def __init__(self, config: Config, database: Database, world: World, *, daemon: bool, cli_options: str) -> None:
        self.database, self.world, self.clock = database, world, world.clock
        self.log = world.log
        machine = config.node if database.shared else ""
        self.here = Here(
            world.new_id(), config.node, machine, world.boot_id, daemon, world.new_id, world.luck, cli_options
        )
        self.crash: asyncio.Future[BaseException] = asyncio.get_running_loop().create_future()
        self.lease_until = 0.0 if database.shared else float("inf")  # by the steady clock
        self._tasks: dict[asyncio.Task[None], None] = {}
        self.use(config)

    def use(self, config: Config) -> None:
        self.config = config
        self.here = replace(self.here, public_url=config.web.public_url if config.web else None)

    def note_downtime(self, downtime: Downtime | None) -> None:
        self.here = replace(self.here, downtime=downtime)

    @asynccontextmanager
    async def witnessed_transaction(self) -> AsyncIterator[Connection]:
        """One that a copy of the database made before it can be seen to lack."""
        async with self.database.transaction() as tx:
            yield tx
            mark = None if self.database.shared else await lineage.advance(tx)
        if mark:
            self.world.witness.note(mark)

    def spawn(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        """A task that fails takes the process with it: half a scheduler would be a silent one."""
        task = asyncio.create_task(work)
        self._tasks[task] = None
        task.add_done_callback(self._finished)
        return task

    def fail(self, error: BaseException) -> None:
        if not self.crash.done():
            self.crash.set_result(error)

    async def cancel_tasks(self) -> None:
        while self._tasks:  # again and again, since wait_for can swallow a cancellation on Python 3.11
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks, timeout=0.1)

    async def persist(self, work: Callable[[Connection], Awaitable[T]]) -> T:
        """A transaction, tried until the database takes it."""
        while True:
            try:
                async with self.database.transaction() as tx:
                    return await work(tx)
            except Unavailable:
                await asyncio.sleep(2 * RETRY_SECONDS)

    def daemon_alert(self, headline: str, text: str) -> Alert:
        return alert_text.about_daemon(self.here, self.clock.now(), headline, text, tuple(self.config.channels))

    def _finished(self, task: "asyncio.Task[None]") -> None:
        del self._tasks[task]
        if not task.cancelled() and (error := task.exception()):
            self.fail(error)


class Bell:
    """Ends a loop's sleep early. A ring while the loop is awake ends its next sleep at once."""

    def __init__(self) -> None:
        self._event = asyncio.Event()
        self.ring = self._event.set

    async def sleep(self, seconds: float | None) -> None:
        timer = None if seconds is None else asyncio.get_running_loop().call_later(seconds, self.ring)
        try:
            await self._event.wait()
        finally:
            self._event.clear()
            if timer:
                timer.cancel()


async def until(condition: Callable[[], object], seconds: float) -> None:
    """For the rare waits of a shutdown, where polling is simplest."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + seconds
    while not condition() and loop.time() < deadline:
        await asyncio.sleep(0.01)
