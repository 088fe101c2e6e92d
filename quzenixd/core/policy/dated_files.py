"""Whether a needed job that has `${slot:…}` in a path has the file for an older slot."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from quzenixd.core import placeholders
from quzenixd.core.calendar.schedule import DAY, Schedule
from quzenixd.core.model.decision import Writer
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


def lacking(job: Job, last_writers: Mapping[float, Writer | None], schedule: Schedule) -> dict[float, NeedUnmet | None]:
    """A needed job's newest success says nothing of the file that it has for an older slot."""
    return {slot: _lack(job, slot, writer, schedule) for slot, writer in last_writers.items()}


def _lack(job: Job, slot: float, writer: Writer | None, schedule: Schedule) -> NeedUnmet | None:
    if writer is None:
        own = schedule.between(slot - _LONGEST_GAP_SECONDS, slot)
        was_due = own and _dated_paths(job, own.last) & _dated_paths(job, slot)
        return NeedUnmet(job.name, "missed", slot=own.last) if own and was_due else None
    if writer.run.live:
        return NeedUnmet(job.name, "at_work")
    if file_writers.has_done_the_work(writer, None):
        return None
    return NeedUnmet(job.name, "failed", slot=writer.run.scheduled_at if writer.run.behaviour.starts_children else slot)


def _dated_paths(job: Job, slot: float) -> set[str]:
    time, values = datetime.fromtimestamp(slot, job.timezone), params.with_defaults(job.params, None)
    paths = (file.path for file in file_writers.named_files(job) if placeholders.has_slot(file.path))
    return {placeholders.filled(path, time, values) for path in paths}
