"""How far a run has come, with its retries and the jobs that follow it."""

import asyncio

from quzenixd.core.model.runs import Run
from quzenixd.errors import NotFound, UsageError
from quzenixd.host.clock import growing_pauses
from quzenixd.service import runs
from quzenixd.service.answers import Progress, StepProgress
from quzenixd.service.request import VerbRequest
from quzenixd.service.source import Source
from quzenixd.store import chains, history
from quzenixd.store.database import Connection
from quzenixd.text import reasons
from quzenixd.text.formats import iso

_POLL_SECONDS = 0.1
_LONGEST_WAIT_SECONDS = 86400
_UNDER_WAY = {"coming", "waiting", "running"}


async def progress(request: VerbRequest, source: Source, _: object) -> Progress:
    return await _of_run(source, await source.name(request.named_job()), request.text("run") or "")


def seconds_to_wait(request: VerbRequest) -> float:
    seconds = request.seconds("wait", 0)
    if seconds > _LONGEST_WAIT_SECONDS:
        raise UsageError(f"wait takes at most {_LONGEST_WAIT_SECONDS} seconds: ask for the progress after that")
    return seconds


async def wait(source: Source, job: str, run_id: str, seconds: float) -> Progress:
    loop = asyncio.get_running_loop()
    deadline, pauses = loop.time() + seconds, growing_pauses(0.01, _POLL_SECONDS)
    while (found := await _of_run(source, job, run_id)).state == "running" and loop.time() < deadline:
        await asyncio.sleep(next(pauses))
    return found


async def _of_run(source: Source, job: str, run_id: str) -> Progress:
    """A token sees only its own jobs' steps. The state is that of the whole chain, or a failure could pass as green."""
    if source.whole is None:
        return await _of_chain(source, job, run_id)
    whole = await _of_chain(source.whole, job, run_id)  # first, so that a final state comes with final steps
    return Progress(whole.state, (await _of_chain(source, job, run_id)).steps)


async def _of_chain(source: Source, job: str, run_id: str) -> Progress:
    """The record says which jobs followed, since the config may have changed, or be another node's."""
    async with source.database.reading() as tx:
        run = await history.run_by_id(tx, job, run_id) if run_id else None
        if run is None:
            raise NotFound(f"{job} has no such run")
        steps = {run.job: _step(source, run)}
        if run.behaviour.starts_children:
            links = await chains.links(tx)
            parents = [(run.job, run.seq)]
            # Each parent is read before its result, and that before its child, so no step is missed as it passes on.
            for parent, seq in parents:
                children = links[parent] | dict.fromkeys(source.config.children.get(parent, ()), True)
                for name in sorted(children.keys() - steps.keys()):
                    is_coming = children[name] and steps[parent].state in _UNDER_WAY
                    if is_coming or await chains.has_result(tx, name, parent, run.scheduled_at):
                        steps[name] = StepProgress(name, "coming")
                        parents.append((name, seq))
                    elif record := await _record(tx, name, run.scheduled_at, newer_than=0 if children[name] else seq):
                        steps[name] = _step(source, record)
                        parents.append((name, record.seq))

    states = {step.state for step in steps.values()}
    if states & _UNDER_WAY:
        return Progress("running", list(steps.values()))
    return Progress("succeeded" if states == {"succeeded"} else "failed", list(steps.values()))


async def _record(tx: Connection, name: str, slot: float, newer_than: int) -> Run | None:
    """A job that has no record of the slot was no child when its parent ended."""
    records = await history.runs_of_slots(tx, name, slot, slot)
    of_slot = [run for run in records if slot in (run.scheduled_at, run.last_slot) and run.trigger != "schedule"]
    return of_slot[-1] if of_slot and of_slot[-1].seq > newer_than else None


def _step(source: Source, run: Run) -> StepProgress:
    zone = runs.zone_of(source, run)
    why = run.wait.reason if run.wait and run.state == "waiting" else run.reason
    retry_at = iso(run.due_at, zone) if run.due_at and run.state == "waiting" else None
    return StepProgress(run.job, run.state, run.id, run.attempt, reasons.reason(why, zone) if why else None, retry_at)
