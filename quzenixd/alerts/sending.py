"""Hands one message to one channel, and logs how that went."""

import asyncio
from dataclasses import replace

from quzenixd.alerts.channels.channel import Channel, Sent
from quzenixd.alerts.channels.oauth_tokens import OAuthTokens
from quzenixd.alerts.latest_output import LatestOutput
from quzenixd.alerts.recent_changes import RecentChanges
from quzenixd.alerts.routes import Routes
from quzenixd.core.model.alerts import Alert
from quzenixd.core.policy.batching import AlertBatch
from quzenixd.core.secrets import Masker
from quzenixd.errors import Undelivered
from quzenixd.host.logs import Log
from quzenixd.text.formats import duration
from quzenixd.text.messages import Message
from quzenixd.text.safety import one_line

_ERROR_CHARACTERS = 500


class Sending:
    def __init__(
        self, log: Log, tokens: OAuthTokens, latest_output: LatestOutput, recent_changes: RecentChanges
    ) -> None:
        self._log, self._tokens, self._latest_output = log, tokens, latest_output
        self._recent_changes = recent_changes
        self._masker = Masker()
        self.routes = Routes({}, lambda _: None, {})
        self.failures: dict[str, str] = {}  # channel → its latest error
        self.sent_any = False

    def configure(self, routes: Routes, masker: Masker) -> None:
        self.routes, self._masker = routes, masker

    async def add_details(self, channel: Channel, batch: AlertBatch) -> None:
        """Adds what was not known yet when the alerts were raised."""
        for alert in batch.alerts:
            await self._recent_changes.add_to(alert)
            if channel.include_output:
                await self._latest_output.add_to(alert)

    async def try_channel(self, channel: Channel, message: Message, seconds: float | None = None) -> Sent:
        """Sends the message or raises Undelivered. Neither the error nor the answer holds a secret."""
        seconds = seconds or channel.longest_send_seconds
        message = replace(message, include_output=channel.include_output)
        try:
            if channel.fault:
                raise Undelivered(channel.fault)
            async with asyncio.timeout(seconds):
                sent = await channel.using(self._tokens).send(message) or Sent()
        except TimeoutError:
            raise Undelivered(f"no answer within {duration(seconds)}") from None
        except Undelivered as refusal:
            refusal.args = (self._cleaned(str(refusal)),)
            raise
        except Exception as error:  # noqa: BLE001
            # A message that trips a channel's library must stop neither the later ones nor the jobs.
            raise Undelivered(f"unexpected {type(error).__name__}", for_good=True) from None
        put_off = {recipient: self._cleaned(answer) for recipient, answer in sent.put_off.items()}
        return Sent(sent.refused and self._cleaned(sent.refused), put_off)

    async def send(self, name: str, channel: Channel, message: Message) -> Sent:
        about = log_fields(message.single) if message.single else {"title": message.title, "count": len(message.alerts)}
        try:
            sent = await self.try_channel(channel, message)
        except Undelivered as refusal:
            self.failures[name] = str(refusal)
            self._log.warning("alert_failed", channel=name, error=str(refusal), for_good=refusal.for_good, **about)
            raise
        self.failures.pop(name, None)
        self.sent_any = True
        self._log.info("alert_sent", channel=name, **about)
        if sent.caveat:
            self._log.warning("alert_failed", channel=name, error=sent.caveat, for_good=not sent.put_off, **about)
        return sent

    async def keep_tokens_alive(self) -> None:
        await self._tokens.keep_alive(
            lambda: [endpoint for channel in self.routes.channels.values() if (endpoint := channel.token_endpoint)]
        )

    def note_dropped(self, route: str, count: int) -> None:
        self._log.warning("alert_dropped", channel=route, count=count, reason="not accepted for 7 days")

    def _cleaned(self, text: str) -> str:
        return one_line(self._masker.text(text), _ERROR_CHARACTERS)


def log_fields(alert: Alert) -> dict[str, object]:
    fields: dict[str, object] = {"title": alert.title, "alert_id": alert.id}
    if alert.job:
        fields["job"] = alert.job
    if alert.run_id:
        fields["run_id"] = alert.run_id
    return fields
