"""Lets the calls of `wrap`, which share no memory, raise one alert for an outage of their database."""

import fcntl
import os
import time
from contextlib import suppress

from quzenixd.host.state_folder import StateFolder

_FILE_NAME = "outage"
_REMIND_SECONDS = 86400


class OutageMarker:
    """The file's time is that of the last alert, or 0. A time can be set on a disk that is full."""

    def __init__(self, folder: StateFolder) -> None:
        self._folder = folder
        self.claimed = False

    def claim(self) -> bool:
        """Whether this call is the one to tell. If that cannot be noted it is, since silence would be worse."""
        with suppress(OSError):
            existed = (self._folder.path / _FILE_NAME).exists()
            with os.fdopen(self._folder.open(_FILE_NAME), "rb") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                if existed and 0 <= time.time() - os.fstat(file.fileno()).st_mtime < _REMIND_SECONDS:
                    return False
                os.utime(file.fileno())
        self.claimed = True
        return True

    def clear(self) -> None:
        with suppress(OSError), os.fdopen(self._folder.open(_FILE_NAME), "rb") as file:
            os.utime(file.fileno(), (0, 0))
