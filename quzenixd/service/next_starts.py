"""When some jobs will next start, by `plan`'s rehearsal of them and of the jobs that they wait for."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from quzenixd.config.settings import Config
from quzenixd.core.calendar.schedule import INSTANT
from quzenixd.core.model.job import Job
from quzenixd.core.model.job_state import FOREVER, JobState, JobSummary
from quzenixd.core.model.runs import Run
from quzenixd.core.plan import outlook, planning
from quzenixd.core.policy import gate
from quzenixd.service.source import Source
from quzenixd.store import history, made_up

_MOST_NEEDED = 10  # jobs of one `needs` that are played


async def next_starts(
    source: Source, names: Sequence[str], seconds: float, *, beside: Sequence[str] = ()
) -> dict[str, float]:
    """Returns FOREVER for a job that does not start within `seconds`, and leaves out one of which nothing is known.

    `beside` are further jobs that may be in the way at a shared lock.
    """
    config = source.config
    casts = {name: _cast(config, name) for name in (*names, *beside) if name in config.jobs}
    everyone = sorted({each for cast in casts.values() for each in cast})
    async with source.database.reading() as tx:
        states, live = await history.jobs(tx, everyone), await made_up.live_runs(tx, everyone)
    wanted = [name for name in names if name in casts and _is_foreseeable(config, name)]
    return await asyncio.to_thread(_Rehearsals(source, states, live, seconds).play, casts, wanted)


def end_of_holds(job: Job, state: JobSummary, instant: float) -> float:
    """Returns the first time from `instant` on at which no pause and no window holds the job."""
    if pause := gate.paused(state, instant):
        instant = pause.until
    window = gate.in_window(job, instant) if instant < FOREVER else None
    return window.until if window else instant


def _cast(config: Config, name: str) -> list[str]:
    """Returns the job and those above it, and the same for each job that one of these needs."""
    line = [name, *config.above(name)]
    needed = [each for step in line for each in config.jobs[step].needs if each in config.jobs][:_MOST_NEEDED]
    return [*line, *(step for each in needed for step in (each, *config.above(each)))]


def _is_foreseeable(config: Config, name: str) -> bool:
    """A watched job starts elsewhere, and a token does not see what a hidden job will do."""
    return not (config.jobs[name].watched or [name, *config.above(name)][-1] in config.hidden_heads)


class _Rehearsals:
    def __init__(self, source: Source, states: Mapping[str, JobState], live: Sequence[Run], seconds: float) -> None:
        self._config, self._now, self._until = source.config, source.now, source.now + seconds
        self._states, self._live = states, live

    def play(self, casts: Mapping[str, list[str]], wanted: list[str]) -> dict[str, float]:
        together: dict[str, set[str]] = defaultdict(set)
        for name, cast in casts.items():
            lock = next(filter(None, (self._config.jobs[each].lock for each in cast)), None)
            together[f"lock {lock}" if lock else self._config.head(self._config.jobs[name]).name].update(cast)
        found: dict[str, float] = {}
        for names in together.values():
            if asked := names.intersection(wanted) - found.keys():
                found |= self._starts(names, asked, self._now)
        for name in wanted:
            if name not in found:  # it is held for longer than a few slots
                found |= self._starts(set(casts[name]), {name}, self._before_its_release(name))
        return found

    def _starts(self, names: set[str], wanted: Iterable[str], since: float) -> dict[str, float]:
        jobs = self._config.jobs
        parts = [planning.part_for(jobs[name], self._states.get(name), self._now) for name in sorted(names)]
        live = [run for run in self._live if run.job in names]
        return outlook.first_starts(parts, live, set(wanted), since, self._until)

    def _before_its_release(self, name: str) -> float:
        """Returns the time just before the chain's last slot that comes while the job is held."""
        slots = self._config.head(self._config.jobs[name]).slots
        released = slots.next_after(self._now) or self._now
        for each in reversed([name, *self._config.above(name)]):
            released = end_of_holds(self._config.jobs[each], self._states.get(each) or JobState(each), released)
        held = slots.between(self._now, min(released, self._until))
        return held.last - INSTANT if held else self._now
