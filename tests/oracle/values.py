"""A run's values reach its retries and the children that declare them, and its failure is one message.

That a run with other values counts for nothing follows from the other checks, for which it stands for no slot.
"""

from tests.oracle import telling
from tests.oracle.diary import ELSEWHERE, WRAPPED, clock
from tests.oracle.tries import same


def check(jobs, diary):
    for job in jobs:
        for each in job.tries:
            if each.last.node != ELSEWHERE and each.last.job != WRAPPED:
                yield from _gets_its_values(each)
            if not each.chosen and any(other.chosen and same(other.slot, each.slot) for other in job.tries):
                yield "a run with other values was taken for a slot", f"{job} at {clock(each.began)}"
            if each.chosen and each.kind != "run":
                yield from _failure_is_told_once(each, jobs)


def takes(settings, chosen):
    """Whether a job declares these parameters, and allows these values."""
    declared = settings["params"] or {}
    return all(name in declared and value in declared[name].get("choices", [value]) for name, value in chosen.items())


def _gets_its_values(this):
    job = this.job
    first = this
    while first.parent and not first.command:
        first = first.parent
    was_set = first.command.values if first.command and first.kind in ("start", "run") else {}
    for process in this.processes:
        if any(process.values.get(name, value) != value for name, value in was_set.items()):
            yield "a value that was set did not arrive", f"{job} at {clock(process.began)}"
        settings, what = job.between(this.slot - 1, process.began), f"{job} at {clock(process.began)}"
        if this.chosen and not any(takes(each, this.chosen) for each in settings):
            yield "values reached a job that does not take them", what
        defaults = [{name: param["default"] for name, param in (each["params"] or {}).items()} for each in settings]
        is_steady = all(each == defaults[0] for each in defaults)
        if is_steady and process.values != defaults[0] | this.chosen:
            yield "an attempt had the wrong values", what


def _failure_is_told_once(this, jobs):
    job, what = this.job, f"{this.job} at {clock(this.last.began)}"
    if this.succeeded or this.cancelled or this.may_go_on:
        return
    told = [each for each in job.messages if each.event == "failed" and not each.incident]
    told = [each for each in told if this.last.ended - 1 <= each.raised <= this.known + telling.SLACK_SECONDS]
    by = telling.deadline(job, jobs, this.known)
    if by < jobs.diary.ended and not any(each.at <= by for each in told):
        yield "a failure of a run with other values", f"{what}: nobody was told by {clock(by)}"
    others = [each for each in job.tries if each is not this and each.began < this.known + telling.SLACK_SECONDS]
    if len({each.id for each in told}) > 1 and all(each.over < this.last.ended - 1 for each in others):
        yield "a failure of a run with other values was told twice", what
