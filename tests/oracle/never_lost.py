"""What can run does, and what did not can be run again."""

from math import inf

from tests.oracle import slots
from tests.oracle.diary import WRAPPED, clock
from tests.oracle.spans import Spans
from tests.oracle.telling import SLACK_SECONDS
from tests.oracle.tries import same

_LIMITS = {"max_concurrent_commands", "max_concurrent_requests", "max_requests_per_host"}


def check(jobs, diary):
    for job in jobs:
        if _waits_for_others(job, jobs):
            continue
        free = diary.all_up() & job.enabled() & Spans([(diary.began, diary.ended)])
        free -= job.paused | jobs.in_windows(job, "skip_during")
        yield from _free_slots_run(job, jobs, free)
        yield from _retries_come(job, free)
    for command in diary.commands:
        if command.given.get("dry_run") and command.answer:
            yield from _rerun_offers_what_is_lost(command, jobs)
    yield from _pings_are_true(jobs, diary)


def _waits_for_others(job, jobs):
    """Then an outsider cannot say when its turn comes. That it is told if it waits too long is another promise."""
    chain = [job, *jobs.above(job, inf)]
    if any(each.typed("rerun") or "all" in each.values("catch_up", -inf) for each in chain):
        return True
    return any(each["lock"] or each["ping_key"] or _LIMITS & each.document.keys() for each in job.between(-inf))


def _free_slots_run(job, jobs, free):
    busy = Spans((each.asked, each.over + 1) for each in job.tries)
    for slot in job.slots:
        by = slot.due + SLACK_SECONDS
        if slot.excuse or slot.started <= by or not free.covers(slot.since, by) or job.names == [WRAPPED]:
            continue
        if slot.parent and jobs.parent(job.at(slot.due)) is not slot.parent.job:
            continue  # it follows that job no longer, so the slot is only owed
        waiting = [slots.in_line(other) for other in job.slots if other.due < slot.due and other.started < inf]
        if not any(each.touches(slot.since, by) for each in (busy, *waiting)):
            yield "a step never followed its parent" if slot.parent else "a slot did not run when it could", str(slot)


def _retries_come(job, free):
    for each in job.tries:
        process = each.last
        if process.unwatched or each.cancelled or not each.may_be_retried(process) or process.job == WRAPPED:
            continue
        settings = job.between(each.began)
        is_plain = all(one == settings[0] and not one["max_elapsed_seconds"] and not one["after"] for one in settings)
        if is_plain and free.covers(process.ended, each.known + each.longest_wait(process) + SLACK_SECONDS):
            yield "a retry never came", f"{job} at {clock(process.began)}"


def _rerun_offers_what_is_lost(command, jobs):
    job, diary = jobs[command.job], jobs.diary
    chain = [job, *jobs.above(job, command.at)]
    offered, since = diary.slots_in(command), diary.corrected if diary.corrected < inf else -inf
    for each in job.tries:
        newest = [other for other in job.tries if same(other.slot, each.slot)][-1]
        if each is newest and each.surely_succeeded and any(abs(slot - each.slot) < 1 for slot in offered):
            yield "rerun offers finished work", f"{job}, for {clock(each.slot)}"

    for each in chain:
        schedules = {(str(one["schedule"]), one["timezone"], jobs.parent(one)) for one in each.between(-inf)}
        if len(schedules) > 1 or min(each.values("keep_runs", -inf)) < 1000 or each.known_at(inf)["ping_key"]:
            return
    lost = [slot for slot in job.slots if slot.time > since and _is_lost(slot, chain[1:])]
    hidden = [slot for slot in lost if not any(abs(time - slot.time) < 1 for time in offered)]
    if len(hidden) > command.answer["left_out"].get("running", 0) + _still_catching_up(job, hidden):
        yield "rerun does not offer a lost slot", ", ".join(map(str, hidden))


def _is_lost(slot, above):
    if slot.excuse not in (None, "overlap", "a cancel") or any(each.succeeded for each in slot.tries):
        return False
    earlier = [[each for each in job.tries if same(each.slot, slot.time)] for job in above]
    return all(tries and all(each.surely_succeeded for each in tries) for tries in earlier)


def _still_catching_up(job, hidden):
    """With `catch_up: all`, those after the last start may be waiting for their turn."""
    last = max((each.slot for each in job.tries if each.kind == "slot"), default=-inf)
    return sum(slot.time > last for slot in hidden) if "all" in job.values("catch_up", -inf) else 0


def _pings_are_true(jobs, diary):
    """A false ping of success would hide a loss from whatever watches the job."""
    for at, url, _ in diary.pings:
        *_, name, kind = url.split("/")
        if kind == "success" and not any(each.succeeded and each.last.ended <= at for each in _counted(jobs[name], at)):
            yield "a ping of success with no success", f"{name} at {clock(at)}"


def _counted(job, at):
    """A ping is given up after a minute."""
    return [each for each in job.tries if each.counts and each.known >= at - 60 - SLACK_SECONDS]
