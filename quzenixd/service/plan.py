"""`plan`: what a config will do, beside the one that was last accepted. It runs nothing and changes nothing."""

from collections.abc import Callable
from typing import NamedTuple

from quzenixd.config.settings import Config
from quzenixd.core.model.keys import keys_of
from quzenixd.core.model.records import JobState
from quzenixd.core.plan import planning
from quzenixd.core.plan.rehearsal import Outcome
from quzenixd.service import answers
from quzenixd.store import history
from quzenixd.store.database import Database
from quzenixd.store.history import LiveRun
from quzenixd.store.tables import JOBS
from quzenixd.text import plan as words
from quzenixd.text.formats import iso


class Known(NamedTuple):
    states: dict[str, JobState]
    live: list[LiveRun]


async def read_record(database: Database) -> Known:
    async with database.reading() as tx:
        states = {row[0]: JOBS.read(row) for row in await history.job_rows(tx)}
        return Known(states, await history.live_runs(tx, None))


def plan(
    old: Config | None, new: Config, known: Known, now: float, seconds: float, progress: Callable[[float], None]
) -> answers.Plan:
    old_jobs = old.jobs if old else {}
    before, after = (
        {name: planning.part_for(job, known.states.get(name)) for name, job in jobs.items()}
        for jobs in (old_jobs, new.jobs)
    )
    played = planning.compare(list(before.values()), list(after.values()), now, seconds, progress)

    keys = {
        name: planning.changed_keys(old_jobs[name], job)
        for name, job in new.jobs.items()
        if old_jobs.get(name, job) != job
    }
    parts = before | after
    changes = [
        words.JobChange(
            name,
            keys.get(name, []),
            played.before.get(name),
            played.after.get(name),
            part,
            assumed=planning.recorded_duration(known.states.get(name)) is None,
        )
        for name, part in parts.items()
    ]

    shared = {id(played.after[name]): played.after[name] for name in after}  # jobs that are alike have one outcome
    busy = [stretch for outcome in shared.values() for stretch in outcome.busy]
    for run in known.live:
        if run.state == "running" and run.job in parts and not parts[run.job].job.watched:
            busy.append((now, max((run.started_at or now) + parts[run.job].duration, now + 60)))
    gaps = planning.quiet_gaps(busy, now, played.until)

    story = words.Story(changes, _changed_settings(old, new), gaps, new.timezone, now, played.until, seconds)
    return answers.Plan(
        added=[name for name in new.jobs if name not in old_jobs],
        removed=[name for name in old_jobs if name not in new.jobs],
        changed=[name for name in keys if keys[name]],
        jobs=[_job_plan(change) for change in changes],
        quiet=[answers.Gap(iso(since, new.timezone), iso(until, new.timezone)) for since, until in gaps],
        until=iso(played.until, new.timezone),
        sentences=list(story.sentences()),
    )


def _changed_settings(old: Config | None, new: Config) -> list[str] | None:
    if old is None:
        return None
    return [key for key in keys_of(Config) if key != "jobs" and getattr(old, key) != getattr(new, key)]


def _job_plan(change: words.JobChange) -> answers.JobPlan:
    before, after = change.before or Outcome(), change.after or Outcome()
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
