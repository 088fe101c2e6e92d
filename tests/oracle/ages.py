"""When a job has gone without a success for too long: by `max_age_seconds`, or by default if it keeps skipping."""

from math import inf

from tests.oracle.diary import WRAPPED

_LEAST_SKIPPING_SECONDS = 86400
_MOST_SKIPPING_SECONDS = 8 * 86400


def surely_too_old(job, jobs):
    """Yields since when the job has had no success, and when that became too long."""
    successes = [each for each in job.tries if each.stands_for_slot and each.succeeded]
    beginnings = [each.known for each in successes]
    if job.names != [WRAPPED]:  # which does not exist before its first call
        beginnings += [jobs.diary.any_up().after(start) for start, _ in job.enabled()]
    for since in beginnings:
        limits = set(job.values("max_age_seconds", since - 1))
        if len(limits) > 1 or limits == {0} or len({str(each) for each in job.values("skip_during", since - 1)}) > 1:
            continue
        limit = limits.pop()
        due = _counted_time(job, jobs).after(since, limit) if limit else _surely_skipping(job, since)
        first_look = jobs.diary.any_up().after(due, 1)  # an alert after a success would not be true
        has_succeeded = any(each.known > since and each.last.ended <= first_look for each in successes)
        is_paused = job.paused.touches(due, first_look)  # in a downtime, so the alert waits
        if due < inf and not (has_succeeded or is_paused) and job.enabled().covers(since, first_look):
            yield since, due


def may_be_too_old(job, jobs, now, recently):
    """Only a success before `recently` is sure to have been known."""
    successes = [each for each in job.tries if each.surely_counts and each.surely_succeeded and each.known < recently]
    since = max((each.last.ended for each in successes), default=job.definitions[0][0])
    if since in jobs.diary.behind:  # the diary's time stands still then, while the success grows older
        since -= sum(seconds for at, seconds in jobs.diary.set_back if 0 <= since - at < 1)
    limits = job.values("max_age_seconds", recently, now)
    is_steady = len({str(each) for each in job.values("skip_during", since, now)}) == 1 and not jobs.diary.ahead
    counted = _counted_time(job, jobs) if is_steady else ~job.paused
    if any(limit and counted.after(since, limit) <= now for limit in limits):
        return True
    skips = [each.ended for each in job.waits if each.refusals]
    skips += [slot.due for slot in job.slots if not job.needs_surely_met.covers(slot.due, min(slot.started, now))]
    skips = sorted(time for time in skips if since - 1 <= time <= now)
    return None in limits and bool(skips) and _skipping_ends(job, skips) <= now


def _counted_time(job, jobs):
    return ~(job.paused | jobs.in_windows(job, "skip_during"))


def _surely_skipping(job, since):
    """An attempt ends a row of skips, whatever becomes of it."""
    until = min((each.began for each in job.tries if each.last.ended > since and each.counts), default=inf)
    skips = [slot.refused for slot in job.slots if since < slot.due and slot.refused < until]
    due = _skipping_ends(job, sorted(skips)) if skips else inf
    return due if due < until else inf


def _skipping_ends(job, skips):
    soonest, latest = (
        (~job.paused).after(skips[0], each) for each in (_LEAST_SKIPPING_SECONDS, _MOST_SKIPPING_SECONDS)
    )
    return min(max(soonest, skips[1] if len(skips) > 1 else inf), latest)
