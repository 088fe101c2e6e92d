"""What the next 24 hours hold: runs, windows and quiet hours."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain
from operator import attrgetter
from random import Random
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from quzenixd.config.settings import Config
from quzenixd.core.calendar.schedule import INSTANT, Schedule, Span
from quzenixd.core.calendar.windows import DAY, Stretch, Windows
from quzenixd.service.next_starts import end_of_holds, next_starts
from quzenixd.service.status import Assessment, Overview

_HOUR = 3600
_SOONEST = attrgetter("at", "depth", "name")
_MOST_SCHEDULES = 100  # whose slots are counted one by one


class ComingRun(Struct, frozen=True, gc=False):
    at: float
    depth: int  # in its chain
    name: str
    assessment: Assessment


class ComingDay(NamedTuple):
    jobs: list[ComingRun]  # each that may start in the day, once, soonest first. `rehearsed` has the true times
    first_hour: float  # the start of the present hour on the clock
    slots_by_hour: list[int]  # 25, since the first and the last are parts of an hour
    is_exact: bool
    windows: list[Stretch]  # in which some job skips its slots
    quiet: list[Stretch]  # in which some alerts wait


def coming_day(view: Overview) -> ComingDay:
    config, now = view.source.config, view.source.now
    first_hour = datetime.fromtimestamp(now, config.timezone).replace(minute=0, second=0, microsecond=0).timestamp()
    jobs = [assessment.job for assessment in view.jobs if assessment.slots] if config.windows else []
    skipping = {name for job in jobs for name in job.skip_during}
    quiet = {name for job in jobs for name in job.quiet_during}
    quiet |= {name for channel in config.channels.values() for name in channel.quiet_during}
    slots_by_hour, is_exact = _slots_by_hour(view.jobs, first_hour, now + DAY)
    return ComingDay(
        jobs=_due(view),
        first_hour=first_hour,
        slots_by_hour=slots_by_hour,
        is_exact=is_exact,
        windows=_stretches(config, skipping, now),
        quiet=_stretches(config, quiet, now),
    )


async def rehearsed(view: Overview, due: Sequence[ComingRun]) -> list[ComingRun]:
    """Gives these runs the times that `plan` would, and leaves out those that do not start within the day."""
    locks = {each.assessment.job.lock for each in due} - {None}
    at_a_lock = [it.name for it in view.jobs if it.running_since and it.job.lock in locks] if locks else []
    starts = await next_starts(view.source, [each.name for each in due], DAY, beside=at_a_lock)
    timed = [replace(each, at=starts.get(each.name, each.at)) for each in due]
    return sorted((each for each in timed if each.at <= view.source.now + DAY), key=_SOONEST)


def _due(view: Overview) -> list[ComingRun]:
    """Returns each job that may start within the day, with the earliest time at which it can."""
    config, now = view.source.config, view.source.now
    steps = {it.name: it for it in view.jobs if it.job.after in config.jobs}
    found = []
    heads = ((it, now if it.condition == "waiting" else it.due_at, 0) for it in view.jobs if it.name not in steps)
    below: list[tuple[Assessment, float | None, int]] = []
    for it, at, depth in chain(heads, below):
        if at is not None and at <= now + DAY:
            found.append(ComingRun(at, depth, it.name, it))
        for name in config.children.get(it.name, ()):
            if steps[name].slots:
                earliest = _after_its_parent(steps[name], now if it.running_since else at, now)
                below.append((steps[name], earliest, depth + 1))
    return sorted(found, key=_SOONEST)


def _after_its_parent(child: Assessment, parents_start: float | None, now: float) -> float | None:
    has_a_run = child.retry_at or child.condition == "waiting" or (child.paused and child.state.owed_since)
    at = now if has_a_run else parents_start
    return None if at is None else end_of_holds(child.job, child.state, at)


def _slots_by_hour(jobs: Sequence[Assessment], first_hour: float, end: float) -> tuple[list[int], bool]:
    """Returns the counts, and whether they are exact.

    Each job's first slot is counted. Of very many schedules, the later slots come from an even sample.
    """
    due = [job for job in jobs if job.slots and job.next_at and job.next_at <= end]
    counts = [0.0] * 25
    for job in due:
        counts[int(((job.next_at or 0) - first_hour) // _HOUR)] += 1
    is_exact = len({job.slots for job in due}) <= _MOST_SCHEDULES
    counted = due if is_exact else Random(0).sample(due, _MOST_SCHEDULES)
    alike = Counter((job.slots, job.job.windows, job.next_at) for job in counted)
    scale = len(due) / max(len(counted), 1)
    for (schedule, windows, first), weight in alike.items():
        assert schedule and first
        for hour, count in _by_hour(schedule, windows, schedule.next_after(first), first_hour, end):
            counts[hour] += scale * weight * count
    return [round(count) for count in counts], is_exact


def _by_hour(
    schedule: Schedule, windows: Windows | None, slot: float | None, first_hour: float, end: float
) -> Iterator[tuple[int, int]]:
    while slot is not None and slot <= end:
        hour = int((slot - first_hour) // _HOUR)
        hours_end = min(first_hour + (hour + 1) * _HOUR - INSTANT, end)
        span, slot = Span(1, slot, slot), schedule.next_after(slot)
        if slot is not None and slot <= hours_end:
            span = schedule.between(span.first - INSTANT, hours_end) or span
            slot = schedule.next_after(span.last)
        if windows:
            yield hour, sum(part.slots for part, window in windows.split(schedule, span) if not window)
        else:
            yield hour, span.slots


def _stretches(config: Config, names: Iterable[str], now: float) -> list[Stretch]:
    """Returns the windows' stretches. Each is cut at the start of the day, and has its true end."""
    found = []
    for name in names:
        window, reached = Windows({name: config.windows[name]}), now - 1
        for stretch in window.stretches(now, now + DAY):
            if stretch.since > reached:
                reached = window.end(stretch.since)
                found.append(Stretch(stretch.since, reached, name))
    return sorted(found)
