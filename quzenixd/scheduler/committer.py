"""Runs one transaction for a batch of jobs, and finds out what became of it after an error."""

from quzenixd.core.model.decision import Start
from quzenixd.core.model.events import Event
from quzenixd.core.model.job import Job
from quzenixd.scheduler.bursts import QUIET_SECONDS, Bursts
from quzenixd.scheduler.capacity import Capacity
from quzenixd.scheduler.commit import Commit
from quzenixd.scheduler.commit_writer import CommitWriter
from quzenixd.scheduler.moments import Moments
from quzenixd.store import commits, scans
from quzenixd.store.database import Database
from quzenixd.store.job_store import JobStore


class Committer:
    def __init__(
        self,
        database: Database,
        store: JobStore,
        capacity: Capacity,
        bursts: Bursts,
        moments: Moments,
        writer: CommitWriter,
    ) -> None:
        self._database, self._store, self._capacity, self._bursts = database, store, capacity, bursts
        self._moments, self._writer = moments, writer
        self._in_doubt: Commit | None = None

    @property
    def wants_turn_within(self) -> float | None:
        """Returns the seconds until the committer wants a turn, if it has work of its own left."""
        if not self._bursts.has_postponed:
            return None
        return QUIET_SECONDS if self._bursts.under_way() else 0

    async def commit(self, events: dict[str, list[Event]]) -> Commit:
        """Commits the events.

        After Unavailable, `find_out` has to say what became of the commit before there is another.
        """
        await self._moments.prepare()
        commit = Commit(self._bursts.plan(events))
        if not any(commit.plan):
            return commit
        written = False
        try:
            async with self._database.witnessed_transaction() as tx:
                await self._writer.write(tx, commit)
                written = True
        except BaseException:
            self._store.forget()
            if written:
                self._in_doubt = commit
            else:
                self._give_back_permits(commit.starts)
            raise
        return self._confirmed(commit)

    async def find_out(self) -> Commit | None:
        """Returns the commit that raised an error, if it took effect all the same."""
        commit, owner = self._in_doubt, self._moments.process.owner
        if commit is None:
            return None
        async with self._database.witnessed_transaction() as tx:
            took_effect = await commits.took_effect(tx, owner, commit.event_id)
            tokens = {run.token for run in await scans.owned_runs(tx)}
        self._in_doubt = None
        # If this process was away for long, another may have taken a run over.
        lost = [each for each in commit.starts if not took_effect or each[1].run.token not in tokens]
        self._give_back_permits(lost)
        commit.starts = [each for each in commit.starts if each not in lost]
        return self._confirmed(commit) if took_effect else None

    def _confirmed(self, commit: Commit) -> Commit:
        self._bursts.confirm(commit.plan, len(commit.starts))
        self._writer.confirm(commit)
        return commit

    def _give_back_permits(self, starts: list[tuple[Job, Start]]) -> None:
        for job, _ in starts:
            self._capacity.release(job.host)
