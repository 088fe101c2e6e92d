"""Which slots were lost, which have had another run since, and which runs are under way."""

from collections.abc import Sequence
from typing import NamedTuple

from quzenixd.core.model.runs import Run
from quzenixd.store.database import Connection
from quzenixd.store.tables import RUNS


class LaterRun(NamedTuple):
    seq: int
    slot: float
    state: str


async def newest_record(tx: Connection, job: str, slot: float) -> Run | None:
    """Returns the newest record that begins no later than the slot, and reaches it."""
    condition = "job = ? AND scheduled_at <= ? AND last_slot >= ? ORDER BY seq DESC LIMIT 1"
    return next(map(RUNS.read, await tx.fetch(f"{RUNS.select} WHERE {condition}", job, slot, slot)), None)


async def later_runs(tx: Connection, job: str, first: float, last: float) -> Sequence[LaterRun]:
    """Returns the runs that may have taken up one of these slots again, oldest first."""
    rows = await tx.fetch(
        "SELECT seq, scheduled_at, state FROM runs WHERE job = ? AND scheduled_at >= ? AND scheduled_at <= ? "
        "AND \"trigger\" <> 'schedule' AND \"trigger\" IN ('retry', 'rerun', 'after') AND attempt > 0",
        job,
        first,
        last,
    )
    return sorted(LaterRun(*row) for row in rows)


async def live_runs(tx: Connection, jobs: list[str]) -> list[Run]:
    condition = "open = 1 AND job IN (?*) AND state IN ('waiting', 'running') ORDER BY seq"
    return [RUNS.read(row) for row in await tx.fetch(f"{RUNS.select} WHERE {condition}", jobs)] if jobs else []
