"""PagerDuty, Telegram, Teams and the rest, through the Apprise library."""

from dataclasses import dataclass
from importlib.util import find_spec

from quzenixd.alerts.channels.channel import Channel
from quzenixd.core.keys import key
from quzenixd.errors import Undelivered
from quzenixd.text.messages import Message


@dataclass(frozen=True, kw_only=True)
class Apprise(Channel):
    url: str = key("secret", "An Apprise URL")

    def check(self) -> None:
        if find_spec("apprise") is None:
            raise ValueError("this channel needs the extra [apprise]: install quzenixd again with it")
        import apprise

        if not apprise.Apprise().add(str(self.url)):
            raise ValueError("Apprise does not know this url: see its list of services for the form")

    async def send(self, message: Message) -> None:
        import asyncio

        import apprise

        service = apprise.Apprise(str(self.url))
        accepted = await asyncio.to_thread(
            service.notify,
            title=message.title,
            body=message.text_within(min(service[0].body_maxlen, 16_000), len),
            body_format=apprise.NotifyFormat.TEXT,
            notify_type=apprise.NotifyType.FAILURE if message.urgent else apprise.NotifyType.SUCCESS,
        )
        if not accepted:
            raise Undelivered(
                "the service did not accept the message (Apprise's own log may hold the URL, so it is off)"
            )
