"""How far a run has come, with its retries and the jobs that follow it."""

import asyncio

from quzenixd.core.model.records import Run
from quzenixd.errors import NotFound
from quzenixd.service import runs
from quzenixd.service.answers import Progress, StepProgress
from quzenixd.service.request import VerbRequest
from quzenixd.service.source import Source
from quzenixd.store import chains, history
from quzenixd.store.database import Connection
from quzenixd.text import reasons
from quzenixd.text.formats import iso

_POLL_SECONDS = 0.1


async def progress(request: VerbRequest, source: Source, _: object) -> Progress:
    return await _of_run(source, await source.name(request.named_job()), request.text("run") or "")


async def wait(source: Source, job: str, run_id: str, seconds: float) -> Progress:
    loop = asyncio.get_running_loop()
    deadline = loop.time() + seconds
    while (found := await _of_run(source, job, run_id)).state == "running" and loop.time() < deadline:
        await asyncio.sleep(_POLL_SECONDS)
    return found


async def _of_run(source: Source, job: str, run_id: str) -> Progress:
    """Each parent is read before its result, and that before its child, so no step is missed as it passes on."""
    async with source.database.reading() as tx:
        run = await history.run_by_id(tx, job, run_id) if run_id else None
        if run is None:
            raise NotFound(f"{job} has no such run")
        steps = {job: _step(source, run)}
        for name in source.config.below(job) if run.behaviour.starts_children else ():
            parent = steps[source.config.jobs[name].after or ""]
            steps[name] = await _following(tx, source, name, run.scheduled_at, parent)

    states = {step.state for step in steps.values()}
    if states & {"coming", "waiting", "running"}:
        return Progress("running", list(steps.values()))
    return Progress("succeeded" if states == {"succeeded"} else "failed", list(steps.values()))


async def _following(tx: Connection, source: Source, name: str, slot: float, parent: StepProgress) -> StepProgress:
    if parent.state in ("coming", "waiting", "running") or await chains.has_result(tx, name, slot):
        return StepProgress(name, "coming")
    records = [
        run for run in await history.runs_of_slots(tx, name, slot, slot) if slot in (run.scheduled_at, run.last_slot)
    ]
    return (
        _step(source, records[-1]) if records else StepProgress(name, "skipped", reason="it has no record of the slot")
    )


def _step(source: Source, run: Run) -> StepProgress:
    zone = runs.zone_of(source, run)
    reason = reasons.reason(run.reason, zone) if run.reason else None
    return StepProgress(run.job, run.state, run.id, run.attempt, reason, iso(run.due_at, zone) if run.due_at else None)
