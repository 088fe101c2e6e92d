"""Whatever was not done, and is not excused, reaches a person."""

import re
from itertools import pairwise
from math import inf

from tests.oracle import ages, needs, slots, telling, templates, times, tries
from tests.oracle.diary import HEARTBEAT_URL, WRAPPED, clock
from tests.oracle.spans import Spans
from tests.oracle.telling import ENDINGS, SLACK_SECONDS
from tests.oracle.times import listed
from tests.oracle.waits import ASKED_EVERY_SECONDS

_UNHEARD_SECONDS = 900
_HOUR = 3600
_PLAIN_WEEKS = ((1_803_859_200, 1_804_464_000), (1_814_400_000, 1_815_004_800))  # of March and July 2027


def check(jobs, diary):
    for job in jobs:
        troubles = (*_owed_slots(job, jobs), *_failures(job), *_slow_attempts(job, jobs), *_old_age(job, jobs))
        troubles += tuple(_steps_left_in_a_downtime(job, jobs))
        for kind, what, since, due, events in troubles:
            has_moved_on = any(since < each.began <= due for each in job.tries) or due not in job.enabled()
            by = telling.deadline(job, jobs, due, calm="missed" in events and has_moved_on)
            if by < diary.ended and not telling.was_told(job, diary, since, by, events):
                yield kind + _circumstances(job, diary, since, due), f"{what}: nobody was told by {clock(by)}"
        yield from _needs_are_named(job, jobs)
        yield from _failed_reruns_are_told(job, jobs)
        yield from _skipped_reruns_are_told(job, jobs)
        yield from _incidents_end(job, jobs)
        yield from _incidents_are_escalated(job, jobs)
        yield from _configs_leave_a_way(job, jobs)
        yield from _heartbeat_stops_without_channels(job, jobs)
    yield from _watchers_are_watched(jobs, diary)


def _circumstances(job, diary, since, until):
    """So that a summary of many histories tells one cause from another."""
    if not diary.nodes:
        return ", with wrap alone"
    if not job.enabled().covers(since - 1, min(until, diary.ended)):
        return ", of a job that was then removed or disabled"
    if len(job.between(since, until)) > 1:
        return ", across an edit"
    if job.paused.touches(since, until):
        return ", near a pause"
    return "" if diary.all_up().covers(since, until) else ", in downtime"


def _reaches_the_front(slot):
    """In a backlog, a slot waits behind the earlier ones. Each of those is judged for itself until it starts."""
    if slot.job.known_at(slot.due)["catch_up"] != "all":
        return slot.due
    ahead = [other.started for other in slot.job.slots if other.time < slot.time and other.started < slot.started]
    return max([slot.due, *ahead])


def _owed_slots(job, jobs):
    diary, any_news = jobs.diary, (*telling.TROUBLE, "missed")
    closed, needy = jobs.in_windows(job, "skip_during"), needs.may_hold(job, jobs)
    for slot in job.slots:
        if slot.excuse_at(slot.due) or (job.names == [WRAPPED] and not diary.nodes):
            continue
        grace = max(job.values("grace_seconds", slot.due))
        # What waits in line for the end of a window or a pause, or behind a run of its own job, is not late yet.
        # Nor is what waits for its condition or its needs.
        holding = (closed | job.paused | slots.at_work(job) | needy) & slots.in_line(slot)
        holding |= Spans([(slot.due, _reaches_the_front(slot))])
        if job.names == [WRAPPED] and slot.started < inf:  # a pause stops the grace of a call that waits for a lock
            holding |= job.paused & Spans([(slot.due, slot.started)])
        if slot.turn <= (diary.any_up() - holding).after(slot.due, grace) + SLACK_SECONDS:
            if slot.excuse:
                continue
            holding |= Spans([(slot.due, slot.put_off)])
        late_at = (~holding).after(slot.due, grace)
        later = [each.began for each in job.tries if each.counts and each.slot > slot.time + 1]
        if any(slot.due <= began <= late_at + 1 for began in later):
            continue
        if job.known_at(slot.due)["ping_key"] and not diary.any_up().covers(slot.due, late_at):
            grace *= 2  # a daemon that is down hears no ping, so the grace counts again
        due = (diary.any_up() - holding).after(slot.due, grace)
        is_done = any(each.succeeded and each.known <= due for each in slot.tries)
        if slot.started <= due + SLACK_SECONDS or is_done or _is_killed_call(slot, diary):
            continue
        if slot.taken == inf or job.needs_surely_met.covers(slot.due, min(due, diary.ended)):
            yield "an owed step" if slot.parent else "an owed slot", str(slot), slot.since, due, any_news
        elif not needs.may_be_accounted_for(slot, jobs, min(due, diary.ended)):
            yield "an unmet need that nobody has heard of", str(slot), slot.since, due, any_news


