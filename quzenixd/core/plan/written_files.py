"""A rehearsal's stand-in for the record of which runs have written a job's files."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from quzenixd.core.model.decision import Decision, EarlierJob, FileSource, OldFile, Writer
from quzenixd.core.model.domain_events import AttemptFinished
from quzenixd.core.model.job import Command, Job
from quzenixd.core.model.reasons import NeedUnmet
from quzenixd.core.policy import dated_files, file_writers, replaced_files


class WrittenFiles:
    def __init__(self, jobs: Mapping[str, Job]) -> None:
        self._writers: dict[str, dict[str, Writer]] = defaultdict(dict)  # by job and run, oldest first
        self._sources = {name: file_writers.sources_of(job, jobs) for name, job in jobs.items()}
        self._above = {name: [job for job, steps_up in found if steps_up] for name, found in self._sources.items()}
        self.readers: dict[str, list[str]] = defaultdict(list)  # by job, the later steps that use its files
        for name, sources in self._sources.items():
            for job, _ in sources:
                self.readers[job.name].append(name)

    def take_up(self, name: str, recorded: Sequence[Writer]) -> None:
        self._writers[name] = {each.run.id: each for each in reversed(recorded)}

    def note(self, job: Job, decision: Decision) -> None:
        if not file_writers.named_files(job):
            return
        writers = self._writers[job.name]
        for run in decision.runs:
            if known := writers.get(run.id):
                writers[run.id] = known._replace(run=run)
            elif run.state == "running" and not run.step:
                writers[run.id] = Writer(run, None, None)
        for event in decision.domain_events:
            if isinstance(event, AttemptFinished) and event.run_id in writers:
                run = writers[event.run_id].run
                writers[run.id] = Writer(run, event.attempt.outcome, event.attempt.finished_at)
        while len(writers) > file_writers.MOST_WRITERS:
            del writers[next(iter(writers))]

    def replaced(self, job: Job, slots: Iterable[float]) -> dict[float, NeedUnmet]:
        writers = self._writers.get(job.name)
        anywhere = dataclasses.replace(job, nodes=())  # a rehearsal plays every job on one node
        return replaced_files.by_slot(anywhere, slots, [*reversed(writers.values())]) if writers else {}

    def old_files(self, job: Job, behind: Mapping[float, Sequence[float]]) -> dict[float, OldFile]:
        """Takes `slots_behind` for each slot of a dependent."""
        writers = [*reversed(self._writers[job.name].values())]
        return {
            slot: dated_files.judge(job, {time: dated_files.last_writer(job, time, writers) for time in times})
            for slot, times in behind.items()
        }

    def in_the_way_of(self, name: str, slots: Iterable[float]) -> list[EarlierJob]:
        """Returns the jobs above this one whose files for some of the slots have been replaced."""
        found = ((job.name, self.replaced(job, slots)) for job in self._above[name])
        return [EarlierJob(above, True, False, {}, replaced) for above, replaced in found if replaced]

    def sources(self, job: Job) -> list[FileSource]:
        found = self._sources[job.name] if isinstance(job.action, Command) else []
        return [FileSource(each, [*reversed(self._writers[each.name].values())], steps_up) for each, steps_up in found]
