"""Proof of life on this machine, which neither a clock jump nor a database outage can spoil.

Each owner keeps a file locked, so the kernel knows when it dies, and writes the steady time into it,
so others can tell when it is frozen.
"""

import fcntl
import math
import os
import struct
import time
from contextlib import suppress

from quzenixd.host.state_folder import StateFolder, try_lock

_STAMP = struct.Struct("d")


class Presence:
    def __init__(self, folder: StateFolder) -> None:
        self._folder = folder
        self._descriptor: int | None = None

    def renew(self, owner: str) -> None:
        if self._descriptor is None:
            self._descriptor = self._folder.open(f"owner-{owner}")
            fcntl.flock(self._descriptor, fcntl.LOCK_EX)
        with suppress(OSError):  # on a full disk the lock alone speaks
            os.pwrite(self._descriptor, _STAMP.pack(time.monotonic()), 0)

    def silence(self, owner: str) -> float | None:
        """Returns the seconds since the owner renewed: infinite if it is dead, None if it left no trace here."""
        try:
            descriptor = self._folder.open(f"owner-{owner}", os.O_RDONLY)
        except FileNotFoundError:
            return None
        try:
            if try_lock(descriptor, fcntl.LOCK_SH):
                return math.inf
            stamp = os.pread(descriptor, _STAMP.size, 0)
            return time.monotonic() - _STAMP.unpack(stamp)[0] if len(stamp) == _STAMP.size else 0
        finally:
            os.close(descriptor)

    def forget(self, owner: str) -> None:
        with suppress(OSError):  # a file that nobody locks means the same
            (self._folder.path / f"owner-{owner}").unlink()
