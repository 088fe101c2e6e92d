"""Stores the output of an attempt that the record has closed without it, as `cancel --force` does."""

from functools import partial

from quzenixd.core.model.runs import Attempt, Run
from quzenixd.execution import reports
from quzenixd.host.holders import name_of
from quzenixd.host.kept_output import KeptOutput, OutputFolder, Piece
from quzenixd.host.tasks import Tasks
from quzenixd.store import job_store
from quzenixd.store.database import Database


class LateOutput:
    def __init__(self, outputs: OutputFolder, database: Database, tasks: Tasks) -> None:
        self._outputs, self._database, self._tasks = outputs, database, tasks
        self.unstored = 0

    def keep_so_far(self, run: Run, recent: Piece) -> None:
        """Keeps an attempt's output so far. Its processes may never end, and then no result would bring it."""
        attempt = Attempt("interrupted", run=run.seq, number=run.attempt)
        reports.add_output_so_far(attempt, KeptOutput(self._outputs, name_of(run), [recent]))
        self.keep(attempt)

    def keep(self, attempt: Attempt) -> None:
        if attempt.output_bytes:
            self.unstored += 1
            self._tasks.spawn(self._store(attempt))

    async def _store(self, attempt: Attempt) -> None:
        await self._database.persist(partial(job_store.add_late_output, attempt=attempt))
        self.unstored -= 1
