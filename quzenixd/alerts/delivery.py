"""Delivers the outbox. Each route has a worker of its own, so a dead channel delays nothing else."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

from msgspec.structs import replace

from quzenixd.alerts.routes import route_name
from quzenixd.alerts.sending import Sending, log_fields
from quzenixd.alerts.worker import Worker
from quzenixd.core.model.alerts import Alert
from quzenixd.core.policy import pacing
from quzenixd.errors import Unavailable, Undelivered
from quzenixd.host.clock import Clock
from quzenixd.host.logs import Log
from quzenixd.host.tasks import Tasks, Wakeup, until
from quzenixd.store import outbox
from quzenixd.store.database import Database
from quzenixd.text.messages import Message

_LONGEST_WAIT_FROM_MEMORY_SECONDS = 60
_MEMORY_POLL_SECONDS = 0.1


class Delivery:
    def __init__(self, sending: Sending, database: Database, tasks: Tasks, clock: Clock, log: Log, owner: str) -> None:
        self._sending, self._database, self._tasks = sending, database, tasks
        self._clock, self._log, self._owner = clock, log, owner
        self._workers: dict[str, Worker] = {}
        self._from_memory: dict[Wakeup, Alert] = {}  # one for each alert and route
        self._closing = self._hurried = False

    @property
    def busy(self) -> bool:
        return bool(self._workers or self._from_memory)

    def announce(self, alert: Alert) -> None:
        """Logs the alert and wakes its channels' workers. Call this once the alert is committed."""
        log = self._log.error if Message([alert]).urgent else self._log.info
        log("alert_raised", **log_fields(alert), kind=alert.event, text=alert.text, channels=alert.channels)
        self.wake(alert.channels)

    def raise_from_memory(self, alert: Alert) -> None:
        """An alert about the database cannot go through it, nor wait for a worker that does."""
        self._send_from_memory(alert, alert.channels, sent=set())
        self.announce(alert)

    async def wait_for_memory(self, incident: str) -> None:
        """Waits until each channel or the outbox has the incident's alerts, so that its end cannot pass them."""
        for wakeup in self._from_memory:
            wakeup.wake()
        while any(alert.incident == incident for alert in self._from_memory.values()):
            await asyncio.sleep(_MEMORY_POLL_SECONDS)

    def wake(self, routes: Iterable[str]) -> None:
        for route in routes:
            if route in self._workers:
                self._workers[route].wake()
            elif route in self._sending.routes.channels:
                self._start_worker(route)

    def wake_all(self) -> None:
        for worker in self._workers.values():
            worker.review_holds()
        self.wake(self._sending.routes.channels)

    def retry_now(self) -> None:
        for worker in self._workers.values():
            worker.retry_now()
        for wakeup in self._from_memory:
            wakeup.wake()

    async def finish(self, seconds: float, *, hurried: bool) -> None:
        """Tries what waits once more. `hurried` sends it as one message instead of keeping the pace."""
        self._closing, self._hurried = True, hurried
        for worker in self._workers.values():
            worker.close(hurried=hurried)
        self.retry_now()
        await until(lambda: not self.busy, seconds)

    def _start_worker(self, route: str) -> None:
        worker = self._workers[route] = Worker(
            route,
            self._owner,
            sending=self._sending,
            database=self._database,
            tasks=self._tasks,
            clock=self._clock,
            wake=self.wake,
        )
        if self._closing:
            worker.close(hurried=self._hurried)
        self._tasks.spawn(self._serve(route, worker))

    async def _serve(self, route: str, worker: Worker) -> None:
        try:
            await worker.run()
        finally:
            del self._workers[route]

    def _send_from_memory(self, alert: Alert, routes: Iterable[str], sent: set[str]) -> None:
        for route in routes:
            wakeup = Wakeup()
            self._from_memory[wakeup] = alert
            self._tasks.spawn(self._serve_from_memory(alert, route, sent, wakeup))

    async def _serve_from_memory(self, alert: Alert, route: str, sent: set[str], wakeup: Wakeup) -> None:
        """Sends the alert until the route has it, or the outbox can take over.

        `sent` gathers the routes that have it.
        """
        tries = 0
        try:
            while channel := self._sending.routes.channels.get(route):
                last_try = self._closing
                with suppress(Undelivered):
                    page = (alert.incident or alert.id) if channel.audience == "pager" else None
                    put_off = (
                        await self._sending.send(route, channel, Message([alert], tries=tries, page=page))
                    ).put_off
                    sent.add(route)
                    self._send_from_memory(alert, [route_name(route, recipient) for recipient in put_off], sent)
                    return
                if await self._hand_to_outbox(alert, route, sent) or last_try:
                    return
                tries += 1
                await wakeup.sleep(min(pacing.wait_after(tries), _LONGEST_WAIT_FROM_MEMORY_SECONDS))
        finally:
            del self._from_memory[wakeup]

    async def _hand_to_outbox(self, alert: Alert, route: str, sent: set[str]) -> bool:
        stored = replace(alert, channels=())
        try:
            async with self._database.transaction() as tx:
                await outbox.add_once(tx, [stored])
                routes, now = list(sent), self._clock.now()
                await outbox.add_deliveries(tx, stored, [route, *routes])
                for name in routes:
                    await outbox.settle(tx, name, [stored.seq], "sent", now, None)
        except Unavailable:
            return False
        self.wake([route])
        return True
