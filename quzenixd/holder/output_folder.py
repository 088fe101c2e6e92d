"""The files of long outputs, which all holders of a state folder share.

    output/NAME/OFFSET                 a part of an attempt's output, named by where in the output it starts
    output/NAME/succeeded or failed    empty: the attempt has ended. So making room needs no database

Parts make it cheap to keep the start and the end: one from the middle is removed, and nothing is rewritten.
"""

import os
from contextlib import suppress
from typing import Literal, NamedTuple

from quzenixd.holder import handover
from quzenixd.holder.folder import Folder

OUTPUTS = "output"

ResultMark = Literal["succeeded", "failed"]


class OutputPart(NamedTuple):
    offset: int
    size: int
    file: str

    @property
    def end(self) -> int:
        return self.offset + self.size


def middle(parts: list[OutputPart]) -> OutputPart:
    """Returns the part to remove so that there is one gap, with about as much before it as after it.

    The last part goes only when nothing else is left but the first.
    """
    if len(parts) <= 2:
        return parts[-1]
    total = sum(part.size for part in parts)
    gaps = [index for index in range(1, len(parts)) if parts[index - 1].end < parts[index].offset]
    head = parts[: gaps[0]] if gaps else [part for part in parts if part.offset - parts[0].offset < total // 2]
    head_is_larger = 2 * sum(part.size for part in head) > total
    index = len(head) - 1 if head_is_larger else len(head)
    return parts[min(max(index, 1), len(parts) - 2)]


class Outputs:
    """Trouble with a file reads as its absence."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    def names(self) -> list[str]:
        """Returns the outputs' names, oldest first."""
        ages = [(handover.parse_attempt_name(name), name) for name in self._folder.names()]
        return [name for _, name in sorted((age, name) for age, name in ages if age)]

    def parts(self, name: str) -> list[OutputPart]:
        parts = []
        with suppress(OSError), self._folder.child(name) as folder:
            for file in folder.names():
                with suppress(FileNotFoundError, ValueError):
                    parts.append(OutputPart(int(file), folder.status(file).st_size, file))
        return sorted(parts)

    def size(self, name: str) -> int:
        return sum(part.size for part in self.parts(name))

    def has_mark(self, name: str, mark: ResultMark) -> bool:
        return os.access(f"{name}/{mark}", os.F_OK, dir_fd=self._folder.descriptor)

    def set_mark(self, name: str, mark: ResultMark) -> None:
        with suppress(OSError), self._folder.child(name) as folder:
            os.close(folder.create(mark))
            folder.remove("failed" if mark == "succeeded" else "succeeded")

    def remove(self, name: str) -> int:
        """Removes an output and returns the bytes freed, as all the methods below do."""
        freed = sum(self.remove_part(name, part) for part in self.parts(name))
        with suppress(OSError):
            self._folder.remove_child(name)
        return freed

    def remove_part(self, name: str, part: OutputPart) -> int:
        with suppress(OSError), self._folder.child(name) as folder:
            return folder.erase(part.file)
        return 0

    def free(self, wanted: int, limit: int, *, needed: int) -> int:
        """Frees `wanted` bytes, or only `needed` if the rest would cost something of more worth.

        Successes go first, and then failures, the oldest first. Running commands push out failures only until they
        have half of the limit. Then the largest of them lose their middle.
        """
        freed, others = 0, []
        for name in self.names():
            if freed >= wanted:
                break
            if self.has_mark(name, "succeeded"):
                freed += self.remove(name)
            else:
                others.append(name)
        if freed >= needed:
            return freed

        running = {name: self.parts(name) for name in others if not self.has_mark(name, "failed")}
        failures = {name: self.size(name) for name in others if name not in running}
        excess = sum(failures.values()) - limit // 2
        for name, size in failures.items():
            if freed >= wanted or excess <= 0:
                break
            freed += self.remove(name)
            excess -= size
        if freed >= needed:
            return freed
        return freed + self._shorten(running, wanted - freed)

    def _shorten(self, running: dict[str, list[OutputPart]], wanted: int) -> int:
        sizes = {name: sum(part.size for part in parts) for name, parts in running.items()}
        freed = 0
        while freed < wanted and any(sizes.values()):
            largest = max(sizes, key=sizes.__getitem__)
            part = middle(running[largest])
            running[largest].remove(part)
            sizes[largest] -= part.size
            freed += self.remove_part(largest, part)
        return freed
