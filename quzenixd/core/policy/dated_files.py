"""Whether a needed job that has `${slot:…}` in a path has the file for an older slot."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from quzenixd.core import placeholders
from quzenixd.core.calendar.schedule import DAY, Schedule
from quzenixd.core.model.decision import Needed, OldFile, Writer
from quzenixd.core.model.job import Job
from quzenixd.core.model.reasons import NeedUnmet
from quzenixd.core.policy import file_writers, params

_LONGEST_GAP_SECONDS = 32 * DAY  # between a slot and the one of a needed job whose file it can mean


def has_a_file_for_each_slot(job: Job) -> bool:
    return any(placeholders.has_slot(file.path) for file in file_writers.named_files(job))


def last_writer(job: Job, slot: float, writers: Sequence[Writer]) -> Writer | None:
    """Returns the last run that wrote to the paths which the slot's time gives."""
    paths = _dated_paths(job, slot)
    for writer in file_writers.in_order(job, writers):
        if paths & file_writers.paths(job, writer.run.scheduled_at, writer.run.params):
            return writer
    return None


def slots_behind(slot: float, schedule: Schedule, chain: Sequence[Needed]) -> list[float]:
    """Returns the times whose files a dependent's slot may read: the needed job's last slot by then, and itself.

    There are none unless it is an old slot, which means that the needed job has reached the next one of `schedule`.
    """
    following = schedule.next_after(slot)
    if following is None or following > chain[0].newest_slot:
        return []
    before = chain[-1].state.slots.between(slot - _LONGEST_GAP_SECONDS, slot)
    return sorted({before.last if before else slot, slot})


def judge(job: Job, last_writers: Mapping[float, Writer | None]) -> OldFile:
    """Takes the last writer for each of `slots_behind`. Only the first of those must have one."""
    problems = [_why_not_whole(job, slot, writer) for slot, writer in last_writers.items() if writer]
    if last_writers and last_writers[own := min(last_writers)] is None:
        problems.insert(0, NeedUnmet(job.name, "missed", slot=own))
    return OldFile(next(filter(None, problems), None), is_same_slot=len(last_writers) == 1)


def _why_not_whole(job: Job, slot: float, writer: Writer) -> NeedUnmet | None:
    if writer.run.live:
        return NeedUnmet(job.name, "at_work")
    if file_writers.has_done_the_work(writer, None):
        return None
    return NeedUnmet(job.name, "failed", slot=writer.run.scheduled_at if writer.run.behaviour.starts_children else slot)


def _dated_paths(job: Job, slot: float) -> set[str]:
    time, values = datetime.fromtimestamp(slot, job.timezone), params.with_defaults(job.params, None)
    paths = (file.path for file in file_writers.named_files(job) if placeholders.has_slot(file.path))
    return {placeholders.filled(path, time, values) for path in paths}
