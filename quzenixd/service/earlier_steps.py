"""How the jobs above a child stand, for the verbs that would start it out of turn."""

from itertools import pairwise

from quzenixd.core.model.events import UnfinishedSlot
from quzenixd.core.model.job import Command, Job
from quzenixd.core.model.reasons import EarlierStep, HeldBack, Inapplicable, Refusal
from quzenixd.core.model.records import Run
from quzenixd.service.source import Source
from quzenixd.store import chains, history


async def latest_slot(source: Source, name: str) -> Refusal | UnfinishedSlot | None:
    """Why the job must not start now, or else the slot that it has left unfinished."""
    above = [source.config.jobs[each] for each in reversed(source.config.above(name))]
    if not above:
        return None
    async with source.database.reading() as tx:
        records = [await history.last_record_of_latest_slot(tx, job.name) for job in above]
        own = await history.last_record_of_latest_slot(tx, name)
        if step := _first_without_success(above, [*records, own]):
            return step
        if name in await chains.jobs_with_news(tx):
            return Inapplicable("about_to_follow")

        parent = records[-1]
        if parent is None or own is None or own.last_slot != parent.scheduled_at:
            return None
        if own.live or own.state == "succeeded":
            return None
        key = chains.key_after(await chains.latest_try(tx, name, own.last_slot))
    return UnfinishedSlot(own.last_slot, key, parent.node if isinstance(above[-1].action, Command) else None)


def _first_without_success(above: list[Job], records: list[Run | None]) -> EarlierStep | None:
    """`records` has one for each of those jobs, and then one for their child."""
    for job, (record, below) in zip(above, pairwise(records), strict=True):
        can_be_retried = job.enabled and not job.watched
        if record and record.state != "succeeded":
            return EarlierStep(job.name, can_be_retried and not record.live)
        if record is None and below and isinstance(below.reason, HeldBack):  # it failed under an earlier name
            return EarlierStep(job.name, can_be_retried)
    return None


async def holds_back(source: Source, name: str, slot: float) -> bool:
    """Whether a job above this one has a record of the slot, and no success as its latest."""
    async with source.database.reading() as tx:
        for earlier in source.config.above(name):
            records = await history.runs_of_slots(tx, earlier, slot, slot)
            if records and records[-1].state != "succeeded":
                return True
    return False
