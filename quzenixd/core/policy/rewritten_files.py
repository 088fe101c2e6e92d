"""Whether a file was written again under a command that reads it."""

from math import inf

from quzenixd.core.model.decision import FileSource, Writer
from quzenixd.core.model.runs import Attempt, Run
from quzenixd.core.policy import file_writers


def was_rewritten(source: FileSource, reader: Run, attempt: Attempt) -> bool:
    """Returns whether a file that the attempt began with was written again before its action had ended."""
    began, ended = attempt.started_at, attempt.started_at + attempt.duration
    writers = [each for each in source.writers if not (each.run.only_finishes and each.run.attempt == 1)]
    before = {each.run.scheduled_at: each.run.params for each in reversed(writers) if _has_a_slot(each, began)}
    slots = [reader.scheduled_at] if reader.behaviour.starts_children else []
    if before and not (slots and source.steps_up):
        slots.append(max(before))
    read = {path for slot in slots for path in file_writers.paths(source.job, slot, before.get(slot))}
    for writer in writers:
        run = writer.run
        if file_writers.end(writer) <= began or _beginning(run) >= ended:
            continue
        adds_a_match = run.behaviour.starts_children and run.scheduled_at > max(before, default=-inf)
        adds_a_match &= writer.outcome in (None, *file_writers.WORK_DONE)
        written = read & file_writers.paths(source.job, run.scheduled_at, run.params)
        if any(not (adds_a_match and "*" in path) for path in written):
            return True
    return False


def _has_a_slot(writer: Writer, by: float) -> bool:
    return writer.run.behaviour.starts_children and file_writers.end(writer) <= by


def _beginning(run: Run) -> float:
    return min(run.budget_from or inf, run.started_at or inf)
