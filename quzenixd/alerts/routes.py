"""The ways by which alerts go out under one config, and when each is quiet.

A route is a channel, or one recipient of a mail channel. A recipient gets its own only for what it has put off.
"""

from collections.abc import Callable, Container, Mapping

from quzenixd.alerts.channels.channel import Channel
from quzenixd.core.calendar.windows import Windows
from quzenixd.core.model.records import Alert
from quzenixd.core.policy import routing


def route_name(channel: str, recipient: str) -> str:
    return f"{channel} {recipient}"


def channel_of(route: str) -> str:
    return route.partition(" ")[0]


class Routes:
    def __init__(
        self, channels: Mapping[str, Channel], quiet_of_job: Callable[[str], Windows | None], jobs: Container[str]
    ) -> None:
        self._quiet_of_job, self.jobs = quiet_of_job, jobs
        self.channels = dict(channels)
        for name, channel in channels.items():
            for recipient in channel.recipients:
                self.channels[route_name(name, recipient)] = channel.only_to([recipient])

    def quiet_until(self, alert: Alert, route: str, now: float) -> float | None:
        of_channel = self.channels[route].quiet if route in self.channels else None
        return routing.quiet_until(alert, self._quiet_of_job(alert.job) if alert.job else None, of_channel, now)
