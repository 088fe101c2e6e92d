"""`plan`: what a config will do, beside the one that was last accepted. It runs nothing and changes nothing."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from quzenixd.config.renames import as_recorded, carried_over, is_changed, refusals
from quzenixd.config.settings import Config
from quzenixd.core.model.job_state import JobState
from quzenixd.core.model.keys import keys_of
from quzenixd.core.model.names import Names
from quzenixd.core.plan import planning
from quzenixd.core.plan.rehearsal import Tally
from quzenixd.core.policy import renaming
from quzenixd.core.policy.renaming import NamingFacts, Outlook
from quzenixd.errors import BadConfig
from quzenixd.service import answers
from quzenixd.store import history, listings
from quzenixd.store.database import Database
from quzenixd.store.history import LiveRun
from quzenixd.store.renames import names as stored_names
from quzenixd.store.tables import JOBS
from quzenixd.text import plan as words
from quzenixd.text import renames as rename_words
from quzenixd.text.formats import iso


class Known(NamedTuple):
    states: dict[str, JobState]
    live: list[LiveRun]
    names: Names = Names()
    listed: Mapping[str, set[str]] = {}  # each node's jobs


async def read_record(database: Database) -> Known:
    async with database.reading() as tx:
        states = {row[0]: JOBS.read(row) for row in await history.job_rows(tx)}
        return Known(states, await history.live_runs(tx, None), await stored_names(tx), await listings.jobs_by_node(tx))


def plan(
    old: Config | None, new: Config, known: Known, now: float, seconds: float, progress: Callable[[float], None]
) -> answers.Plan:
    """Raises BadConfig for a rename that a reload would refuse."""
    previous = as_recorded(old, known.names).jobs if old else {}
    outlook = renaming.foresee(
        new.jobs, previous, NamingFacts.of(known.names, known.states, known.listed, new.node), now
    )
    if problems := refusals(outlook):
        raise BadConfig(*problems)
    notes = rename_words.notes(outlook, new.jobs, new.timezone, now)
    new = as_recorded(new, outlook.names)
    old_jobs, known = carried_over(previous, new), _after(outlook, known)

    before, after = (
        {name: planning.part_for(job, known.states.get(name), now) for name, job in jobs.items()}
        for jobs in (old_jobs, new.jobs)
    )
    played = planning.compare(list(before.values()), list(after.values()), now, seconds, progress)

    keys = {
        name: planning.changed_keys(old_jobs[name], job)
        for name, job in new.jobs.items()
        if is_changed(old_jobs.get(name, job), job)
    }
    parts = before | after
    formers = {name: former for former, name in outlook.renamed.items()}
    changes = [
        words.ChangedJob(
            name,
            keys.get(name, []),
            played.before.get(name),
            played.after.get(name),
            part,
            assumed=planning.recorded_duration(known.states.get(name)) is None,
            former=formers.get(name),
        )
        for name, part in parts.items()
    ]

    shared = {id(played.after[name]): played.after[name] for name in after}  # jobs that are alike have one outcome
    busy = [stretch for outcome in shared.values() for stretch in outcome.busy]
    for run in known.live:
        if run.state == "running" and run.job in parts and not parts[run.job].job.watched:
            busy.append((now, max((run.started_at or now) + parts[run.job].duration, now + 60)))
    gaps = planning.quiet_gaps(busy, now, played.until)

    story = words.PlanStory(changes, _changed_settings(old, new), gaps, new.timezone, now, played.until, seconds, notes)
    return answers.Plan(
        added=[name for name in new.jobs if name not in old_jobs],
        removed=[name for name in old_jobs if name not in new.jobs],
        changed=[name for name in keys if keys[name]],
        jobs=[_job_plan(change) for change in changes],
        quiet=[answers.Gap(iso(since, new.timezone), iso(until, new.timezone)) for since, until in gaps],
        until=iso(played.until, new.timezone),
        sentences=list(story.sentences()),
        renamed=outlook.renamed,
    )


def _after(outlook: Outlook, known: Known) -> Known:
    """Returns the record as the renames will leave it."""
    states = dict(known.states)
    for former, name in outlook.renamed.items():
        states[name] = known.states.get(former) or JobState(name)
    for name, removed in outlook.heirs.items():
        states[name] = JobState(name, pauses=removed.pauses)
    live = [run._replace(job=outlook.moves.get(run.job, run.job)) for run in known.live]
    return known._replace(states=states, live=live)


def _changed_settings(old: Config | None, new: Config) -> list[str] | None:
    if old is None:
        return None
    return [key for key in keys_of(Config) if key != "jobs" and getattr(old, key) != getattr(new, key)]


def _job_plan(change: words.ChangedJob) -> answers.JobPlan:
    before, after = change.before or Tally(), change.after or Tally()
    gained, lost = change.gained_and_lost()
    return answers.JobPlan(
        name=change.name,
        runs=len(after.slots),
        runs_before=len(before.slots),
        skipped=after.skipped.total(),
        longest_wait_seconds=round(after.longest_wait, 3),
        slots_gained=gained,
        slots_lost=lost,
        changed_keys=change.keys,
        duration=round(change.part.duration, 3),
        duration_assumed=change.assumed,
    )
