"""Reads what the gate needs to know about `needs`, and wakes the jobs that wait for another."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec.structs import replace

from quzenixd.config.settings import Config
from quzenixd.core.model.decision import Decision, Needed, OldFile, Writer
from quzenixd.core.model.domain_events import RunFinished, SlotsPassed
from quzenixd.core.model.job import Job
from quzenixd.core.model.job_state import JobState
from quzenixd.core.model.reasons import NeedUnmet
from quzenixd.core.policy import dated_files
from quzenixd.core.policy.needs import unmet_in_the_same_slot
from quzenixd.scheduler import earlier_jobs
from quzenixd.scheduler.commit import JobChange
from quzenixd.store import chains, needs
from quzenixd.store.database import Connection


async def read(tx: Connection, config: Config, jobs: Sequence[Job]) -> dict[str, list[Needed]]:
    """Returns each job that one of these needs, with the jobs above it. Jobs without `needs` cost no query."""
    wanted = {name: [name, *config.above(name)] for job in jobs for name in job.needs}
    found = await needs.read(tx, sorted({name for chain in wanted.values() for name in chain})) if wanted else {}
    return {name: await _with_replaced_files(tx, config, chain, found) for name, chain in wanted.items()}


async def _with_replaced_files(
    tx: Connection, config: Config, names: list[str], found: Mapping[str, Needed]
) -> list[Needed]:
    chain = [found.get(name) or Needed(JobState(name), None) for name in names]
    chain[0] = replace(chain[0], has_children=names[0] in config.children)
    slot = chain[0].state.done_slot
    for index, name in enumerate(names):
        if slot is not None and name in config.jobs:
            replaced = await earlier_jobs.read_replaced(tx, config.jobs[name], [slot])
            chain[index] = replace(chain[index], replaced=replaced.get(slot))
    return chain


async def with_old_files(
    tx: Connection, config: Config, dependent: Job, chain: Sequence[Needed], slots: Collection[float]
) -> list[Needed]:
    """Adds what the needed job, and each one with a file for each slot, has left for these slots of the dependent."""
    found = []
    for each in chain:
        job, old_files = config.jobs.get(each.state.name), {}
        if job is None or not dated_files.has_a_file_for_each_slot(job):
            found.append(each)
            continue
        for slot in slots:
            times = dated_files.slots_behind(slot, config.head(dependent).slots, chain)
            old_files[slot] = dated_files.judge(job, {time: await _last_writer(tx, job, time) for time in times})
        found.append(replace(each, old_files=old_files))
    needed = config.jobs.get(chain[0].state.name)
    if needed and config.head(needed).slots.text == config.head(dependent).slots.text:
        found[0] = await _with_same_slots(tx, found, slots)
    return found


async def _with_same_slots(tx: Connection, chain: Sequence[Needed], slots: Collection[float]) -> Needed:
    """Jobs with one schedule work on each slot together. A check that has its own counts only as it is now."""
    needed, names = chain[0], [each.state.name for each in chain]
    old_files = {slot: OldFile(None, is_same_slot=False) for slot in slots} | dict(needed.old_files or {})
    if old := sorted(slot for slot in slots if slot < needed.newest_slot):
        tries = await chains.newest_tries(tx, names[0], names, old)
        states = {(name, slot): each.state for name in names for slot, each in tries[name].items()}
        live = [run for run in await chains.live_runs(tx, names) if run.behaviour.starts_children and not run.chosen]
        states |= {(run.job, run.scheduled_at): run.state for run in live}
        for slot in old:
            unmet = unmet_in_the_same_slot(names[0], slot, [states.get((name, slot)) for name in names])
            old_files[slot] = old_files[slot]._replace(unmet=old_files[slot].unmet or unmet)
    return replace(needed, old_files=old_files)


async def _last_writer(tx: Connection, job: Job, slot: float) -> Writer | None:
    lately = dated_files.last_writer(job, slot, await chains.writers(tx, job.name))
    return lately or dated_files.last_writer(job, slot, await chains.writers(tx, job.name, up_to=slot))


async def left_undone(tx: Connection, config: Config, name: str) -> list[str]:
    """Returns the jobs that have skipped their newest slot since they need this job, or one further down its chain."""
    waiting = [each for each in config.behind(name) if config.jobs[each].needs]
    if not waiting:
        return []
    found, causes = [], {name, *config.below(name)}
    for dependent in (await needs.read(tx, waiting)).values():
        reason = dependent.state.undone.reason if dependent.state.undone else None
        if isinstance(reason, NeedUnmet) and reason.job in causes and dependent.slot_at_work is None:
            found.append(dependent.state.name)
    return sorted(found)


class Dependents:
    """This class remembers who waits for which job. It is only a hint, since they also look again on a timer."""

    def __init__(self) -> None:
        self._waiting: defaultdict[str, dict[str, NeedUnmet]] = defaultdict(dict)
        self._seen: dict[tuple[str, str], object] = {}  # by needed job and dependent, how far the first had got

    def awaited(self) -> list[str]:
        return [name for name, waiting in self._waiting.items() if waiting]

    def to_wake_for(self, needed: JobState) -> Iterator[str]:
        """Takes a needed job's stored state, and yields those whose wait another node may have ended.

        Each dependent is compared with its own last look, since a slot can end just while its wait is committed.
        """
        waiting = self._waiting[needed.name]
        for dependent, why in list(waiting.items()):
            progress = needed.done_slot, needed.undone if why.problem == "at_work" else None
            if self._seen.get((needed.name, dependent)) != progress:
                self._seen[needed.name, dependent] = progress
                del waiting[dependent]
                yield dependent

    def to_wake(self, changes: Sequence[JobChange]) -> Iterator[str]:
        """Takes note of a commit, and yields the jobs whose wait it may have ended."""
        for change in changes:
            if change.before.job.needs or change.before.job.after:
                self._note(change.before.job.name, change.decisions[-1])
        for change in changes if self._waiting else ():
            name = change.before.job.name
            if name in self._waiting and _has_ended_a_slot(change):
                has_succeeded = change.decisions[-1].state.undone is None
                waiting = self._waiting[name]
                for dependent in [each for each, why in waiting.items() if has_succeeded or why.problem == "at_work"]:
                    del waiting[dependent]
                    yield dependent

    def _note(self, name: str, decision: Decision) -> None:
        for run in decision.runs:
            if run.wait and isinstance(run.wait.reason, NeedUnmet):
                self._waiting[run.wait.reason.job][name] = run.wait.reason


def _has_ended_a_slot(change: JobChange) -> bool:
    happened = (each for decision in change.decisions for each in decision.domain_events)
    return any(isinstance(each, RunFinished | SlotsPassed) for each in happened)
