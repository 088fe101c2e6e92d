"""Reads the output that an alert's record lacks: of an attempt that still runs, or behind a long progress meter."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from quzenixd.core.model.alerts import Alert
from quzenixd.core.model.troubles import Hanging, RunFailed
from quzenixd.errors import Unavailable
from quzenixd.holder.handover import attempt_name
from quzenixd.holder.output_files import TAIL_BYTES
from quzenixd.host.kept_output import KeptOutput, OutputFolder, Piece
from quzenixd.store import dispatch, history
from quzenixd.store.database import Database
from quzenixd.text import incident_alerts, troubles

_SHORT_CHARACTERS = 1500  # a tail that shows less than this was mostly redrawing
_MOST_BYTES = 4 << 20
_ENOUGH_LINES = 100


class LatestOutput:
    def __init__(self, database: Database, folder: OutputFolder, recent: Callable[[str, int], Piece | None]) -> None:
        """`recent` takes a run's id and an attempt's number, and returns what this process has in memory."""
        self._database, self._folder, self._recent = database, folder, recent

    async def add_to(self, alert: Alert) -> None:
        """Leaves the alert as it is, unless this node has more of the output."""
        if not alert.facts or not alert.job or alert.ends_incident:
            return
        trouble, kept = incident_alerts.facts_of(alert).incident.trouble, None
        with suppress(Unavailable):
            if isinstance(trouble, Hanging):
                kept = await self._so_far(alert.job, trouble)
            elif isinstance(trouble, RunFailed) and _was_mostly_redrawing(alert, trouble):
                kept = await self._of_failure(alert.job, trouble)
        if kept:
            alert.output = await asyncio.to_thread(_last_lines, kept) or alert.output

    async def _so_far(self, job: str, hanging: Hanging) -> KeptOutput | None:
        async with self._database.reading() as tx:
            found = await dispatch.run_started_at(tx, job, hanging.started_at)
        if found is None:
            return None
        seq, run_id = found
        recent = self._recent(run_id, hanging.attempt)
        return KeptOutput(self._folder, attempt_name(seq, hanging.attempt, run_id), [recent] if recent else [])

    async def _of_failure(self, job: str, failure: RunFailed) -> KeptOutput | None:
        async with self._database.reading() as tx:
            run = await history.run_by_id(tx, job, failure.run_id) if failure.run_id else None
            attempts = (await history.attempts(tx, [run]))[run.seq] if run else []
        if run is None or not attempts or not attempts[-1].output_offset:
            return None
        last = attempts[-1]
        tail = Piece(last.output_offset, last.output)
        return KeptOutput(self._folder, attempt_name(run.seq, last.number, run.id), [tail])


def _was_mostly_redrawing(alert: Alert, failure: RunFailed) -> bool:
    return failure.output_bytes > TAIL_BYTES and len(alert.output) < _SHORT_CHARACTERS


def _last_lines(kept: KeptOutput) -> str:
    """Reads no further back than it must."""
    for most in (TAIL_BYTES, TAIL_BYTES << 4, _MOST_BYTES):
        piece = kept.read_back(kept.end, most)
        if len(piece.data) < most or piece.data.count(b"\n") > _ENOUGH_LINES:
            break
    return troubles.output_end(piece.data.decode(errors="replace"))
