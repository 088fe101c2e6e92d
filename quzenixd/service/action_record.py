"""`actions`: who did what."""

import asyncio
from fnmatch import fnmatchcase

from quzenixd.core.calendar.parsing import parse_since
from quzenixd.errors import reading_input
from quzenixd.service.answers import ActionRecord
from quzenixd.service.request import VerbRequest
from quzenixd.service.source import Source
from quzenixd.store import actions as stored
from quzenixd.text import actions as words
from quzenixd.text.formats import iso

_MOST_ACTIONS = 100_000
_ACTIONS_BY_DEFAULT = 1000
_ACTIONS_IN_A_STORY = 3


async def actions(request: VerbRequest, source: Source, _: object) -> list[ActionRecord]:
    since = 0.0
    if text := request.text("since"):
        with reading_input():
            since = parse_since(text, source.config.job_or_stand_in(request.job or "").timezone, source.now)
    most = request.number("n", _MOST_ACTIONS if text else _ACTIONS_BY_DEFAULT, 1, _MOST_ACTIONS)
    names = [name for typed in request.targets for name in await _names(source, typed)]
    async with source.database.reading() as tx:
        found = await stored.newest(tx, names or None, most, since)
    return await asyncio.to_thread(lambda: [_record(source, action) for action in found])


async def latest_in_sentences(source: Source, name: str) -> list[str]:
    async with source.database.reading() as tx:
        found = await stored.newest(tx, [name], _ACTIONS_IN_A_STORY)
    zone = source.config.job_or_stand_in(name).timezone
    return [words.sentence(each.at, each.by, each.action, each.note, zone, source.now) for each in found]


async def _names(source: Source, typed: str) -> list[str]:
    """A job that is removed or forgotten is still known by what was done to it."""
    async with source.database.reading() as tx:
        recorded = [name for name in await stored.job_names(tx) if fnmatchcase(name, typed)]
    return recorded or await source.names(typed)


def _record(source: Source, action: stored.ActionRow) -> ActionRecord:
    job = source.config.jobs.get(action.job or "")
    zone = job.timezone if job else source.config.timezone
    return ActionRecord(iso(action.at, zone), action.by, action.action, action.job, action.note, zone.key)
