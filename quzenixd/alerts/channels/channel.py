"""What every channel has."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from quzenixd.core.keys import key
from quzenixd.text.messages import Message


@dataclass(frozen=True, kw_only=True)
class Channel(ABC):
    """Sends one message. Retrying, pacing and remembering are the outbox's work."""

    for_people: ClassVar[bool] = True  # so paced, and digested in a storm
    fault: str | None = None
    include_output: bool = key("flag", "Whether alerts carry the end of the job's output", True)

    @abstractmethod
    async def send(self, message: Message) -> str | None:
        """Returns a caveat if the message went out with one, and raises Undelivered if it did not."""

    def check(self) -> None:  # noqa: B027
        """Raises ValueError if the keys do not go together."""
