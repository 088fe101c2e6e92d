"""What work that was done leads to: a message for its warning or its output, and a size for the next file."""

from math import inf

from tests.oracle import telling
from tests.oracle.diary import ELSEWHERE, clock
from tests.oracle.tries import same


def check(jobs, diary):
    for job in jobs:
        done = [(each, process) for each in job.tries for process in each.processes if each.did_its_work(process)]
        yield from _first_warnings_are_told(job, jobs, done)
        yield from _further_warnings_are_not(job, done)
        yield from _outputs_are_told(job, jobs, done)
        yield from _files_are_compared(job, done)
        yield from _only_whole_files_are_accepted(job)
        yield from _only_whole_files_are_passed_on(job, jobs)


def _is_sure(this, process):
    """It was surely taken as a success of the job's."""
    return this.surely_counts and not process.unwatched and not this.job.typed("cancel", process.began, this.known)


def _noted(done):
    return [(each, process) for each, process in done if each.counts and process.does == "work"]


def _first_warnings_are_told(job, jobs, done):
    for this, process in _noted(done):
        earlier = [(each, one) for each, one in _noted(done) if one is not process and one.ended <= this.known]
        clean = max((one.ended for each, one in earlier if _is_sure(each, one) and not one.warning), default=-inf)
        goes_on = any(one.warning and each.known >= clean for each, one in earlier)
        if not process.warning or goes_on or not _is_sure(this, process):
            continue
        by = telling.deadline(job, jobs, this.known, calm=True)
        if by < jobs.diary.ended and not telling.was_told(job, jobs.diary, process.ended, by, ("warning",)):
            yield "a warning", f"{job} at {clock(process.began)}: nobody was told by {clock(by)}"


def _further_warnings_are_not(job, done):
    previous = None
    for raised in sorted({each.id: each.raised for each in job.messages if each.event == "warning"}.values()):
        near = [one for each, one in _noted(done) if one.ended <= raised + 1 and each.known >= (previous or raised) - 1]
        if not any(one.warning for one in near) and previous is not None:
            yield "warning with no cause", f"{job} at {clock(raised)}"
        elif previous is not None and all(one.warning for one in near):
            yield "a run of warnings was told twice", f"{job} at {clock(raised)}"
        elif not any(one.warning and one.ended <= raised + 1 for _, one in _noted(done)):
            yield "warning with no cause", f"{job} at {clock(raised)}"
        previous = raised


def _outputs_are_told(job, jobs, done):
    """Each attempt that the virtual machine starts prints something."""
    for this, process in _noted(done):
        is_wanted = all(job.values("notify_on_output", process.began - 1, this.known + 1))
        is_wanted &= job.enabled().covers(process.began, this.known + 1)
        if not (is_wanted and _is_sure(this, process)) or process.node == ELSEWHERE:
            continue
        by = telling.deadline(job, jobs, this.known, calm=True)
        raised = [each.raised for each in job.messages if each.event == "output"]
        if by < jobs.diary.ended and not any(process.began <= at <= by for at in raised):
            yield "an output", f"{job} at {clock(process.began)}: nobody was told by {clock(by)}"


def _only_whole_files_are_accepted(job):
    """Whatever has run last has left the file, even a run by hand. A clean-up that is repeated vouches for it too."""
    if "allow" in job.values("overlap", -inf):
        return
    processes = [(each, process) for each in job.tries for process in each.processes]
    for this, step in processes:
        earlier = [(each, one) for each, one in processes if one.does == "work" and one.ended < step.began]
        vouches = step.does == "cleanup" and this.kind == "retry" and all(job.values("expect_file", -inf))
        if not earlier or not (step.does == "accept" or (vouches and step.outcome == "success")):
            continue
        writer, last = max(earlier, key=lambda each: each[1].ended)
        if last.outcome in ("exit_code", "timeout", "cancelled"):
            yield "the file of a broken attempt was accepted", f"{job} at {clock(step.began)}"
        elif last.outcome == "file" and not last.size:
            yield "a file that its attempt had not written was accepted", f"{job} at {clock(step.began)}"
        elif writer.chosen and not this.chosen and last.outcome in ("success", "file"):
            yield "the file of a run with other values was accepted", f"{job} at {clock(step.began)}"


