"""Delivers the outbox. Each channel has a task of its own, so a dead one delays nothing else."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from quzenixd.core import messages
from quzenixd.core.messages import Message
from quzenixd.core.records import Alert
from quzenixd.core.settings import Channel, Undelivered
from quzenixd.core.words import one_line
from quzenixd.scheduler.context import Bell, Context, until
from quzenixd.store import outbox
from quzenixd.store.database import Connection, Unavailable

SEND_SECONDS = 60
_LONGEST_WAIT_SECONDS = 300
_ASIDE_SECONDS = 3600
_LARGEST_DIGEST = 200_000


@dataclass
class _Line:
    """One channel's sender, for as long as it has work."""

    bell: Bell = field(default_factory=Bell)  # a reload or a stop ends its wait
    again: bool = False  # more has come since it last looked
    wait: float = 0


class Notifier:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.failures: dict[str, str] = {}  # channel → its latest error
        self.sends = True  # false leaves all in the outbox
        self.delivered_any = False
        self.sends_backlog = context.here.daemon  # a `pause` should not wait for a mail server
        self._lines: dict[str, _Line] = {}
        self._closing = self._hurried = False

    @property
    def busy(self) -> bool:
        return bool(self._lines)

    def announce(self, alert: Alert) -> None:
        """Call this once the alert is committed."""
        log = self._context.log.error if Message([alert]).urgent else self._context.log.info
        log("alert_raised", **_about(alert), kind=alert.event, text=alert.text, channels=alert.channels)
        self.wake(alert.channels)

    def raise_from_memory(self, alert: Alert) -> None:
        """An alert about the database cannot go through it, nor wait for a sender that does."""
        line = self._lines[f"alert {alert.id}"] = _Line()
        self._context.spawn(self._serve_from_memory(alert, line))
        self.announce(alert)

    def wake(self, channels: Iterable[str]) -> None:
        for name in channels:
            if name in self._lines:
                self._lines[name].again = True
            elif self.sends and name in self._context.config.channels:
                line = self._lines[name] = _Line()
                self._context.spawn(self._serve(name, line))

    def wake_for_backlog(self, channels: Iterable[str]) -> None:
        if self.sends_backlog:
            self.wake(channels)

    def retry_now(self) -> None:
        for line in self._lines.values():
            line.wait = 0
            line.bell.ring()

    async def finish(self, seconds: float, *, hurried: bool) -> None:
        """Try what waits once more. `hurried` sends it as one message instead of keeping the pace."""
        self._closing, self._hurried = True, hurried
        self.retry_now()
        self.wake_for_backlog(self._context.config.channels)
        await until(lambda: not self._lines, seconds)

    async def send(self, channel: Channel, alerts: list[Alert]) -> str | None:
        """Raises Undelivered, in words that hold no secret."""
        mask = self._context.config.masker.text
        try:
            if channel.fault:
                raise Undelivered(channel.fault)
            async with asyncio.timeout(SEND_SECONDS):
                caveat = await channel.send(Message(alerts, channel.include_output))
        except TimeoutError:
            raise Undelivered(f"no answer within {SEND_SECONDS} s") from None
        except Undelivered as refusal:
            refusal.args = (one_line(mask(str(refusal)), 500),)
            raise
        except Exception as error:  # noqa: BLE001
            # A message that trips a channel's library must stop neither the later ones nor the jobs.
            raise Undelivered(f"unexpected {type(error).__name__}", for_good=True) from None
        return caveat and one_line(mask(caveat), 500)

    async def _serve(self, name: str, line: _Line) -> None:
        try:
            while channel := self._context.config.channels.get(name):
                line.again, last_try = False, self._closing
                try:
                    pause = await self._turn(name, channel)
                    line.wait = 0
                except (Undelivered, Unavailable) as error:
                    if last_try:
                        return
                    growth = max(2 * line.wait, error.wait) if isinstance(error, Undelivered) else 0
                    pause = line.wait = min(max(growth, 1), _LONGEST_WAIT_SECONDS)
                if pause:
                    await line.bell.sleep(pause)
                elif pause is None and not line.again:
                    return
        finally:
            del self._lines[name]

    async def _serve_from_memory(self, alert: Alert, line: _Line) -> None:
        """Until every channel has it, or the outbox can take over."""
        context, sent = self._context, set[str]()

        async def try_channel(name: str) -> None:
            with suppress(Undelivered, KeyError):
                await self._deliver(name, context.config.channels[name], [alert])
                sent.add(name)

        try:
            while True:
                last_try = self._closing
                await asyncio.gather(*(try_channel(name) for name in alert.channels if name not in sent))
                if len(sent) == len(alert.channels):
                    return
                with suppress(Unavailable):
                    async with context.database.transaction() as tx:
                        await outbox.add(tx, [alert])
                        for name in sent:
                            await outbox.settle(tx, name, [alert.seq], "sent", context.clock.now(), None)
                    self.wake(alert.channels)
                    return
                if last_try:
                    return
                line.wait = min(max(2 * line.wait, 1), SEND_SECONDS)
                await line.bell.sleep(line.wait)
        finally:
            del self._lines[f"alert {alert.id}"]

    async def _turn(self, name: str, channel: Channel) -> float | None:
        """Send one message. Returns how long to wait before the next, or None if there is none to send."""
        context = self._context
        async with context.database.transaction() as tx:
            now = context.clock.now()
            rested_at = await outbox.hold(tx, name, context.here.owner, now)
            if rested_at is None:
                return None  # the holder sends until nothing is left
            most = _LARGEST_DIGEST if channel.for_people else 1
            alerts = await outbox.due(tx, name, now, most, messages.DETAILED_IN_DIGEST)
            if not alerts:
                await outbox.release(tx, name, context.here.owner)
                return None
        if channel.for_people and not self._hurried:
            count, wait = messages.pace(len(alerts), rested_at, now)
            if not count:
                return wait + 0.01
            alerts = alerts[:count]
        try:
            caveat = await self._deliver(name, channel, alerts)
        except Undelivered as refusal:
            async with context.database.transaction() as tx:
                await self._note_refusal(tx, name, alerts, refusal, rested_at)
            if not refusal.for_good:
                raise
        else:
            # Not sent again because the database is away: only noted later.
            await context.persist(partial(self._note_sent, name, alerts, caveat, rested_at, context.clock.now()))
        return 0

    async def _deliver(self, name: str, channel: Channel, alerts: list[Alert]) -> str | None:
        log = self._context.log
        about = _about(alerts[0]) if len(alerts) == 1 else {"title": Message(alerts).title, "count": len(alerts)}
        try:
            caveat = await self.send(channel, alerts)
        except Undelivered as refusal:
            self.failures[name] = str(refusal)
            log.warning("alert_failed", channel=name, error=str(refusal), for_good=refusal.for_good, **about)
            raise
        self.failures.pop(name, None)
        self.delivered_any = True
        log.info("alert_sent", channel=name, **about)
        if caveat:
            log.warning("alert_failed", channel=name, error=caveat, for_good=True, **about)
        return caveat

    async def _note_sent(
        self, name: str, alerts: list[Alert], caveat: str | None, rested_at: float, now: float, tx: Connection
    ) -> None:
        await outbox.settle(tx, name, [alert.seq for alert in alerts], "sent", now, caveat)
        await outbox.note_channel(tx, name, messages.rested_after_sending(rested_at, now), caveat)

    async def _note_refusal(
        self, tx: Connection, name: str, alerts: list[Alert], refusal: Undelivered, rested_at: float
    ) -> None:
        context, now = self._context, self._context.clock.now()
        await outbox.note_channel(tx, name, rested_at, str(refusal))
        if refusal.for_good:
            await outbox.set_aside(tx, name, [alert.seq for alert in alerts], now + _ASIDE_SECONDS, str(refusal))
        else:
            await outbox.release(tx, name, context.here.owner)  # another node may get through
        if stale := await outbox.stale(tx, name, now):
            await outbox.settle(tx, name, stale, "dropped", now, str(refusal))
            context.log.warning("alert_dropped", channel=name, count=len(stale), reason="not accepted for 7 days")


def _about(alert: Alert) -> dict[str, object]:
    about: dict[str, object] = {"title": alert.title, "alert_id": alert.id}
    if alert.job:
        about["job"] = alert.job
    if alert.run_id:
        about["run_id"] = alert.run_id
    return about
