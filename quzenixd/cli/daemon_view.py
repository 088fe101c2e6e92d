"""What a running daemon has that this shell may lack: its zone, its variables and its rights."""

import os
from contextlib import suppress
from typing import TYPE_CHECKING

from quzenixd.cli.location import Location
from quzenixd.cli.remote import Remote
from quzenixd.errors import NoAnswer, Refused
from quzenixd.service.answers import Surroundings, Tried

if TYPE_CHECKING:
    from quzenixd.config.sources import Sources

_PATIENCE_SECONDS = 5


def take_zone(location: Location) -> Surroundings | None:
    """Makes a config without `timezone` mean to this process what it means to the daemon.

    Returns None if no daemon answers.
    """
    with suppress(OSError, NoAnswer, Refused):
        if location.folder.daemon_running():
            answer = Remote(location.folder, _PATIENCE_SECONDS).read("surroundings", None, {}, Surroundings)
            os.environ.pop("TZ", None)
            if answer.tz is not None:
                os.environ["TZ"] = answer.tz
            return answer
    return None


def try_config(location: Location, sources: "Sources") -> Tried | None:
    """Raises BadConfig if the daemon would reject these files. Returns None if it does not answer."""
    with suppress(NoAnswer, Refused):
        return Remote(location.folder).act("try-config", None, {"sources": sources.dump().decode()}, Tried)
    return None
