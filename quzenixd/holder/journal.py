"""The reports that must outlast a crash of the holder although its daemon lives: those of attempts with a clean-up.

A clean-up whose end is lost would run again. One file for all costs a burst far less than a file for each.
"""

import os
import time
from contextlib import suppress
from math import inf

from quzenixd.holder import handover
from quzenixd.holder.folder import Folder
from quzenixd.holder.messages import AttemptReport

_COMMIT_SECONDS = 0.05  # most results are committed by then, which saves the holder a flush of its own
_REST_FACTOR = 10  # times as long as a flush took, since the holder does nothing else meanwhile
_MOST_STALE_BYTES = 1 << 20


class CleanupJournal:
    """Trouble with the disk costs only this protection."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._file: int | None = None
        self._lines: dict[str, bytes] = {}  # the latest of each attempt that is not committed
        self._stale_bytes = 0
        self._unflushed: dict[str, float] = {}  # since when, oldest first
        self._rests_until = 0.0

    @property
    def flush_at(self) -> float:
        return max(next(iter(self._unflushed.values()), inf) + _COMMIT_SECONDS, self._rests_until)

    def add(self, report: AttemptReport) -> None:
        """The line outlasts the holder from now on, and a power cut after the next flush."""
        self._stale_bytes += len(self._lines.get(report.name, b""))
        line = self._lines[report.name] = b"\n" + handover.encode(report)  # apart from one that was cut short
        self._unflushed.setdefault(report.name, time.monotonic())
        with suppress(OSError):
            if self._file is None:
                self._begin_anew()
            else:
                os.write(self._file, line)

    def drop(self, name: str) -> None:
        """Forgets an attempt that is on record. Its lines do no harm meanwhile."""
        self._unflushed.pop(name, None)
        self._stale_bytes += len(self._lines.pop(name, b""))
        if self._file is None or not self._stale_bytes:
            return
        with suppress(OSError):
            if not self._lines:
                os.ftruncate(self._file, 0)
                self._stale_bytes = 0
            elif self._stale_bytes > _MOST_STALE_BYTES:
                self._begin_anew()

    def flush(self) -> None:
        began = time.monotonic()
        self._unflushed.clear()
        with suppress(OSError):
            if self._file is not None:
                os.fdatasync(self._file)
        self._rests_until = began + _REST_FACTOR * (time.monotonic() - began)

    def _begin_anew(self) -> None:
        self._folder.write(handover.JOURNAL, b"".join(self._lines.values()), durable=True)
        if self._file is not None:
            os.close(self._file)
        self._file, self._stale_bytes = None, 0
        self._file = self._folder.open(handover.JOURNAL, os.O_WRONLY | os.O_APPEND, only_link=True)


def unpack(folder: Folder) -> None:
    """Gives each report in a dead holder's journal its file, unless the holder has written one. May raise OSError."""
    try:
        with open(folder.open(handover.JOURNAL), "rb") as file:
            latest = {report.name: line for line in file if (report := handover.decode(line))}
    except FileNotFoundError:
        return
    written = set(folder.names())
    for name, line in latest.items():
        if handover.parse_attempt_name(name) and "/" not in name and name + handover.REPORT_SUFFIX not in written:
            folder.write(name + handover.REPORT_SUFFIX, line, durable=True)
    folder.remove(handover.JOURNAL)
