"""Every slot that came due, and what excuses it. Only a choice of the operator's does."""

from dataclasses import dataclass, field
from math import inf

from tests.oracle import moves, times
from tests.oracle.diary import ELSEWHERE, WRAPPED, clock
from tests.oracle.spans import Spans
from tests.oracle.tries import same
from tests.oracle.waits import ASKED_EVERY_SECONDS

_ALWAYS_ON_TIME_SECONDS = 60
_PERHAPS_ONLY_IF = "only_if, unless its wait was cut short"
_PERHAPS_MOVED = "an edit that brought it ahead again, unless that came too late"


@dataclass(eq=False)
class Slot:
    """A step that is held back has none: it ends as its parent's slot did."""

    job: object
    time: float
    due: float  # for a step, when its parent succeeded
    taken: float  # when a daemon could put it in line, or never if it was too old by then
    parent: object = None  # the try that it follows
    by_hand: bool = False
    was_moved: bool = False  # into the past, so that it is lost at the time of that edit
    tries: list = field(default_factory=list)
    waits: list = field(default_factory=list)  # before a first attempt
    refused: float = inf  # when its condition's "not now" was surely final
    made_way: float = inf  # when the next slot surely ended its wait
    excuse: str | None = None

    def __str__(self):
        return f"the slot {clock(self.time)} of {self.job}"

    @property
    def started(self):
        """By itself, or by `retry`."""
        return min((each.began for each in self.tries if each.counts and each.began >= self.since), default=inf)

    @property
    def turn(self):
        """When it started, or its condition was first asked."""
        return min([self.started, *(each.began for each in self.waits)])

    def excuse_at(self, time):
        """A condition excuses nothing before it is asked."""
        is_the_conditions = self.excuse in ("only_if", _PERHAPS_ONLY_IF)
        return None if is_the_conditions and time < self.turn else self.excuse

    @property
    def put_off(self):
        """Until when its condition has said "not now"."""
        heard = [each.heard for wait in self.waits for each in wait.refusals if each.heard < self.started]
        return max(heard, default=-inf) + ASKED_EVERY_SECONDS

    @property
    def since(self):
        return self.parent.last.ended if self.parent else self.due - 1


def find(jobs, diary):
    """Fills each job's `slots`, in the order in which they came due."""
    for job in jobs:
        job.slots = [
            *_calls(job, diary),
            *_started_by_hand(job, jobs, diary),
            *_scheduled(job, jobs, diary),
            *_handed_on(job, jobs),
            *(Slot(job, time, at, inf, was_moved=True) for time, at in moves.lost(job, jobs)),
        ]
        job.slots.sort(key=lambda slot: slot.due)
        for slot in job.slots:
            slot.tries = [each for each in job.tries if abs(each.slot - slot.time) < 1 and each.stands_for_slot]
            _add_waits(slot, jobs)
        for slot in job.slots:
            slot.excuse = _excuse(slot, jobs, diary)


def _add_waits(slot, jobs):
    job = slot.job
    slot.waits = [each for each in job.waits if abs(each.slot - slot.time) < 1 and each.attempt == 1]
    slot.waits = [each for each in slot.waits if each.began >= slot.since]
    if not slot.waits or slot.taken == inf:
        return
    first, chain = slot.waits[0], jobs.ever_above(job)
    by_hand = [each for one in chain for each in one.commands if each.verb in ("retry", "rerun")]
    if first.says_no and not any(slot.time - 1 <= each.at <= first.began for each in by_hand):
        slot.refused = first.given_up
        if job.names == [WRAPPED]:
            return  # no call ends another's wait
        following = [other.taken for other in job.slots if other.due > first.refusals[0].heard and not other.by_hand]
        slot.made_way = min((time for time in following if time not in job.paused), default=inf)


def in_any_line(job):
    return Spans(stretch for slot in job.slots for stretch in in_line(slot))


def in_line(slot):
    """The time in which the slot may have been waiting for its first attempt."""
    job = slot.job
    if slot.taken == inf or slot.excuse in ("a pause", "a window", "enabled: false") or job.names == [WRAPPED]:
        return Spans()
    ends = [slot.started, slot.refused, slot.made_way, (~job.enabled()).after(slot.taken)]
    if slot.started == inf:
        ends += [each.at for each in job.typed("cancel", slot.taken)]
        ends += [other.started for other in job.slots if other.due > slot.due]
    return Spans([(slot.taken, min(ends))])


def at_work(job):
    """With a run that is watched over, and so not with one by hand or a rerun."""
    return Spans((each.asked, each.over + 1) for each in job.tries if each.counts)


def _costs_slots(job):
    """Only a run that does the job's work can stand in for a slot. Behind any other, the slot waits."""
    return Spans((each.asked, each.over + 1) for each in job.tries if each.counts and not each.only_finishes)


def _calls(job, diary):
    if job.names == [WRAPPED]:
        for call in diary.calls:
            yield Slot(job, diary.true_time(call.wall), call.at, call.at)


