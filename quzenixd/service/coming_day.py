"""What the next 24 hours hold: runs, windows and quiet hours."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from quzenixd.config.settings import Config
from quzenixd.core.calendar.schedule import INSTANT, Schedule, Span
from quzenixd.core.calendar.windows import DAY, Stretch, Windows
from quzenixd.service.status import Assessment, Overview

_HOUR = 3600


class ComingRun(NamedTuple):
    at: float  # for a step of a chain, the time of the chain's first job
    depth: int  # in its chain
    name: str
    assessment: Assessment


class ComingDay(NamedTuple):
    jobs: list[ComingRun]  # each that is due in the day, once, soonest first
    first_hour: float  # the start of the present hour on the clock
    slots_by_hour: list[int]  # 25, since the first and the last are parts of an hour
    windows: list[Stretch]  # in which some job skips its slots
    quiet: list[Stretch]  # in which some alerts wait


def coming_day(view: Overview) -> ComingDay:
    config, now = view.source.config, view.source.now
    first_hour = datetime.fromtimestamp(now, config.timezone).replace(minute=0, second=0, microsecond=0).timestamp()
    jobs = [assessment.job for assessment in view.jobs if assessment.slots]
    skipping = {name for job in jobs for name in job.skip_during}
    quiet = {name for job in jobs for name in job.quiet_during}
    quiet |= {name for channel in config.channels.values() for name in channel.quiet_during}
    return ComingDay(
        jobs=_due(view),
        first_hour=first_hour,
        slots_by_hour=_slots_by_hour(view.jobs, first_hour, now + DAY),
        windows=_stretches(config, skipping, now),
        quiet=_stretches(config, quiet, now),
    )


def _due(view: Overview) -> list[ComingRun]:
    config, end = view.source.config, view.source.now + DAY
    children = {assessment.name: assessment for assessment in view.jobs if assessment.job.after}
    waiting = [ComingRun(it.due_at, 0, it.name, it) for it in view.jobs if it.due_at and it.due_at <= end]
    waiting.sort(reverse=True)
    found: dict[str, ComingRun] = {}
    while waiting:
        due = waiting.pop()
        if due.name in found:
            continue
        found[due.name] = due
        for name in reversed(config.children.get(due.name, ())):
            child = children[name]
            if child.slots and not child.state.paused(due.at):
                waiting.append(ComingRun(due.at, due.depth + 1, name, child))
    return list(found.values())


def _slots_by_hour(jobs: Sequence[Assessment], first_hour: float, end: float) -> list[int]:
    alike: Counter[tuple[Schedule, Windows | None, float]] = Counter()
    for job in jobs:
        if job.slots and job.next_at and job.next_at <= end:
            alike[job.slots, job.job.windows, job.next_at] += 1
    counts = [0] * 25
    for (schedule, windows, first), weight in alike.items():
        for hour, count in _by_hour(schedule, windows, first, first_hour, end):
            counts[hour] += weight * count
    return counts


def _by_hour(
    schedule: Schedule, windows: Windows | None, first: float, first_hour: float, end: float
) -> Iterator[tuple[int, int]]:
    slot: float | None = first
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