def _steps_left_in_a_downtime(job, jobs):
    """The job got a schedule of its own, and then its former parent caught up a slot from before that."""
    up = jobs.diary.any_up()
    for (since, edited, old), (_, _, new) in pairwise(job.periods()):
        if not (old and new and old["enabled"] and new["enabled"] and old["after"]) or new["after"]:
            continue
        parent = jobs.parent(old)
        for each in parent.tries if parent else ():
            due = up.after(each.began, max(job.values("grace_seconds", each.slot)))
            is_caught_up = each.kind == "slot" and since < each.slot < edited <= each.began
            has_run = any(each.slot - 1 < one.slot and one.began <= due for one in job.tries)
            if is_caught_up and not (has_run or up.touches(each.slot, edited - 1) or job.paused.touches(since, due)):
                yield "an owed step", f"{job} at {clock(each.slot)}", each.slot, due, (*telling.TROUBLE, "missed")


def _needs_are_named(job, jobs):
    """The incident of a needed job stands for this job's skipped slots, so its alert must name this job."""
    for since, until, settings in job.periods():
        for needed in jobs.needed(job, settings) if settings and settings["enabled"] else ():
            for message in needed.messages:
                lists_the_facts = since + 1 < message.raised < until - 1 and "in a row\n" in message.text
                held_back = "".join(re.findall(r"^Held back: .*", message.text, re.MULTILINE))
                if lists_the_facts and not any(name in held_back for name in job.names):
                    what = f"{needed} without {job} at {clock(message.at)}"
                    yield "the alert of a needed job left out a job that it held back", what


def _old_age(job, jobs):
    for since, due in ages.surely_too_old(job, jobs):
        yield "too long without a success", f"{job} since {clock(since)}", due, due, telling.TROUBLE


def _is_killed_call(slot, diary):
    return any(call.at == slot.due and call.code is None for call in diary.calls)


def _failures(job):
    in_a_row, previous = 0, -inf
    for each in sorted(job.tries, key=lambda each: each.known):
        was_put_back = any(previous < since <= each.known for since, _ in list(job.enabled())[1:])
        was_closed = any(command.at > previous and _starts_nothing(command, job) for command in job.typed("retry"))
        if was_put_back or was_closed or (each.counts and each.succeeded):
            in_a_row = 0
        previous = each.known
        if not each.surely_counts or each.succeeded or each.cancelled or each.may_go_on:
            continue
        in_a_row += 1
        if in_a_row >= max(job.values("notify_after_failures", each.began)) and each.began in job.enabled():
            events = ("failed",) if each.known in job.enabled() else ("failed", "missed")  # a removal lists the slot
            yield "a failure", f"{job} at {clock(each.last.began)}", each.last.ended, each.known, events


def _starts_nothing(command, job):
    return not any(each.last.run == command.answer.get("run_id") for each in job.tries)


