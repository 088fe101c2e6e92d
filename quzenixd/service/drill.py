"""`plan --fail`: who would be told, and when, if some jobs kept failing. It sends nothing and changes nothing."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from msgspec import Struct

from quzenixd.config.renames import as_recorded, refusals
from quzenixd.config.settings import Config
from quzenixd.core.calendar.parsing import parse_time
from quzenixd.core.calendar.schedule import INSTANT
from quzenixd.core.model.job import Job
from quzenixd.core.model.job_state import JobState
from quzenixd.core.plan import planning
from quzenixd.core.plan.drill import Cast, DrillStage, cast_for, resumed
from quzenixd.core.policy.file_writers import named_files
from quzenixd.errors import BadConfig, NotFound, reading_input
from quzenixd.scheduler import renames
from quzenixd.scheduler.drill_outbox import DrillOutbox
from quzenixd.service.source import Source
from quzenixd.store import extract
from quzenixd.store.extract import Extract
from quzenixd.store.outbox import channel_errors
from quzenixd.text.drill import DrillStory, Subject
from quzenixd.text.formats import iso

WEEK_SECONDS = 7 * 86400
MOST_STEPS = 200_000  # some seconds of work
_STEPS_OF_A_MESSAGE = 50
_MOST_SLOTS_BEFORE = 2000  # that are played before the first that fails
_MOST_SECONDS_BEFORE = 366 * 86400  # an open incident's reminders are played too


class Telling(Struct):
    at: str
    channel: str
    event: str


class Drill(Struct):
    told: list[Telling]
    held_back: list[str]
    opening: list[str]
    timeline: list[tuple[str, str]]  # a time, and what happens then
    conclusion: str
    doubts: list[str]  # those lines of the opening that say why `told` may not come true, or be all


async def drill_of_new_config(source: Source, typed: Sequence[str], at: str | None, seconds: float) -> Drill:
    """The config need not be in force, so its renames may be still to come. Raises BadConfig if one is refused."""
    outlook = await renames.foresee(source.database, source.config, {}, source.now)
    if problems := refusals(outlook):
        raise BadConfig(*problems)
    source = replace(source, config=as_recorded(source.config, outlook.names))
    stored_as = {name: removed.name for name, removed in outlook.heirs.items()}
    stored_as |= {name: former for former, name in outlook.moves.items()}
    return await drill(source, typed, at, seconds, stored_as=stored_as)


async def drill(
    source: Source,
    typed: Sequence[str],
    at: str | None = None,
    seconds: float = WEEK_SECONDS,
    *,
    most_steps: int = MOST_STEPS,
    stored_as: Mapping[str, str] = {},
) -> Drill:
    """`typed` has names and patterns. `stored_as` has the jobs whose record is still under another name."""
    config = source.config
    failing = [name for each in typed for name in await _configured(source, each)]
    jobs = {**config.jobs, **{head.name: head for head in _hidden_heads(config, failing)}}
    cast = cast_for(failing, jobs)
    since = _time(at, jobs[failing[0]].timezone, source.now) if at else source.now
    names = {stored_as.get(name, name): name for name in cast.played}
    with_files = {name for name in cast.played if named_files(jobs[name])}
    async with source.database.reading() as tx:
        record = await extract.read(tx, names, [*config.channels], with_files)
        errors = await channel_errors(tx)
    play = _Play(config, jobs, cast, record, errors, source.now, since)
    return await asyncio.to_thread(asyncio.run, play.answer(seconds, most_steps))


async def _configured(source: Source, typed: str) -> list[str]:
    if found := [name for name in await source.names(typed) if name in source.config.jobs]:
        return found
    raise NotFound(f"{typed} is not in this config, so it has no slots to play")


def _hidden_heads(config: Config, names: Sequence[str]) -> list[Job]:
    """Returns what gives the jobs their slots, where a token does not see that."""
    heads = (config.head(config.jobs[name]) for name in names)
    return [replace(head, needs=(), lock=None) for head in heads if head.name not in config.jobs]


def _time(text: str, zone: ZoneInfo, now: float) -> float:
    """A time of day means the next one."""
    with reading_input():
        instant = parse_time(text, zone, now)
    if text.strip().replace(":", "").isdigit() and ":" in text:
        return (datetime.fromtimestamp(instant, zone) + timedelta(days=1)).timestamp()
    return instant


@dataclass
class _Play:
    config: Config
    jobs: Mapping[str, Job]
    cast: Cast
    record: Extract
    channel_errors: Mapping[str, str]
    now: float
    since: float  # the failures begin with the first slot from here on

    async def answer(self, seconds: float, most_steps: int) -> Drill:
        heads = [self.config.head(self.jobs[name]) for name in self.cast.failing]
        slots = [head.slots.next_after(self.since - INSTANT) for head in heads if head.enabled]
        first_slot = min(filter(None, slots), default=None)
        begins = first_slot or self.since
        goes_by_the_record = self._is_near(begins)
        start = self.now if goes_by_the_record else begins - 2 * INSTANT
        stage = self._stage(start, begins, goes_by_the_record)

        outbox = DrillOutbox(self.config)
        try:
            await outbox.begin(self.record if goes_by_the_record else Extract(), start)
            until = await _run(stage, outbox, begins + seconds, most_steps)
        finally:
            await outbox.close()

        affected = {None, *self.cast.affected}  # a message about lost slots names no single job
        told = [each for each in outbox.told if each.at >= begins and each.job in affected]
        subjects = [self._subject(name, stage, goes_by_the_record) for name in self.cast.failing]
        held = list(stage.held.values())
        story = DrillStory(subjects, first_slot, (begins, until, begins + seconds), stage.failures, held, told)
        doubts = story.doubts({name: each.fault for name, each in self.config.channels.items()}, self.channel_errors)
        return Drill(
            told=[Telling(iso(round(each.at, 3), story.zone), each.channel, each.event) for each in told],
            held_back=list(stage.held),
            opening=story.opening(is_far=not goes_by_the_record) + doubts,
            timeline=story.timeline(),
            conclusion=story.conclusion(),
            doubts=doubts,
        )

    def _is_near(self, begins: float) -> bool:
        """Returns whether the time until then can be played. Otherwise all is taken to be well by then."""
        spans = (self.jobs[name].slots.between(self.now, begins - INSTANT) for name in self.cast.played)
        is_soon = 0 <= begins - self.now <= _MOST_SECONDS_BEFORE
        return is_soon and sum(span.slots for span in spans if span) <= _MOST_SLOTS_BEFORE

    def _stage(self, start: float, begins: float, goes_by_the_record: bool) -> DrillStage:
        stored = self.record.states
        parts = [planning.part_for(self.jobs[name], stored.get(name), self.since) for name in self.cast.played]
        if not goes_by_the_record:
            parts = [part._replace(pauses=tuple(each for each in part.pauses if each.since <= start)) for part in parts]
            return DrillStage(parts, start, {}, self.cast, begins)
        states = {job.name: resumed(job, stored.get(job.name) or JobState(job.name), start) for job, *_ in parts}
        stage = DrillStage(parts, start, states, self.cast, begins)
        for name, writers in self.record.writers.items():
            stage.files.take_up(name, writers)
        for run in self.record.live_runs:
            if run.behaviour.counts and not run.behaviour.tied_to_process:
                stage.take_up(run, start)
        return stage

    def _subject(self, name: str, stage: DrillStage, goes_by_the_record: bool) -> Subject:
        job, stored = self.jobs[name], self.record.states.get(name)
        return Subject(
            job=job,
            above=[self.jobs[each] for each in self.config.above(name)],
            seconds=planning.part_for(job, stored, self.since).duration,
            incident=stored.incident if stored and goes_by_the_record else None,
            at_the_end=stage.states[name],
            last_skip=stage.last_skips.get(name),
        )


async def _run(stage: DrillStage, outbox: DrillOutbox, until: float, most_steps: int) -> float:
    """Returns how far it got."""
    steps = 0
    while (now := min(stage.next_at, outbox.next_at)) < until:
        if steps + _STEPS_OF_A_MESSAGE * len(outbox.told) > most_steps:
            return now
        steps += 1
        if stage.next_at <= now:
            stage.play_next()
        is_due = stage.notifications or stage.lost or outbox.next_at <= now
        if is_due and stage.next_at > now:  # what happens at one instant is one commit
            await outbox.work(stage, now)
    return until
