"""What the rules would say to an operator's request. Nothing is locked, stored or started."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, cast

from msgspec.structs import replace

from quzenixd.config.settings import InForce
from quzenixd.core.decide import decide
from quzenixd.core.model.decision import JobSnapshot, Moment
from quzenixd.core.model.events import Event
from quzenixd.core.model.job_state import JobState
from quzenixd.core.model.reasons import EarlierStep, NeedUnmet, Refusal
from quzenixd.scheduler.chains import Chains
from quzenixd.scheduler.snapshots import SnapshotReader
from quzenixd.service.source import Source
from quzenixd.store import history, made_up
from quzenixd.store.database import Connection, Row
from quzenixd.store.job_store import JobStore, Stored
from quzenixd.store.narrowing import HIDDEN

if TYPE_CHECKING:
    from quzenixd.scheduler.engine import Engine

Requests = Mapping[str, Sequence[Event]]  # by job
Refusals = dict[str, Callable[[Event], Refusal | None]]


async def refusals(source: Source, engine: "Engine", requests: Requests) -> Refusals:
    """Returns for each job a function that decides one of its requests, which may also be forced.

    It decides as if the request came alone, on the snapshot that its commit would read.
    """
    in_force = InForce(engine.config)
    chains = Chains(in_force, engine.draw_id)  # a new one knows of no parent's result, so it takes none
    reader = SnapshotReader(in_force, _UnlockedStore(), chains, engine.config_sync, engine.draw_id)
    async with engine.database.reading() as tx:
        batch = await reader.read(cast(Connection, _Unlocked(tx)), {job: list(each) for job, each in requests.items()})

    moment = Moment(source.now, engine.process, engine.health.stopping)
    found: Refusals = {}
    for (name, asked), (before, events) in zip(requests.items(), batch.jobs, strict=True):
        before = replace(before, lock_queue=batch.lock_queues.get(before.job.lock or ""))
        for event in events[:-1]:  # the last is the commit's tick
            if not any(event is each for each in asked):
                before = _after(before, event, moment)
        found[name] = partial(_refusal, source, before, moment)
    return found


def _after(before: JobSnapshot, event: Event, moment: Moment) -> JobSnapshot:
    decision = decide(before, event, moment)
    return replace(before, state=decision.state, runs=decision.runs, lock_queue=decision.lock_queue)


def _refusal(source: Source, before: JobSnapshot, moment: Moment, event: Event) -> Refusal | None:
    refusal = decide(before, event, moment).refusal
    if isinstance(refusal, EarlierStep | NeedUnmet) and source.sees and not source.sees(refusal.job):
        return replace(refusal, job=HIDDEN)
    return refusal


class _UnlockedStore(JobStore):
    async def load(self, tx: Connection, names: Sequence[str]) -> list[Stored]:
        states = await history.jobs(tx, list(names))
        live = await made_up.live_runs(tx, list(names))
        return [(states.get(name) or JobState(name), [run for run in live if run.job == name]) for name in names]


class _Unlocked:
    """This connection only reads, so it need not wait for its turn at a shared lock."""

    def __init__(self, tx: Connection) -> None:
        self._tx = tx

    async def fetch(self, sql: str, *values: object) -> Sequence[Row]:
        return await self._tx.fetch(sql, *values)

    async def serialize(self, _: Sequence[str]) -> None:
        pass
