"""Each message has a cause, and is sent once, in its turn and outside quiet hours."""

from collections import defaultdict
from itertools import pairwise
from math import inf

from tests.oracle import ages, needs, telling, tries
from tests.oracle.diary import WRAPPED, clock
from tests.oracle.spans import Spans
from tests.oracle.telling import ENDINGS, SLACK_SECONDS
from tests.oracle.times import listed
from tests.oracle.waits import ASKED_EVERY_SECONDS

_OPERATORS_EXCUSES = ("a window", "enabled: false", "only_if")


def check(jobs, diary):
    yield from _nothing_is_repeated(diary)
    for job in jobs:
        once = {each.id: each for each in reversed(job.messages)}
        alerts = sorted(once.values(), key=lambda each: each.raised)
        for alert in alerts:
            if alert.event in _CAUSES and not _CAUSES[alert.event](alert, job, jobs):
                yield f"{alert.event} with no cause", f"{job} at {clock(alert.raised)}"
        yield from _one_incident_at_a_time(job, alerts)
        yield from _stories_keep_their_order(job)
        yield from _quiet_hours_are_kept(job, jobs)
        yield from _what_is_over_pages_nobody(job, jobs)
        yield from _losses_are_told_once(job, jobs, diary)
        yield from _lasting_losses_are_an_incident(job, diary)


def _nothing_is_repeated(diary):
    """But for a process that died just as a channel took the message."""
    first = {}
    for message in diary.messages:
        earlier = first.setdefault((message.id, message.channel), message)
        if earlier is not message and not any(abs(cut - earlier.at) < 6 for cut in diary.cuts):
            yield "a message came twice", f"{message.channel} at {clock(message.at)}"


def _has_failed(alert, job, jobs):
    if not alert.incident and _has_failed_without_counting(alert, job):
        return True
    successes = [
        each for each in job.tries if each.surely_counts and each.surely_succeeded and each.known < alert.raised - 1
    ]
    since = max((each.last.ended for each in successes), default=-inf)
    failures = [each for each in job.tries if each.counts and not each.surely_succeeded and each.over >= since]
    failures = [each for each in failures if each.began <= alert.raised + 1 and not _was_only_cancelled(each)]
    was_open = any(each.incident == alert.incident and each.raised < alert.raised for each in job.messages)
    was_open |= alert.id != alert.incident
    is_last = all(str(each).startswith("@at") for each in listed(job.known_at(alert.raised)["schedule"]) or [""])
    return len(failures) >= (
        1 if was_open or is_last else min(job.values("notify_after_failures", -inf, alert.raised + 1))
    )


def _was_only_cancelled(this):
    process = this.last
    is_clean = [each.outcome for each in process.cleanups[-1:]] == ["success"] and not process.unwatched
    return process.outcome == "cancelled" and (
        is_clean or not any(this.job.values("finally", process.began - 1, this.known))
    )


def _has_failed_without_counting(alert, job):
    """A run with other values has, or a clean-up that had to wait for its node."""
    chosen = [each for each in job.tries if each.chosen and each.kind != "run" and not each.surely_succeeded]
    late = [one for each in job.tries for process in each.processes for one in process.late_cleanups]
    late += [each.cleanups[-1] for one in job.tries for each in one.processes if each.unwatched and each.cleanups]
    has_left_a_mess = any(each.outcome != "success" and each.ended <= alert.raised + 1 for each in late)
    return has_left_a_mess or any(each.began <= alert.raised + 1 <= each.over + SLACK_SECONDS for each in chosen)


def _is_only_waiting(slot, jobs, recently, now):
    """For its condition or its needs, or it was skipped for a need that is accounted for."""
    job = slot.job
    if not jobs.diary.all_up().covers(recently - ASKED_EVERY_SECONDS, now) or len(job.between(slot.due - 1, now)) > 1:
        return False
    heard = [each.heard for wait in slot.waits[:1] for each in wait.refusals if slot.made_way < inf]
    if any(recently - ASKED_EVERY_SECONDS < time < recently for time in heard) or slot.made_way < recently:
        return True
    starts_later = now < slot.started < inf and not any(each.command for each in slot.tries)
    if starts_later and not job.needs_maybe_met.touches(slot.due, now):
        return True
    return needs.is_surely_accounted_for(slot, jobs)


