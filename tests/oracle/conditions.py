"""No attempt starts without its condition's yes and its needs, and a "not now" is asked again for just so long."""

from math import inf

from tests.oracle import needs, telling
from tests.oracle.diary import ELSEWHERE, WRAPPED, clock
from tests.oracle.spans import Spans
from tests.oracle.waits import ASKED_EVERY_SECONDS

_FRESH_SECONDS = 10  # of a daemon's working time
_COMMIT_SECONDS = 0.05


def check(jobs, diary):
    for job in jobs:
        for each in job.tries:
            for process in each.processes:
                if process.does == "work" and process.node != ELSEWHERE:
                    yield from _had_a_yes(process, job, diary)
                    yield from _had_its_needs(process, each, jobs)
        yield from needs.left_behind_a_late_run(job, jobs, diary)
        yield from needs.behind_a_failed_slot(job, jobs)
        for wait in job.waits:
            yield from _ends_in_time(wait, diary)


def _had_a_yes(process, job, diary):
    since = process.began - 1
    if process.job == WRAPPED:  # `wrap` reads the config once
        since = process.slot - 1
    if not all(job.values("only_if", since, process.began)):
        return
    asked = [wait for wait in job.waits if (wait.run, wait.attempt) == (process.run, process.attempt)]
    last, what = asked[0].questions[-1] if asked else None, f"{job} at {clock(process.began)}"
    if last is None or last.answer != "yes" or last.ended > process.began:
        yield "an attempt started without its condition's yes", what
    elif diary.nodes and diary.up[process.node].after(last.ended, _FRESH_SECONDS) < process.began:
        yield "an attempt started on an old yes", what


def _had_its_needs(process, this, jobs):
    """A slot that is due with the needed job's must not get ahead of it."""
    job = this.job
    is_forced = any(each.forced and each.answer.get("run_id") == process.run for each in job.commands)
    if is_forced or (this.command and this.command.forced):
        return
    since = min(max(process.began - _COMMIT_SECONDS, this.slot), process.began)
    is_reloading = len(job.between(since - 1, process.began)) > 1
    if not (job.needs_maybe_met.touches(since, process.began) or is_reloading or needs.has_own_files(this, jobs)):
        yield "an attempt started before a job that it needs had succeeded", f"{job} at {clock(process.began)}"


def _ends_in_time(wait, diary):
    job, last = wait.job, wait.questions[-1]
    what = f"{job} at {clock(last.began)}"
    if last.began > wait.given_up:
        yield "a wait went on past wait_seconds", what
    if not wait.refusals:
        return
    if any(each.answer.get("run_id") == wait.run for each in job.typed("run")) and len(wait.answered) > 1:
        yield "run asked more than once", what
    if job.names == [WRAPPED]:
        return  # it has no slot that could end a wait
    working = (diary.all_up() & job.enabled()) - job.paused
    for slot in job.slots:
        comes_meanwhile = slot.time > wait.slot + 1 and wait.refusals[0].heard < slot.due and not slot.by_hand
        comes_meanwhile &= slot.excuse != "an earlier job"
        if comes_meanwhile and working.covers(slot.due - 1, slot.due + 2) and last.began > slot.due + 2:
            yield "a wait went on past the next slot", what


def is_dropped_early(wait, free):
    """Whether a "not now" was not asked again although there was time, and nothing else was in the way."""
    job = wait.job
    if not wait.says_no or job.names == [WRAPPED] or wait.questions[-1] is not wait.refusals[-1]:
        return False
    since, until = wait.ended, wait.ended + ASKED_EVERY_SECONDS + telling.SLACK_SECONDS
    settings = job.between(wait.slot - 1, until)
    if len(settings) > 1 or settings[0]["needs"] or settings[0]["after"] or settings[0]["max_elapsed_seconds"]:
        return False
    ends = [slot.due for slot in job.slots if slot.time > wait.slot + 1]
    ends += [each.at for each in job.commands if each.at > wait.began - 1]
    others = Spans((each.asked, each.over + 1) for each in job.tries if each.last.run != wait.run)
    has_time = wait.lasted(wait.refusals[-1]) < settings[0]["wait_seconds"] - 1 and min(ends, default=inf) > until
    return has_time and (free - others).covers(since, until)
