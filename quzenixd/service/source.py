"""Where the views read from."""

import unicodedata
from dataclasses import dataclass
from typing import Any

from quzenixd.core.records import JobState
from quzenixd.core.settings import Config
from quzenixd.core.step import UnknownJob
from quzenixd.core.words import one_line, suggestion
from quzenixd.store import history
from quzenixd.store.database import Connection, Database

Json = dict[str, Any]


@dataclass(frozen=True)
class Source:
    config: Config
    database: Database
    now: float
    daemon: Json  # what this machine's daemon says of itself; at least "running"

    async def job(self, tx: Connection, name: str) -> JobState:
        """A job that the config or the record knows."""
        name = unicodedata.normalize("NFC", one_line(name, 200))
        if state := await history.job(tx, name):
            return state
        if name in self.config.jobs:
            return JobState(name)
        # Comparing with every name of a huge config would hold up the scheduler.
        known = {*self.config.jobs, *await history.job_names(tx)}
        near = known if len(known) <= 1000 else sorted(job for job in known if job[:2] == name[:2])[:1000]
        raise UnknownJob(f"there is no job {name}{suggestion(name, near)}")
