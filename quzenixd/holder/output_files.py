"""Writes one long output into the state folder, within its own limit and the budget of all."""

import errno
import os

from quzenixd.holder.folder import Folder
from quzenixd.holder.output_budget import Disk, OutputBudget
from quzenixd.holder.output_folder import OUTPUTS, Outputs, middle

TAIL_BYTES = 16 << 10  # go into the database
_SMALLEST_PART = 128 << 10
_LARGEST_PART = 16_000_000
_PARTS_AT_LEAST = 8
_BYTES_BETWEEN_TRIES = 1 << 20  # after trouble
_FREED_AT_ONCE = 16  # this fraction of the budget, since it takes a look at every output


class OutputFiles:
    """Trouble with the disk leaves a gap, and nothing else.

    No file stays open, so another process that removes a part really frees its room.
    """

    def __init__(self, state: Folder, name: str, most: int) -> None:
        self._state, self._name, self._most = state, name, most
        self._only_the_start = most // 2 <= TAIL_BYTES  # the database has all of the end
        self._part = ""
        self._room = 0  # in that part
        self._next_try = 0

    def write(self, offset: int, data: bytes) -> None:
        """Each call goes on where the last one ended."""
        if self._only_the_start:
            data = data[: max(self._most - self._most // 2 - offset, 0)]
        if not data or offset < self._next_try:
            return
        try:
            with OutputBudget(self._state) as budget, self._state.child(OUTPUTS, create=True) as folder:
                self._make_room(budget, folder, len(data))
                view = memoryview(data)
                while view:
                    written = self._append(budget, folder, offset, view)
                    view, offset = view[written:], offset + written
        except OSError:
            self._room, self._next_try = 0, offset + _BYTES_BETWEEN_TRIES

    def _make_room(self, budget: OutputBudget, folder: Folder, coming: int) -> None:
        needed = budget.used + coming - budget.limit
        if needed > 0 and coming <= budget.limit:
            wanted = max(needed, budget.limit // _FREED_AT_ONCE)
            budget.add(-Outputs(folder).free(wanted, budget.limit, needed=needed))
        disk = Disk.of(folder)
        if coming > min(budget.limit - budget.used, disk.free - disk.reserved):
            raise OSError(errno.ENOSPC, "there is no room for output")

    def _append(self, budget: OutputBudget, folder: Folder, offset: int, data: memoryview) -> int:
        if self._room:
            try:
                with folder.child(self._name) as own:
                    file = own.open(self._part, os.O_WRONLY | os.O_APPEND, only_link=True)
            except FileNotFoundError:  # it has had to make room
                self._room = 0
                return 0
        else:
            self._part, self._room = f"{offset:015}", self._size_of_next_part(budget, Outputs(folder), offset)
            with folder.child(self._name, create=True) as own:
                file = own.create(self._part)
        try:
            written = os.write(file, data[: self._room])
        finally:
            os.close(file)
        self._room -= written
        budget.add(written)
        return written

    def _size_of_next_part(self, budget: OutputBudget, outputs: Outputs, offset: int) -> int:
        """Parts grow with the output, so that the loss of one is always a small loss."""
        parts = outputs.parts(self._name)
        kept = sum(part.size for part in parts)
        while kept >= self._most:
            parts.remove(part := middle(parts))
            kept -= part.size
            budget.add(-outputs.remove_part(self._name, part))
        size = min(max(kept // 4, _SMALLEST_PART), self._most // _PARTS_AT_LEAST + 1, _LARGEST_PART, self._most - kept)
        to_the_half = self._most // 2 - offset
        return min(size, to_the_half) if to_the_half > 0 else size
