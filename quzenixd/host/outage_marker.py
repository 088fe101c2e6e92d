"""Lets processes that share no memory, such as the calls of `wrap`, raise one alert for one trouble."""

import fcntl
import os
import time
from contextlib import suppress

from quzenixd.host.state_folder import StateFolder

_REMIND_SECONDS = 86400


class OutageMarker:
    """The file's time is that of the last alert, or 0. A time can be set on a disk that is full."""

    def __init__(self, folder: StateFolder, name: str = "outage") -> None:
        self._folder, self._name = folder, name
        self.claimed = False

    def claim(self) -> bool:
        """Returns whether this call is the one to tell. If that cannot be noted it is, since silence would be worse."""
        with suppress(OSError):
            existed = (self._folder.path / self._name).exists()
            with os.fdopen(self._folder.open(self._name), "rb") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                if existed and 0 <= time.time() - os.fstat(file.fileno()).st_mtime < _REMIND_SECONDS:
                    return False
                os.utime(file.fileno())
        self.claimed = True
        return True

    def clear(self) -> None:
        with suppress(OSError), os.fdopen(self._folder.open(self._name), "rb") as file:
            os.utime(file.fileno(), (0, 0))
