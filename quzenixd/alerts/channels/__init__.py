"""Ways to reach a person. A new one is a module with a Channel class, and a line here.

A channel imports its library when it sends, so that reading the config stays quick.
"""

from functools import cache
from pkgutil import resolve_name

from quzenixd.alerts.channels.channel import Channel

TYPES = {
    "smtp": "smtp:Smtp",
    "sendmail": "sendmail:Sendmail",
    "ntfy": "ntfy:Ntfy",
    "slack": "slack:Slack",
    "webhook": "webhook:Webhook",
    "apprise": "apprise:Apprise",
}


@cache
def channel_class(type_name: str) -> type[Channel]:
    found: type[Channel] = resolve_name(f"{__name__}.{TYPES[type_name]}")
    return found
