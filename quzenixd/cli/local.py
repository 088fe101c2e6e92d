"""An engine inside the command itself, for when there is no daemon. It schedules nothing."""

import asyncio
import threading
from collections.abc import Coroutine, Mapping
from typing import Any, Self, TypeVar

from quzenixd.cli.location import Place
from quzenixd.cli.remote import caller
from quzenixd.core.settings import Config
from quzenixd.host import logs
from quzenixd.scheduler.engine import Engine
from quzenixd.scheduler.environment import World
from quzenixd.service.actions import Operations
from quzenixd.service.databases import open_database
from quzenixd.service.source import Source
from quzenixd.service.verbs import Verbs
from quzenixd.store.database import Misconfigured, Unavailable

T = TypeVar("T")
_DATABASE_SECONDS = 12


class InPlace:
    """The loop has a thread of its own, so that a blocked terminal cannot hold up a timeout or a lease."""

    def __init__(self, place: Place, config: Config, jobs: tuple[str, ...] = ()) -> None:
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.engine = self.call(self._build(place, config))
        self.engine.recovery.only = set(jobs)
        self._place = place
        self._operations = Operations(self.engine)
        self._verbs = Verbs(self._source, self._operations)
        self._started = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.call(self._stop())

    def call(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def read(self, verb: str, job: str | None, given: Mapping[str, str]) -> Any:
        return self.supervise(self._verbs.read(verb, job, given))

    def act(self, verb: str, job: str | None, given: Mapping[str, str]) -> Any:
        if verb == "test-alert":  # needs no database
            return self.call(self._operations.test_alert(given.get("channel"), caller()))
        return self.supervise(self._verbs.act(verb, job, given, caller()))

    def supervise(self, work: Coroutine[Any, Any, T]) -> T:
        """With the engine started, and without waiting on one whose loop has died."""
        return self.call(self._supervise(work))

    async def _supervise(self, work: Coroutine[Any, Any, T]) -> T:
        crash = self.engine.context.crash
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
        if not self._started:
            self._place.folder.create()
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
        if self._started or self.engine.notifier.busy:
            await self.engine.stop(0)
        await self.engine.close()

    async def _build(self, place: Place, config: Config) -> Engine:
        database = open_database(config, place.folder)
        return Engine(config, database, World(place.folder, logs.silent()), daemon=False, cli_options=place.cli_options)

    def _source(self) -> Source:
        context = self.engine.context
        return Source(context.config, context.database, context.clock.now(), {"running": False})
