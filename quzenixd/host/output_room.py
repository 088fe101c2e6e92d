"""Sets the budget that holders write within, and frees what is over it. None of this needs the database."""

import asyncio
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from quzenixd.holder.folder import Folder
from quzenixd.holder.output_budget import Disk, OutputBudget
from quzenixd.holder.output_folder import OUTPUTS, Outputs, ResultMark
from quzenixd.host.state_folder import StateFolder

_MARGIN = 1.25  # so that a growing database makes old output go before holders have to stop


class Fitted(NamedTuple):
    folder: Path
    disk: Disk  # before
    given_back: int  # bytes
    is_cramped: bool  # the disk sets the limit, and not the config


class OutputRoom:
    """Trouble with the files is left to the next sweep."""

    def __init__(self, state: StateFolder) -> None:
        self._state = state
        self._ended: dict[str, int] = {}  # their sizes, which no longer change

    def names(self) -> list[str]:
        with suppress(OSError), self._outputs() as outputs:
            return outputs.names()
        return []

    def mark(self, name: str, mark: ResultMark) -> None:
        with suppress(OSError), self._outputs() as outputs:
            outputs.set_mark(name, mark)

    def set_limit(self, total: int) -> bool:
        """Sets the limit without reading the outputs, and returns whether `fit` is needed."""
        with suppress(OSError), Folder.at(self._state.path) as state, OutputBudget(state) as budget:
            limit_of_disk = _limit_of_disk(state, budget.used)
            budget.limit = min(total, limit_of_disk)
            return budget.is_new or budget.used > limit_of_disk or not limit_of_disk
        return True

    async def fit(self, total: int, marks: Mapping[str, ResultMark], forgotten: Collection[str]) -> Fitted | None:
        """Fits the outputs into the limit.

        `marks` and `forgotten` are what the record says, as far as it could be asked.
        """
        return await asyncio.to_thread(self._fit, total, marks, forgotten)

    def _fit(self, total: int, marks: Mapping[str, ResultMark], forgotten: Collection[str]) -> Fitted | None:
        with suppress(OSError), Folder.at(self._state.path) as state:
            disk = Disk.of(state)
            with suppress(FileNotFoundError), self._outputs() as outputs:
                _note_freed(state, sum(map(outputs.remove, forgotten)))
                self._mark_all(outputs, marks)
            used = self._recount(state)
            limit = min(total, _limit_of_disk(state, used))
            freed = 0
            if used > limit:
                with self._outputs() as outputs:
                    freed = outputs.free(used - limit, limit, needed=used - limit)
            with suppress(OSError), OutputBudget(state) as budget:
                budget.limit, budget.used = limit, used if budget.is_new else budget.used
                budget.add(-freed)
            return Fitted(self._state.path, disk, freed, is_cramped=limit < total)
        return None

    def _mark_all(self, outputs: Outputs, marks: Mapping[str, ResultMark]) -> None:
        for name, mark in marks.items():
            if name not in self._ended:
                if not outputs.has_mark(name, mark):
                    outputs.set_mark(name, mark)
                self._ended[name] = outputs.size(name)

    def _recount(self, state: Folder) -> int:
        """A full disk may not even have room for the budget's file, so the count stands without it."""
        moved = counted = 0
        with suppress(OSError), OutputBudget(state) as budget:
            moved = budget.moved
        with suppress(FileNotFoundError), self._outputs() as outputs:
            names = outputs.names()
            self._ended = {name: self._ended[name] for name in names if name in self._ended}
            counted = sum(self._ended.get(name) or outputs.size(name) for name in names)
        with suppress(OSError), OutputBudget(state) as budget:
            budget.correct(counted, moved)
            counted = budget.used
        return counted

    @contextmanager
    def _outputs(self) -> Iterator[Outputs]:
        with Folder.at(self._state.path) as state, state.child(OUTPUTS) as folder:
            yield Outputs(folder)


def _limit_of_disk(state: Folder, used: int) -> int:
    disk = Disk.of(state)
    return max(used + disk.free - int(_MARGIN * disk.reserved), 0)


def _note_freed(state: Folder, count: int) -> None:
    with suppress(OSError), OutputBudget(state) as budget:
        budget.add(-count)
