"""Delivers the outbox. Each channel has a task of its own, so a dead one delays nothing else."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from quzenixd.alerts.channels.channel import Channel
from quzenixd.alerts.sending import SEND_SECONDS, Sending, log_fields
from quzenixd.core import pacing
from quzenixd.core.records import Alert
from quzenixd.errors import Unavailable, Undelivered
from quzenixd.host.clock import Clock
from quzenixd.host.logs import Log
from quzenixd.host.tasks import Bell, Tasks, until
from quzenixd.store import outbox
from quzenixd.store.database import Connection, Database
from quzenixd.text.messages import DETAILED_IN_DIGEST, Message

_LONGEST_WAIT_SECONDS = 300
_ASIDE_SECONDS = 3600
_LARGEST_DIGEST = 200_000


@dataclass
class _Worker:
    """One channel's, for as long as it has work."""

    bell: Bell = field(default_factory=Bell)  # a reload or a stop ends its wait
    again: bool = False  # more has come since it last looked
    wait: float = 0


class Delivery:
    def __init__(self, sending: Sending, database: Database, tasks: Tasks, clock: Clock, log: Log, owner: str) -> None:
        self._sending, self._database, self._tasks = sending, database, tasks
        self._clock, self._log, self._owner = clock, log, owner
        self._workers: dict[str, _Worker] = {}
        self._closing = self._hurried = False

    @property
    def busy(self) -> bool:
        return bool(self._workers)

    def announce(self, alert: Alert) -> None:
        """Call this once the alert is committed."""
        log = self._log.error if Message([alert]).urgent else self._log.info
        log("alert_raised", **log_fields(alert), kind=alert.event, text=alert.text, channels=alert.channels)
        self.wake(alert.channels)

    def raise_from_memory(self, alert: Alert) -> None:
        """An alert about the database cannot go through it, nor wait for a worker that does."""
        worker = self._workers[f"alert {alert.id}"] = _Worker()
        self._tasks.spawn(self._serve_from_memory(alert, worker))
        self.announce(alert)

    def wake(self, channels: Iterable[str]) -> None:
        for name in channels:
            if name in self._workers:
                self._workers[name].again = True
            elif name in self._sending.channels:
                worker = self._workers[name] = _Worker()
                self._tasks.spawn(self._serve(name, worker))

    def retry_now(self) -> None:
        for worker in self._workers.values():
            worker.wait = 0
            worker.bell.ring()

    async def finish(self, seconds: float, *, hurried: bool) -> None:
        """Try what waits once more. `hurried` sends it as one message instead of keeping the pace."""
        self._closing, self._hurried = True, hurried
        self.retry_now()
        await until(lambda: not self._workers, seconds)

    async def _serve(self, name: str, worker: _Worker) -> None:
        try:
            while channel := self._sending.channels.get(name):
                worker.again = False
                last_try = self._closing
                try:
                    pause = await self._send_next(name, channel)
                    worker.wait = 0
                except (Undelivered, Unavailable) as error:
                    if last_try:
                        return
                    pause = worker.wait = _wait_after(error, worker.wait)
                if pause:
                    await worker.bell.sleep(pause)
                elif pause is None and not worker.again:
                    return
        finally:
            del self._workers[name]

    async def _serve_from_memory(self, alert: Alert, worker: _Worker) -> None:
        """Until every channel has it, or the outbox can take over."""
        sent: set[str] = set()

        async def try_channel(name: str) -> None:
            with suppress(Undelivered, KeyError):
                await self._sending.send(name, self._sending.channels[name], [alert])
                sent.add(name)

        try:
            while True:
                last_try = self._closing
                await asyncio.gather(*(try_channel(name) for name in alert.channels if name not in sent))
                if len(sent) == len(alert.channels) or await self._hand_to_outbox(alert, sent) or last_try:
                    return
                worker.wait = min(max(2 * worker.wait, 1), SEND_SECONDS)
                await worker.bell.sleep(worker.wait)
        finally:
            del self._workers[f"alert {alert.id}"]

    async def _hand_to_outbox(self, alert: Alert, sent: set[str]) -> bool:
        try:
            async with self._database.transaction() as tx:
                await outbox.add_once(tx, alert)
                for name in sent:
                    await outbox.settle(tx, name, [alert.seq], "sent", self._clock.now(), None)
        except Unavailable:
            return False
        self.wake(alert.channels)
        return True

    async def _send_next(self, name: str, channel: Channel) -> float | None:
        """Send one message. Returns how long to wait before the next, or None if there is none to send."""
        async with self._database.transaction() as tx:
            now = self._clock.now()
            rested_at = await outbox.hold(tx, name, self._owner, now)
            if rested_at is None:
                return None  # the holder sends until nothing is left
            most = _LARGEST_DIGEST if channel.for_people else 1
            alerts = await outbox.due(tx, name, now, most, DETAILED_IN_DIGEST)
            if not alerts:
                await outbox.release(tx, name, self._owner)
                return None
        if channel.for_people and not self._hurried:
            count, wait = pacing.pace(len(alerts), rested_at, now)
            if not count:
                return wait + 0.01
            alerts = alerts[:count]
        try:
            caveat = await self._sending.send(name, channel, alerts)
        except Undelivered as refusal:
            async with self._database.transaction() as tx:
                await self._note_refusal(tx, name, alerts, refusal, rested_at)
            if not refusal.for_good:
                raise
        else:
            # Not sent again because the database is away: only noted later.
            await self._database.persist(partial(_note_sent, name, alerts, caveat, rested_at, self._clock.now()))
        return 0

    async def _note_refusal(
        self, tx: Connection, name: str, alerts: list[Alert], refusal: Undelivered, rested_at: float
    ) -> None:
        now = self._clock.now()
        await outbox.note_channel(tx, name, rested_at, str(refusal))
        if refusal.for_good:
            await outbox.set_aside(tx, name, [alert.seq for alert in alerts], now + _ASIDE_SECONDS, str(refusal))
        else:
            await outbox.release(tx, name, self._owner)  # another node may get through
        if stale := await outbox.stale(tx, name, now):
            await outbox.settle(tx, name, stale, "dropped", now, str(refusal))
            self._log.warning("alert_dropped", channel=name, count=len(stale), reason="not accepted for 7 days")


async def _note_sent(
    name: str, alerts: list[Alert], caveat: str | None, rested_at: float, now: float, tx: Connection
) -> None:
    await outbox.settle(tx, name, [alert.seq for alert in alerts], "sent", now, caveat)
    await outbox.note_channel(tx, name, pacing.rested_after_sending(rested_at, now), caveat)


def _wait_after(error: Undelivered | Unavailable, last_wait: float) -> float:
    if isinstance(error, Unavailable):
        return 1
    return min(max(2 * last_wait, error.wait, 1), _LONGEST_WAIT_SECONDS)
