"""Shares out the process's limit of open files, so that nothing can use up what jobs need."""

import resource
from typing import NamedTuple

_WANTED = 16384
_FOR_THE_DAEMON = 48  # the database, the log, channels, and a command while it starts
_FOR_AN_ATTEMPT = 2  # a command's pipe and process, or a request's connection and lookup
_PLENTY = 2048


class Shares(NamedTuple):
    attempts: int
    pings: int
    web_clients: int
    control_clients: int
    idle_connections: bool  # whether any may be kept for reuse


def raise_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _WANTED)), hard))


def shares() -> Shares:
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    web_clients = max(limit // 8, 1)
    control_clients = pings = max(limit // 16, 1)
    left = limit - _FOR_THE_DAEMON - web_clients - control_clients - pings
    return Shares(max(left // _FOR_AN_ATTEMPT, 1), pings, web_clients, control_clients, limit >= _PLENTY)
