"""When a person has been told, and by when one could have been."""

import re
from math import inf

from tests.oracle import groups
from tests.oracle.diary import WRAPPED
from tests.oracle.spans import Spans
from tests.oracle.times import listed

SLACK_SECONDS = 150  # for the stretched looks of idling.py, and a channel's pace
TROUBLE = ("failed", "overdue", "reminder", "escalated")
ENDINGS = ("recovered", "closed")
_LONGEST_BACKOFF_SECONDS = 300


def names(message, job):
    """At the start of a line, since the reason for one job's loss may name another."""
    return any(re.search(rf"^\W*{name}\b", message.text, re.MULTILINE) for name in job.names)


def is_pager(name, jobs):
    return jobs.documents[0][1]["channels"][name].get("url", "").startswith("pagerduty")


def end_of(incident, job):
    return min(
        (each.raised for each in job.messages if each.incident == incident and each.event in ENDINGS), default=inf
    )


def was_told(job, diary, since, deadline, events=(*TROUBLE, "missed")):
    """By a message raised since then, or by one of an incident that was still open."""
    for message in diary.messages:
        if message.event not in events or message.at > deadline:
            continue
        if message.job not in job.names and (message.job or not names(message, job)):
            continue
        if message.raised >= since - 1:
            return True
        still_open = message.incident and end_of(message.incident, job) >= since - 1
        if still_open and job.enabled().covers(message.raised, since):
            return True
    return False


def deadline(job, jobs, raised, channels=None, *, calm=False):
    """For a message that is due at `raised`. It is never, if no channel was able to take it."""
    found = inf
    if channels is None:
        channels = set.intersection(*(set(listed(each)) for each in job.values("notify", raised - 3600)))
    others = {name for each in job.values("notify", raised - 3600) for name in each if not is_pager(name, jobs)}
    if calm:  # that is no matter for a pager, if the job has any other channel
        channels = channels & others if others else channels
    for name in channels:
        quiet, by = _quiet(job, jobs, raised, name), sent_by(job, jobs, raised, name, may_wait=True)
        came_and_went = any(each.succeeded and raised <= each.known <= by for each in job.tries)
        came_and_went |= not job.enabled().covers(raised, by)
        was_held = quiet.touches(raised - SLACK_SECONDS, by) or (others and groups.longest_wait(job, jobs, name, by))
        if not (is_pager(name, jobs) and came_and_went and was_held):
            found = min(found, by)
    return found


def sent_by(job, jobs, raised, name, *, may_wait):
    """When the channel has had its chance. `may_wait` allows for a digest of the job's group."""
    quiet, down = _quiet(job, jobs, raised, name), jobs.diary.down[name].lengthened(_LONGEST_BACKOFF_SECONDS)
    by = _sent_by(job, jobs.diary, raised, quiet, down)
    gap = groups.longest_wait(job, jobs, name, by) if may_wait and by < inf else 0
    return _sent_by(job, jobs.diary, by + gap, quiet, down) if gap else by


def _quiet(job, jobs, raised, name):
    quiet = jobs.windows(jobs.documents[0][1]["channels"][name].get("quiet_during"))
    for windows in job.values("quiet_during", raised - 3600):
        quiet |= jobs.windows(windows)
    return quiet


def _sent_by(job, diary, raised, quiet, down):
    raised = min(raised, diary.ended)
    by_a_daemon = (diary.any_up() - quiet - down).after(raised, SLACK_SECONDS)
    if job.names != [WRAPPED] or diary.nodes:
        return by_a_daemon
    # With no daemon a call sends it, if the quiet hours have ended at some time since.
    free = (~quiet).after(raised + 1, SLACK_SECONDS * (raised in quiet))
    for call in diary.calls:
        could_send = call.code is not None and call.ended >= free - 1 and not down.touches(call.at, call.ended)
        if could_send and (call.at >= free or not quiet.touches(raised, call.ended)):
            return call.ended + SLACK_SECONDS
    return inf


def working(diary):
    """When something was there to notice that the job is in trouble."""
    return diary.any_up() if diary.nodes else Spans((call.at, call.ended) for call in diary.calls)
