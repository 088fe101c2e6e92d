"""JSON for programs: every alert by itself, however many there are."""

from collections.abc import Mapping
from dataclasses import dataclass

from quzenixd.alerts.channels.channel import Channel
from quzenixd.alerts.channels.post import post
from quzenixd.core.model.keys import key
from quzenixd.core.policy.batching import Audience
from quzenixd.text.formats import iso
from quzenixd.text.messages import Message


@dataclass(frozen=True, kw_only=True)
class Webhook(Channel):
    url: str = key("secret_url", "The address to POST to")
    headers: Mapping[str, str] = key("headers", "Request headers", {})

    @property
    def audience(self) -> Audience:
        return "program"

    async def send(self, message: Message) -> None:
        (alert,) = message.alerts
        document = {
            "id": alert.id,
            "event": alert.event,
            "incident": alert.incident,
            "job": alert.job,
            "node": alert.node,
            "title": alert.title,
            "text": message.text(),
            "raised_at": iso(alert.raised_at),
        }
        await post(self.url, document, self.headers, self.proxy)
