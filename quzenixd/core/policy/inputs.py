"""Which files of other jobs a command must find before it starts.

The record knows what attempts have done to a file, but not what anything else has. An empty file is never right. A
missing one can be, since a clean-up or another step may move it, so that counts only where an operator can overrule it.
"""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

from quzenixd.core import placeholders
from quzenixd.core.model.decision import Input, JobSnapshot, Start
from quzenixd.core.model.job import Job
from quzenixd.core.model.runs import Run
from quzenixd.core.policy import file_writers, params


class WantedFile(NamedTuple):
    pattern: str
    path: str
    job: str
    must_exist: bool
    may_be_empty: bool


def of_run(run: Run, before: JobSnapshot) -> Iterator[Input]:
    """Yields the inputs of the attempt that is about to begin."""
    if run.forced == 1 or run.step:
        return
    is_by_hand = bool(run.ignores_windows) or run.trigger in ("retry", "rerun")
    for parent in before.earlier.jobs[:1] if before.earlier else ():
        slot = run.scheduled_at if run.behaviour.starts_children else parent.done_slot
        if slot is not None:
            newest = parent.tries.get(slot)
            yield Input(parent.name, slot, is_by_hand or bool(newest and newest.only_finished))
    for needed, *_ in before.needed:
        old_file = (needed.old_files or {}).get(run.scheduled_at)
        slot = run.scheduled_at if old_file and old_file.is_same_slot else needed.state.done_slot
        if slot is not None:
            yield Input(needed.state.name, slot, is_by_hand)


def files(job: Job, start: Start, jobs: Mapping[str, Job]) -> Iterator[WantedFile]:
    for name, slot, must_exist in start.inputs:
        source = jobs.get(name)
        if source is None or (job.nodes and set(job.nodes) != set(source.nodes or ())):
            continue  # the file may be on another node's disk
        chosen = start.run.chosen if name == job.after and start.run.behaviour.starts_children else None
        time, values = datetime.fromtimestamp(slot, source.timezone), params.with_defaults(source.params, chosen)
        for file in file_writers.named_files(source):
            pattern = placeholders.file_pattern(file.path, time, values)
            yield WantedFile(pattern, placeholders.filled(file.path, time, values), name, must_exist, not file.min_size)
