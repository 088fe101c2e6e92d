"""Reads what the gate needs to know about the jobs above a child."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from quzenixd.config.renames import under_new_names
from quzenixd.config.settings import Config
from quzenixd.core.model.decision import Earlier, EarlierJob, FileSource, JobSnapshot
from quzenixd.core.model.events import AttemptEnded, Event, ParentEnded, RerunRequested, RetryRequested, StartByHand
from quzenixd.core.model.job import Command, Job
from quzenixd.core.model.reasons import NeedUnmet
from quzenixd.core.policy import file_writers, replaced_files
from quzenixd.store import chains, history
from quzenixd.store.database import Connection


async def for_commit(tx: Connection, config: Config, before: JobSnapshot, events: Sequence[Event]) -> Earlier | None:
    """Reads what the jobs above have done.

    Returns None if nothing can start in this commit, which then costs no query.
    """
    slots = slots_that_may_start(before, events)
    by_hand = any(isinstance(event, StartByHand) for event in events)
    return await read(tx, config, before.job.name, slots, by_hand=by_hand) if slots or by_hand else None


def slots_that_may_start(before: JobSnapshot, events: Sequence[Event]) -> set[float]:
    slots = {run.scheduled_at for run in before.runs if run.state == "waiting"}
    if before.next_rerun:
        slots.add(before.next_rerun.slot)
    for event in events:
        if isinstance(event, ParentEnded):
            slots.add(event.result.last)
        elif isinstance(event, RerunRequested):
            slots.add(event.slots[0])
    if any(isinstance(event, RetryRequested) for event in events):
        slots.update(run.scheduled_at for run in before.runs)  # one of them may fail in this very commit
        slots.add(before.state.failed_slot or 0)
    return slots


async def read(tx: Connection, config: Config, job: str, slots: Iterable[float], *, by_hand: bool) -> Earlier:
    above, wanted = config.above(job), frozenset(slots)
    states = await history.jobs(tx, above) if by_hand else {}
    done = {state.done_slot for state in states.values() if state.done_slot is not None}
    tries = await chains.newest_tries(tx, job, above, sorted(wanted | done))
    failing = {name for name, state in states.items() if state.is_failing}
    skipped = {name for name, state in states.items() if state.undone and isinstance(state.undone.reason, NeedUnmet)}
    jobs = []
    for name in above:
        earlier = config.jobs[name]
        done_slot = states[name].done_slot if name in states else None
        replaced = await read_replaced(tx, earlier, wanted | {done_slot} if done_slot else wanted)
        is_command = isinstance(earlier.action, Command)
        known = EarlierJob(name, is_command, name in failing, tries[name], replaced, done_slot)
        jobs.append(replace(known, lacks_a_need=name in skipped))
    if above and file_writers.named_files(config.jobs[above[0]]):
        parent = (states or await history.jobs(tx, above[:1])).get(above[0])
        if parent and parent.done_slot is not None:
            jobs[0] = replace(jobs[0], file_sizes={parent.done_slot: parent.file_sizes or {}})
    return Earlier(wanted, jobs)


async def read_replaced(tx: Connection, job: Job, slots: Iterable[float]) -> dict[float, NeedUnmet]:
    """Returns those of the slots whose files a later run has touched. A job that names no file costs no query."""
    if not file_writers.named_files(job):
        return {}
    return replaced_files.by_slot(job, slots, await chains.writers(tx, job.name))


async def file_sources(tx: Connection, config: Config, events: Sequence[Event]) -> list[FileSource]:
    """Reads them only when a command has done its work, and by the definition that it began with."""
    ended = (each for each in events if isinstance(each, AttemptEnded) and each.attempt.outcome in ("success", "file"))
    job = next((each.job for each in ended if isinstance(each.job.action, Command)), None)
    sources = file_writers.sources_of(under_new_names(job, config.former_names), config.jobs) if job else ()
    return [FileSource(each, await chains.writers(tx, each.name), steps_up) for each, steps_up in sources]
