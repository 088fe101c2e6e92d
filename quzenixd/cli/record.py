"""Answers a verb that only looks straight from the record, for when no daemon does."""

import asyncio
import os
import time
from collections.abc import Callable, Coroutine, Mapping
from contextlib import nullcontext
from typing import Any, TypeVar

from quzenixd.cli.location import Location
from quzenixd.config.renames import has_hashed_times, with_recorded_times
from quzenixd.config.settings import Config
from quzenixd.core.model.job_state import JobState
from quzenixd.core.model.names import Names
from quzenixd.core.plan import rehearsal
from quzenixd.errors import Refused
from quzenixd.host.kept_output import OutputFolder
from quzenixd.scheduler import renames
from quzenixd.scheduler.databases import open_database
from quzenixd.service.answers import DaemonStatus
from quzenixd.service.request import VerbRequest
from quzenixd.service.source import Source
from quzenixd.service.verbs import Service
from quzenixd.store import history
from quzenixd.store.database import MIGRATIONS, Database
from quzenixd.store.sqlite import empty_database, snapshot

T = TypeVar("T")


class Record:
    def __init__(self, location: Location, config: Config | None = None) -> None:
        self._config = config or location.load(optional=os.access(location.folder.database, os.R_OK)).config
        self._database = open_database(self._config, location.folder, create=False)
        self._folder, self._outputs = location.folder, OutputFolder(location.folder)
        self._loop = asyncio.Runner()

    def read(self, daemon: DaemonStatus, verb: str, job: str | None, given: Mapping[str, str]) -> object:
        config = self._config
        if any(map(has_hashed_times, config.jobs.values())):
            config = with_recorded_times(config, self._foresee())
        source = Source(config, self._database, self._outputs, time.time(), daemon)
        return self._loop.run(Service(lambda: source).call(verb, VerbRequest(job, given)))

    def preview(self, work: Callable[[Source], Coroutine[Any, Any, T]]) -> T:
        """Reads the record without migrating it, or a preview of an upgrade would leave the old release no way back."""

        def read(database: Database) -> T:
            source = Source(self._config, database, self._outputs, time.time(), DaemonStatus(running=False))
            return self._loop.run(work(source))

        stored = self.stored_format()
        if stored == len(MIGRATIONS):
            return read(self._database)
        if stored and self._database.shared:
            raise Refused("the database is still that of an earlier release: upgrade its nodes first")
        with snapshot(self._folder.database) if stored else nullcontext(empty_database()) as copy:
            try:
                return read(copy)
            finally:
                self._loop.run(copy.close())

    def with_recorded_times(self) -> Config:
        """Returns the config with the record's `H` times, and migrates nothing.

        An earlier release has renamed no job, so the config's own times then hold.
        """
        if self.stored_format() < len(MIGRATIONS):
            return self._config
        return with_recorded_times(self._config, self._foresee())

    def present_name(self, name: str) -> str:
        """Returns the name that a job has now, and migrates nothing."""
        return name if self.stored_format() < len(MIGRATIONS) else self._foresee().present.get(name, name)

    def done_ahead(self, names: set[str]) -> dict[str, dict[float, float]]:
        """Returns these jobs' coming slots that have had their turn, and migrates nothing."""
        if self.stored_format() < len(MIGRATIONS):
            return {}
        states = self._loop.run(self._states(sorted(names)))
        jobs, now = self._config.jobs, time.time()
        return {name: dict(rehearsal.done_ahead(jobs[name], state, now)) for name, state in states.items()}

    def stored_format(self) -> int:
        return self._loop.run(self._database.stored_format())

    def close(self) -> None:
        with self._loop:
            self._loop.run(self._database.close())

    async def _states(self, names: list[str]) -> Mapping[str, JobState]:
        async with self._database.reading() as tx:
            return await history.jobs(tx, names)

    def _foresee(self) -> Names:
        return self._loop.run(renames.foresee(self._database, self._config, {}, time.time())).names
