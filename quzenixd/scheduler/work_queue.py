"""Says which jobs the next commit decides about, and waits until there are any."""

import asyncio
from math import inf

from quzenixd.config.settings import InForce
from quzenixd.core.model.decision import WaitForPermit
from quzenixd.host.clock import Clock
from quzenixd.host.tasks import Wakeup
from quzenixd.scheduler.agenda import Agenda
from quzenixd.scheduler.capacity import Capacity
from quzenixd.scheduler.commit import Commit
from quzenixd.scheduler.inbox import EventBatch, Inbox
from quzenixd.scheduler.lease import Lease
from quzenixd.scheduler.needs import Dependents

_STARTS_AT_ONCE = 256
_FIRST_STARTS = 32  # a small batch gets work going while the next is decided
_OTHERS_AT_ONCE = 512
_LARGE_COMMIT_SECONDS = 0.04
_DUE_AT_ONCE = 5000
# A job waits this long, for each job ahead of it, before its slot is recorded as waiting. A queue that moves
# is faster, so claiming the slot and the first attempt share one commit.
_PATIENCE_SECONDS = 0.002
_PATIENT_TOGETHER = 16
_LAST_INSTANT_SECONDS = 0.002
_WAIT_FOR_PERMIT = WaitForPermit()


class WorkQueue:
    def __init__(
        self,
        in_force: InForce,
        inbox: Inbox,
        agenda: Agenda,
        capacity: Capacity,
        lease: Lease,
        clock: Clock,
        wakeup: Wakeup,
    ) -> None:
        self._in_force, self._inbox, self._agenda, self._capacity = in_force, inbox, agenda, capacity
        self._lease, self._clock, self._wakeup = lease, clock, wakeup
        self.dependents = Dependents()

    @property
    def has_events(self) -> bool:
        return not self._inbox.empty

    def take(self, *, stopping: bool) -> EventBatch:
        """Jobs that have waited for a permit come first, so that nobody takes it from them."""
        if stopping:
            return self._inbox.take([], _OTHERS_AT_ONCE)
        now, capacity, jobs = self._clock.now(), self._capacity, self._in_force.config.jobs
        for name in self._agenda.take_due(now, _DUE_AT_ONCE):
            job = jobs.get(name)
            if job is None or name in self._inbox.held or capacity.queued(name):
                self._inbox.submit(name)
            else:
                groups_ahead = capacity.enqueue(name, job.host) // _PATIENT_TOGETHER
                self._agenda.set(name, now + _PATIENCE_SECONDS * (1 + groups_ahead * _PATIENT_TOGETHER))
        most = _STARTS_AT_ONCE if capacity.in_use >= _FIRST_STARTS else _FIRST_STARTS
        admitted = capacity.admit(most) if self._lease.is_held() else []
        return self._inbox.take(admitted, self._room_for_others(len(admitted), now))

    def _room_for_others(self, starts: int, now: float) -> int:
        """Keeps a commit small if a start would wait for it, but takes in results faster than the starts make them."""
        due_at = self._agenda.earliest()
        if starts or (due_at is not None and due_at < now + _LARGE_COMMIT_SECONDS):
            return _FIRST_STARTS + 2 * starts
        return _OTHERS_AT_ONCE

    def put_back(self, batch: EventBatch) -> None:
        self._inbox.put_back(batch)

    def done(self, batch: EventBatch) -> None:
        self._inbox.done(batch)

    def follow_up(self, commit: Commit) -> None:
        """Answers those who asked, and notes when to wake each job next."""
        for change in commit.changes:
            job, tick = change.before.job, change.decisions[-1]
            self._agenda.plan(job.name, tick.next_wakeup)
            if _WAIT_FOR_PERMIT in tick.effects and job.name not in self._inbox.held:
                self._capacity.enqueue(job.name, job.host)
            else:
                self._capacity.leave(job.name)
            for event, decision in zip(change.events[:-1], change.decisions, strict=False):
                self._inbox.answer(event, decision)
        for name in (*commit.to_wake, *self.dependents.to_wake(commit.changes)):
            self._agenda.wake(name)
        for name in commit.got_results:
            self._inbox.submit(name)

    async def sleep(self, longest: float, *, stopping: bool) -> None:
        due_at = None if stopping else self._agenda.earliest()
        left = inf if due_at is None else max(due_at - self._clock.now(), 0.0001)
        if left > 0.05:
            left -= 0.01  # a long sleep overshoots, so the last stretch is one of its own
        elif not self._capacity.in_use and left > _LAST_INSTANT_SECONDS:
            left -= _LAST_INSTANT_SECONDS * 0.75
        elif not self._capacity.in_use:
            self._clock.block(left)
            await asyncio.sleep(0)
            return
        await self._wakeup.sleep(min(left, longest))
