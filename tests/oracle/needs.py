"""When a job's `needs` were met. A run that they hold shows nothing, so there is a time of maybe and one of surely."""

from functools import partial, reduce
from math import inf
from operator import and_, or_

from tests.oracle import slots, telling
from tests.oracle.spans import Spans
from tests.oracle.waits import ASKED_EVERY_SECONDS

_ALWAYS = Spans([(-inf, inf)])
_SURE_EXCUSES = ("a pause", "a window", "only_if")


def find(jobs, diary):
    """Fills each job's `needs_maybe_met` and `needs_surely_met`."""
    needed = {other for job in jobs for other in _needed(job, jobs, -inf, inf)}
    surely = {job: _surely_done(job, jobs) for job in needed}
    for job in jobs:
        job.needs_maybe_met = _of_all(job, jobs, partial(_maybe_done, jobs=jobs, asker=job))
        job.needs_surely_met = _of_all(job, jobs, surely.get) - _files_in_doubt(job, jobs)


def may_hold(job, jobs):
    """Returns when a slot of the job may be waiting for its needs, if its turn came by the start of that stretch."""
    chains = [each for other in _needed(job, jobs, -inf, inf) for each in jobs.ever_above(other)]
    chains += [each for each in jobs.ever_above(job)[1:] if _file_in_doubt(each)]
    if not chains:
        return Spans()
    busy = reduce(or_, map(may_be_at_work, chains), slots.at_work(job) | job.paused | ~jobs.diary.any_up())
    busy |= jobs.in_windows(job, "skip_during") | Spans((slot.due, slot.due + 1) for slot in job.slots)
    busy |= Spans((end, end + 1) for _, end in job.needs_surely_met)
    longest = max(job.values("wait_seconds", -inf))
    return (busy.lengthened(longest + ASKED_EVERY_SECONDS) - job.needs_surely_met).lengthened(ASKED_EVERY_SECONDS)


def has_own_files(this, jobs):
    """Each needed job has a file for this very slot, which its later slots do not touch, ran late, or may be done."""
    job, began = this.job, this.last.began
    for needed in jobs.needed(job, job.known_at(began)):
        is_dated = any("${slot" in str(each) for each in needed.values("expect_file", -inf))
        has_the_file = is_dated and any(abs(each.slot - this.slot) < 1 for each in _successes(needed))
        has_the_file |= any(_only_ran_late(each, this.slot, began, jobs) for each in _successes(needed))
        if not (has_the_file or _maybe_done(needed, jobs, job).touches(this.began - 1, began)):
            return False
    return True


def _only_ran_late(success, time, now, jobs):
    """It was for the newest slot at that time, and the later ones came while its chain was at work, and had no run."""
    head = jobs.ever_above(success.job)[-1]
    later = [slot for slot in head.slots if slot.time > success.slot + 1 and slot.due <= now and not slot.by_hand]
    is_passed_over = all(slot.time > time + 1 and slot.started > now for slot in later)
    was_busy = any("overlap" in (slot.excuse or "") for slot in later[-1:])
    return success.last.ended <= now and is_passed_over and was_busy


def left_behind_a_late_run(job, jobs, diary):
    """Yields a step's slots that had no run, although only `overlap` had skipped later slots of what it needs."""
    others = _needed(job, jobs, -inf, inf)
    if not others or len(jobs.documents) > 1 or not diary.all_up().covers(diary.began + 1, diary.ended - 1):
        return
    settings = job.known_at(diary.ended)
    is_held = settings["only_if"] or settings["skip_during"] or settings["lock"] or diary.leaps.touches(-inf, inf)
    is_plain = not job.paused.touches(-inf, inf) and not any(
        each.commands or each.known_at(diary.ended)["expect_file"] for each in jobs
    )
    for slot in job.slots if is_plain and not is_held else ():
        if not slot.parent or slot.tries or slot.excuse or slot.due > diary.ended - 2 * ASKED_EVERY_SECONDS:
            continue
        then = slot.due + ASKED_EVERY_SECONDS
        found = [[each for each in _successes(one) if each.surely_succeeded] for one in others]
        if all(any(_only_ran_late(each, slot.time, then, jobs) for each in successes) for successes in found):
            yield "a step was left behind a needed job that only ran late", str(slot)


