"""Where answers are read from."""

import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, TypeVar

from quzenixd.config.on_disk import OnDisk
from quzenixd.config.settings import Config
from quzenixd.core.calendar.parsing import is_pattern, suggestion
from quzenixd.core.model.job import Job
from quzenixd.core.model.job_state import JobState, JobSummary
from quzenixd.errors import NotFound
from quzenixd.host.kept_output import OutputFolder
from quzenixd.service.answers import DaemonStatus
from quzenixd.store import history, renames
from quzenixd.store.database import Connection, Database
from quzenixd.text.safety import one_line

if TYPE_CHECKING:
    from quzenixd.scheduler.peer_request import Sighting

_MOST_COMPARED = 1000
_State = TypeVar("_State", bound=JobSummary)


@dataclass(frozen=True)
class Source:
    config: Config
    database: Database
    outputs: OutputFolder
    now: float
    daemon: DaemonStatus
    on_disk: OnDisk | None = None  # of a daemon's config
    peers: "Mapping[str, Sighting]" = field(default_factory=dict)  # what a daemon last heard from each
    # Set for a token with `jobs`. It is for what lies outside the config and the database, which are narrowed.
    sees: Callable[[str], bool] | None = None
    whole: "Source | None" = None  # that it was narrowed from

    async def names(self, typed: str, *, removed: bool = False) -> list[str]:
        """Returns one job's name, or those of the configured and scheduled jobs that match a pattern.

        With `removed`, a pattern also matches the other jobs that the record knows.
        """
        if not is_pattern(typed):
            return [await self.name(typed)]
        async with self.database.reading() as tx:
            known = {*self.config.jobs, *await (history.job_names(tx) if removed else history.active_job_names(tx))}
        pattern = unicodedata.normalize("NFC", one_line(typed, 200))
        if found := sorted(name for name in known if fnmatchcase(name, pattern)):
            return found
        raise NotFound(f"no job matches {pattern}")

    async def job(self, tx: Connection, name: str) -> JobState:
        """Returns the state of a job that the config or the record knows."""
        name = unicodedata.normalize("NFC", one_line(name, 200))
        if state := await history.job(tx, name):
            return state
        if name in self.config.jobs:
            return JobState(name)
        # Alerts that were sent before a rename have commands and links with the former name.
        if present := (await renames.names(tx)).present.get(name):
            return await history.job(tx, present) or JobState(present)
        known = sorted({*self.config.jobs, *await history.job_names(tx)})
        if len(known) > _MOST_COMPARED:  # comparing with every name of a huge config would hold up the scheduler
            known = [job for job in known if job[:2] == name[:2]][:_MOST_COMPARED]
        raise NotFound(f"there is no job {name}{suggestion(name, known)}")

    def above(self, name: str, states: Mapping[str, _State]) -> list[tuple[Job, _State | JobState]]:
        """Returns the job's parent, then that job's, and so on."""
        return [(self.config.jobs[each], states.get(each) or JobState(each)) for each in self.config.above(name)]

    async def name(self, typed: str) -> str:
        """Returns the job's name as the config or the record spells it."""
        if typed in self.config.jobs:
            return typed
        async with self.database.reading() as tx:
            return (await self.job(tx, typed)).name
