"""A slot that waits for its needs starts once they are met, or a job with frequent slots would lose some."""

from math import inf

from tests.oracle import slots
from tests.oracle.diary import clock
from tests.oracle.spans import Spans

_SLACK_SECONDS = 3
_RECOVERY_SECONDS = 10  # after its database is back


def check(jobs, diary):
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
