"""Slots that an edit of `in_window`, of the windows or of the zone has moved across the time of that edit."""

from datetime import datetime
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

from tests.oracle import times
from tests.oracle.diary import clock

_REACH_SECONDS = 12 * 86400
_MOST_SLOTS = 100  # a job with more has a slot to meet on every open day


class Move(NamedTuple):
    at: float
    before: float
    after: float


def across_edits(job, diary):
    listed = [(since, settings) for since, settings in job.definitions if settings]
    found = []
    for (_, old), (since, new) in pairwise(listed):
        is_placed_anew = moves_by(old) != moves_by(new) or old["timezone"] != new["timezone"]
        if is_placed_anew and not new["ping_key"]:
            found += _across(old, new, diary.any_up().after(since))
    return found


def moves_by(settings):
    if settings["in_window"] not in ("before", "after") or not settings["skip_during"]:
        return None
    return settings["in_window"], [settings.document["windows"][name] for name in times.listed(settings["skip_during"])]


def _across(old, new, at):
    before, after = _places(old, at), _places(new, at)
    moves, matched = [], set()
    is_rewritten = old["schedule"] != new["schedule"] and before.keys() == after.keys()
    for written, (place, is_fixed) in before.items():
        wall = datetime.fromtimestamp(written, ZoneInfo(old["timezone"])).replace(tzinfo=ZoneInfo(new["timezone"]))
        same = wall.timestamp() if is_fixed and not is_rewritten and wall.timestamp() in after else written
        if same in after:
            matched.add(same)
            moves.append(Move(at, place, after[same][0]))
    moves += [Move(at, place, place) for written, (place, _) in after.items() if written not in matched]
    staying = [move for move in moves if (move.before > at) == (move.after > at)]
    for move in set(moves) - set(staying):
        if not any(move.before == other.before or move.after == other.after for other in staying):
            yield move


def _places(settings, at):
    """Returns, for each time that a slot is set for, where it falls and whether it keeps to a fixed time of day."""
    found = {}
    for schedule in times.listed(settings["schedule"]):
        written = times.slots(schedule, settings["timezone"], at - _REACH_SECONDS, at + _REACH_SECONDS)
        if written and len(written) <= _MOST_SLOTS:
            first, second, *_ = schedule.split()
            is_fixed = "d from" in schedule if first == "@every" else "*" not in (first[0], second[0])
            places = times.places(settings, written)
            found |= {slot: (place, is_fixed) for slot, place in zip(written, places, strict=True)}
    return found


def lost(job, jobs):
    """Yields each coming slot that an edit put into the past and outside the windows, as (its time on record, when).

    That is its new time or, if a later slot is on record, the clock's time at the edit.
    """
    diary = jobs.diary
    for move in across_edits(job, diary):
        is_excused = move.after in jobs.windows(job.known_at(move.at)["skip_during"])
        is_owed = job.enabled().covers(move.at - 1, move.at + 1) and move.before not in done_ahead(job, diary)
        if move.after <= move.at and is_owed and not is_excused:
            walls = [diary.true_time(each.wall) for each in diary.versions if each.at == move.at]
            is_retried = any(abs(each.slot - move.after) < 1 and each.began >= move.at for each in job.tries)
            yield move.after if is_retried else (*walls, move.at)[0], move.at


def comes_again(slot, diary):
    """Returns whether a later edit has moved this slot ahead, so that the job need not owe it any longer."""
    moves = across_edits(slot.job, diary)
    places = [move.after for move in moves if move.at == slot.due] if slot.was_moved else [slot.time]
    return any(move.before in places and slot.due <= move.at < move.after for move in moves)


def done_ahead(job, diary):
    """Returns the new times of the slots that had run before they were moved."""
    has_run = [each.slot for each in job.tries if each.stands_for_slot]
    moves = [move for move in across_edits(job, diary) if move.after > move.at]
    return [move.after for move in moves if any(abs(slot - move.before) < 1 for slot in has_run)]


def cancelled_ahead(job, diary):
    """Returns the new times of the slots that a cancel may have ended, before any attempt and before they moved."""
    moves = [move for move in across_edits(job, diary) if move.after > move.at]
    return [move.after for move in moves if job.typed("cancel", move.before, move.at)]


def run_twice(job, diary):
    for time in done_ahead(job, diary):
        if any(each.kind == "slot" and abs(each.slot - time) < 1 for each in job.tries):
            yield "a moved slot ran twice", f"{job} at {clock(time)}"
