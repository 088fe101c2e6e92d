"""The commit's short cut for a burst of starts.

While starts are still waiting, a success is committed as just its attempt's row: a receipt. Its decision
follows after the burst. If the process dies first, whoever commits the OwnerGone of that run finds the receipt.

It is not for a shared database. There the other nodes would take the job for busy, and skip its next slot.
"""

from collections import OrderedDict
from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple

from quzenixd.core.model.events import AttemptEnded, Event, OwnerGone
from quzenixd.core.model.job import Job
from quzenixd.core.model.runs import Attempt, Run
from quzenixd.host import own_process
from quzenixd.host.clock import Clock
from quzenixd.host.tasks import until
from quzenixd.scheduler.capacity import Capacity
from quzenixd.store import job_store
from quzenixd.store.database import Connection

QUIET_SECONDS = 0.2  # a burst is over after this long without many starts
_MANY_STARTS = 32  # in one commit
_MOST_POSTPONED = 20_000
_RESUMED_AT_ONCE = 256
_LONGEST_YIELD_SECONDS = 3


class CommitPlan(NamedTuple):
    to_decide: dict[str, list[Event]]
    to_postpone: dict[str, AttemptEnded]

    @property
    def receipts(self) -> list[Attempt]:
        return [event.attempt for event in self.to_postpone.values()]


class Bursts:
    def __init__(self, capacity: Capacity, clock: Clock, *, shared: bool) -> None:
        self._capacity, self._clock, self._shared = capacity, clock, shared
        self._postponed: OrderedDict[str, AttemptEnded] = OrderedDict()
        self._until = 0.0
        self._firm_until = 0.0

    @property
    def has_postponed(self) -> bool:
        return bool(self._postponed)

    def under_way(self) -> bool:
        return self._clock.steady() < self._until

    def plan(self, events: dict[str, list[Event]]) -> CommitPlan:
        """Plans the next commit and changes nothing. Call `confirm` after the commit."""
        under_way = self.under_way()
        postponing = under_way and not self._shared and len(self._postponed) < _MOST_POSTPONED
        plan = CommitPlan({}, {})
        for name, of_job in events.items():
            if name in self._postponed:
                plan.to_decide[name] = [self._postponed[name], *of_job]
            elif postponing and (success := _plain_success(of_job)) and self._holds_up_others(success.job):
                plan.to_postpone[name] = success
            else:
                plan.to_decide[name] = of_job
        if not under_way:
            for name in islice(self._postponed, _RESUMED_AT_ONCE):
                plan.to_decide.setdefault(name, [self._postponed[name]])
        return plan

    def _holds_up_others(self, job: Job) -> bool:
        """Requests wait for a permit. Commands that have one may still wait in the holder."""
        return (job.host is None or self._capacity.anyone_waits) and not self._capacity.queued(job.name)

    def confirm(self, plan: CommitPlan, starts: int) -> None:
        for name in plan.to_decide:
            self._postponed.pop(name, None)
        self._postponed.update(plan.to_postpone)
        if starts >= _MANY_STARTS:
            self._until = self._clock.steady() + QUIET_SECONDS
        own_process.pace_collections(in_burst=self.under_way() or self.has_postponed)

    def rename(self, names: Mapping[str, str]) -> None:
        self._postponed = OrderedDict((names.get(name, name), event) for name, event in self._postponed.items())

    async def wait_for_quiet(self) -> None:
        """Makes work that can wait give way to one burst.

        It does not wait for one after another, or the work would never be done.
        """
        began = self._clock.steady()
        if self.under_way() and began >= self._firm_until:
            await until(lambda: not self.under_way(), _LONGEST_YIELD_SECONDS)
            waited = self._clock.steady() - began
            self._firm_until = self._clock.steady() + waited


async def with_receipts(tx: Connection, job: Job, runs: list[Run], events: list[Event]) -> list[Event]:
    """Puts the result that a dead owner had left ahead of the event that reports its death."""
    found: list[Event] = []
    for event in events:
        if not isinstance(event, OwnerGone) or event.token.state != "running" or event.token.step:
            continue
        for run in runs:
            if run.token == event.token and (receipt := await job_store.receipt(tx, run)):
                found.append(AttemptEnded(~event.id, event.token, receipt, job))
    return found + events


def _plain_success(events: list[Event]) -> AttemptEnded | None:
    """Picks out a success whose decision can wait.

    A possible failure cannot, since it owes an alert, nor can a run that others wait for at a lock.
    """
    if len(events) != 1 or not isinstance(events[0], AttemptEnded):
        return None
    event = events[0]
    attempt, job = event.attempt, event.job
    if attempt.outcome != "success" or event.token.step or job.lock or job.min_duration_seconds:
        return None
    if job.host is None and (job.after or job.needs):
        return None  # a file that it has read may have been written again
    is_clean = attempt.cleanup.failure is None if attempt.cleanup else job.cleanup is None
    return event if is_clean else None
