"""The ways by which alerts go out under one config, and when each is quiet.

A route is a channel, or one of its recipients or targets. A recipient gets its own only for what it has put off.
"""

from collections.abc import Callable, Mapping
from functools import cached_property

from quzenixd.alerts.channels.channel import Channel
from quzenixd.core.calendar.windows import Windows
from quzenixd.core.model.alerts import Alert
from quzenixd.core.model.job import Job
from quzenixd.core.policy import groups, routing


def route_name(channel: str, recipient: str) -> str:
    return f"{channel} {recipient}"


def channel_of(route: str) -> str:
    return route.partition(" ")[0]


class Routes:
    def __init__(
        self, channels: Mapping[str, Channel], quiet_of_job: Callable[[str], Windows | None], jobs: Mapping[str, Job]
    ) -> None:
        self._quiet_of_job, self.jobs = quiet_of_job, jobs
        self.channels = dict(channels)
        for name, channel in channels.items():
            for recipient in channel.recipients:
                self.channels[route_name(name, recipient)] = channel.only_to([recipient])

    @cached_property
    def groups(self) -> Mapping[str, str]:
        """Maps each job that is in a group to that group's name."""
        return groups.of_jobs(self.jobs)

    def calm(self, channels: tuple[str, ...]) -> tuple[str, ...]:
        """Returns those of the channels that get news which should wake nobody: pagers only if there is no other."""
        pagers = [name for name in channels if name in self.channels and self.channels[name].audience == "pager"]
        return tuple(name for name in channels if name not in pagers) or channels

    def quiet_until(self, alert: Alert, route: str, now: float) -> float | None:
        of_channel = self.channels[route].quiet if route in self.channels else None
        return routing.quiet_until(alert, self._quiet_of_job(alert.job) if alert.job else None, of_channel, now)