def _slow_attempts(job, jobs):
    diary = jobs.diary
    can_start = (diary.any_up() & job.enabled()) - job.paused - jobs.in_windows(job, "skip_during")
    can_start &= job.needs_surely_met - Spans((wait.began, wait.ended + ASKED_EVERY_SECONDS) for wait in job.waits)
    for each in job.tries:
        if not each.surely_counts:
            continue
        grace = max(job.values("grace_seconds", each.began))
        for process, following in zip(each.processes, [*each.processes[1:], None], strict=True):
            what = f"{job} at {clock(process.began)}"
            longest = max((one.last.ended - one.last.began for one in job.tries if one.succeeded), default=0)
            usual = max(grace, 3 * (longest + 1))
            allowed = max(limit or usual for limit in job.values("warn_after_seconds", process.began))
            due = telling.working(diary).after((~diary.leaps).after(process.began, allowed))
            if due + SLACK_SECONDS < min(process.ended, process.orphaned) and job.enabled().covers(each.began, due):
                yield "a hanging attempt", what, process.began, due, telling.TROUBLE
            if following and job.names != [WRAPPED]:
                turn = tries.known(process, job, diary) + each.longest_wait(process)
                due = (can_start - _other_work(job, each)).after(turn, grace)
                if due + SLACK_SECONDS < following.began and can_start.covers(due - grace, due):
                    yield "a late retry", what, process.ended, due, telling.TROUBLE


def _other_work(job, this):
    return Spans((each.began, each.last.ended) for each in job.tries if each.counts and each is not this)


def _failed_reruns_are_told(job, jobs):
    for each in job.tries:
        if each.kind != "rerun" or each.succeeded or each.may_be_retried(each.last) or each.last.outcome == "cancelled":
            continue
        first = _first_of_chain(each)
        by = telling.deadline(first.job, jobs, each.known)
        since = first.command.at
        was_replaced = len(first.job.typed("rerun", since, each.known)) > 1
        was_removed = any(since <= at <= each.known and not settings for at, settings in first.job.definitions)
        is_told = telling.was_told(first.job, jobs.diary, since, by, ("rerun_failed",))
        if by < jobs.diary.ended and not (was_replaced or was_removed or is_told):
            yield "a failed rerun", f"{job} at {clock(each.last.began)}: nobody was told by {clock(by)}"


def _skipped_reruns_are_told(job, jobs):
    """A rerun hands its slot on. If an unmet need then skips the step, the series ends with a message."""
    diary = jobs.diary
    for parent in (each for other in jobs for each in other.tries if each.kind == "rerun" and each.surely_succeeded):
        first, since, settings = _first_of_chain(parent), parent.known, job.at(parent.known)
        if not (settings and settings["needs"] and jobs.parent(settings) is parent.job):
            continue
        due = (~needs.may_hold(job, jobs)).after(since) + settings["wait_seconds"] + 2 * ASKED_EVERY_SECONDS
        by = telling.deadline(first.job, jobs, due)
        if by >= diary.ended or job.needs_maybe_met.touches(since, due) or not _is_left_alone(job, first, jobs, due):
            continue
        if not telling.was_told(first.job, diary, first.command.at, by, ("rerun_failed",)):
            what = f"{job} for {clock(parent.slot)}: nobody was told by {clock(by)}"
            yield "a step of a rerun that an unmet need skipped", what


def _first_of_chain(rerun):
    while not rerun.command:
        rerun = rerun.parent
    return rerun


def _is_left_alone(job, first, jobs, until):
    """Nothing holds or excuses the step, and nobody has ended the series."""
    since = first.command.at
    is_free = (jobs.diary.all_up() & job.enabled() & first.job.enabled()) - job.paused - jobs.diary.behind
    is_free -= slots.at_work(job) | slots.in_any_line(job) | jobs.in_windows(job, "skip_during")
    was_cancelled = any(each.typed("cancel", since, until) for each in jobs)
    return is_free.covers(since, until) and len(job.between(since, until)) == 1 and not was_cancelled


