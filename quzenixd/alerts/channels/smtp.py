"""Mail through an SMTP server."""

import ipaddress
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parseaddr
from typing import TYPE_CHECKING

from quzenixd.alerts.channels.mail import Mail
from quzenixd.core.keys import key
from quzenixd.errors import Undelivered
from quzenixd.text.messages import Message
from quzenixd.text.safety import one_line

if TYPE_CHECKING:
    import aiosmtplib

_STEP_SECONDS = 15
_PORTS = {"implicit": 465, "starttls": 587, "none": 25}


@dataclass(frozen=True, kw_only=True)
class Smtp(Mail):
    host: str = key("host", "The server")
    port: int | None = key("port", "By default 465, 587 or 25, to suit tls", None)
    tls: str | None = key(tuple(_PORTS), "By default implicit on 465, none for loopback, else starttls", None)
    ca_file: str | None = key("file", "Certificates to trust instead of the system's", None)
    username: str | None = key("text", "The user to log in as", None)
    password: str | None = key("secret", "That user's password", None)
    from_: str = key("mailbox", "The sender")

    def check(self) -> None:
        if bool(self.username) != bool(self.password):
            raise ValueError("username and password go together")

    @property
    def security(self) -> str:
        if self.tls or self.port == 465:
            return self.tls or "implicit"
        with suppress(ValueError):
            return "none" if ipaddress.ip_address(self.host).is_loopback else "starttls"
        return "none" if self.host.lower() == "localhost" else "starttls"

    async def send(self, message: Message) -> str | None:
        import aiosmtplib

        from quzenixd.host import tls

        client = aiosmtplib.SMTP(
            hostname=self.host,
            port=self.port or _PORTS[self.security],
            use_tls=self.security == "implicit",
            start_tls=self.security == "starttls",  # never "if offered": that sends the password in clear
            username=self.username,
            password=self.password,
            timeout=_STEP_SECONDS,
        )
        try:
            secure = self.security != "none"
            await client.connect(tls_context=tls.client_context(self.ca_file) if secure else None)
            refused, _ = await client.sendmail(parseaddr(self.from_)[1], self.recipients, self.compose(message, "\r\n"))
            with suppress(aiosmtplib.SMTPException, OSError):
                await client.quit(timeout=2)  # the mail is accepted, whatever comes of this
        except (aiosmtplib.SMTPException, OSError, ValueError) as error:
            raise self._undelivered(error) from None
        finally:
            client.close()
        return _refusals([(address, answer.code, answer.message) for address, answer in refused.items()]) or None

    def _undelivered(self, error: "Exception | aiosmtplib.SMTPException") -> Undelivered:
        import aiosmtplib

        if isinstance(error, aiosmtplib.SMTPRecipientsRefused):
            refusals = [(each.recipient, each.code, each.message) for each in error.recipients]
            # RFC 5321 has clients take a 552 to a recipient for "too many at once".
            return Undelivered(_refusals(refusals), for_good=all(500 <= code != 552 for _, code, _ in refusals))
        if isinstance(error, aiosmtplib.SMTPResponseException):
            about_message = isinstance(error, aiosmtplib.SMTPDataError) or error.code == 552
            answer = f"the server answered {error.code} {one_line(error.message, 200)}"
            return Undelivered(answer, for_good=about_message and error.code >= 500)
        setting = f"tls is {self.security}"
        if isinstance(error, aiosmtplib.SMTPConnectTimeoutError) and self.security != "implicit":
            setting += "; a port that speaks TLS at once needs tls: implicit"
        return Undelivered(f"{one_line(str(error), 200) or type(error).__name__} ({setting})")


def _refusals(refusals: list[tuple[str, int, str]]) -> str:
    return "; ".join(f"{address} was refused: {code} {one_line(text, 100)}" for address, code, text in refusals)
