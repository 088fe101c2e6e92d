"""No work is done twice, at once, or when it must not be, unless somebody asked for just that."""

from itertools import combinations, pairwise

from tests.oracle import moves
from tests.oracle.diary import ELSEWHERE, WRAPPED, clock
from tests.oracle.times import listed, slots_of
from tests.oracle.tries import same


def check(jobs, diary):
    for job in jobs:
        for each in job.tries:
            if each.last.node != ELSEWHERE:
                yield from _has_a_cause(each, jobs)
                yield from _keeps_its_key(each)
                yield from _attempts_are_allowed(each)
                yield from _respects_holds(each, jobs, diary)
        yield from moves.run_twice(job, diary)
    yield from _nothing_overlaps(jobs, diary)


def _earlier(new):
    tries = new.job.tries
    return [each for each in tries[: tries.index(new)] if same(each.slot, new.slot) and each.kind != "run"]


def _has_a_cause(new, jobs):
    job, what = new.job, f"{new.job} at {clock(new.began)}, for {clock(new.slot)}"
    if new.kind in ("run", "start"):
        if abs(new.slot - jobs.diary.true_time(new.command.wall)) > 1:
            yield "a start by hand is not for now", what
        return
    if new.slot > new.began + 0.01:
        yield "a slot started early", what
    if not (new.chosen or _is_a_slot(new, jobs)):
        yield f"{new.kind} started for a time that is no slot", what

    earlier = _earlier(new)
    anew = new.parent and not any(each.began > new.parent.last.ended for each in earlier)
    if anew and new.parent.kind == "slot" and new.parent.surely_counts:  # then it is that slot's first success
        anew = not any(each.kind == "slot" and each.surely_counts for each in earlier)
    if earlier and not (new.command or anew):
        yield "a slot ran twice", what
    even_if_done = new.kind == "rerun" and new.command and (new.command.forced or "at" in new.command.given)
    if earlier and earlier[-1].surely_succeeded and not (even_if_done or anew):
        yield f"{new.kind} repeated finished work", what
    if new.kind == "retry" and new.command.answer["attempt"] == 1:
        later = [each for each in job.tries if each.slot > new.slot + 1 and each.counts and each.surely_succeeded]
        if any(each.known < new.command.at for each in later) and not _was_waiting(new, jobs):
            yield "retry ran a slot although a later one had succeeded", what


def _was_waiting(new, jobs):
    """Then `retry` only ends the wait: of a step, or for the end of a window."""
    closed, typed = jobs.in_windows(new.job, "skip_during"), new.command.at
    own = [slot for slot in new.job.slots if slot.taken <= typed and slot.started == new.began]
    return any(slot.parent or closed.covers(slot.taken, typed) for slot in own)


def _is_a_slot(new, jobs):
    """Of any job that has been above it, since a step that was held back has no slot of its own."""
    if new.job.names == [WRAPPED]:  # a call first clears up after one that was killed, and then takes its slot
        call = max((slot for slot in new.job.slots if slot.due <= new.began), key=lambda slot: slot.due, default=None)
        if call and 0 <= new.slot - call.time <= new.began - call.due + 0.01:
            return True
    chain = jobs.ever_above(new.job)
    times = [slot.time for job in chain for slot in job.slots]
    times += [each.slot for job in chain for each in job.tries if each.last.node == ELSEWHERE]
    times += [time for job in chain for time in _slots_of_a_clock_that_is_behind(job, jobs.diary)]
    return new.kind == "rerun" or any(abs(time - new.slot) < 1 for time in times)


def _slots_of_a_clock_that_is_behind(job, diary):
    """A new schedule counts from what the clock shows, so for a job's first one those times come for the first time."""
    added, settings = next((each for each in job.definitions if each[1] and each[1]["schedule"]), job.definitions[0])
    shown = next(diary.true_time(each.wall) for each in diary.versions if each.at == added)
    found = slots_of(settings, shown + diary.ahead, added + diary.ahead)
    return [time - diary.ahead for time in found]


def _keeps_its_key(new):
    what, key = f"{new.job} at {clock(new.began)}", new.last.key
    if any(process.key != key for process in new.processes):
        yield "the key changed between attempts", what
    if any(each.last.key == key and not same(each.slot, new.slot) for each in new.job.tries):
        yield "two slots share a key", what
    if new.kind == "run" or not (earlier := _earlier(new)):
        return
    if earlier[-1].surely_succeeded and earlier[-1].last.key == key:
        yield "finished work gave its key to new work", what
    is_on_record = min(new.job.values("keep_runs", earlier[-1].began)) > len(new.job.slots) + len(new.job.tries)
    if not earlier[-1].succeeded and earlier[-1].last.key != key and is_on_record:
        yield "a slot lost its key before it succeeded", what


def _attempts_are_allowed(each):
    for before, process in pairwise(each.processes):
        if process.attempt <= before.attempt or not each.may_be_retried(before):
            yield "an attempt was repeated against the policy", f"{each.job} at {clock(process.began)}"


def _respects_holds(each, jobs, diary):
    job = each.job
    for process in each.processes:
        what = f"{job} at {clock(process.began)}"
        settings = job.known_at(each.began if process.job == WRAPPED else process.began - 1)  # `wrap` reads it once
        if len(diary.nodes) > 1 and process.job != WRAPPED:
            allowed = [listed(nodes) or diary.nodes for nodes in job.values("nodes", each.asked - 1, process.began)]
            if not any(process.node in nodes for nodes in allowed):
                yield "a job ran on a node that it does not list", what
        if each.kind == "run":
            continue
        if job.paused.covers(process.began - 0.1, process.began):
            yield "a paused job started", what
        if not job.enabled().touches(process.began - 1, process.began):
            yield "a job that is disabled or removed started", what
        by_hand = each.command and (each.kind != "rerun" or "at" in each.command.given)
        by_hand = by_hand or any(command.answer.get("run_id") == process.run for command in job.commands)
        if process.wall in jobs.on_the_wall(settings["skip_during"]) and not by_hand:
            yield "a job started in its window", what
        if process.job == WRAPPED and each.slot in jobs.windows(job.known_at(each.slot)["skip_during"]):
            yield "a call of wrap in a window ran later", what


def _nothing_overlaps(jobs, diary):
    processes = [process for process in diary.processes if process.node != ELSEWHERE]
    for first, second in combinations(processes, 2):
        if second.began >= first.ended:
            continue
        job, other = jobs[first.job], jobs[second.job]
        what = f"{first.job} of {clock(first.began)} and {second.job} of {clock(second.began)}"
        if job is other and same(first.slot, second.slot):
            yield "a slot ran beside itself", what
        elif job is other and (first.job == WRAPPED or "allow" not in job.values("overlap", first.began, second.began)):
            yield "a job ran beside itself", what
        lock = job.known_at(first.began)["lock"]
        if lock and set(other.values("lock", first.began, second.began)) == {lock}:
            yield "two held one lock", what