def _openings(job):
    """The first message of each incident on each channel."""
    found = {}
    for message in job.messages:
        if message.incident and message.event in telling.TROUBLE:
            found.setdefault((message.incident, message.channel), message)
    return found.values()


def _incidents_end(job, jobs):
    """A person who has heard of trouble hears of its end, and a page is resolved."""
    diary = jobs.diary
    for opening in _openings(job):
        dropped, well = (~job.enabled()).after(opening.raised), _well_again(job, jobs, opening.raised)
        if not diary.nodes and job.known_at(well)["flap_seconds"]:
            continue  # only a later call could see that the flapping is over
        by = telling.deadline(job, jobs, max(min(dropped, well), opening.at), [opening.channel])
        ends = [each for each in job.messages if each.incident == opening.incident and each.event in ENDINGS]
        if by < diary.ended and not any(each.channel == opening.channel and each.at <= by for each in ends):
            kind = "the end of a removed or disabled job's incident" if dropped < well else "a recovery"
            yield kind, f"{job}, open since {clock(opening.raised)}: {opening.channel} was not told by {clock(by)}"


def _well_again(job, jobs, since):
    """When it has had a success, and nothing else for as long as it could be flapping."""
    flap = max(job.values("flap_seconds", since))
    for success in job.tries:
        if not (success.surely_counts and success.surely_succeeded and success.known >= since):
            continue
        start, end = success.known, success.known + flap + SLACK_SECONDS
        end = max([end, *(until for since, until in jobs.diary.leaps if since <= end < until)])  # nobody looks sooner
        others = [each for each in job.tries if each is not success and each.over >= start and each.asked <= end]
        troubled = any(not each.surely_succeeded or each.over - each.asked > 200 for each in others)
        is_late = any(slot.due <= end and slots.in_line(slot).touches(start + 1, end) for slot in _unpunctual(job))
        lost = [slot for slot in _unpunctual(job) if slot.started == inf and slot.due <= end]
        is_lost = any(slot.due >= start - _HOUR for slot in lost) or _was_overtaken_by_a_loss(job, success, jobs.diary)
        if not (troubled or is_late or is_lost or ages.may_be_too_old(job, jobs, end, start + 1)):
            return start + flap
    return inf


def _was_overtaken_by_a_loss(job, success, diary):
    """A later slot was told as lost while this older one was at work, so its success ends nothing."""
    told = (each for each in diary.messages if each.event == "missed" and telling.names(each, job))
    has_later_slots = any(success.slot < slot.time <= success.known and slot.started == inf for slot in job.slots)
    return has_later_slots and any(success.asked <= each.raised <= success.known for each in told)


def _unpunctual(job):
    return [slot for slot in job.slots if slot.started > slot.due + SLACK_SECONDS and not slot.excuse]


def _incidents_are_escalated(job, jobs):
    diary = jobs.diary
    for opening in _openings(job):
        since, step = opening.raised, job.known_at(opening.raised)["escalate"]
        if not step or opening.event not in ("failed", "overdue") or not diary.nodes:
            continue
        quiet = jobs.in_windows(job, "quiet_during")
        due = (~quiet).after((~quiet).after(since) + step["after_seconds"])
        by = telling.deadline(job, jobs, due, listed(step["notify"]))
        if by >= diary.ended or len(job.between(since, by)) > 1 or not job.enabled().covers(since, by):
            continue
        answered = job.typed("ack", until=by) or job.paused.touches(since, by)
        is_over = any(each.succeeded and since <= each.known <= by for each in job.tries)
        may_be_mending = job.names == [WRAPPED] and any(call.at <= by and call.ended >= due for call in diary.calls)
        if answered or is_over or may_be_mending or telling.end_of(opening.incident, job) <= by:
            continue
        if not telling.was_told(job, diary, since, by, ("escalated",)):
            kind = "an escalation of a wrapped job" if job.names == [WRAPPED] else "an escalation"
            yield kind, f"{job}, open since {clock(since)}: nobody was told by {clock(by)}"


