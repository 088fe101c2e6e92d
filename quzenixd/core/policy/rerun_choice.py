"""Which past slots `rerun` takes, by the schedule and the record."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from typing import Literal, NamedTuple

from quzenixd.core.calendar.schedule import EXACT_COUNT, INSTANT, Schedule
from quzenixd.core.model import reasons
from quzenixd.core.model.runs import Run

MOST_SLOTS = 10_000

LeftOut = Literal["succeeded", "running", "no_record", "window", "pause", "restore", "parent"]

_ON_PURPOSE: dict[type, LeftOut] = {
    reasons.InWindow: "window",
    reasons.Paused: "pause",
    reasons.Restored: "restore",
    reasons.HeldBack: "parent",  # a step must never run behind one that had no success
}


class Choice(NamedTuple):
    slots: list[float]
    left_out: Counter[LeftOut]


def known_slots(schedule: Schedule, records: Sequence[Run], first: float, last: float) -> list[float]:
    """Returns the slots of the schedule, and those that the record has from an earlier one. Both ends are included."""
    found = set(takewhile(lambda slot: slot <= last, schedule.slots_after(first - INSTANT)))
    for record in records:
        if record.trigger in ("schedule", "after", "start"):
            found.update(slot for slot in (record.scheduled_at, record.last_slot) if first <= slot <= last)
    return sorted(found)


def choose(
    schedule: Schedule, records: Sequence[Run], slots: list[float], *, everything: bool, not_run: bool = False
) -> Choice:
    """Chooses the slots to run again. `records` are oldest first, so the latest one for a slot decides.

    `not_run` adds those that were left out on purpose, but none that has succeeded.
    """
    # A `start` has a time of its own, which may lie between the slots of a later record.
    recorded = {record.scheduled_at for record in records if record.slots == 1}
    others = [slot for slot in slots if slot not in recorded]
    latest: dict[float, Run] = {}
    for record in records:
        for slot in _covered(schedule, record, others):
            if not (slot in latest and _leaves_slot_as_it_was(record, latest[slot])):
                latest[slot] = record
    choice = Choice([], Counter())
    for slot in slots:
        if slot in latest and isinstance(latest[slot].reason, reasons.DoneAhead) and not everything:
            continue  # the record of its former time stands for it
        why_not = _why_left_out(latest.get(slot))
        if (
            why_not is None
            or (everything and why_not != "running")
            or (not_run and why_not not in ("running", "succeeded"))
        ):
            choice.slots.append(slot)
        else:
            choice.left_out[why_not] += 1
    return choice


def _leaves_slot_as_it_was(record: Run, before: Run) -> bool:
    """A further try that never began does, say for a pause or a cancel, unless an earlier job's result has changed."""
    if isinstance(before.reason, reasons.HeldBack):
        return False
    is_further_try = record.rerun or record.trigger == "retry"
    is_behind_a_failure = isinstance(record.reason, reasons.HeldBack) and record.reason.result != "skipped"
    return bool(is_further_try and not (record.attempt or record.live or is_behind_a_failure))


def _covered(schedule: Schedule, record: Run, slots: list[float]) -> list[float]:
    """Returns the slots that a record stands for.

    Of a record that stands for many slots of an earlier schedule, only its ends are known.
    """
    ends = [record.scheduled_at, record.last_slot]
    span = schedule.between(record.scheduled_at - INSTANT, record.last_slot) if record.slots > 2 else None
    if span is None or [span.first, span.last] != ends:
        return ends
    if span.slots != record.slots and min(span.slots, record.slots) <= EXACT_COUNT:
        return ends
    return slots[bisect_left(slots, span.first) : bisect_right(slots, span.last)]


def _why_left_out(record: Run | None) -> LeftOut | None:
    if record is None:
        return "no_record"
    if record.live:
        return "running"
    if record.state == "succeeded":
        return "succeeded"
    return _ON_PURPOSE.get(type(record.reason))