def _is_overdue(alert, job, jobs):
    now, grace = alert.raised + 2, min(job.values("grace_seconds", -inf, alert.raised + 1))
    recently = alert.raised - SLACK_SECONDS
    if ages.may_be_too_old(job, jobs, now, recently) or _has_only_lost_its_parents_slot(job, jobs, recently, now):
        return True
    for slot in job.slots:
        if slot.excuse_at(recently) in _OPERATORS_EXCUSES or slot.due in job.paused or slot.started < recently:
            continue
        has_moved_on = any(
            slot.due < each.began < recently and each.slot > slot.time and not each.command for each in job.tries
        )
        has_moved_on &= slot.time > jobs.diary.corrected  # or it goes by the time at which it ended
        since = slot.since if slot.started < inf else min(slot.since, slot.time)
        if since + grace <= now and not has_moved_on and not _is_only_waiting(slot, jobs, recently, now):
            return True
    allowed = min(each or grace for each in job.values("warn_after_seconds", -inf, now))
    for each in job.tries:
        if each.counts and each.over >= recently:
            asked = min(jobs.diary.true_time(process.wall) for process in each.processes)
            if (~_slept_through(each, jobs.diary)).after(min(asked, each.asked), min(allowed, grace)) <= now:
                return True
    waiting = [*job.typed("retry", until=now - grace), *job.typed("start", until=now - grace)]
    # The slot of a `retry` that an unmet need skips is owed, and its grace may be over long since.
    waiting += [each for each in job.typed("retry", until=now) if not job.needs_surely_met.covers(each.at, now)]
    return any(not any(each.command is command and each.began < recently for each in job.tries) for command in waiting)


def _has_only_lost_its_parents_slot(job, jobs, recently, now):
    edited = max(at for at, _ in job.definitions if at <= now)
    has_moved_on = any(edited < each.began < recently and each.surely_counts for each in job.tries)
    return bool(_times_it_left_a_parent(job, jobs, now)) and not has_moved_on


def _slept_through(this, diary):
    """That is no run time, if the daemon was there to see it."""
    attended = Spans((each.began, min(each.ended, each.orphaned)) for each in this.processes if each.job != WRAPPED)
    return Spans(leap for leap in diary.leaps if attended.covers(*leap))


def _has_recovered(alert, job, jobs):
    since = min(each.raised for each in job.messages if each.incident == alert.incident)
    if alert.id == min(job.messages, key=lambda each: (each.incident != alert.incident, each.raised)).id:
        since = -inf  # its opening went to a channel that never took it
    mended = job.typed("retry", since, alert.raised + 1)
    successes = [each for each in job.tries if each.succeeded and (each.counts or mended)]
    successes = [each for each in successes if not _has_lost_a_later_slot(job, each, alert)]
    return any(each.last.ended <= alert.raised + 1 and (mended or each.known >= since - 1) for each in successes)


def _has_lost_a_later_slot(job, success, alert):
    """The incident is about such a slot, and nothing has been tried since, so this success does not mend it."""
    told = [each for each in job.messages if each.incident == alert.incident and each.event in ("overdue", "failed")]
    is_about_a_slot = told and all("was not done" in each.title or "were not done" in each.title for each in told)
    if not is_about_a_slot or len(job.definitions) > 1 or any(each.slot > success.slot for each in job.tries):
        return False
    return any(success.slot + 1 < slot.time < told[0].raised and not slot.excuse for slot in job.slots)


def _is_dropped_or_stands_by(alert, job, jobs):
    recently = alert.raised - 2 * SLACK_SECONDS
    has_said_no = any(recently <= each.heard <= alert.raised + 1 for wait in job.waits for each in wait.refusals)
    stands_by = has_said_no and 0 in job.values("max_age_seconds", recently, alert.raised + 1)
    return stands_by or not job.enabled().covers(recently, alert.raised + 1)


def _is_wanted_again(alert, job, jobs):
    """Nobody has acknowledged it, and a reminder has waited for its time."""
    earlier = [each for each in job.messages if each.incident == alert.incident and each.raised < alert.raised]
    if earlier and job.typed("ack", min(each.raised for each in earlier), alert.raised - 1):
        return False
    settings = job.between(-inf, alert.raised + 1)
    if alert.event == "escalated" or any(each["remind_every_failures"] for each in settings):
        return alert.event != "escalated" or any(each["escalate"] for each in settings)
    last = max((each.raised for each in earlier if each.event == "reminder" or each.id == each.incident), default=-inf)
    return any(0 < each["remind_after_seconds"] <= alert.raised - last + 1 for each in settings)


def _rerun_has_failed(alert, job, jobs):
    reruns = [each for other in jobs for each in other.tries if not (each.surely_counts or each.surely_succeeded)]
    asked = job.typed("rerun", until=alert.raised)
    steps = [other for other in jobs if job in jobs.ever_above(other)]
    lacks_a_need = asked and not all(each.needs_surely_met.covers(asked[-1].at, alert.raised) for each in steps)
    needed = [one for each in steps if (now := each.at(alert.raised)) for one in jobs.needed(each, now)]
    failures = [each for one in needed for each in one.tries if each.began <= alert.raised and not each.succeeded]
    has_failed_then = asked and any(tries.lists(asked[-1], each, jobs) for each in failures)
    return bool(asked and (reruns or lacks_a_need or has_failed_then))


_CAUSES = {
    "failed": _has_failed,
    "overdue": _is_overdue,
    "recovered": _has_recovered,
    "closed": _is_dropped_or_stands_by,
    "reminder": _is_wanted_again,
    "escalated": _is_wanted_again,
    "rerun_failed": _rerun_has_failed,
    "output": lambda alert, job, jobs: any(job.values("notify_on_output", -inf, alert.raised + 1)),
}


