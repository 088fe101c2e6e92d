"""Keeps the files of long outputs within their budget, and removes them with their records."""

import asyncio
from collections.abc import Collection, Mapping
from contextlib import suppress

from quzenixd.config.settings import InForce
from quzenixd.core.model.events import AttemptEnded
from quzenixd.errors import Unavailable
from quzenixd.holder.handover import attempt_name, parse_attempt_name
from quzenixd.holder.output_folder import ResultMark
from quzenixd.host.clock import Clock
from quzenixd.host.output_room import OutputRoom
from quzenixd.host.tasks import Wakeup, to_next_beat
from quzenixd.scheduler.disk_alarm import DiskAlarm
from quzenixd.store import history
from quzenixd.store.database import Database

_SWEEP_SECONDS = 10  # other processes prune, and an earlier release's holder knows no budget
_CRAMPED_SECONDS = 2
_REST_FACTOR = 30  # times as long as a sweep took
_RUNS_AT_ONCE = 1000


class OutputSweeper:
    def __init__(self, room: OutputRoom, in_force: InForce, database: Database, alarm: DiskAlarm, clock: Clock) -> None:
        self._room, self._in_force, self._database = room, in_force, database
        self._alarm, self._clock = alarm, clock
        self._has_files = False
        self._is_cramped = False  # the disk sets the limit, and not the config
        self._wakeup, self._disk_wakeup, self._fitting = Wakeup(), Wakeup(), asyncio.Lock()
        self.due = False

    def note_long_output(self, ended: AttemptEnded) -> None:
        """Marks a long output at once, since the next command may need its room before the next sweep."""
        attempt = ended.attempt
        self._room.mark(attempt_name(attempt.run, attempt.number, ended.token.run_id), _mark(attempt.outcome))
        self.due = True
        self._wakeup.wake()

    def note_pruning(self) -> None:
        self.due = True
        if self._has_files:
            self._wakeup.wake()

    def reconfigured(self) -> None:
        self._room.set_limit(self._in_force.config.max_output_total)
        self._wakeup.wake()

    async def make_room(self) -> None:
        """Frees room without the database, which may be unable to work until this is done."""
        if self._room.set_limit(self._in_force.config.max_output_total):
            await self._fit({}, ())

    def note_database_failure(self) -> None:
        """The disk may be full, and then output has to give way before an outage is told."""
        self._disk_wakeup.wake()

    async def watch_disk(self) -> None:
        """This is a loop of its own, since a sweep waits for the database."""
        while True:
            await self._disk_wakeup.sleep(to_next_beat(_CRAMPED_SECONDS if self._is_cramped else _SWEEP_SECONDS))
            await self.make_room()

    async def run(self) -> None:
        while True:
            began = self._clock.steady()
            await self.sweep()
            if self._has_files:
                await asyncio.sleep(_REST_FACTOR * min(self._clock.steady() - began, 2))
            await self._wakeup.sleep(to_next_beat(_SWEEP_SECONDS))

    async def sweep(self) -> None:
        self.due = False
        names = self._room.names()
        had_files, self._has_files = self._has_files, bool(names)
        if not (names or had_files) and self._alarm.is_clear:
            return
        marks: dict[str, ResultMark] = {}
        forgotten = []
        with suppress(Unavailable):  # then nobody knows which have a record, and only the budget counts
            outcomes = await self._outcomes(names)
            marks = {name: _mark(outcome) for name in names if (outcome := outcomes.get(name))}
            forgotten = [name for name in names if name not in outcomes]
        await self._fit(marks, forgotten)

    async def _fit(self, marks: Mapping[str, ResultMark], forgotten: Collection[str]) -> None:
        async with self._fitting:
            if fitted := await self._room.fit(self._in_force.config.max_output_total, marks, forgotten):
                self._is_cramped = fitted.is_cramped
                self._alarm.note(fitted)

    async def _outcomes(self, names: list[str]) -> dict[str, str | None]:
        """Returns the outcomes of the attempts on record, with None for one that is running."""
        seqs = sorted({parts[0] for parts in map(parse_attempt_name, names) if parts})
        outcomes: dict[str, str | None] = {}
        for start in range(0, len(seqs), _RUNS_AT_ONCE):
            async with self._database.reading() as tx:
                rows = await history.outcomes(tx, seqs[start : start + _RUNS_AT_ONCE])
            outcomes |= {attempt_name(seq, number, run_id): outcome for seq, run_id, number, outcome in rows}
        return outcomes


def _mark(outcome: str) -> ResultMark:
    return "succeeded" if outcome == "success" else "failed"
