"""Wakes the jobs that wait here for one whose slot may end on another node."""

from collections.abc import Mapping
from functools import partial

from quzenixd.core.model.job_state import JobState
from quzenixd.scheduler.agenda import Agenda
from quzenixd.scheduler.monitoring.duty import AfterCommit, Poll
from quzenixd.scheduler.needs import Dependents
from quzenixd.store import history
from quzenixd.store.database import Connection


class NeededJobFollower:
    def __init__(self, dependents: Dependents, agenda: Agenda) -> None:
        self._dependents, self._agenda = dependents, agenda

    async def check(self, tx: Connection, poll: Poll) -> AfterCommit:
        return partial(self._wake, await history.jobs(tx, self._dependents.awaited()))

    def _wake(self, needed: Mapping[str, JobState]) -> None:
        for state in needed.values():
            for name in self._dependents.to_wake_for(state):
                self._agenda.wake(name)
