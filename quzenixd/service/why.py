"""Gathers what the record says of a job, for `text/why.py` to tell."""

import asyncio
from typing import TYPE_CHECKING

from quzenixd.core.calendar.parsing import parse_time
from quzenixd.core.model.job import Job
from quzenixd.core.model.job_state import FOREVER
from quzenixd.core.model.runs import Owner, Run
from quzenixd.core.secrets import Masker
from quzenixd.errors import reading_input
from quzenixd.service import action_record
from quzenixd.service.answers import ChangeRecord, Explanation
from quzenixd.service.output import open_output
from quzenixd.service.request import VerbRequest
from quzenixd.service.source import Source
from quzenixd.service.status import node_condition
from quzenixd.store import fingerprints, history, locks, outbox, owners
from quzenixd.store.database import Connection
from quzenixd.text import changes, policy, steps
from quzenixd.text.formats import iso
from quzenixd.text.why import Why

if TYPE_CHECKING:
    from quzenixd.scheduler.engine import Engine

_MOST_RUNS = 100
_FEW_RUNS = 5
_LIVE_BYTES = 16_000


async def why(request: VerbRequest, source: Source, engine: "Engine | None") -> Explanation:
    name, at = await source.name(request.named_job()), request.text("at")
    if at is None:
        outdated = await asyncio.to_thread(source.on_disk.outdated_secrets, name) if source.on_disk else []
        async with source.database.reading():
            story, changed = await gather(source, name), await recent_changes(source, name)
            actions = await action_record.latest_in_sentences(source, name)
        for run in story.runs:
            if run.state == "running" and run.step is None and (output := await _output_so_far(source, engine, run)):
                story.live_output[run.seq] = output
        return Explanation([*story.of_now(), *changed.sentences, *actions, *outdated], changed.changes)
    with reading_input():
        first = parse_time(at, source.config.job_or_stand_in(name).timezone, source.now)
    last = first + (59.999 if first % 60 == 0 else 0.999)  # a time typed without seconds means that minute
    story = await gather(source, name, last)
    if move := story.move_at(first, last):
        written, slot = move
        return Explanation(list((await gather(source, name, slot)).of_move(written, slot)))
    return Explanation(list(story.of_moment(first, last)))


async def recent_changes(source: Source, name: str) -> Explanation:
    """Says what differs between the job's last success and its newest failure since."""
    async with source.database.reading() as tx:
        found = await fingerprints.since_last_success(tx, name)
    zone = source.config.job_or_stand_in(name).timezone
    records = []
    for each in found:
        at = iso(round(each.at), zone) if each.at else None
        records.append(
            ChangeRecord(each.kind, each.subject, each.before, each.after, at, each.by, changes.fact(each, zone))
        )
    return Explanation(changes.sentences(found, zone), records)


async def gather(source: Source, name: str, until: float = FOREVER, *, quotes: bool = True) -> Why:
    config = source.config
    job = config.job_or_stand_in(name)
    async with source.database.reading() as tx:
        runs = await (history.runs_until(tx, name, until, _MOST_RUNS) if until < FOREVER else _latest_runs(tx, name))
        alerts = await history.alerts(tx, name)
        daemons = await owners.daemons(tx)
        return Why(
            job=job,
            commands=_commands(job, config.masker) if name in config.jobs else None,
            state=await source.job(tx, name),
            above=source.above(name, await history.jobs(tx, config.above(name))),
            runs=runs,
            attempts=await history.attempts(tx, runs, with_output=quotes),
            alerts=alerts,
            alerts_complete=len(alerts) < history.MOST_ALERTS,
            channel_errors=await outbox.channel_errors(tx),
            lock_holder=await locks.holder(tx, job.lock) if job.lock else None,
            daemons=daemons,
            live_daemons={daemon.id for daemon in daemons if _is_alive(daemon, source)},
            now=source.now,
            quotes=quotes,
        )


async def _latest_runs(tx: Connection, name: str) -> list[Run]:
    """The story of now goes back to the last run that counts, and to those under way. That is seldom far."""
    runs = await history.runs_until(tx, name, FOREVER, _FEW_RUNS)
    if len(runs) < _FEW_RUNS:
        return runs
    has_one_that_counts = any(run.attempt and run.behaviour.counts for run in runs)
    if has_one_that_counts and all(run.seq >= runs[-1].seq for run in await history.open_runs(tx, name)):
        return runs
    return await history.runs_until(tx, name, FOREVER, _MOST_RUNS)


def _commands(job: Job, masker: Masker) -> dict[str, str]:
    texts = {
        "Only if": job.condition and steps.command_line(job.condition, masker),
        "What it does": None if job.watched else policy.action(job, masker),
        "Finally": job.cleanup and steps.command_line(job.cleanup, masker),
    }
    return {heading: text for heading, text in texts.items() if text}


async def _output_so_far(source: Source, engine: "Engine | None", run: Run) -> bytes:
    kept = (await open_output(source, engine, run.job, run.id, run.attempt)).kept
    return (await asyncio.to_thread(kept.read_back, kept.end, _LIVE_BYTES)).data


def _is_alive(daemon: Owner, source: Source) -> bool:
    if source.database.shared:
        return node_condition(daemon, source.now) == "up"
    return source.daemon.running and not daemon.ending
