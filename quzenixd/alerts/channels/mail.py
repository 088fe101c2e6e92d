"""What the two mail channels share."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from email.utils import formatdate, parseaddr
from typing import Self

from quzenixd.alerts.channels.channel import Channel
from quzenixd.core.model.keys import key
from quzenixd.text.messages import Message

_ENCODED_LINE = 76  # RFCs 2045 and 2047
_PLAIN_LINE = 900
_ID_DOMAIN = "quzenixd.invalid"  # the same on every node, so that an incident's thread holds


@dataclass(frozen=True, kw_only=True)
class Mail(Channel):
    # Giving up on a mail that the server is still working on would send it twice. This covers RFC 5321's waits.
    longest_send_seconds = 30 * 60

    envelope: tuple[str, ...] = ()  # if it goes to only some of `to`
    from_: str | None = key("mailbox", "The sender; by default the local mailer chooses", None)
    to: tuple[str, ...] = key("mailboxes", "The recipients")

    @property
    def address(self) -> str:
        return " ".join(sorted(self.recipients))

    @property
    def recipients(self) -> list[str]:
        return list(self.envelope or dict.fromkeys(parseaddr(address)[1] for address in self.to))

    def only_to(self, recipients: Sequence[str]) -> Self:
        return replace(self, envelope=tuple(recipients))

    def compose(self, message: Message, line_end: str) -> bytes:
        from email.message import EmailMessage
        from email.policy import SMTP

        mail = EmailMessage(SMTP.clone(cte_type="7bit", linesep=line_end, max_line_length=_ENCODED_LINE))
        mail["Subject"] = message.title
        if self.from_:
            mail["From"] = self.from_
        mail["To"] = ", ".join(self.to)
        mail["Date"] = formatdate(localtime=True)  # an alert that has waited must not be filed under old mail
        mail["Message-ID"] = f"<{message.id}@{_ID_DOMAIN}>"
        mail["Auto-Submitted"] = "auto-generated"  # no out-of-office replies
        incident, *others = {alert.incident for alert in message.alerts}
        if not others and incident not in (None, message.id):
            mail["In-Reply-To"] = mail["References"] = f"<{incident}@{_ID_DOMAIN}>"
        text = message.text()
        is_plain = text.isascii() and max(map(len, text.split("\n"))) <= _PLAIN_LINE
        mail.set_content(text, cte="7bit" if is_plain else "quoted-printable")
        return _with_subject_in_place(mail.as_bytes(), line_end.encode())


def _with_subject_in_place(mail: bytes, line_end: bytes) -> bytes:
    """The library moves a subject of a certain length to a line of its own, which some read as a leading space."""
    return re.sub(rb"\ASubject:\r?\n (?!=\?)(\S{1,60}) ", rb"Subject: \1" + line_end + b" ", mail)
