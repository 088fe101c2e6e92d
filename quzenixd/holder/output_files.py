"""Writes a long output into the state folder.

    output/NAME/OFFSET      a part of an attempt's output, named by where in the output it starts

Parts make it cheap to keep the start and the end: one from the middle is removed, and nothing is rewritten.
"""

import os
from collections import deque
from contextlib import suppress

from quzenixd.holder.folder import Folder

OUTPUTS = "output"
TAIL_BYTES = 16 << 10  # go into the database
DISK_LEFT_FREE = 0.05
_LARGEST_PART = 16_000_000
_PARTS_AT_LEAST = 8
_BYTES_BETWEEN_CHECKS = 1 << 20  # of the disk, and between tries after trouble


def bytes_to_spare(folder: Folder) -> float:
    """Before the disk is down to its last 5%. Less than 0 if it is already."""
    disk = os.fstatvfs(folder.descriptor)
    if not disk.f_blocks:  # a file system that does not say
        return float("inf")
    return (disk.f_bavail - DISK_LEFT_FREE * disk.f_blocks) * disk.f_frsize


class OutputFiles:
    """Trouble with the disk leaves a gap, and nothing else."""

    def __init__(self, state: Folder, name: str, most: int) -> None:
        self._state, self._name, self._most = state, name, most
        self._part_bytes = min(most // _PARTS_AT_LEAST + 1, _LARGEST_PART)
        self._only_the_start = most // 2 <= TAIL_BYTES  # the database has all of the end
        if self._only_the_start:
            self._part_bytes = most - most // 2
        self._file: int | None = None
        self._room = 0  # in the open part
        self._kept = 0  # counting each part as full
        self._removable: deque[str] = deque()  # the parts past the first half of `most`, oldest first
        self._next_check = 0
        self._next_try = 0

    def write(self, offset: int, data: bytes) -> None:
        """Each call goes on where the last one ended."""
        if self._only_the_start:
            data = data[: max(self._part_bytes - offset, 0)]
        if not data or offset < self._next_try:
            return
        try:
            if offset + len(data) >= self._next_check:
                self._check_disk(offset, len(data))
            view = memoryview(data)
            while view:
                if self._file is None or not self._room:
                    self._file = self._open_part(offset)
                written = os.write(self._file, view[: self._room])
                view, offset, self._room = view[written:], offset + written, self._room - written
        except OSError:
            self._next_try = self._next_check = offset + _BYTES_BETWEEN_CHECKS
            self.close()

    def close(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            with suppress(OSError):
                os.close(file)

    def _check_disk(self, offset: int, coming: int) -> None:
        spare = bytes_to_spare(self._state)
        if spare < coming:
            raise OSError("the disk is nearly full")
        self._next_check = offset + int(min(spare, _BYTES_BETWEEN_CHECKS))

    def _open_part(self, offset: int) -> int:
        self.close()
        with self._state.child(OUTPUTS, self._name, create=True) as folder:
            if self._kept + self._part_bytes > self._most + _PARTS_AT_LEAST and self._removable:
                folder.remove(self._removable.popleft())
                self._kept -= self._part_bytes
            name = f"{offset:015}"
            file = folder.create(name)
        self._room = self._part_bytes
        self._kept += self._part_bytes
        if self._kept > self._most // 2 + _PARTS_AT_LEAST:
            self._removable.append(name)
        return file
