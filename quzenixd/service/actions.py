"""The verbs that change something. Each sends an event, and answers with what was decided."""

import asyncio
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import TYPE_CHECKING

from quzenixd.config.settings import Config
from quzenixd.core.calendar.parsing import parse_until
from quzenixd.core.calendar.schedule import Span
from quzenixd.core.model import events
from quzenixd.core.model.decision import Decision
from quzenixd.core.model.domain_events import JobResumed, RunAccepted, StartRepeated
from quzenixd.core.model.job import Job
from quzenixd.core.model.job_state import FOREVER
from quzenixd.core.model.reasons import Paused
from quzenixd.core.policy import params
from quzenixd.errors import UsageError, reading_input
from quzenixd.service import progress, status
from quzenixd.service.answers import AllResumed, Done, Resumed, Started
from quzenixd.service.asking import ask
from quzenixd.service.many import JOBS_AT_ONCE
from quzenixd.service.request import VerbRequest
from quzenixd.service.source import Source
from quzenixd.store import history
from quzenixd.text import domain_events

if TYPE_CHECKING:
    from quzenixd.scheduler.engine import Engine

_PAUSE_SECONDS = 3600
_MOST_RECORDS = 200_000


async def run(request: VerbRequest, source: Source, engine: "Engine") -> Started:
    name = await source.name(request.named_job())
    event = events.RunRequested(engine.draw_id(), request.by, request.flag("force"), values_for(name, request, source))
    if request.flag("check_only"):
        return Started(f"{name}: nothing was started", None, 0)
    started = await _start(request, source, engine, event)
    started.children_left_out = source.config.below(name)
    return started


async def start(request: VerbRequest, source: Source, engine: "Engine") -> Started:
    name, seconds = await source.name(request.named_job()), progress.seconds_to_wait(request)
    values = values_for(name, request, source)
    below = _not_the_default_below(source.config, name, values) if values else ()
    event = events.StartRequested(engine.draw_id(), request.by, request.flag("force"), request.key, values, below)
    started = await _start(request, source, engine, event)
    if seconds and started.run_id:
        started.progress = await progress.wait(source, name, started.run_id, seconds)
    return started


async def retry(request: VerbRequest, source: Source, engine: "Engine") -> Started:
    about = request.text("run") or request.text("incident")
    event = events.RetryRequested(engine.draw_id(), request.by, request.flag("force"), about, request.flag("accept"))
    return await _start(request, source, engine, event)


async def cancel(request: VerbRequest, source: Source, engine: "Engine") -> Done:
    event = events.CancelRequested(engine.draw_id(), request.by, request.given.get("run"), request.flag("force"))
    return await _for_one(request, source, engine, event)


async def ack(request: VerbRequest, source: Source, engine: "Engine") -> Done:
    event = events.AckRequested(engine.draw_id(), request.by, request.text("note"), request.text("incident"))
    return await _for_one(request, source, engine, event)


async def pause(request: VerbRequest, source: Source, engine: "Engine") -> Done:
    """Pauses a job or, with no job, every one that is scheduled."""
    seconds, note = _pause_seconds(request, source), request.text("note")

    def event() -> events.Event:
        return events.PauseRequested(engine.draw_id(), request.by, seconds, note, of_all=request.job is None)

    if request.job is not None:
        return await _for_one(request, source, engine, event())
    names = [job.name for job in (await status.overview(source)).jobs if job.slots]
    await _for_each(names, engine, event)
    return Done(domain_events.all_paused(len(names)))


async def resume(request: VerbRequest, source: Source, engine: "Engine") -> Done:
    """Resumes a job or, with no job, ends what `pause` with no job began."""
    ends_by = None
    if shown := request.text("paused_until"):
        with reading_input():
            ends_by = datetime.fromisoformat(shown).timestamp() + 1  # the text is rounded

    def event() -> events.Event:
        return events.ResumeRequested(engine.draw_id(), request.by, request.job is None, ends_by)

    if request.job:
        job = source.config.job_or_stand_in(await source.name(request.job))
        happened = (await ask(engine, job.name, event())).domain_events
        return Resumed(domain_events.answer(happened, job), any(isinstance(each, JobResumed) for each in happened))
    paused = {job.name: job for job in (await status.overview(source)).jobs if job.paused}
    decisions = await _for_each(list(paused), engine, event)
    left = [decision.state.name for decision in decisions if decision.state.paused(engine.clock.now())]
    freed = [paused[name] for name in sorted(paused.keys() - left)]
    skipped = domain_events.skipped_by_pause(await _skipped_slots(source, freed), source.now)
    return AllResumed(domain_events.all_resumed(len(freed), left) + skipped, left)


