"""An incoming webhook of Slack, or of a service that takes the same form."""

import re
from dataclasses import dataclass
from html import escape
from urllib.parse import urlsplit

from quzenixd.alerts.channels.channel import Channel
from quzenixd.alerts.channels.post import post
from quzenixd.core.model.keys import key
from quzenixd.text.messages import Message
from quzenixd.text.safety import without_mentions

_MOST_CHARACTERS = {"slack": 3990, "mattermost": 3990, "discord": 1990}
_MARKUP_CHARACTERS = 12


@dataclass(frozen=True, kw_only=True)
class Slack(Channel):
    url: str = key("secret_url", "The incoming webhook's address")
    service: str | None = key(tuple(_MOST_CHARACTERS), "By default, what the address looks like", None)

    async def send(self, message: Message) -> None:
        service = self.service or _service_of(self.url)

        def inert(text: str) -> str:
            """Leaves no mention, link or way out of the code block in the text.

            Only Slack reads `&lt;` there as `<`.
            """
            text = escape(text, quote=False) if service == "slack" else without_mentions(text)
            return text.replace("```", "'''")

        title = inert(message.title)
        room = _MOST_CHARACTERS[service] - _size(title) - _MARKUP_CHARACTERS
        story = message.text_within(room, lambda text: _size(inert(text)))
        await post(self.url, {"text": f"*{title}*\n```\n{inert(story)}\n```"}, {}, self.proxy)


def _service_of(url: str) -> str:
    path = urlsplit(url).path
    if re.search(r"/webhooks/.*/slack/?$", path):
        return "discord"
    return "mattermost" if "/hooks/" in path else "slack"


def _size(text: str) -> int:
    """Measures the text in UTF-16, where an emoji counts twice."""
    return len(text.encode("utf-16-le")) // 2
