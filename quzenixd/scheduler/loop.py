"""The main loop: gather what is due or has happened, commit it as one batch, and only then act."""

import asyncio
from collections.abc import Awaitable, Callable

from quzenixd.errors import Unavailable
from quzenixd.host.clock import Clock
from quzenixd.host.tasks import to_next_beat
from quzenixd.scheduler.commit import Commit
from quzenixd.scheduler.committer import Committer
from quzenixd.scheduler.effects import Effects
from quzenixd.scheduler.environment import Role
from quzenixd.scheduler.health import Health
from quzenixd.scheduler.inbox import EventBatch
from quzenixd.scheduler.work_queue import WorkQueue
from quzenixd.store.database import RETRY_SECONDS
from quzenixd.store.job_store import NamesOutdated


class Loop:
    def __init__(
        self,
        role: Role,
        clock: Clock,
        health: Health,
        queue: WorkQueue,
        committer: Committer,
        effects: Effects,
        prepare: Callable[[], Awaitable[None]],
    ) -> None:
        """`prepare` is awaited before each batch, when no commit is under way or in doubt."""
        self._role, self._clock, self._health, self._queue = role, clock, health, queue
        self._committer, self._effects, self._prepare = committer, effects, prepare
        self._batch: EventBatch | None = None  # from when it is taken until its commit's fate is known

    @property
    def settled(self) -> bool:
        """Returns whether all that has happened is on disk."""
        return not self._queue.has_events and self._batch is None and self._committer.wants_turn_within is None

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
        batch = self._queue.take(stopping=self._health.stopping)
        if not batch.events and self._committer.wants_turn_within != 0:
            self._queue.done(batch)
            return False
        self._batch = batch
        commit = await self._committer.commit(batch.events)
        self._follow_up(batch, commit)
        if len(commit.starts) == 1:
            await asyncio.sleep(0)  # a lone attempt starts before the next turn, which would find nothing to do
        return True

    async def _settle_failed_commit(self, batch: EventBatch) -> None:
        if commit := await self._committer.find_out():
            self._follow_up(batch, commit)
        else:
            self._batch = None
            self._queue.put_back(batch)

    def _follow_up(self, batch: EventBatch, commit: Commit) -> None:
        self._batch = None
        self._health.worked("loop")
        self._effects.carry_out(commit)
        self._queue.follow_up(commit)
        self._queue.done(batch)

    async def _sleep(self) -> None:
        longest = self._committer.wants_turn_within
        if longest is None:
            longest = to_next_beat(self._role.longest_sleep)
        await self._queue.sleep(longest, stopping=self._health.stopping)
