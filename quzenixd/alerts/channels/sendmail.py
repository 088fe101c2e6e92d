"""Mail through the local mailer, as cron sends it."""

import os
from dataclasses import dataclass
from email.utils import parseaddr

from quzenixd.alerts.channels.channel import Sent
from quzenixd.alerts.channels.mail import Mail
from quzenixd.core.model.keys import key
from quzenixd.errors import Undelivered
from quzenixd.holder.memory_file import open_memory_file
from quzenixd.text.messages import Message
from quzenixd.text.safety import one_line

_ABOUT_THE_MESSAGE = (os.EX_DATAERR, os.EX_NOUSER)
_MAYBE_ONE_RECIPIENT = (*_ABOUT_THE_MESSAGE, os.EX_UNAVAILABLE)  # msmtp says the last for a 4xx


@dataclass(frozen=True, kw_only=True)
class Sendmail(Mail):
    path: str = key("program", "The mailer", "/usr/sbin/sendmail")

    async def send(self, message: Message) -> Sent | None:
        code, said = await self._hand_over(message, self.recipients)
        if code in _MAYBE_ONE_RECIPIENT and len(self.recipients) > 1:
            # A mailer with no queue, such as msmtp, has then sent it to nobody.
            answers = {recipient: await self._hand_over(message, [recipient]) for recipient in self.recipients}
            put_off = {recipient: words for recipient, (its_code, words) in answers.items() if its_code}
            if len(put_off) < len(answers):
                return Sent(put_off=put_off)
        if code:
            raise Undelivered(said, for_good=code in _ABOUT_THE_MESSAGE)
        return None

    async def _hand_over(self, message: Message, recipients: list[str]) -> tuple[int | None, str]:
        """Gives the mail to the mailer, and returns its exit code and what that means."""
        import asyncio

        sender = ["-f", parseaddr(self.from_)[1]] if self.from_ else []
        try:
            # A file in memory, not a pipe: a mailer may leave a child behind that would hold a pipe open.
            with os.fdopen(open_memory_file("sendmail"), "w+b") as said:
                mailer = await asyncio.create_subprocess_exec(
                    *(self.path, "-i", *sender, "--", *recipients),
                    stdin=asyncio.subprocess.PIPE,
                    stdout=said,
                    stderr=said,
                    env={name: os.environ[name] for name in ("PATH", "HOME", "USER", "LOGNAME") if name in os.environ},
                )
                try:
                    await mailer.communicate(self.compose(message, "\n"))
                finally:
                    if mailer.returncode is None:
                        mailer.kill()
                answer = os.pread(said.fileno(), 1000, 0).decode(errors="replace")
        except OSError as error:
            raise Undelivered(f"cannot run {self.path}: {error.strerror}") from None
        return mailer.returncode, f"{self.path} exited with {mailer.returncode} {one_line(answer, 200)}".strip()
