"""An incoming webhook of Slack or Mattermost."""

from dataclasses import dataclass
from html import escape

from quzenixd.alerts.channels.channel import Channel
from quzenixd.alerts.channels.post import post
from quzenixd.core.keys import key
from quzenixd.text.messages import Message

_MOST_CHARACTERS = 3990


def _inert(text: str) -> str:
    """No mention, link or way out of the code block."""
    return escape(text, quote=False).replace("```", "'''")


@dataclass(frozen=True, kw_only=True)
class Slack(Channel):
    url: str = key("secret_url", "The incoming webhook's address")

    async def send(self, message: Message) -> None:
        title = _inert(message.title)
        story = message.text_within(_MOST_CHARACTERS - len(title) - 12, lambda text: len(_inert(text)))
        await post(self.url, {"text": f"*{title}*\n```\n{_inert(story)}\n```"}, {})
