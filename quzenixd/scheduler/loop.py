"""The main loop: gather what is due or has happened, commit it as one batch, and only then act."""

import asyncio
from collections.abc import Awaitable, Callable
from math import inf

from quzenixd.config.settings import InForce
from quzenixd.core.model.decision import WaitForPlace
from quzenixd.errors import Unavailable
from quzenixd.host.clock import Clock
from quzenixd.host.tasks import Bell
from quzenixd.scheduler.agenda import Agenda
from quzenixd.scheduler.capacity import Capacity
from quzenixd.scheduler.commit import Commit, Committer
from quzenixd.scheduler.effects import Effects
from quzenixd.scheduler.environment import Role
from quzenixd.scheduler.health import Health
from quzenixd.scheduler.inbox import Batch, Inbox
from quzenixd.scheduler.lease import Lease
from quzenixd.store.database import RETRY_SECONDS
from quzenixd.store.job_store import NamesOutdated

_STARTS_AT_ONCE = 256
_FIRST_STARTS = 32  # a small batch gets work going while the next is decided
_OTHERS_AT_ONCE = 512
_DUE_AT_ONCE = 5000
# A job waits this long, for each job ahead of it, before its slot is recorded as waiting. A queue that moves
# is faster, so the claim and the first attempt share one commit.
_PATIENCE_SECONDS = 0.002
_PATIENT_TOGETHER = 16
_LAST_INSTANT_SECONDS = 0.002
_WAIT_FOR_PLACE = WaitForPlace()


class Loop:
    def __init__(
        self,
        role: Role,
        in_force: InForce,
        clock: Clock,
        bell: Bell,
        *,
        inbox: Inbox,
        agenda: Agenda,
        capacity: Capacity,
        committer: Committer,
        effects: Effects,
        lease: Lease,
        health: Health,
        prepare: Callable[[], Awaitable[None]],
    ) -> None:
        self._role, self._in_force, self._clock, self._bell = role, in_force, clock, bell
        self._inbox, self._agenda, self._capacity = inbox, agenda, capacity
        self._committer, self._effects = committer, effects
        self._lease, self._health, self._prepare = lease, health, prepare
        self._batch: Batch | None = None  # from when it is taken until its commit's fate is known

    @property
    def settled(self) -> bool:
        """Whether all that has happened is on disk."""
        return self._inbox.empty and self._batch is None and self._committer.wants_turn_within is None

    async def run(self) -> None:
        while True:
            began = self._clock.steady()
            self._health.turned()
            self._role.on_turn()
            try:
                worked = await self._turn()
            except NamesOutdated:
                continue
            except Unavailable as error:
                self._health.failed("loop", str(error), began)
                await asyncio.sleep(RETRY_SECONDS)
                continue
            if not worked:
                await self._sleep()

    async def _turn(self) -> bool:
        if self._batch:
            await self._settle_failed_commit(self._batch)
        await self._prepare()
        batch = self._gather(self._clock.now())
        if not batch.events and self._committer.wants_turn_within != 0:
            self._inbox.done(batch)
            return False
        self._batch = batch
        self._follow_up(batch, await self._committer.commit(batch.events))
        return True

    async def _settle_failed_commit(self, batch: Batch) -> None:
        if commit := await self._committer.find_out():
            self._follow_up(batch, commit)
        else:
            self._batch = None
            self._inbox.put_back(batch)

    def _gather(self, now: float) -> Batch:
        """Jobs that have waited for a place come first, so that nobody takes it from them."""
        if self._health.stopping:
            return self._inbox.take([], _OTHERS_AT_ONCE)
        capacity, jobs = self._capacity, self._in_force.config.jobs
        for name in self._agenda.take_due(now, _DUE_AT_ONCE):
            job = jobs.get(name)
            if job is None or name in self._inbox.held or capacity.queued(name):
                self._inbox.submit(name)
            else:
                groups_ahead = capacity.enqueue(name, job.host) // _PATIENT_TOGETHER
                self._agenda.set(name, now + _PATIENCE_SECONDS * (1 + groups_ahead * _PATIENT_TOGETHER))
        most = _STARTS_AT_ONCE if capacity.in_use >= _FIRST_STARTS else _FIRST_STARTS
        admitted = capacity.admit(most) if self._lease.is_held() else []
        return self._inbox.take(admitted, _OTHERS_AT_ONCE)

    def _follow_up(self, batch: Batch, commit: Commit) -> None:
        self._batch = None
        self._health.worked("loop")
        self._effects.carry_out(commit)
        for change in commit.changes:
            job, tick = change.before.job, change.decisions[-1]
            self._agenda.plan(job.name, tick.next_look)
            if _WAIT_FOR_PLACE in tick.effects and job.name not in self._inbox.held:
                self._capacity.enqueue(job.name, job.host)
            else:
                self._capacity.leave(job.name)
            for event, decision in zip(change.events[:-1], change.decisions, strict=False):
                self._inbox.answer(event, decision)
        for name in commit.to_wake:
            self._agenda.wake(name)
        for name in commit.got_news:
            self._inbox.submit(name)
        self._inbox.done(batch)

    async def _sleep(self) -> None:
        longest = self._committer.wants_turn_within
        if longest is None:
            longest = self._role.longest_sleep
        due_at = None if self._health.stopping else self._agenda.earliest()
        left = inf if due_at is None else max(due_at - self._clock.now(), 0.0001)
        if left > 0.05:
            left -= 0.01  # a long sleep overshoots, so the last stretch is one of its own
        elif not self._capacity.in_use and left > _LAST_INSTANT_SECONDS:
            left -= _LAST_INSTANT_SECONDS * 0.75
        elif not self._capacity.in_use:
            self._clock.block(left)
            left = 0
        await self._bell.sleep(min(left, longest))
