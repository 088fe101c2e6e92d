"""Records what operators have done, in the commit that has the effect."""

from collections.abc import Sequence
from typing import cast

from quzenixd.core.model.domain_events import StartRepeated
from quzenixd.core.model.events import Event, ResumeRequested
from quzenixd.scheduler.commit import JobChange
from quzenixd.store import actions as stored
from quzenixd.store.database import Connection
from quzenixd.text import actions as words


async def record(tx: Connection, changes: Sequence[JobChange], now: float) -> None:
    taken = []
    for change in changes:
        for index, event in enumerate(change.events):
            if (verb := words.VERBS.get(type(event))) and _has_effect(event, change, index):
                request, job = cast(words.OperatorEvent, event), change.before.job
                taken.append(stored.ActionRow(now, request.by, verb, job.name, words.note(request, job)))
    await stored.add(tx, taken)


def _has_effect(event: Event, change: JobChange, index: int) -> bool:
    decision = change.decisions[index]
    if decision.refusal or any(isinstance(each, StartRepeated) for each in decision.domain_events):
        return False
    if isinstance(event, ResumeRequested):  # with --all it may end one pause of several, which reports nothing
        before = change.decisions[index - 1].state if index else change.before.state
        return before.pauses != decision.state.pauses
    return True