def _configs_leave_a_way(job, jobs):
    """A config that could only end in silence is refused."""
    diary = jobs.diary
    for since, _, settings in job.periods():
        if not settings or not settings["enabled"] or job.names == [WRAPPED]:
            continue
        windows, channels = settings.document["windows"], settings.document.get("channels", {})
        quiet = [
            listed(settings["quiet_during"]) + listed(channels[each].get("quiet_during"))
            for each in settings["notify"] + (settings["escalate"] or {}).get("notify", [])
        ]
        if quiet and all(
            _never_ends([period for name in each for period in windows[name]], settings) for each in quiet
        ):
            yield "a config with no open channel was accepted", f"{job} at {clock(since)}"
        if str(settings["schedule"]).startswith("@at") and not diary.ahead:
            for time in times.slots_of(settings, since, diary.ended):
                if time in jobs.windows(settings["skip_during"]):
                    yield "a one-off inside its window was accepted", f"{job} at {clock(since)}"


def _never_ends(periods, settings):
    zone = settings.document["timezone"]
    return all(times.window(periods, zone, *week).covers(*week) for week in _PLAIN_WEEKS)


def _heartbeat_stops_without_channels(job, jobs):
    diary = jobs.diary
    if "channels" in jobs.documents[0][1] or any("notify" in each.document["defaults"] for each in job.between(-inf)):
        return
    listings = [templates.expanded(each.document["jobs"]) for each in job.between(-inf)]
    if any("notify" in listing.get(name, ()) for listing in listings for name in job.names):
        return  # `notify: []` says that the log is enough
    for _, what, _, known, _ in _failures(job):
        successes = [each.known for each in job.tries if each.surely_counts and each.surely_succeeded]
        if job.typed("ack", max((each for each in successes if each < known), default=-inf), known):
            continue  # a person knows of the incident that this failure belongs to
        since = (~jobs.in_windows(job, "quiet_during")).after(known, _UNHEARD_SECONDS + SLACK_SECONDS)
        mended = [each.last.ended for each in job.tries if each.succeeded and each.known >= known]
        mended += [each.at for each in job.commands if each.at >= known]
        until = min([*mended, (~job.enabled()).after(known - 1)])
        if any(
            url == HEARTBEAT_URL
            and since <= at < until
            and at - SLACK_SECONDS in diary.any_up()
            and at not in diary.behind
            for at, url, _ in diary.pings
        ):
            yield "the heartbeat went on with an unheard incident", what


def _watchers_are_watched(jobs, diary):
    """What has kept failing for an hour is told on the channels that work."""
    document = jobs.documents[0][1]
    channels = listed(document.get("daemon_notify")) or list(document.get("channels", ()))
    steps = [step for job in jobs for step in job.values("escalate", -inf) if step]
    later = {name for step in steps for name in step["notify"]}  # they need not hear of the daemon
    failures = [
        *diary.refusals,
        *((at, "pings") for at, url, answered in diary.pings if not answered and url == HEARTBEAT_URL),
    ]
    for name in dict.fromkeys(name for _, name in failures):
        for start, end in diary.down[name]:
            first = min((at for at, each in failures if each == name and start <= at < end), default=inf)
            by = first + _HOUR + SLACK_SECONDS
            if by >= min(end, diary.ended) or not diary.nodes or not diary.all_up().covers(first, by):
                continue
            if not any(each == name and by - 600 <= at <= by for at, each in failures):
                continue  # it is no longer tried, as when the heartbeat is withheld
            working = [each for each in channels if each not in later and not diary.down[each].touches(first - 300, by)]
            word = "heartbeat" if name == "pings" else name
            told = any(
                each.event == "daemon" and each.at <= by and word in each.title + each.text for each in diary.messages
            )
            if working and not told:
                yield f"a failing {'heartbeat' if name == 'pings' else 'channel'}", f"{name}, since {clock(first)}"
