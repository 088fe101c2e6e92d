"""Removes the files of long outputs: with their records, past `max_output_total`, and when the disk gets full."""

import asyncio
from contextlib import suppress

from quzenixd.config.settings import InForce
from quzenixd.errors import Unavailable
from quzenixd.holder.handover import attempt_name, parse_attempt_name
from quzenixd.host.clock import Clock
from quzenixd.host.kept_output import OutputFolder
from quzenixd.host.tasks import Bell
from quzenixd.store import history
from quzenixd.store.database import Database

_WATCH_SECONDS = 10  # while there are files: outputs grow, disks fill, and other processes prune
_REST_FACTOR = 30  # times as long as a sweep took
_RUNS_AT_ONCE = 1000
_ROOM_FOR_NEW_BYTES = 1 << 20


class OutputSweeper:
    def __init__(self, folder: OutputFolder, in_force: InForce, database: Database, clock: Clock) -> None:
        self._folder, self._in_force, self._database, self._clock = folder, in_force, database, clock
        self._sizes: dict[str, int] = {}  # of outputs that have ended
        self._has_files = False
        self._bell = Bell()
        self.due = False

    def note_long_output(self) -> None:
        self.due = True
        self._bell.ring()

    def note_pruning(self) -> None:
        self.due = True
        if self._has_files:
            self._bell.ring()

    async def run(self) -> None:
        while True:
            began = self._clock.steady()
            await self.sweep()
            await asyncio.sleep(_REST_FACTOR * min(self._clock.steady() - began, 2))
            await self._bell.sleep(_WATCH_SECONDS)

    async def sweep(self) -> None:
        self.due = False
        names = self._folder.names()
        self._has_files = bool(names)
        if names:
            with suppress(Unavailable):  # then nobody knows which have a record
                await asyncio.to_thread(self._remove_surplus, names, await self._outcomes(names))

    async def _outcomes(self, names: list[str]) -> dict[str, str | None]:
        """Of the attempts on record, with None for one that is running."""
        seqs = sorted({_age(name)[0] for name in names})
        outcomes: dict[str, str | None] = {}
        for start in range(0, len(seqs), _RUNS_AT_ONCE):
            async with self._database.reading() as tx:
                rows = await history.outcomes(tx, seqs[start : start + _RUNS_AT_ONCE])
            outcomes |= {attempt_name(seq, number, run_id): outcome for seq, run_id, number, outcome in rows}
        return outcomes

    def _remove_surplus(self, names: list[str], outcomes: dict[str, str | None]) -> None:
        folder = self._folder
        for name in names:
            if name not in outcomes:
                folder.remove(name)
        running = [name for name in names if outcomes.get(name, "") is None]
        ended = [name for name in names if outcomes.get(name)]
        self._sizes = {name: self._sizes.get(name) or folder.size(name) for name in ended}
        total = sum(self._sizes.values()) + sum(map(folder.size, running))
        surplus = max(total - self._in_force.config.max_output_total, _ROOM_FOR_NEW_BYTES - folder.bytes_to_spare())
        for name in sorted(ended, key=lambda name: (outcomes[name] != "success", _age(name))):
            if surplus <= 0:
                break
            folder.remove(name)
            surplus -= self._sizes.pop(name)


def _age(name: str) -> tuple[int, int]:
    parts = parse_attempt_name(name)
    assert parts
    return parts[:2]
