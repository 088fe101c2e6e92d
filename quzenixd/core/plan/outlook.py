"""When jobs will next start, by playing them forward as `plan` does."""

from collections.abc import Collection, Sequence
from heapq import merge
from itertools import islice

from quzenixd.core.model.job_state import FOREVER
from quzenixd.core.model.runs import Run
from quzenixd.core.plan.rehearsal import RehearsedJob, Stage

_SLOTS_FOR_EACH_JOB = 8


def first_starts(
    parts: Sequence[RehearsedJob], live: Sequence[Run], wanted: Collection[str], since: float, until: float
) -> dict[str, float]:
    """Returns when each wanted job next begins an attempt, or FOREVER if it does not by `until`.

    The play is cut short after a few slots for each job. A job that has not started by then is left out.
    """
    stage = Stage(parts, since)
    for run in live:
        stage.take_up(run, since)
    found: dict[str, float] = {}
    slots = merge(*(part.job.slots.slots_after(since) for part in parts), [until])
    for reached in islice(slots, _SLOTS_FOR_EACH_JOB * len(parts)):
        for part, tally in zip(parts, stage.play_until(reached), strict=True):
            if tally.busy and part.job.name in wanted:
                found.setdefault(part.job.name, tally.busy[0][0])
        if reached >= until or len(found) == len(wanted):
            return dict.fromkeys(wanted, FOREVER) | found
    return found
