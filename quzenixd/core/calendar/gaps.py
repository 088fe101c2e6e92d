"""How far apart a schedule's slots can be."""

from functools import lru_cache
from itertools import islice

from quzenixd.core.calendar.schedule import Schedule
from quzenixd.core.calendar.windows import DAY, Windows, slots_outside

_STARTS_TRIED = 13  # a year of a monthly schedule
_MOST_WALKED = 100
_PROBE_SECONDS = 6 * 3600
_PROBED_SECONDS = 32 * DAY


@lru_cache(maxsize=256)  # many jobs share a schedule
def longest_span(schedule: Schedule, windows: Windows | None, steps: int, now: float) -> float | None:
    """Returns the longest time from a coming slot to the slot `steps` later, or None if there are too few slots."""
    walked = min(steps, _MOST_WALKED)
    coming = list(islice(slots_outside(windows, schedule, now), _STARTS_TRIED + walked))
    if len(coming) <= walked:
        return None
    spans = [later - earlier for earlier, later in zip(coming, coming[walked:], strict=False)]

    # The coming slots of a frequent job do not reach its longest pause, such as a weekend.
    if before_pause := _slot_before_longest_pause(schedule, windows, coming[-1], now + _PROBED_SECONDS):
        spans += [slot - before_pause for slot in islice(slots_outside(windows, schedule, before_pause), walked)]
    return max(spans) + (steps - walked) * min(spans[:_STARTS_TRIED]) / walked


def _slot_before_longest_pause(schedule: Schedule, windows: Windows | None, since: float, until: float) -> float | None:
    def next_after(instant: float) -> float:
        return next(slots_outside(windows, schedule, instant), instant)

    pauses = []  # each has a probe's wait for the next slot, the slot that the probe came after, and the probe
    slot = since
    while slot < until:
        probe = slot + _PROBE_SECONDS
        pauses.append((next_after(probe) - probe, slot, probe))
        slot = probe + pauses[-1][0]
    if not pauses:
        return None

    _, slot, probe = max(pauses)
    while (following := next_after(slot)) <= probe and following > slot:
        middle = (slot + probe) / 2
        if middle < (later := next_after(middle)) <= probe:
            slot = later
        else:
            slot, probe = following, max(middle, following)
    return slot
