"""A slot that waits for its needs starts once they are met, or a job with frequent slots would lose some."""

from itertools import pairwise
from math import inf

from tests.oracle import slots
from tests.oracle.diary import clock
from tests.oracle.spans import Spans

_HOLDS = ("after", "only_if", "skip_during", "expect_file")
_SLACK_SECONDS = 3
_RECOVERY_SECONDS = 10  # after its database is back


def check(jobs, diary):
    yield from _waits_end_in_time(jobs, diary)
    for job in jobs:
        yield from _backlogs_keep_their_slots(job, jobs)


def _backlogs_keep_their_slots(job, jobs):
    """While the needed jobs catch up too, and do so without a failure."""
    needed = jobs.needed(job, job.known_at(inf))
    for slot, following in pairwise(job.slots):
        since, until = slot.taken, following.started
        if not (needed and slot.started == inf and following.due < since == following.taken and until < inf):
            continue
        is_steady = all(len(each.definitions) == 1 and not each.commands for each in (job, *needed))
        is_steady &= jobs.diary.all_up().covers(since, until) and not any(since < one.due <= until for one in job.slots)
        is_plain = not any(each.known_at(inf)[key] for each in (job, *needed) for key in _HOLDS)
        tries = [[one for one in each.tries if one.known >= since and one.began <= until] for each in needed]
        went_well = all(
            each and each[0].began < since + 1 and all(one.surely_succeeded for one in each) for each in tries
        )
        if is_steady and is_plain and went_well:
            yield "a backlog lost a slot to a needed job's catching up", str(slot)


def _waits_end_in_time(jobs, diary):
    busy = Spans((each.asked, each.over) for job in jobs for each in job.tries)
    idle = diary.all_up() - busy - diary.behind
    for job in jobs:
        is_free = (idle & job.needs_surely_met) - job.paused - jobs.in_windows(job, "skip_during")
        for met, _ in job.needs_surely_met:
            by = met + diary.news_seconds + _SLACK_SECONDS
            is_steady = diary.all_up().covers(met - _RECOVERY_SECONDS, by) and is_free.covers(met + 1, by)
            if not is_steady or len(job.between(met - 1, by)) > 1:
                continue
            waiting = [slot for slot in job.slots if slots.in_line(slot).covers(met - 1, met)]
            if waiting and all(
                by < slot.turn < inf and not any(each.command for each in slot.tries) for slot in waiting
            ):
                yield "a slot slept on after its needs were met", f"{waiting[0]}, at {clock(met)}"
