"""Sends the one message that it reads through Apprise. It prints what went wrong, by target, as JSON."""

import gc
import json
import pickle
import re
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import quote

import apprise
import requests
from apprise.conversion import convert_between
from apprise.plugins import jira, opsgenie, signl4

from quzenixd.alerts.channels import apprise_services
from quzenixd.text.messages import Message
from quzenixd.text.safety import clip, without_mentions

_MOST_BYTES = 16_000
_AT_ONCE = 32
_MARKUP_BYTES = 20  # that a service's plugin may put round the title
_ANSWER_SECONDS = 30  # Apprise's own 4 s would send a slow service each alert again and again


def send(url: str, to: Sequence[str], message: Message) -> dict[str, str]:
    """Sends to the targets side by side, so that one which never answers delays no other."""
    services = {name: service for name, service in apprise_services.targets(url).items() if name in to}
    for service in services.values() if "rto=" not in url else ():
        service.socket_read_timeout = _ANSWER_SECONDS
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        problems = threads.map(lambda service: _try(service, message), services.values())
        return {name: problem for name, problem in zip(services, problems, strict=True) if problem}


def _try(service: Any, message: Message) -> str | None:
    try:
        return _send_to(service, message)
    except Exception as error:  # noqa: BLE001 (the other targets have the message, and must not get it again)
        return f"unexpected {type(error).__name__}"


def _send_to(service: Any, message: Message) -> str | None:
    """Returns what went wrong, if anything."""
    if attribute := apprise_services.key_attribute(service):
        _name_the_page(service, attribute, message)
    if message.resolves and isinstance(service, opsgenie.NotifyOpsgenie | jira.NotifyJira):
        return None if _close_by_alias(service, message) else "the service did not close the alert"

    statuses: list[str] = []
    title, body = _fitted(service, message)
    accepted = apprise.Apprise(service).notify(
        title=title,
        body=body,
        body_format=apprise.NotifyFormat.TEXT,
        notify_type=_kind(message, is_pager=bool(attribute)),
        log_callback=lambda entry, _: statuses.extend(re.findall(r"error=([0-9]{3})\b", entry.message)),
    )
    if accepted:
        return None
    return f"the service answered HTTP {statuses[-1]}" if statuses else "the service did not accept the message"


def _kind(message: Message, *, is_pager: bool) -> apprise.NotifyType:
    if message.urgent and not message.resolves:
        return apprise.NotifyType.FAILURE
    if is_pager and not message.resolves:
        return apprise.NotifyType.WARNING  # to a pager, a success would mean "resolve"
    return apprise.NotifyType.SUCCESS


def _name_the_page(service: Any, attribute: str, message: Message) -> None:
    """Gives the service the key of the message's page. Under a key from the URL, any recovery would resolve all."""
    setattr(service, attribute, message.page or message.id)
    if message.resolves:
        service.action = "resolve" if "resolve" in service.template_args["action"]["values"] else "close"
        if isinstance(service, signl4.NotifySIGNL4):
            service.status = None  # one from the URL would override the action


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
    gc.disable()  # loading Apprise's plugins makes many objects and little garbage
    print(json.dumps(send(*pickle.load(sys.stdin.buffer))))
    gc.freeze()  # nothing is worth collecting in a process that is ending
