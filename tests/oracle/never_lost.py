"""What can run does, and what did not can be run again."""

from math import inf

from tests.oracle import conditions, moves, slots, values
from tests.oracle.diary import WRAPPED, clock
from tests.oracle.spans import Spans
from tests.oracle.telling import SLACK_SECONDS
from tests.oracle.tries import same
from tests.oracle.waits import ASKED_EVERY_SECONDS

_LIMITS = {"max_concurrent_commands", "max_concurrent_requests", "max_requests_per_host"}
_PROMPT_SECONDS = 5


def check(jobs, diary):
    for job in jobs:
        if _waits_for_others(job, jobs):
            continue
        free = diary.all_up() & job.enabled() & Spans([(diary.began, diary.ended)])
        free -= job.paused | jobs.in_windows(job, "skip_during") | _locked_out(job, jobs)
        free &= job.needs_surely_met
        yield from _free_slots_run(job, jobs, free)
        yield from _retries_come(job, free)
        yield from _values_go_down_the_chain(job, jobs, free)
        for wait in job.waits:
            if conditions.is_dropped_early(wait, free):
                yield "a condition was not asked again", f"{job} at {clock(wait.ended)}"
    for command in diary.commands:
        if command.given.get("dry_run") and command.answer:
            yield from _rerun_offers_what_is_lost(command, jobs)
    yield from _pings_are_true(jobs, diary)


def _waits_for_others(job, jobs):
    """Then an outsider cannot say when its turn comes. That it is told if it waits too long is another promise."""
    chain = [job, *jobs.above(job, inf)]
    if any(each.typed("rerun") or "all" in each.values("catch_up", -inf) for each in chain):
        return True
    return any(each["ping_key"] or _LIMITS & each.document.keys() for each in job.between(-inf))


def _locked_out(job, jobs):
    """A run that waits for its condition or its needs holds no shared lock."""
    locks = set(job.values("lock", -inf)) - {None}
    rivals = [other for other in jobs if other is not job and locks & set(other.values("lock", -inf))]
    return Spans(stretch for other in rivals for stretch in _busy(other))


def _busy(job):
    processes = [process for each in job.tries for process in each.processes]
    steps = [step for process in processes for step in process.late_cleanups]
    steps += [step for wait in job.waits for step in wait.questions if step.ended - step.began > _PROMPT_SECONDS]
    return Spans(
        [*((each.asked, each.over + 1) for each in job.tries), *((each.began, each.ended + 1) for each in steps)]
    )


def _free_slots_run(job, jobs, free):
    busy = _busy(job) | Spans(
        (wait.began, wait.ended + ASKED_EVERY_SECONDS) for wait in job.waits if not _is_of_a_slot(wait)
    )
    finishing = Spans((each.asked, each.over + 1) for each in job.tries if each.only_finishes)
    busy -= finishing  # that only delays a slot
    for slot in job.slots:
        by = (~finishing).after(slot.due) + SLACK_SECONDS
        if slot.excuse or slot.turn <= by or not free.covers(slot.since, by) or job.names == [WRAPPED]:
            continue
        if slot.was_moved:
            continue  # its time was over before it became one, so it is only owed
        if slot.parent and jobs.parent(job.at(slot.due)) is not slot.parent.job:
            continue  # it follows that job no longer, so the slot is only owed
        waiting = [slots.in_line(other) for other in job.slots if other.due < slot.due and other.started < inf]
        if not any(each.touches(slot.since, by) for each in (busy, *waiting)):
            yield "a step never followed its parent" if slot.parent else "a slot did not run when it could", str(slot)


def _is_of_a_slot(wait):
    """Such a wait makes way for the next slot. One that was begun by hand may be in the way of others."""
    return any(slot.waits[:1] == [wait] and min(slot.refused, slot.made_way) < inf for slot in wait.job.slots)


def _values_go_down_the_chain(job, jobs, free):
    parents = [each for other in jobs for each in other.tries if each.chosen and each.kind != "run"]
    for parent in parents:
        since, by = parent.began, parent.known + SLACK_SECONDS
        settings = job.between(since, by)
        follows = (
            len(settings) == 1 and jobs.parent(settings[0]) is parent.job and values.takes(settings[0], parent.chosen)
        )
        is_free = (free - slots.in_any_line(job) - _busy(job)).covers(since, by)
        was_asked = any(same(wait.slot, parent.slot) for wait in job.waits)
        has_run = was_asked or any(each.parent is parent for each in job.tries)
        if follows and parent.surely_succeeded and is_free and not (has_run or job.typed("cancel", since, by)):
            yield "a step never followed a run with values that it takes", f"{job} at {clock(parent.known)}"


def _retries_come(job, free):
    for each in job.tries:
        process = each.last
        if process.unwatched or each.cancelled or not each.may_be_retried(process) or process.job == WRAPPED:
            continue
        if any(wait.run == process.run and wait.attempt > process.attempt and wait.refusals for wait in job.waits):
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
        schedules = {
            str((one["schedule"], one["timezone"], moves.moves_by(one), jobs.parent(one))) for one in each.between(-inf)
        }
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
    """A ping is given up after a minute. `retry` makes a rerun count that has mended the slot."""
    since = at - 60 - SLACK_SECONDS
    if any(each.answer["run_id"] is None for each in job.typed("retry", since, at)):
        return [each for each in job.tries if each.stands_for_slot]
    return [each for each in job.tries if each.counts and each.known >= since]
