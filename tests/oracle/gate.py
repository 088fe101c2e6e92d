"""A step runs only behind the success of every earlier job, and where its parent ran."""

from tests.oracle import telling
from tests.oracle.diary import clock
from tests.oracle.times import listed
from tests.oracle.tries import same


def check(jobs, diary):
    for job in jobs:
        for each in job.tries:
            if each.kind != "run":
                yield from _follows_successes(each, jobs)
            if len(diary.nodes) > 1:
                yield from _runs_where_its_parent_did(each, jobs)
                yield from _is_started_where_its_parent_ran(each, jobs)
                yield from _shares_a_disk_with_its_file(each)
        for command in job.commands:
            if command.starts and not command.forced:
                yield from _should_be_refused(command, job, jobs)


def _follows_successes(step, jobs):
    for process in step.processes:
        # A reload may have given the step another chain while it waited.
        moments = [at for at, _ in jobs.documents if step.slot < at <= process.began]
        obstacles = [_obstacle(step, process, jobs.above(step.job, at)) for at in (step.slot, *moments)]
        if all(obstacles):
            how = "an attempt" if process.attempt > 1 else step.kind
            what = f"{step.job} at {clock(process.began)}, for {clock(step.slot)}, behind {obstacles[-1][0]}"
            yield f"{how} ran a step whose earlier job {obstacles[-1][1]}", what


def _obstacle(step, process, above):
    """`--force` covers the step that it was typed for, and those that follow from it."""
    for job in above:
        if any(each.forced for each in _commands_for(step)):
            return None
        tries = [each for each in job.tries if same(each.slot, step.slot) and each.kind != "run"]
        tries = [each for each in tries if each.began < process.began - 0.1 or each.last.ended <= process.began]
        if not tries:
            return job, "never ran that slot"
        step = tries[-1]
        if step.last.ended > process.began:
            return job, "was still at work"
        if not step.succeeded:
            return job, "had failed"
    return None


def _commands_for(step):
    runs = [each for each in step.job.commands if each.answer.get("run_id") == step.last.run]
    return [step.command, *runs] if step.command else runs


def _runs_where_its_parent_did(step, jobs):
    job = step.job
    settings = job.between(step.slot, step.last.began)
    if not step.parent or not all(each["command"] and each["after"] and not each["nodes"] for each in settings):
        return
    if not step.parent.job.known_at(step.parent.began)["command"]:
        return
    for process in step.processes:
        places = [each.last.node for each in step.parent.job.tries if same(each.slot, step.slot)]
        if process.node not in places:
            yield f"{step.kind} ran a step away from its parent's node", f"{job} at {clock(process.began)}"


def _shares_a_disk_with_its_file(step):
    """Two jobs with the same `nodes` share a disk, which a node that they have left does not."""
    if not step.parent or any(each.forced for each in _commands_for(step)):
        return
    ours, theirs = step.job.between(step.asked - 1, step.began), step.parent.job.between(step.asked - 1, step.began)
    if len(ours) > 1 or len(theirs) > 1 or not (theirs[0]["expect_file"] and theirs[0]["command"]):
        return
    nodes = listed(ours[0]["nodes"])
    places = {each.last.node for each in step.parent.job.tries if each.slot > step.slot - 1 and each.began < step.began}
    if nodes and nodes == listed(theirs[0]["nodes"]) and places and places.isdisjoint(nodes):
        yield "a step ran away from its parent's file", f"{step.job} at {clock(step.began)}"


def _is_started_where_its_parent_ran(step, jobs):
    job, settings = step.job, step.job.known_at(step.began)
    is_plain_trial = step.kind == "run" and not step.command.forced
    if not (step.kind == "start" or is_plain_trial) or step.parent or len(job.definitions) > 1:
        return
    parent = jobs.parent(settings) if settings["after"] and settings["command"] and not settings["nodes"] else None
    if parent is None or len(parent.definitions) > 1 or not parent.known_at(step.began)["command"]:
        return
    earlier = [each for each in parent.tries if each.began < step.began]
    has_succeeded = any(each.surely_counts and each.surely_succeeded and each.known < step.asked for each in earlier)
    if has_succeeded and step.last.node not in [process.node for each in earlier for process in each.processes]:
        what = "a trial" if is_plain_trial else "a forced step"
        yield f"{what} ran away from its parent's node", f"{job} at {clock(step.began)}"


def _should_be_refused(command, job, jobs):
    above, what = jobs.above(job, command.at), f"{job} at {clock(command.at)}"
    if command.verb == "start" and above:
        yield "start was accepted for a step", what
    starts_something = any(command in _commands_for(each) for each in job.tries)
    if starts_something and any(_is_failing(each, command.at) for each in above):
        yield f"{command.verb} was accepted behind a failing job", what


def _is_failing(job, instant):
    """Its failure has been told, and it has not succeeded since."""
    for message in job.messages:
        if message.event == "failed" and message.incident and message.raised < instant:
            has_succeeded = any(each.succeeded and message.raised <= each.known <= instant for each in job.tries)
            is_open = telling.end_of(message.incident, job) > instant and job.enabled().covers(message.raised, instant)
            if is_open and not has_succeeded:
                return True
    return False