def _only_whole_files_are_passed_on(job, jobs):
    """A step gets the file that was written last, whichever slot it is for."""
    forced_at = min((one.at for each in jobs.ever_above(job) for one in each.commands if one.forced), default=inf)
    for this in job.tries:
        if this.kind == "run" or this.chosen or this.last.began >= forced_at:
            continue
        for step in (each for each in this.processes if each.does == "work"):
            for source in jobs.sources(job, step.began):
                if _has_left_a_bad_file(source, step.began, this.slot) and len(job.between(this.slot, step.began)) == 1:
                    yield "a step ran on a file that a later attempt had replaced", f"{job} at {clock(step.began)}"
                if step.outcome != "spawn" and _has_lost_its_file(source, step.began, jobs):
                    yield "a step ran on a file that had been emptied", f"{job} at {clock(step.began)}"
                if _lacks_the_file_of(source, this.slot, step.began) and len(job.between(this.slot, step.began)) == 1:
                    yield "a step ran without a needed file of its own slot", f"{job} at {clock(step.began)}"


def _has_lost_its_file(job, instant, jobs):
    written = max((each.last.began for each in _begun(job, instant)), default=inf)
    return any(written < at < instant and jobs[name] is job for at, name in jobs.diary.emptied)


def _lacks_the_file_of(job, slot, instant):
    """The job has a file for each slot and has gone past this one, in which its last attempt failed or never came."""
    if not all("${slot" in str(each) for each in job.values("expect_file", -inf)) or len(job.definitions) > 1:
        return False
    had_the_slot = any(same(each.time, slot) and not each.parent for each in job.slots)
    is_past = any(each.slot > slot + 1 and each.surely_counts and each.succeeded for each in _begun(job, instant))
    own = [each for each in _begun(job, instant) if each.slot // 60 == slot // 60]
    return had_the_slot and is_past and not any(each.did_its_work(one) for each in own[-1:] for one in each.processes)


def _begun(job, instant):
    return [each for each in job.tries if each.began < instant]


def _has_left_a_bad_file(job, instant, slot):
    is_one_file = all(each and "${" not in str(each) for each in job.values("expect_file", -inf))
    begun = [(each, one) for each in job.tries for one in each.processes if one.began < instant]
    if not (begun and is_one_file) or "allow" in job.values("overlap", -inf):
        return False
    writer, last = max(begun, key=lambda each: each[1].began)
    done = [each.slot for each, _ in begun if each.surely_counts and each.surely_succeeded and each.known < instant]
    is_outdated = writer.stands_for_slot and any(writer.slot + 1 < each <= slot for each in done)
    is_bad = is_outdated or writer.chosen or last.outcome in ("exit_code", "timeout", "file")
    return bool(is_bad) and last.does == "work" and writer.known < instant


def _files_are_compared(job, done):
    """A rerun may have set the size too, and a trial the first one. An accepted file is the new normal."""
    sized = [(each, process) for each, process in done if process.size and each.stands_for_slot]
    trials = [(each, one) for each, one in done if one.size and each.kind == "run" and not each.chosen]
    for this in job.tries:
        for process in this.processes:
            if not process.size or process.does != "work" or this.chosen:
                continue
            sure = [one.ended for each, one in sized if _is_sure(each, one) and each.known < process.began - 1]
            since = max(sure, default=-inf)
            sizes = [one.size for each, one in sized if each.known >= since and one.ended <= process.began]
            tried = [(each, one) for each, one in trials if one.ended <= process.began and not sure]
            has_none = not sure and not any(_has_set_a_size(each, one, process.began) for each, one in tried)
            if process.normal_size not in sizes + [one.size for _, one in tried] + [None] * has_none:
                yield "a file was not compared with that of the last success", f"{job} at {clock(process.began)}"


def _has_set_a_size(trial, process, by):
    is_undisturbed = not process.unwatched and not trial.job.typed("cancel", process.began, trial.known)
    return is_undisturbed and trial.known < by - 1