def behind_a_failed_slot(job, jobs):
    """Jobs with one schedule work on each slot together, so a later success does not meet the need."""
    if len(jobs.documents) > 1 or any(each.forced for other in jobs for each in other.commands):
        return
    for this in (each for each in job.tries if each.stands_for_slot and not each.only_finishes):
        for needed in jobs.needed(job, job.known_at(this.began)):
            ours, theirs = (jobs.ever_above(each)[-1].known_at(this.began)["schedule"] for each in (job, needed))
            tries = [each for each in needed.tries if each.stands_for_slot and abs(each.slot - this.slot) < 1]
            earlier = [each for each in tries if each.began < this.began]
            if ours == theirs and earlier and not any(each.succeeded for each in earlier):
                yield "a step ran behind a needed job that had failed in its slot", f"{job} behind {needed}"


def may_be_accounted_for(slot, jobs, until):
    """A need was unmet because that job's slot was excused, or the slot's channels had heard of its incident."""
    job, since = slot.job, slot.since
    above = [each for each in jobs.ever_above(job)[1:] if _file_in_doubt(each).touches(since, until)]
    if any(each.counts and each.slot > slot.time + 1 and each.began <= until for one in above for each in one.tries):
        return True  # it ends as the later slot does, which has replaced its file
    for needed in _needed(job, jobs, since, until):
        if _surely_done(needed, jobs).covers(since, until):
            continue
        for other in jobs.ever_above(needed):
            newest = [each for each in other.slots if each.due <= since][-2:]
            newest += [each for each in other.slots if since < each.due <= until]
            if any(each.excuse or any(one.cancelled for one in each.tries) for each in newest):
                return True
            if not other.enabled().covers(newest[0].due if newest else since, until) or other.paused.touches(
                since, until
            ):
                return True
            if _shares_channels(job, other, since, until, any) and _may_be_in_trouble(other, jobs, since, until):
                return True
    return False


def is_surely_accounted_for(slot, jobs):
    job, since = slot.job, slot.due
    until = since + max(job.values("wait_seconds", since - 1)) + ASKED_EVERY_SECONDS
    has_its_turn = jobs.diary.all_up() - job.paused - slots.at_work(job) - jobs.in_windows(job, "skip_during")
    if job.needs_maybe_met.touches(since, until) or not has_its_turn.covers(since - 1, until):
        return False
    if len(job.between(since - 1, until)) > 1 or not job.enabled().covers(since, until) or slot.by_hand:
        return False
    for needed in _needed(job, jobs, since, until):
        accounted = _excused(needed)
        if _shares_channels(job, needed, since, until, all):
            accounted |= _surely_in_trouble(needed)
        accounted &= needed.enabled() - may_be_at_work(needed)
        is_plain = jobs.ever_above(needed) == [needed] and not jobs.diary.ahead
        if not (is_plain and accounted.covers(since, until)):
            return False
    return True


def _needed(job, jobs, since, until):
    return list(dict.fromkeys(other for settings in job.between(since, until) for other in jobs.needed(job, settings)))


def _files_in_doubt(job, jobs):
    sources = jobs.ever_sources(job)
    return reduce(or_, (_file_in_doubt(each) | _old_files_in_doubt(each) for each in sources), Spans())


def _old_files_in_doubt(job):
    """With a file for each slot, from the first slot or attempt that has not left a whole one."""
    if not any("${slot" in str(each) for each in job.values("expect_file", -inf)):
        return Spans()
    times = [slot.due for slot in job.slots if not any(each.surely_succeeded for each in slot.tries)]
    times += [each.began for each in job.tries if not each.surely_succeeded or each.chosen]
    return Spans([(min(times, default=inf), inf)])


def _file_in_doubt(job):
    """From each attempt that may not leave the slot's file whole, until the next sure success for a slot.

    While any attempt is writing, its file is not whole either.
    """
    if not any(job.values("expect_file", -inf)):
        return Spans()
    whole = [each for each in _successes(job) if each.surely_succeeded]
    doubtful = [each for each in job.tries if not (each in whole and each.surely_counts and len(each.processes) == 1)]
    return Spans((each.asked, each.known) for each in whole) | Spans(
        (each.asked, min((one.known for one in whole if one.began >= each.began), default=inf)) for each in doubtful
    )


