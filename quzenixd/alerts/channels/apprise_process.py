"""Sends the one message that it reads through Apprise. If that fails, it prints why and exits with 1."""

import pickle
import re
import sys
from typing import Any
from urllib.parse import quote

import apprise
import requests
from apprise.conversion import convert_between
from apprise.plugins import jira, opsgenie, pagerduty, splunk

from quzenixd.text.messages import Message
from quzenixd.text.safety import clip, without_mentions

_MOST_BYTES = 16_000
_MARKUP_BYTES = 20  # that a service's plugin may put round the title
_ANSWER_SECONDS = 30  # Apprise's own 4 s would send a slow service each alert again and again


def send(url: str, message: Message) -> str | None:
    """Sends the message and returns what went wrong, if anything."""
    services = apprise.Apprise(url)
    service: Any = services[0]
    if "rto=" not in url:
        service.socket_read_timeout = _ANSWER_SECONDS
    if message.page:
        _name_the_page(service, message)
    if message.resolves and isinstance(service, opsgenie.NotifyOpsgenie | jira.NotifyJira):
        return None if _close_by_alias(service, message) else "the service did not close the alert"

    statuses: list[str] = []
    title, body = _fitted(service, message)
    accepted = services.notify(
        title=title,
        body=body,
        body_format=apprise.NotifyFormat.TEXT,
        notify_type=_kind(message),
        log_callback=lambda entry, _: statuses.extend(re.findall(r"error=([0-9]{3})\b", entry.message)),
    )
    if accepted:
        return None
    return f"the service answered HTTP {statuses[-1]}" if statuses else "the service did not accept the message"


def _kind(message: Message) -> apprise.NotifyType:
    if message.urgent and not message.resolves:
        return apprise.NotifyType.FAILURE
    if message.page and not message.resolves:
        return apprise.NotifyType.WARNING  # to a pager, a success would mean "resolve"
    return apprise.NotifyType.SUCCESS


def _name_the_page(service: Any, message: Message) -> None:
    """Gives the service the key of the message's page.

    A key in the URL stands: its owner wants one page for everything.
    """
    if isinstance(service, pagerduty.NotifyPagerDuty):
        service.dedup = service.dedup or message.page
        service.action = pagerduty.PagerDutyAction.RESOLVE if message.resolves else pagerduty.PagerDutyAction.TRIGGER
    elif isinstance(service, splunk.NotifySplunk):
        service.entity_id = message.page or service.entity_id
    else:
        service.alias = service.alias or message.page


def _close_by_alias(service: Any, message: Message) -> bool:
    """Closes the page by its alias.

    The plugin closes only what it remembers having opened, and this process has opened nothing.
    """
    addresses = opsgenie.OPSGENIE_API_LOOKUP if isinstance(service, opsgenie.NotifyOpsgenie) else jira.JIRA_API_LOOKUP
    url = f"{addresses[service.region_name]}/{quote(service.alias, safe='')}/close"
    note = {"source": "quzenixd", "note": message.text_within(_MOST_BYTES)}
    return bool(service._fetch(requests.post, url, note, {"identifierType": "alias"})[0])


def _fitted(service: Any, message: Message) -> tuple[str, str]:
    """Fits the title and text to the service.

    It counts bytes with markup, which is never less than a service counts.
    """
    text_format = service.resolve_format(apprise.NotifyFormat.TEXT)

    def size(text: str) -> int:
        marked_up = convert_between("text", text_format, without_mentions(text))  # type: ignore[no-untyped-call]
        return len(marked_up.encode())

    room, title = min(service.body_maxlen, _MOST_BYTES), message.title
    if service.title_maxlen > 0:
        title = clip(title, service.title_maxlen)
    if service.title_maxlen <= 0 or service.overflow_amalgamate_title:
        while title and size(title) > room // 2:
            title = clip(title, len(title.encode()) * 3 // 4)
        room -= size(title) + _MARKUP_BYTES
    return without_mentions(title), without_mentions(message.text_within(room, size) or "…")


if __name__ == "__main__":
    if problem := send(*pickle.load(sys.stdin.buffer)):
        print(problem)
        sys.exit(1)
