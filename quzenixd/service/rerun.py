"""`rerun`: picks past slots, and has the job run them again."""

import asyncio
import re
from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

from quzenixd.core.calendar.parsing import parse_time
from quzenixd.core.calendar.schedule import INSTANT, Schedule
from quzenixd.core.model.events import RerunRequested
from quzenixd.core.model.job import Job
from quzenixd.core.model.job_state import JobState
from quzenixd.core.model.reasons import EarlierStep
from quzenixd.core.model.runs import Run
from quzenixd.core.policy import gate, rerun_choice
from quzenixd.core.policy.rerun_choice import MOST_SLOTS, Choice
from quzenixd.errors import Refused, UsageError, reading_input
from quzenixd.scheduler import earlier_jobs
from quzenixd.service.answers import Rerunning
from quzenixd.service.asking import ask
from quzenixd.service.request import VerbRequest
from quzenixd.service.source import Source
from quzenixd.store import history
from quzenixd.text import reruns as words
from quzenixd.text.formats import iso

if TYPE_CHECKING:
    from quzenixd.scheduler.engine import Engine

_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


@dataclass
class _Asked:
    job: Job
    schedule: Schedule  # of the first job of its chain
    first: float
    last: float
    settled_until: float  # a later slot has not had its first chance yet


async def rerun(request: VerbRequest, source: Source, engine: "Engine") -> Rerunning:
    at, start, end = request.text("at"), request.text("from"), request.text("to")
    if bool(at) == bool(start) or (at and end):
        raise UsageError("name one slot with --at TIME, or a range with --from TIME and perhaps --to TIME")
    asked = await _read(source, request.named_job(), at or start or "", at or end)
    _check_size(asked)
    async with source.database.reading() as tx:
        records = await history.runs_of_slots(tx, asked.job.name, asked.first, asked.last)
    records = [record for record in records if not record.chosen]  # a run with other values stands for no slot
    choice = await asyncio.to_thread(
        _choose, asked, records, only_one=bool(at), everything=request.flag("all"), not_run=request.flag("not_run")
    )
    if asked.job.after and not request.flag("all"):
        await _leave_out_what_is_held(source, asked.job, choice, only_one=bool(at))

    job, dry_run = asked.job, request.flag("dry_run")
    message = words.chosen(job, choice, dry_run=dry_run)
    left_out: dict[str, int] = {str(why): count for why, count in choice.left_out.items()}
    answer = Rerunning(message, [iso(slot, job.timezone) for slot in choice.slots], left_out)
    if choice.slots and not dry_run:
        even_if_done = bool(at) or request.flag("all")
        event = RerunRequested(
            engine.draw_id(), request.by, request.flag("all"), tuple(choice.slots), even_if_done, bool(at)
        )
        state = (await ask(engine, job.name, event)).state
        assert state.series
        answer.series = state.series.id
        answer.message += words.waits(job, state, source.now, daemon=engine.role.daemon)
    return answer


async def _leave_out_what_is_held(source: Source, job: Job, choice: Choice, *, only_one: bool) -> None:
    """Leaves out the slots that the gate would hold, for the answer and for a dry run.

    The gate is asked again in the commit that starts each slot.
    """
    async with source.database.reading() as tx:
        earlier = await earlier_jobs.read(tx, source.config, job.name, choice.slots, by_hand=True)
    passed = []
    for slot in choice.slots:
        run = Run.of_rerun(job.name, slot, forced=False)
        hold = gate.hold_on(run, job, JobState(job.name), earlier, source.now, by_hand=True)
        if not (hold and isinstance(hold.reason, EarlierStep)):
            passed.append(slot)
        elif only_one or hold.reason.problem == "failing":
            raise Refused(words.held_back(job, hold.reason))
        else:
            choice.left_out["parent"] += 1
    choice.slots[:] = passed


async def _read(source: Source, name: str, start: str, end: str | None) -> _Asked:
    async with source.database.reading() as tx:
        state = await source.job(tx, name)
    job = source.config.job_or_stand_in(state.name)
    with reading_input():
        first = parse_time(start, job.timezone, source.now)
        last = source.now
        if end:  # a date stands for its whole day, and a time for its whole second
            last = parse_time(f"{end} 23:59:59" if _DATE.fullmatch(end) else end, job.timezone, source.now)
            last += 1 - 2 * INSTANT
    if end and first > last:
        raise UsageError("--to is before --from. A time of day with no date means the latest one that has passed")
    settled_until = state.cursor if state.active and not job.after else source.now
    return _Asked(job, source.config.head(job).slots, first, last, min(settled_until, source.now))


def _check_size(asked: _Asked) -> None:
    span = asked.schedule.between(asked.first - INSTANT, min(asked.last, asked.settled_until))
    if span and span.slots > MOST_SLOTS:
        raise Refused(words.too_many(asked.job, span.slots))


def _choose(asked: _Asked, records: list[Run], *, only_one: bool, everything: bool, not_run: bool) -> Choice:
    job, schedule = asked.job, asked.schedule
    settled = rerun_choice.known_slots(schedule, records, asked.first, min(asked.last, asked.settled_until))
    starts = [run.scheduled_at for run in records if run.trigger == "start"]  # they do not move the cursor
    slots = sorted({*settled, *starts})
    if not slots:
        raise Refused(words.no_slot(job, _nearest(asked)))
    if only_one and len(slots) > 1:
        raise Refused(words.several_slots(job, slots))
    choice = rerun_choice.choose(schedule, records, slots, everything=everything, not_run=not_run)
    if not only_one:
        return choice
    if choice.left_out["running"]:
        raise Refused(f"{job.name} has a run for that slot which has not ended yet")
    return Choice(slots, Counter())


def _nearest(asked: _Asked) -> list[float]:
    """Returns the past slots on either side."""
    schedule, before = asked.schedule, min(asked.first, asked.settled_until)
    found = []
    for days in (1, 40, 3000):
        if earlier := schedule.between(max(before - days * 86400, 0), before):
            found.append(earlier.last)
            break
    later = schedule.next_after(asked.last)
    if later is not None and later <= asked.settled_until:
        found.append(later)
    return found