async def _skipped_slots(source: Source, resumed: list[status.Assessment]) -> list[tuple[Job, Span]]:
    """Returns what the record has of the pauses that have just ended."""
    began = {each.name: min(pause.since for pause in each.state.pauses) for each in resumed}
    if not began:
        return []
    async with source.database.reading() as tx:
        runs = await history.runs(tx, None, _MOST_RECORDS, since=min(began.values()))
    spans: dict[str, Span] = {}
    for run in runs:
        if run.state == "skipped" and isinstance(run.reason, Paused) and run.last_slot >= began.get(run.job, FOREVER):
            slots, first, last = spans.get(run.job, (0, run.scheduled_at, run.last_slot))
            spans[run.job] = Span(slots + run.slots, min(first, run.scheduled_at), max(last, run.last_slot))
    return [(each.job, spans[each.name]) for each in resumed if each.name in spans]


async def forget(request: VerbRequest, source: Source, engine: "Engine") -> Done:
    name = await source.name(request.named_job())
    await engine.repairs.forget_job(name, request.by, events.Dropped(engine.draw_id()), source.now)
    engine.log.info("job_forgotten", job=name, by=request.by)
    return Done(f"{name}: forgotten, with its history and its incident")


def values_for(name: str, request: VerbRequest, source: Source) -> dict[str, str] | None:
    """Returns the values that are set for a run, or raises UsageError if the job does not take them."""
    values = request.values
    if problem := params.problem_with(source.config.job_or_stand_in(name).params, values):
        raise UsageError(f"{name}: {problem}")
    return values or None


async def _start(request: VerbRequest, source: Source, engine: "Engine", event: events.Event) -> Started:
    job = source.config.job_or_stand_in(await source.name(request.named_job()))
    decision = await ask(engine, job.name, event)
    started = Started(domain_events.answer(decision.domain_events, job), None, 0)
    for each in decision.domain_events:
        if isinstance(each, RunAccepted | StartRepeated):
            started.run_id, started.attempt = each.run_id, each.attempt if isinstance(each, RunAccepted) else 1
    for run in decision.runs:
        if run.id == started.run_id and run.chosen:
            started.children_left_out = _not_reached(source.config, job.name, run.chosen)
    return started


def with_other_defaults_below(config: Config, name: str) -> tuple[str, ...]:
    """Returns the job's parameters for which a later job of its chain has another default."""
    defaults = params.with_defaults(config.job_or_stand_in(name).params, None)
    return _not_the_default_below(config, name, defaults) if defaults else ()


def _not_the_default_below(config: Config, name: str, values: Mapping[str, str]) -> tuple[str, ...]:
    declared = [each for later in config.below(name) for each in config.jobs[later].params.items()]
    return tuple(sorted({key for key, param in declared if values.get(key, param.default) != param.default}))


def _not_reached(config: Config, name: str, chosen: Mapping[str, str]) -> list[str]:
    """Returns the later jobs of the chain that a run with these values does not start."""
    reached, later = {name}, config.below(name)
    for job in (config.jobs[each] for each in later):
        if job.after in reached and chosen.keys() <= job.params.keys():
            reached.add(job.name)
    return [each for each in later if each not in reached]


async def _for_one(request: VerbRequest, source: Source, engine: "Engine", event: events.Event) -> Done:
    job = source.config.job_or_stand_in(await source.name(request.named_job()))
    decision = await ask(engine, job.name, event)
    return Done(domain_events.answer(decision.domain_events, job))


async def _for_each(names: list[str], engine: "Engine", event: Callable[[], events.Event]) -> list[Decision]:
    decisions = []
    for start in range(0, len(names), JOBS_AT_ONCE):
        decisions += await asyncio.gather(*(ask(engine, name, event()) for name in names[start : start + JOBS_AT_ONCE]))
    return decisions


def _pause_seconds(request: VerbRequest, source: Source) -> float | None:
    """Returns the length of the pause, or None for one that lasts for ever."""
    if until := request.text("until"):
        if request.given.keys() & {"for", "forever"}:
            raise UsageError("pause for a time, until a time, or forever: give only one")
        with reading_input():
            end = parse_until(until, source.config.job_or_stand_in(request.job or "").timezone, source.now)
        if end <= source.now:
            raise UsageError(f"{until} has passed: name a time that is still to come")
        return end - source.now

    mistake = UsageError("pause for a time of more than 0, or forever")
    if request.flag("forever") and "for" in request.given:
        raise mistake
    if request.flag("forever") or request.given.get("for") == "forever":
        return None
    seconds = request.seconds("for", _PAUSE_SECONDS)
    if not seconds:
        raise mistake
    return seconds
