"""A chain as its steps, with what each made of the chain's latest slot."""

from typing import NamedTuple

from quzenixd.config.settings import Config
from quzenixd.core.model.job import Job
from quzenixd.core.model.runs import Run
from quzenixd.service.source import Source
from quzenixd.store import history

_MOST_STEPS = 30
_LOOK_BACK = 50  # records, of which the newest may be runs by hand


class ChainStep(NamedTuple):
    job: Job
    record: Run | None  # None until the slot has come down to it
    paused: bool


class Chain(NamedTuple):
    slot: float | None
    steps: list[ChainStep]  # each parent before its children
    left_out: int


async def chain(source: Source, job: Job) -> Chain | None:
    config = source.config
    if not (job.after or job.name in config.children):
        return None
    head = [job.name, *config.above(job.name)][-1]  # of the part that the caller sees
    names = _in_order(config, head)
    first = max(min(names.index(job.name) - _MOST_STEPS // 2, len(names) - _MOST_STEPS), 0)
    shown = names[first : first + _MOST_STEPS]

    steps = []
    async with source.database.reading() as tx:
        of_head = [run for run in await history.runs(tx, head, _LOOK_BACK) if run.behaviour.starts_children]
        begun = [run for run in of_head if run.attempt or run.live]  # a skipped slot is less news than the run before
        latest = max(begun or of_head, key=lambda run: (run.live, run.last_slot), default=None)
        states = await history.jobs(tx, shown)
        for name in shown:
            records = await history.runs_of_slots(tx, name, latest.last_slot, latest.last_slot) if latest else []
            paused = name in states and bool(states[name].paused(source.now))
            steps.append(ChainStep(config.jobs[name], records[-1] if records else None, paused))
    return Chain(latest.last_slot if latest else None, steps, len(names) - len(shown))


def _in_order(config: Config, head: str) -> list[str]:
    found, waiting = [], [head]
    while waiting:
        found.append(waiting.pop())
        waiting += reversed(config.children.get(found[-1], ()))
    return found
