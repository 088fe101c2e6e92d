"""A job's records, one page at a time."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from quzenixd.core.model.runs import Attempt, Run
from quzenixd.service.source import Source
from quzenixd.store import actions, history, made_up

FILTERS: dict[str, tuple[str, ...]] = {
    "all": (),
    "failed": ("failed",),
    "cancelled": ("cancelled",),
    "not run": ("skipped", "missed"),
}
_PAST_THE_NEWEST = 1 << 62


class Position(NamedTuple):
    """A position with none of its fields set stands for the newest records."""

    before: int | None = None  # a record's `seq`
    after: int | None = None
    until: float | None = None  # the time of the newest slot to show


class RunsPage(NamedTuple):
    runs: list[tuple[Run, list[Attempt]]]  # newest first
    older: int | None  # the `before` of the next page, if there is one
    newer: int | None  # the `after` of the previous one
    run_again: dict[str, Counter[str]]  # by a record's id, how the newest later runs of its slots stand, if any


async def page(source: Source, name: str, most: int, shown: str = "all", at: Position | None = None) -> RunsPage:
    states, at = FILTERS[shown], at or Position()
    async with source.database.reading() as tx:
        before = at.before or _PAST_THE_NEWEST
        if at.after is not None:
            newer = await history.runs_beside(tx, name, states, at.after, most, newer=True)
            before = newer[-1].seq + 1 if newer else _PAST_THE_NEWEST
        elif at.until is not None:
            newest = await history.first_record_of_latest_slot(tx, name, at.until)
            before = newest.seq + 1 if newest else 0
        found = await history.runs_beside(tx, name, states, before, most + 1, newer=False)
        has_newer = before < _PAST_THE_NEWEST and await history.runs_beside(tx, name, states, before - 1, 1, newer=True)
        runs = found[:most]
        attempts = await history.attempts(tx, runs)
        of_slots = [run for run in runs if run.behaviour.starts_children]
        first, last = (
            min((run.scheduled_at for run in of_slots), default=0),
            max((run.last_slot for run in of_slots), default=0),
        )
        later = await made_up.later_runs(tx, name, first, last) if of_slots else ()
    return RunsPage(
        runs=[(run, attempts[run.seq]) for run in runs],
        older=runs[-1].seq if len(found) > most else None,
        newer=max(before - 1, 0) if has_newer else None,
        run_again=_run_again(of_slots, later),
    )


def _run_again(records: list[Run], later: Sequence[made_up.LaterRun]) -> dict[str, Counter[str]]:
    newest = {run.slot: run for run in later}
    slots = sorted(newest)
    found = {}
    for record in records:
        covered = slots[bisect_left(slots, record.scheduled_at) : bisect_right(slots, record.last_slot)]
        if states := [newest[slot].state for slot in covered if newest[slot].seq > record.seq]:
            found[record.id] = Counter(states)
    return found


async def latest_actions(source: Source, name: str, most: int) -> list[actions.ActionRow]:
    async with source.database.reading() as tx:
        return await actions.newest(tx, [name], most)


async def last_attempts(source: Source, name: str, most: int) -> list[tuple[str, Attempt]]:
    async with source.database.reading() as tx:
        return await history.last_attempts(tx, name, most)


async def under_way(source: Source, name: str) -> tuple[list[Run], Run | None]:
    """Returns the runs that have not ended, oldest first, and the run whose output is the latest."""
    async with source.database.reading() as tx:
        live = await history.open_runs(tx, name)
        running = [run for run in live if run.state == "running"]
        return live, running[-1] if running else await history.last_attempted(tx, name)