def _one_incident_at_a_time(job, alerts):
    openings = [each for each in alerts if each.id == each.incident]
    for first, second in pairwise(openings):
        has_succeeded = any(
            each.succeeded and first.raised - 1 <= each.known <= second.raised + 1 for each in job.tries
        )
        was_closed = not job.enabled().covers(first.raised, second.raised)
        if not (has_succeeded or was_closed or telling.end_of(first.incident, job) <= second.raised):
            yield "one outage was two incidents", f"{job} at {clock(second.raised)}"


def _stories_keep_their_order(job):
    stories = defaultdict(dict)
    for message in job.messages:
        if message.incident:
            stories[message.incident, message.channel].setdefault(message.id, message.event)
    for (_, channel), story in stories.items():
        events = list(story.values())
        told_twice = events.count("failed") > 1 or "overdue" in events[1:]
        if told_twice or any(event in ENDINGS for event in events[:-1]):
            yield "a story is out of order", f"{job} on {channel}: {', '.join(events)}"


def _quiet_hours_are_kept(job, jobs):
    for message in job.messages:
        channel = jobs.documents[0][1]["channels"][message.channel]
        # An attempt ends under the definition that it began with.
        since = min(
            [message.raised, *(each.began for each in job.tries if each.began <= message.raised <= each.over + 1)]
        )
        own = [listed(each) for each in job.values("quiet_during", since - 1, message.at)]
        quiet = [jobs.on_the_wall(names + listed(channel.get("quiet_during"))) for names in own]
        if not all(each.covers(message.wall - 1, message.wall) for each in quiet):
            continue
        # A call of `wrap` sends what has already waited through one quiet window, since the next may be quiet too.
        # Nor has a job that is gone any further windows.
        raised = message.wall - (message.at - message.raised)
        if (message.at in jobs.diary.any_up() and job.at(message.at)) or all(
            each.covers(raised, message.wall) for each in quiet
        ):
            removed = "" if message.at in job.enabled() else " of a removed job"
            yield f"an alert{removed} came in quiet hours", f"{job} on {message.channel} at {clock(message.at)}"


def _what_is_over_pages_nobody(job, jobs):
    """If only a digest can have kept the page until after the end, and another channel has the news."""
    openings = [each for each in job.messages if each.id == each.incident]
    told_calmly = {each.id for each in openings if not telling.is_pager(each.channel, jobs)}
    for page in openings:
        if page.id in told_calmly and telling.is_pager(page.channel, jobs):
            ended = telling.end_of(page.incident, job)
            chance = telling.sent_by(job, jobs, page.raised, page.channel, may_wait=False)
            if chance < ended < inf and telling.sent_by(job, jobs, ended, page.channel, may_wait=False) < page.at:
                yield "a page came after its incident's end", f"{job} at {clock(page.at)}"


def _losses_are_told_once(job, jobs, diary):
    by_channel = defaultdict(dict)
    for message in diary.messages:
        if message.event == "missed" and telling.names(message, job):
            by_channel[message.channel][message.id] = message
    for messages in by_channel.values():
        for count, message in enumerate(sorted(messages.values(), key=lambda each: each.raised), 1):
            lost = [slot for slot in job.slots if slot.due <= message.raised and _may_be_lost(slot, message.raised)]
            if len(lost) + _times_it_left_a_parent(job, jobs, message.raised) < count:
                yield "missed with no cause", f"{job} at {clock(message.raised)}"


def _times_it_left_a_parent(job, jobs, until):
    """That costs the slot which the chain is at work on, whatever then becomes of it there."""
    edits = ((at, old, new) for (_, old), (at, new) in pairwise(job.definitions) if old and new and at <= until)
    left = [(at, jobs.parent(old)) for at, old, new in edits if jobs.parent(old) not in (None, jobs.parent(new))]
    chains = ((at, each) for at, parent in left for each in jobs.ever_above(parent))
    return len({at for at, each in chains if needs.may_be_at_work(each).touches(at, jobs.diary.any_up().after(at))})


def _lasting_losses_are_an_incident(job, diary):
    """Calm messages have no bound, so a job that keeps losing slots under a steady daemon must not go on with them."""
    times = sorted({each.raised for each in diary.messages if each.event == "missed" and telling.names(each, job)})
    for first, third in zip(times, times[2:], strict=False):
        since, settings = first - SLACK_SECONDS, job.between(first - SLACK_SECONDS, third)
        is_steady = len(settings) == 1 and diary.all_up().covers(since, third) and not diary.leaps.touches(since, third)
        has_run = any(since <= each.over and each.asked <= third for each in job.tries)
        if is_steady and not has_run and not job.paused.touches(since, third):
            yield "one calm message after another", f"{job} at {clock(third)}"


def _may_be_lost(slot, by):
    if slot.excuse in ("a window", "only_if") or slot.due in slot.job.paused:
        return False
    return not any(each.surely_succeeded and each.known < by - SLACK_SECONDS for each in slot.tries)
