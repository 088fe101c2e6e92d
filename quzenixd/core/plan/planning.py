"""Compares two sets of jobs by playing each forward."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from quzenixd.core.model.job import Job
from quzenixd.core.model.job_state import JobState
from quzenixd.core.model.keys import keys_of, value_of
from quzenixd.core.plan import rehearsal
from quzenixd.core.plan.rehearsal import RehearsedJob, Tally

ASSUMED_SECONDS = 1
REBOOT_SECONDS = 600
MOST_SLOTS = 500_000  # that are played, in both configs together

_LABELS = ("schedule", "timezone", "description", "runbook", "ping_url", "ping_start_url", "ping_fail_url")
_POLICY = ("windows", *(key for key in keys_of(Job) if key not in (*_LABELS, "renamed_from", "params")))
_GAPS_NAMED = 3


class Comparison(NamedTuple):
    until: float
    before: dict[str, Tally]
    after: dict[str, Tally]


def recorded_duration(state: JobState | None) -> float | None:
    """Returns the mean duration of the job's last successes.

    Those are kept in whole seconds, so a quick job goes by its last run.
    """
    seconds = [int(word) for word in state.durations.split()] if state else []
    if not (state and seconds):
        return None
    return sum(seconds) / len(seconds) if any(seconds) else min(max(state.last_duration or 0, 0.1), 0.5)


def part_for(job: Job, state: JobState | None, now: float) -> RehearsedJob:
    duration = recorded_duration(state)
    if duration is None:
        job, duration = replace(job, min_duration_seconds=None), ASSUMED_SECONDS  # a guess must not fail it
    if state is None:
        return RehearsedJob(job, duration)
    return RehearsedJob(job, duration, state.pauses, rehearsal.done_ahead(job, state, now))


def changed_keys(old: Job, new: Job) -> list[str]:
    def values(job: Job) -> dict[str, object]:
        return job.key_values() | {"skip_during": job.windows, "quiet_during": job.quiet, "for_each": job.item}

    before, after = values(old), values(new)
    names = dict.fromkeys([*keys_of(Job), *after, *before])
    return [name for name in names if name != "renamed_from" and before.get(name) != after.get(name)]


def compare(
    before: Sequence[RehearsedJob],
    after: Sequence[RehearsedJob],
    now: float,
    seconds: float,
    progress: Callable[[float], None],
) -> Comparison:
    """Plays both configs, and jobs that behave alike only once. With too many slots it looks less far ahead."""
    groupings = [[(_signature(group), group) for group in _groups(parts)] for parts in (before, after)]
    distinct: dict[object, list[RehearsedJob]] = {
        signature: group for grouping in groupings for signature, group in grouping
    }
    while (slots := _slots_to_play(distinct, now, seconds)) > MOST_SLOTS and seconds > 1:
        seconds = max(int(0.95 * seconds * MOST_SLOTS / slots), 1)

    played = {}
    for signature, group in distinct.items():
        played[signature] = rehearsal.play(group, now, now + seconds)
        progress(len(played) / len(distinct))

    def outcomes(grouping: Iterable[tuple[object, list[RehearsedJob]]]) -> dict[str, Tally]:
        pairs = (zip(group, played[signature], strict=True) for signature, group in grouping)
        return {part.job.name: outcome for of_group in pairs for part, outcome in of_group}

    return Comparison(now + seconds, *map(outcomes, groupings))


def quiet_gaps(busy: Iterable[tuple[float, float]], now: float, until: float) -> list[tuple[float, float]]:
    """Returns the first gaps that are long enough for a reboot, or else the longest."""
    gaps, free_from = [], now
    for since, end in [*sorted(busy), (until, until)]:
        if since > free_from:
            gaps.append((free_from, since))
        free_from = max(free_from, end)
    long_enough = [gap for gap in gaps if gap[1] - gap[0] >= REBOOT_SECONDS]
    return long_enough[:_GAPS_NAMED] or sorted(gaps, key=lambda gap: round(gap[0] - gap[1]))[:1]


def _groups(parts: Sequence[RehearsedJob]) -> list[list[RehearsedJob]]:
    """Groups the jobs that a lock, a chain or `needs` ties together."""
    leaders: dict[str, str] = {}

    def leader(name: str) -> str:
        while leaders.setdefault(name, name) != name:
            leaders[name] = leaders[leaders[name]]
            name = leaders[name]
        return name

    for job, *_ in parts:
        for other in filter(None, (job.after, *job.needs, job.lock and f"lock {job.lock}")):
            leaders[leader(job.name)] = leader(other)
    groups = defaultdict(list)
    for part in parts:
        groups[leader(part.job.name)].append(part)
    return list(groups.values())


def _signature(group: Sequence[RehearsedJob]) -> object:
    """Returns a value that is equal for groups that `decide` cannot tell apart but by their names."""
    named = len(group) > 1
    return tuple(
        (
            job.name if named else None,
            job.slots,
            job.watched,
            duration,
            pauses,
            done_ahead,
            *(value_of(job, key) for key in _POLICY),
        )
        for job, duration, pauses, done_ahead in group
    )


def _slots_to_play(distinct: Mapping[object, Sequence[RehearsedJob]], now: float, seconds: float) -> int:
    total = 0
    for group in distinct.values():
        jobs = {part.job.name: part.job for part in group}
        for job in jobs.values():
            while job.after:
                job = jobs[job.after]
            span = job.slots.between(now, now + seconds)
            # Each turn at a lock looks at its whole queue.
            total += (span.slots if span else 0) * (1 + len(group) // 100)
    return total