def _of_all(job, jobs, spans_of):
    found = Spans()
    for since, until, _ in job.periods():
        met = reduce(and_, map(spans_of, jobs.needed(job, job.known_at(since))), _ALWAYS)
        found |= met & Spans([(since, until)])
    return found


def _successes(job):
    return [each for each in job.tries if each.stands_for_slot and each.succeeded]


def _maybe_done(job, jobs, asker):
    """From each success until a later slot is due. A child's slots are due when those at the head of its chain are.

    With `catch_up: all` a slot's turn comes only when the chain has ended, so a step of it cannot wait for that slot.
    """
    due = [
        slot
        for head in jobs.ever_above(job)
        for slot in head.slots
        if not (slot.parent or slot.by_hand) and _heads_the_chain(slot, job, jobs)
    ]

    def comes_due(slot):
        is_in_backlog = slot.job in jobs.ever_above(asker)[1:] and "all" in slot.job.values("catch_up", slot.due)
        return slot.turn if is_in_backlog and slot.turn > slot.due + 1 else slot.due

    return Spans(
        (each.last.ended, min((comes_due(slot) for slot in due if slot.time > each.slot + 1), default=inf))
        for each in _successes(job)
    )


def _heads_the_chain(slot, job, jobs):
    """The chain must have stayed as it was, since an edit leaves open whose slot that is."""
    chain = [job, *jobs.above(job, slot.due)]
    is_steady = all(len({jobs.parent(each) for each in one.between(slot.due)}) == 1 for one in chain)
    is_steady &= all(one.enabled().covers(slot.due, jobs.diary.ended) for one in chain)
    return chain[-1] is slot.job and is_steady and not jobs.diary.ahead and not slot.job.known_at(slot.due)["ping_key"]


def _surely_done(job, jobs):
    chain, found = jobs.ever_above(job), []
    for each in _successes(job):
        if not each.surely_succeeded or any(one.known_at(each.known)["ping_key"] for one in chain):
            continue
        ends = [slot.due - 1 for one in chain for slot in one.slots if slot.time > each.slot + 1]
        ends += [command.at for one in chain for command in one.commands if command.at >= each.asked and command.starts]
        ends += [since for one in chain for since, _ in one.definitions if since > each.slot]
        ends += [jobs.diary.corrected] * (jobs.diary.corrected > each.slot)
        found.append((each.known, min(ends, default=inf)))
    busy = Spans((each.asked, each.over) for one in chain for each in one.tries)
    return Spans(found) & job.enabled() - busy - reduce(or_, (slots.in_any_line(one) for one in chain))


def may_be_at_work(job):
    busy = Spans((each.asked, each.over + 1) for each in job.tries) | slots.in_any_line(job)
    busy |= Spans((wait.began, wait.ended + 1) for wait in job.waits)
    if "all" in job.values("catch_up", -inf) or job.typed("rerun"):
        busy |= Spans((slot.due, slot.started) for slot in job.slots if not slot.excuse)
    return busy


def _excused(job):
    ends = [slot.due for slot in job.slots[1:]]
    return Spans(
        (slot.due, end)
        for slot, end in zip(job.slots, [*ends, inf], strict=False)
        if slot.excuse in _SURE_EXCUSES and not slot.tries and slot.taken == slot.due
    ) - Spans((command.at, inf) for command in job.commands if command.starts)


def _shares_channels(job, other, since, until, quantifier):
    ours, theirs = job.values("notify", since, until), other.values("notify", -inf, until)
    return quantifier(set(mine) <= set(each) for mine in ours for each in theirs)


def _may_be_in_trouble(job, jobs, since, until):
    """An alert that waits for the end of quiet hours is on its way."""
    is_held = jobs.in_windows(job, "quiet_during").touches(since, until + telling.SLACK_SECONDS)
    openings = [each for each in job.messages if each.incident and each.raised <= until]
    return is_held or any(telling.end_of(each.incident, job) >= since for each in openings)


def _surely_in_trouble(job):
    found = []
    for opening in (each for each in job.messages if each.id == each.incident):
        ends = [each.last.ended for each in job.tries if each.succeeded and each.known >= opening.raised]
        found.append((opening.raised + 1, min([*ends, telling.end_of(opening.incident, job)])))
    return Spans(found)