def _started_by_hand(job, jobs, diary):
    for command in job.typed("start"):
        if not jobs.other_values(job, command):
            yield Slot(job, diary.true_time(command.wall), command.at, command.at, by_hand=True)


def _scheduled(job, jobs, diary):
    up = diary.any_up()
    for since, until, settings in job.periods():
        if not settings or not settings["enabled"]:
            continue
        until, corrected, ahead = min(until, diary.ended), diary.corrected, diary.ahead
        by_a_wrong_clock = times.slots_of(settings, since + ahead, max(min(until, corrected), since) + ahead)
        found = [each - ahead for each in by_a_wrong_clock]
        found += times.slots_of(settings, min(max(since, corrected), until), until)
        for time in found:
            back = up.after(time)
            oldest = back - max(settings["catch_up_seconds"], _ALWAYS_ON_TIME_SECONDS)
            is_newest = not any(time < other <= back and other not in _closed(settings, jobs) for other in found)
            catches_up = time >= oldest and (is_newest or settings["catch_up"] == "all")
            yield Slot(job, time, time, back if catches_up else inf)


def _closed(settings, jobs):
    return jobs.windows(settings["skip_during"])


def _handed_on(job, jobs):
    """An attempt ends under the definition that it began with, so its parent is the one of that time."""
    for parent in jobs:
        for each in parent.tries:
            follows = jobs.parent(job.at(each.last.began)) is parent
            if not (follows and each.surely_counts and each.succeeded and each.known < inf):
                continue
            if each.last.node == ELSEWHERE and not _was_awaited(each, jobs):
                continue
            if each.surely_succeeded or any(same(own.slot, each.slot) for own in job.tries):
                yield Slot(job, each.slot, each.known, each.known, each)


def _was_awaited(ping, jobs):
    """A ping that no slot asked for starts no step."""
    job, asked = ping.job, ping.job.enabled() - ping.job.paused
    return asked.covers(ping.slot, ping.known) and ping.slot not in jobs.in_windows(job, "skip_during")


def _window(slot, jobs, diary):
    """A window that came after the slot excuses nothing. No daemon knows when in a downtime the config was edited."""
    up = diary.any_up() if diary.nodes else ~Spans()
    left = max((min(until, slot.due) for since, until in up if since <= slot.due), default=slot.due)
    covered = [slot.due in _closed(slot.job.known_at(at), jobs) for at in (left, slot.due, up.after(slot.due))]
    if all(covered):
        return "a window"
    return "an edited window" if any(covered[:2]) else None


def _is_held_back(slot, jobs):
    """While it waited, an earlier job began the slot again. It then ends as that try does."""
    again = [each for job in jobs.above(slot.job, slot.due) for each in job.tries if same(each.slot, slot.time)]
    return any(slot.since < each.began < slot.started for each in again)


def _excuse(slot, jobs, diary):
    job = slot.job
    settings = job.known_at(slot.due)
    if slot.was_moved:
        return _PERHAPS_MOVED if moves.comes_again(slot, diary) else None
    if job.paused.touches(slot.since + (not slot.parent), slot.due):
        return "a pause"
    if not (slot.parent or slot.by_hand) and (window := _window(slot, jobs, diary)):
        return window
    if not (slot.parent or slot.by_hand) and slot.time in moves.done_ahead(job, diary):
        return "a window"  # it had its run before it was moved here
    if not (slot.parent or slot.by_hand or slot.tries) and slot.time in moves.cancelled_ahead(job, diary):
        return "a window"
    if slot.parent and _is_held_back(slot, jobs):
        return "an earlier job"
    if slot.parent and not job.enabled().covers(slot.since, slot.due):
        return "enabled: false"
    if slot.refused < inf:
        return "only_if"
    if slot.waits and slot.waits[0].says_no:
        return _PERHAPS_ONLY_IF
    if slot.started == slot.taken == inf and moves.comes_again(slot, diary):
        return _PERHAPS_MOVED
    if slot.started < inf or slot.taken == inf:
        return None
    following = next((other for other in job.slots if other.due > slot.due), None)
    held = job.paused & in_line(slot)
    if any(other.due > slot.due and other.due in held for other in job.slots):
        return "a pause"  # it held the slot until another one came
    if settings["ping_key"]:
        return None

    waiting = in_line(slot)
    if any(each.at in waiting.lengthened(1) for each in job.typed("cancel")):
        return "a cancel"
    if job.names == [WRAPPED] or "skip" in job.values("overlap", slot.due, slot.taken):
        ahead = [other for other in job.slots if other.due < slot.due and other.excuse != "overlap"]
        if _costs_slots(job).touches(slot.since, slot.taken) or any(slot.taken in in_line(other) for other in ahead):
            return "overlap"
    if following and slot.parent and following.due in jobs.in_windows(job, "skip_during") & in_line(slot):
        return "overlap"  # a window held it until the next one took its place
    in_front = [each for each in job.tries if each.counts and (each.command or each.slot < slot.time)]
    if following and any(each.asked < following.since <= each.over + 1 for each in in_front):
        return "overlap"
    return None
