"""The verbs that the command line and the API share: text parameters in, JSON out."""

import asyncio
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from quzenixd.core.step import UnknownJob
from quzenixd.core.words import one_line, parse_duration, plural
from quzenixd.service import runs, status, why
from quzenixd.service.source import Json, Source

if TYPE_CHECKING:
    from quzenixd.service.actions import Operations

# Verb → the parameters that it takes.
READS = {"status": (), "runs": ("n", "failed"), "output": ("run", "attempt", "offset"), "why": ("at",)}
ACTS = {"run": (), "retry": (), "cancel": ("run",), "ack": (), "pause": ("for", "forever", "note"), "resume": ()}
MOST_RUNS = 100_000
_PAUSE_SECONDS = 3600


class Verbs:
    """Raises ValueError for a bad parameter, Refused for what does not apply, and Unavailable."""

    def __init__(self, source: Callable[[], Source], operations: "Operations | None" = None) -> None:
        self.source, self.operations = source, operations

    async def read(self, verb: str, job: str | None, given: Mapping[str, str]) -> Any:
        _check(READS, verb, given)
        source = self.source()
        if verb == "status":
            return await asyncio.to_thread(status.as_json, await status.overview(source, job))
        if verb == "runs":
            found = await runs.recent(source, job, _number(given, "n", 20, 1, MOST_RUNS), failed=_flag(given, "failed"))
            return await asyncio.to_thread(lambda: [runs.as_json(source, *each) for each in found])
        if job is None:
            raise UnknownJob(f"{verb} needs a job")
        if verb == "why":
            return {"sentences": await why.why(source, job, given.get("at"))}
        run_id = one_line(given.get("run", ""), 40)
        if "offset" in given and run_id and self.operations:
            attempt, offset = (_number(given, name, 0, 0, 1 << 62) for name in ("attempt", "offset"))
            return await self.operations.follow(await self._known(job), run_id, attempt, offset)
        return await runs.one(source, job, run_id)

    async def act(self, verb: str, job: str | None, given: Mapping[str, str], by: str) -> Json:
        """With no job, `pause` and `resume` apply to all."""
        _check(ACTS, verb, given)
        assert self.operations
        operation, extras = getattr(self.operations, verb), _extras(verb, given)
        if job:
            answer: Json = await operation(await self._known(job), by, **extras)
            return answer
        if verb not in ("pause", "resume"):
            raise UnknownJob(f"{verb} needs a job")
        source = self.source()
        jobs = (await status.overview(source)).jobs
        paused = [standing for standing in jobs if standing.state.paused(source.now)]
        if verb == "pause":
            names = [standing.name for standing in jobs if standing.slots]
        else:
            names = [standing.name for standing in paused]
        for start in range(0, len(names), 256):
            await asyncio.gather(*(operation(name, by, of_all=True, **extras) for name in names[start : start + 256]))
        if verb == "pause":
            return {"message": f"{plural(len(names), 'job')} paused"}
        source = self.source()
        left = [it.name for it in (await status.overview(source)).jobs if it.state.paused(source.now)]
        message = f"{plural(len(set(names) - set(left)), 'job')} resumed"
        if left:
            message += f". Still paused, since they were paused by name: {', '.join(left)}"
        return {"message": message, "still_paused": left}

    async def _known(self, name: str) -> str:
        source = self.source()
        if name in source.config.jobs:
            return name
        async with source.database.reading() as tx:
            return (await source.job(tx, name)).name


def _check(verbs: Mapping[str, tuple[str, ...]], verb: str, given: Mapping[str, str]) -> None:
    if verb not in verbs:
        raise UnknownJob(f"there is no such verb here: try {', '.join(verbs)}")
    if unknown := given.keys() - set(verbs[verb]):
        raise ValueError(
            f"{verb} takes {', '.join(verbs[verb]) or 'no parameters'}, and not {one_line(min(unknown), 40)}"
        )


def _extras(verb: str, given: Mapping[str, str]) -> Json:
    if verb == "cancel":
        return {"run_id": given.get("run")}
    if verb != "pause":
        return {}
    forever = _flag(given, "forever") or given.get("for") == "forever"
    seconds = None if forever else parse_duration(given["for"]) if "for" in given else _PAUSE_SECONDS
    if seconds == 0 or (_flag(given, "forever") and "for" in given):
        raise ValueError("pause for a time of more than 0, or forever")
    return {"seconds": seconds, "note": one_line(given.get("note", "")) or None}


def _number(given: Mapping[str, str], name: str, default: int, low: int, high: int) -> int:
    text = given.get(name, str(default))
    if not (text.isascii() and text.isdigit() and len(text) < 20 and low <= int(text) <= high):
        raise ValueError(f"{name} must be a whole number from {low} to {high}")
    return int(text)


def _flag(given: Mapping[str, str], name: str) -> bool:
    text = given.get(name, "false").lower()
    if text not in ("true", "1", "", "false", "0"):
        raise ValueError(f"{name} must be true or false")
    return text in ("true", "1", "")
