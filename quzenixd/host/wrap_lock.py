"""Keeps a call of `wrap` from starting beside one that the database has forgotten, since it was restored."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from zlib import crc32

from quzenixd.host.state_folder import StateFolder, try_lock


@contextmanager
def on_one_database(folder: StateFolder, job: str) -> Iterator[bool]:
    """Yields whether the job's other calls use the same file as this one.

    If they do, the record decides between them. The calls share a lock, and the first writes into it which file that
    is.
    """
    with ExitStack() as held:
        is_same = True
        with suppress(OSError):  # also with PostgreSQL, which has no file
            ours = b"%020d" % folder.database.stat().st_ino
            descriptor = folder.open(f"wrap-{crc32(job.encode()):08x}.lock")
            held.callback(os.close, descriptor)
            if try_lock(descriptor, fcntl.LOCK_EX):
                os.pwrite(descriptor, ours, 0)
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            is_same = os.pread(descriptor, len(ours), 0) in (ours, b"")
        yield is_same
