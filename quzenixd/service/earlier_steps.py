"""How the jobs above a child stand, for the verbs that would start it out of turn."""

from quzenixd.core.events import UnfinishedSlot
from quzenixd.core.job import Command
from quzenixd.core.reasons import EarlierStep, HeldBack
from quzenixd.service.source import Source
from quzenixd.store import chains, history


async def latest_slot(source: Source, name: str) -> EarlierStep | UnfinishedSlot | None:
    """The first step at which the chain's latest slot has stopped, if that is above the job or the job itself."""
    above = [source.config.jobs[each] for each in source.config.above(name)]
    if not above:
        return None
    whole_chain = EarlierStep(above[-1].name, can_be_retried=not above[-1].watched)
    async with source.database.reading() as tx:
        for job in reversed(above):
            record = await history.last_record_of_latest_slot(tx, job.name)
            if record and isinstance(record.reason, HeldBack):  # by a job that has been renamed since
                return whole_chain
            if record and record.state != "succeeded":
                return EarlierStep(job.name, can_be_retried=not (record.live or job.watched))

        parents, own = record, await history.last_record_of_latest_slot(tx, name)
        if own is None or own.live or own.state == "succeeded":
            return None
        if isinstance(own.reason, HeldBack):
            return whole_chain
        if parents is None or parents.scheduled_at != own.last_slot:
            return None
        key = chains.key_after(await chains.latest_try(tx, name, own.last_slot))
    return UnfinishedSlot(own.last_slot, key, parents.node if isinstance(above[0].action, Command) else None)


async def hold_back(source: Source, name: str, slot: float) -> bool:
    """Whether one of them has a record of the slot, and no success as its latest."""
    async with source.database.reading() as tx:
        for earlier in source.config.above(name):
            records = await history.runs_of_slots(tx, earlier, slot, slot)
            if records and records[-1].state != "succeeded":
                return True
    return False
