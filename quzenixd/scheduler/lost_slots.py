"""One calm message for the slots that were lost together, as in a downtime."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from math import inf

from quzenixd.config.settings import InForce
from quzenixd.core.model.alerts import Alert, LostSlots
from quzenixd.core.model.decision import Decision
from quzenixd.core.model.domain_events import SlotsLost
from quzenixd.core.model.job import Job
from quzenixd.core.policy.routing import hold_end
from quzenixd.errors import Unavailable
from quzenixd.host.clock import Clock
from quzenixd.host.tasks import Wakeup
from quzenixd.scheduler.stand_ins import channels_of
from quzenixd.store import lost_slots, outbox
from quzenixd.store.database import Connection, Database

GATHERING_SECONDS = 10  # many jobs take many commits
_POLL_SECONDS = 60  # another node may have died before it sent its own, and the clock may jump

Compose = Callable[[Sequence[LostSlots], tuple[str, ...]], Alert]


class LostSlotsReporter:
    def __init__(
        self,
        in_force: InForce,
        database: Database,
        adding: Callable[[Connection, outbox.QuietUntil], AbstractAsyncContextManager[list[Alert]]],
        clock: Clock,
        compose: Compose,
        announce: Callable[[Alert], None],
        *,
        waits: bool,
    ) -> None:
        """`waits` is false for a process that will be gone before more could come."""
        self._in_force, self._database, self._adding, self._clock = in_force, database, adding, clock
        self._compose, self._announce, self._waits = compose, announce, waits
        self._wakeup = Wakeup()

    async def note(self, tx: Connection, lost: Sequence[tuple[SlotsLost, Job, Decision]], now: float) -> list[Alert]:
        """Notes the lost slots, and returns the alerts that it has added at once."""
        rows = []
        for domain_event, job, decision in lost:
            owed, channels = domain_event.owed, ",".join(channels_of(self._in_force, job, decision.state.notify))
            due_at = hold_end(now, [job.quiet], now) if job.quiet else now
            rows.append(LostSlots(job.name, owed.slots, owed.first, owed.last, channels, now, due_at, owed.reason))
        await lost_slots.add(tx, rows)
        self._wakeup.wake()
        return [] if self._waits else await self._send(tx)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(GATHERING_SECONDS)
            seconds: float = _POLL_SECONDS
            with suppress(Unavailable):
                seconds = min(seconds, await self.send_if_due() - GATHERING_SECONDS)
            await self._wakeup.sleep(max(seconds, 0))

    async def send_if_due(self) -> float:
        """Returns the seconds until more may be due."""
        async with self._database.reading() as tx:
            due_at = await lost_slots.earliest_due(tx, self._clock.now())
        if due_at is None:
            return inf
        if due_at <= self._clock.now():
            for alert in await self._database.persist(self._send):
                self._announce(alert)
        return due_at - self._clock.now()

    async def _send(self, tx: Connection) -> list[Alert]:
        """Each channel hears of its own jobs. A pager hears only of those that have no other channel."""
        config, now = self._in_force.config, self._clock.now()
        lost = await lost_slots.take(tx, now)
        by_channel: dict[str, list[int]] = defaultdict(list)
        for index, each in enumerate(lost):
            channels = channels_of(self._in_force, config.job_or_stand_in(each.job), each.notify)
            for name in config.routes.calm(channels) or [""]:
                by_channel[name].append(index)

        by_content: dict[tuple[int, ...], list[str]] = defaultdict(list)
        for name, indexes in by_channel.items():
            by_content[tuple(indexes)] += filter(None, [name])
        async with self._adding(tx, lambda alert, route: config.routes.quiet_until(alert, route, now)) as added:
            for content, names in by_content.items():
                added.append(self._compose([lost[index] for index in content], tuple(names)))
        return added
