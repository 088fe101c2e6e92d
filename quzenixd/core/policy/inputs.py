"""Which files of other jobs a command must find before it starts.

The record knows what attempts have done to a file, but not what anything else has. A clean-up or another step may
rightly move it. Where the config has such a one, a missing file counts only if an operator is there to overrule that.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from quzenixd.core import placeholders
from quzenixd.core.model.decision import Input, JobSnapshot, Start
from quzenixd.core.model.job import ExpectedFile, Job
from quzenixd.core.model.runs import Run
from quzenixd.core.policy import file_writers, params


class WantedFile(NamedTuple):
    expected: ExpectedFile
    pattern: str
    path: str
    job: str
    must_exist: bool
    sizes: Mapping[str, int] | None  # of all of that job's files, or None if any size will do


def of_run(run: Run, before: JobSnapshot) -> Iterator[Input]:
    """Yields the inputs of the attempt that is about to begin."""
    if run.forced == 1 or run.step:
        return
    is_by_hand = bool(run.ignores_windows) or run.trigger in ("retry", "rerun")
    for parent in before.earlier.jobs[:1] if before.earlier else ():
        slot = run.scheduled_at if run.behaviour.starts_children else parent.done_slot
        if slot is not None:
            newest = parent.tries.get(slot)
            is_mended = bool(newest and newest.only_finished)
            yield Input(parent.name, slot, is_by_hand or is_mended, parent.file_sizes.get(slot))
    for needed, *_ in before.needed:
        old_file = (needed.old_files or {}).get(run.scheduled_at)
        slot = run.scheduled_at if old_file and old_file.is_same_slot else needed.state.done_slot
        if slot is not None:
            sizes = (needed.state.file_sizes or {}) if slot == needed.state.done_slot else None
            yield Input(needed.state.name, slot, is_by_hand, sizes)


def files(
    job: Job, start: Start, jobs: Mapping[str, Job], children: Mapping[str, Sequence[str]]
) -> Iterator[WantedFile]:
    for name, slot, is_by_hand, sizes in start.inputs:
        source = jobs.get(name)
        if source is None or (job.nodes and set(job.nodes) != set(source.nodes or ())):
            continue  # the file may be on another node's disk
        may_be_moved = source.cleanup is not None or any(child != job.name for child in children.get(name, ()))
        must_exist = is_by_hand or not may_be_moved
        chosen = start.run.chosen if name == job.after and start.run.behaviour.starts_children else None
        time, values = datetime.fromtimestamp(slot, source.timezone), params.with_defaults(source.params, chosen)
        known_sizes = sizes if must_exist and not chosen else None
        for file in file_writers.named_files(source):
            if file.min_size:
                pattern = placeholders.file_pattern(file.path, time, values)
                yield WantedFile(
                    file, pattern, placeholders.filled(file.path, time, values), name, must_exist, known_sizes
                )
