"""What the two mail channels share."""

from dataclasses import dataclass
from email.utils import formatdate, parseaddr

from quzenixd.alerts.channels.channel import Channel
from quzenixd.core.keys import key
from quzenixd.text.messages import Message

_ID_DOMAIN = "quzenixd.invalid"  # the same on every node, so that an incident's thread holds


@dataclass(frozen=True, kw_only=True)
class Mail(Channel):
    from_: str | None = key("mailbox", "The sender; by default the local mailer chooses", None)
    to: tuple[str, ...] = key("mailboxes", "The recipients")

    @property
    def recipients(self) -> list[str]:
        return [parseaddr(address)[1] for address in self.to]

    def compose(self, message: Message, line_end: str) -> bytes:
        from email.message import EmailMessage
        from email.policy import SMTP

        mail = EmailMessage(SMTP.clone(cte_type="7bit", linesep=line_end, max_line_length=900))
        mail["Subject"] = message.title
        if self.from_:
            mail["From"] = self.from_
        mail["To"] = ", ".join(self.to)
        mail["Date"] = formatdate(message.alerts[-1].raised_at, localtime=True)
        mail["Message-ID"] = f"<{message.id}@{_ID_DOMAIN}>"
        mail["Auto-Submitted"] = "auto-generated"  # no out-of-office replies
        incident, *others = {alert.incident for alert in message.alerts}
        if not others and incident not in (None, message.id):
            mail["In-Reply-To"] = mail["References"] = f"<{incident}@{_ID_DOMAIN}>"
        text = message.text()
        mail.set_content(text, cte=None if text.isascii() else "quoted-printable")
        return mail.as_bytes()
