"""What every channel has."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

from quzenixd.core.calendar.windows import Windows
from quzenixd.core.model.keys import key
from quzenixd.core.policy.batching import Audience
from quzenixd.text.messages import Message

if TYPE_CHECKING:
    from quzenixd.alerts.channels.oauth import Endpoint
    from quzenixd.alerts.channels.oauth_tokens import OAuthTokens


class Sent(NamedTuple):
    """A send's result names who did not get it, since a mail can go out to some of its recipients only."""

    refused: str | None = None  # those who will never get it, and why
    put_off: Mapping[str, str] = {}  # those to try again, and why

    @property
    def caveat(self) -> str | None:
        later = [f"{recipient} was put off: {answer}" for recipient, answer in self.put_off.items()]
        return "; ".join(filter(None, [self.refused, *later])) or None


@dataclass(frozen=True, kw_only=True)
class Channel(ABC):
    """A channel sends one message. Retrying, pacing and remembering are the outbox's work."""

    longest_send_seconds: ClassVar[float] = 90

    fault: str | None = None
    quiet: Windows | None = None  # those of `quiet_during`
    proxy: str | None = None  # the config's
    include_output: bool = key("flag", "Whether alerts carry the end of the job's output", True)
    quiet_during: tuple[str, ...] = key("names", "Windows in which jobs' alerts wait", ())

    @property
    def audience(self) -> Audience:
        return "people"

    @property
    def address(self) -> str:
        """Returns whom it reaches, whatever its name is. That may be a secret."""
        return str(getattr(self, "url", ""))

    @property
    def recipients(self) -> Sequence[str]:
        """Returns the recipients, if they can take or refuse a message one by one."""
        return ()

    def only_to(self, recipients: Sequence[str]) -> Self:
        return self

    @property
    def token_endpoint(self) -> "Endpoint | None":
        return None

    def using(self, tokens: "OAuthTokens") -> Self:
        """Returns the channel with the place where this process keeps OAuth tokens."""
        return self

    @abstractmethod
    async def send(self, message: Message) -> Sent | None:
        """Raises Undelivered if nobody got it."""

    def check(self) -> None:  # noqa: B027
        """Raises ValueError if the keys do not go together."""
