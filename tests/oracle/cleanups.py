"""A clean-up follows each attempt that started, once and on its node, and its failure hides no other.

That it comes under the lock, and before any retry or child, follows from the other checks, for which it is a part of
its attempt.
"""

from itertools import pairwise
from math import inf

from tests.oracle.diary import CLEANUP_FAILURE, ELSEWHERE, WRAPPED, clock
from tests.oracle.telling import SLACK_SECONDS
from tests.oracle.tries import same

_CUT_OFF = ("interrupted", "cancelled")
_AT_ONCE_SECONDS = 5


def check(jobs, diary):
    for job in jobs:
        for each in job.tries:
            for process in each.processes:
                if process.node != ELSEWHERE and process.job != WRAPPED:
                    yield from _comes(process, job, diary)
                    yield from _comes_once(process, job)
            yield from _repeats_no_work(each)
            yield from _hides_nothing(each)


def _comes(process, job, diary):
    """With several nodes, the run fails without it if its node is gone."""
    since, up = process.began + process.seconds, diary.up[process.node]
    if process.does != "work" or any(each.outcome != "interrupted" for each in process.cleanups):
        return
    by = up.after(process.ended, SLACK_SECONDS)
    is_kept = all(
        each and each["finally"] for start, end, each in job.periods() if start <= by and end > process.began - 1
    )
    if is_kept and by < diary.ended and (len(diary.nodes) == 1 or up.covers(min(since, process.orphaned), by)):
        yield "an attempt was left without its clean-up", f"{job} at {clock(process.began)}"


def _comes_once(process, job):
    cleanups, what = [*process.cleanups, *process.late_cleanups], f"{job} at {clock(process.began)}"
    if cleanups and process.does == "condition":
        yield "a clean-up followed an attempt that never started", what
    if any(each.node != process.node for each in cleanups):
        yield "a clean-up ran away from its attempt's node", what
    # A late clean-up is put down to the newest attempt with its key, which must be one that lost its node.
    has_kept_its_node = process.outcome == "success" and process.orphaned == inf
    if process.late_cleanups and has_kept_its_node:
        yield "a clean-up came after a later attempt", what
    for first, second in pairwise(cleanups):
        # The other nodes never learn the result of one whose node stays away for longer than its lease.
        went_with_its_node = process.orphaned <= first.ended and second in process.late_cleanups
        if second.began < first.ended or not (first.outcome in _CUT_OFF or first.unwatched or went_with_its_node):
            yield "a clean-up ran twice", what


def _repeats_no_work(new):
    """`retry` repeats only a clean-up that has failed, and on the same node."""
    job, first = new.job, new.processes[0]
    earlier = [each for each in job.tries[: job.tries.index(new)] if same(each.slot, new.slot) and each.stands_for_slot]
    if new.kind != "retry" or not earlier or new.command.answer["attempt"] > 1:
        return
    last, what = earlier[-1].last, f"{job} at {clock(new.began)}"
    is_anew = new.parent and new.parent.last.ended > last.began
    is_needed = last.unwatched or is_anew or _may_have_lost_its_file(last, first, job)
    if first.does == "work" and earlier[-1].did_its_work(last) and not is_needed:
        yield "retry repeated the work for a failed clean-up", what
    if first.does in ("cleanup", "accept") and first.node != last.node:
        yield "retry finished an attempt away from its node", what


def _may_have_lost_its_file(process, retry, job):
    """Another attempt has failed meanwhile, or had other values."""
    return any(job.values("expect_file", process.began)) and any(
        each.chosen or other.unwatched or not each.did_its_work(other)
        for each in job.tries
        for other in each.processes
        if other.does == "work" and other is not process and other.ended > process.ended and other.began < retry.began
    )


def _hides_nothing(this):
    process, job = this.last, this.job
    has_two_failures = (
        process.outcome == "exit_code" and process.cleanups and process.cleanups[-1].outcome == "exit_code"
    )
    if not has_two_failures or process.unwatched or this.cancelled:
        return
    for message in job.messages:
        # One with no incident tells of a clean-up that an earlier run had left, unless this run has its own values.
        is_of_its_kind = message.event == "failed" and bool(message.incident or not this.counts)
        is_about_it = is_of_its_kind and process.ended <= message.raised <= message.at
        if is_about_it and message.at < process.ended + _AT_ONCE_SECONDS and this.known < message.at:
            if f"exit code {process.code}" not in message.title:
                yield "a clean-up hid the first failure", f"{job} at {clock(message.at)}"
            if f"exit code {CLEANUP_FAILURE}" not in message.text:
                yield "an alert left out a failed clean-up", f"{job} at {clock(message.at)}"
