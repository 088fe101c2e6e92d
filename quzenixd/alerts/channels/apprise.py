"""PagerDuty, Telegram, Teams and the rest, through the Apprise library.

It runs in a process of its own. A thread could not be ended, and a proxy reaches it only through the environment.
"""

import asyncio
import os
import pickle
import sys
from dataclasses import dataclass
from importlib.util import find_spec

from quzenixd.alerts.channels.channel import Channel
from quzenixd.core.model.keys import key
from quzenixd.core.policy.batching import Audience
from quzenixd.errors import Undelivered
from quzenixd.text.messages import Message

_PAGERS = ("pagerduty", "opsgenie", "jira", "splunk", "victorops")
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")


@dataclass(frozen=True, kw_only=True)
class Apprise(Channel):
    url: str = key("secret", "An Apprise URL")

    @property
    def audience(self) -> Audience:
        return "pager" if self.url.partition(":")[0].strip().lower() in _PAGERS else "people"

    def check(self) -> None:
        if find_spec("apprise") is None:
            raise ValueError("this channel needs the extra [apprise]: install quzenixd again with it")
        import apprise

        if not apprise.Apprise().add(str(self.url)):
            raise ValueError("Apprise does not know this url: see its list of services for the form")

    async def send(self, message: Message) -> None:
        if message.page and not message.resolves and all(alert.ends_incident for alert in message.alerts):
            return  # another incident of the page is still open
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", f"{__package__}.apprise_process"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,  # Apprise's own log may hold the URL
            env=self._environment(),
        )
        try:
            answer, _ = await process.communicate(pickle.dumps((str(self.url), message)))
        finally:
            if process.returncode is None:
                process.kill()
        if process.returncode:
            raise Undelivered(answer.decode(errors="replace") or "Apprise failed, or quzenixd was upgraded: restart it")

    def _environment(self) -> dict[str, str]:
        if not self.proxy:
            return dict(os.environ)
        kept = {name: value for name, value in os.environ.items() if name.lower() not in _PROXY_VARIABLES}
        return kept | {"http_proxy": self.proxy, "https_proxy": self.proxy}
