"""Hands one message to one channel, and logs how that went."""

import asyncio
from collections.abc import Mapping

from quzenixd.alerts.channels.channel import Channel
from quzenixd.core.records import Alert
from quzenixd.core.secrets import Masker
from quzenixd.errors import Undelivered
from quzenixd.host.logs import Log
from quzenixd.text.messages import Message
from quzenixd.text.safety import one_line

SEND_SECONDS = 60
_ERROR_CHARACTERS = 500


class Sending:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._masker = Masker()
        self.channels: Mapping[str, Channel] = {}
        self.failures: dict[str, str] = {}  # channel → its latest error
        self.sent_any = False

    def configure(self, channels: Mapping[str, Channel], masker: Masker) -> None:
        self.channels, self._masker = channels, masker

    async def try_channel(self, channel: Channel, alerts: list[Alert]) -> str | None:
        """Returns any caveat, and raises Undelivered. Neither holds a secret."""
        try:
            if channel.fault:
                raise Undelivered(channel.fault)
            async with asyncio.timeout(SEND_SECONDS):
                caveat = await channel.send(Message(alerts, channel.include_output))
        except TimeoutError:
            raise Undelivered(f"no answer within {SEND_SECONDS} s") from None
        except Undelivered as refusal:
            refusal.args = (self._cleaned(str(refusal)),)
            raise
        except Exception as error:  # noqa: BLE001
            # A message that trips a channel's library must stop neither the later ones nor the jobs.
            raise Undelivered(f"unexpected {type(error).__name__}", for_good=True) from None
        return caveat and self._cleaned(caveat)

    async def send(self, name: str, channel: Channel, alerts: list[Alert]) -> str | None:
        about = log_fields(alerts[0]) if len(alerts) == 1 else {"title": Message(alerts).title, "count": len(alerts)}
        try:
            caveat = await self.try_channel(channel, alerts)
        except Undelivered as refusal:
            self.failures[name] = str(refusal)
            self._log.warning("alert_failed", channel=name, error=str(refusal), for_good=refusal.for_good, **about)
            raise
        self.failures.pop(name, None)
        self.sent_any = True
        self._log.info("alert_sent", channel=name, **about)
        if caveat:
            self._log.warning("alert_failed", channel=name, error=caveat, for_good=True, **about)
        return caveat

    def _cleaned(self, text: str) -> str:
        return one_line(self._masker.text(text), _ERROR_CHARACTERS)


def log_fields(alert: Alert) -> dict[str, object]:
    fields: dict[str, object] = {"title": alert.title, "alert_id": alert.id}
    if alert.job:
        fields["job"] = alert.job
    if alert.run_id:
        fields["run_id"] = alert.run_id
    return fields
