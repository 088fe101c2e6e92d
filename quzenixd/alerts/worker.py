"""Serves one route for as long as something waits on it. A slow or stuck message holds up only its own incident."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from math import inf

from quzenixd.alerts.channels.channel import Channel, Sent
from quzenixd.alerts.holds import Holds
from quzenixd.alerts.sending import Sending
from quzenixd.alerts.stages import Claimed, Stages
from quzenixd.core.policy import pacing
from quzenixd.errors import Unavailable, Undelivered
from quzenixd.host.clock import Clock
from quzenixd.host.tasks import Tasks, Wakeup
from quzenixd.store import dispatch
from quzenixd.store.database import Connection, Database
from quzenixd.text import delivery

_HEAD_START_SECONDS = 2  # then the next message no longer waits for a slow one
_MOST_IN_FLIGHT = 8
_LONGEST_ASKED_WAIT_SECONDS = 300
# Each message has a longer wait of its own. These only keep a backlog from hammering a channel that is down.
_LONGEST_BACKOFF_SECONDS = {True: 5, False: 1}


@dataclass
class _Backoff:
    """New and repeated messages each have their own backoff, so that a stuck message slows down no new one."""

    failures: int = 0
    until: float = 0  # by the steady clock


class Worker:
    def __init__(
        self,
        route: str,
        owner: str,
        *,
        sending: Sending,
        database: Database,
        tasks: Tasks,
        clock: Clock,
        wake: Callable[[Iterable[str]], None],
    ) -> None:
        self._route, self._owner, self._sending, self._database = route, owner, sending, database
        self._tasks, self._clock, self._wake = tasks, clock, wake
        self._wakeup = Wakeup()
        self._rung = False
        self._in_flight: list[Claimed] = []
        self._next_start_at = 0.0
        self._backoffs = {True: _Backoff(), False: _Backoff()}  # by whether the message has been tried
        self._in_doubt = self._works_again = False
        self._closing = self._hurried = False
        self._holds_are_stale = True

    def wake(self) -> None:
        self._rung = True
        self._wakeup.wake()

    def review_holds(self) -> None:
        """Has the holds worked out again, since the config may have changed."""
        self._holds_are_stale = True
        self.wake()

    def retry_now(self) -> None:
        self._backoffs = {True: _Backoff(), False: _Backoff()}
        self.wake()

    def close(self, *, hurried: bool) -> None:
        """What waits gets one more try. `hurried` sends it as one message instead of keeping the pace."""
        self._closing, self._hurried, self._works_again = True, hurried, True
        self.retry_now()

    async def run(self) -> None:
        while True:
            self._rung = False
            wait = await self._start_next()
            if wait is None and not (self._in_flight or self._rung):
                return
            if wait != 0:
                await self._wakeup.sleep(wait)

    async def _start_next(self) -> float | None:
        """Returns the seconds until another may start, or None if only a wake-up can change that."""
        channel = self._sending.routes.channels.get(self._route)
        if channel is None or len(self._in_flight) >= _MOST_IN_FLIGHT:
            return None
        if (head_start := self._next_start_at - self._clock.steady()) > 0:
            return head_start

        try:
            async with self._database.transaction() as tx:
                found = await self._claim(tx, channel)
        except Unavailable:
            self._in_doubt = self._holds_are_stale = True
            return None if self._closing else 1
        self._in_doubt = False
        if not isinstance(found, Claimed):
            return found
        self._in_flight.append(found)
        self._next_start_at = self._clock.steady() + _HEAD_START_SECONDS
        self._tasks.spawn(self._send(channel, found))
        return _HEAD_START_SECONDS

    async def _claim(self, tx: Connection, channel: Channel) -> Claimed | float | None:
        stages, steady = Stages(tx, self._route, channel, self._clock.now()), self._clock.steady()
        if self._in_doubt or self._works_again:
            await dispatch.lock(tx, self._route)
            await dispatch.release(tx, self._route, self._owner, [seq for each in self._in_flight for seq in each.seqs])
        if self._works_again:
            self._works_again = False
            await dispatch.bring_forward(tx, self._route)

        if self._holds_are_stale:
            self._holds_are_stale = False
            await Holds(tx, self._route, self._sending.routes, stages.now).review()

        waits = []
        for tried, backoff in list(self._backoffs.items()):
            if backoff.until > steady:
                waits += [] if self._closing else [backoff.until - steady]
                continue
            found = await stages.claim(self._sending.routes, self._owner, tried=tried, hurried=self._hurried)
            if found is not None:
                return found
        if not self._closing and (due_at := await dispatch.next_due_at(tx, self._route, stages.now)):
            waits.append(due_at - stages.now + 0.001)
        return min(waits, default=None)

    async def _send(self, channel: Channel, claimed: Claimed) -> None:
        """Sends one message. If the database is away, the result is noted later and the message is not sent again."""
        to = [name for name in channel.recipients if name not in claimed.behind]
        sent = None
        try:
            if to or not claimed.behind:
                await self._sending.add_details(channel, claimed.batch)
                tallies = delivery.tallies(claimed.batch.alerts, claimed.groups, claimed.group_of_job)
                message = delivery.message(claimed.batch, claimed.present, tallies, self._clock.now())
                sent = await self._sending.send(self._route, channel.only_to(to), message)
        except Undelivered as failure:
            await self._note_failure(channel, claimed, failure)
        else:
            await self._note_sent(channel, claimed, sent)
        self._in_flight.remove(claimed)
        self._next_start_at = 0
        self.wake()

    async def _note_sent(self, channel: Channel, claimed: Claimed, sent: Sent | None) -> None:
        now = self._clock.now()

        async def note(tx: Connection) -> list[str]:
            stages = await Stages(tx, self._route, channel, now).following(claimed)
            return [stages.route, *await stages.note_sent(claimed, sent)]

        self._wake_others(await self._database.persist(note))
        self._works_again |= bool(self._backoffs[claimed.batch.tries > 0].failures)
        self._backoffs = {True: _Backoff(), False: _Backoff()}

    async def _note_failure(self, channel: Channel, claimed: Claimed, failure: Undelivered) -> None:
        steady = self._clock.steady()
        if not failure.for_good:
            tried = claimed.batch.tries > 0
            backoff = self._backoffs[tried]
            backoff.failures += 1
            seconds = min(pacing.wait_after(backoff.failures), _LONGEST_BACKOFF_SECONDS[tried])
            backoff.until = inf if self._closing else steady + seconds
        for backoff in self._backoffs.values():
            backoff.until = max(backoff.until, steady + min(failure.wait, _LONGEST_ASKED_WAIT_SECONDS))

        async def note(tx: Connection) -> tuple[str, int]:
            # The time is read in the transaction, since the clock may be corrected while the database is away.
            stages = await Stages(tx, self._route, channel, self._clock.now()).following(claimed)
            return stages.route, await stages.note_failure(claimed, failure)

        route, dropped = await self._database.persist(note)
        self._wake_others([route])
        if dropped:
            self._sending.note_dropped(route, dropped)

    def _wake_others(self, routes: list[str]) -> None:
        self._wake(route for route in routes if route != self._route)
