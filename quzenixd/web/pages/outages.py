"""The buttons for all the jobs of one outage."""

import secrets
from collections.abc import Sequence
from functools import partial

from aiohttp import web

from quzenixd.core.model import events
from quzenixd.errors import Refused, reading_input
from quzenixd.service import status
from quzenixd.service.attention import Entry
from quzenixd.service.request import VerbRequest
from quzenixd.service.source import Source
from quzenixd.web import api
from quzenixd.web.auth import Access
from quzenixd.web.pages import buttons, presses
from quzenixd.web.pages.buttons import Button
from quzenixd.web.pages.rendering import Renderer, is_from_script

ACTIONS = {"ack": events.AckRequested(0, ""), "retry": events.RetryRequested(0, "")}
_JOBS_TRIED = 5


async def buttons_of(access: Access, entries: Sequence[Entry], now: float) -> dict[tuple[str, str], Button]:
    """Returns the buttons by group and verb. One is grey only if its verb is known to refuse every job."""
    outages = {entry.group: entry.jobs for entry in entries if entry.group}
    if not (outages and all(map(access.may, ACTIONS))):
        return {}
    tried = [job for jobs in outages.values() for job in jobs[:_JOBS_TRIED]]
    refusals = await access.service.dry_run({job.name: list(ACTIONS.values()) for job in tried})
    found = {}
    for group, jobs in outages.items():
        for verb, event in ACTIONS.items():
            refusal = refusals[jobs[0].name](event)
            if refusal and all(job.name in refusals and refusals[job.name](event) for job in jobs):
                found[group, verb] = Button({}, why_not=buttons.why(refusal, jobs[0].job))
            else:
                found[group, verb] = Button({"group": group, "shown_at": repr(now)})
    return found


async def act(renderer: Renderer, request: web.Request) -> web.Response:
    given = await api.parameters(request)
    key = given.get("key") or secrets.token_hex(12)
    # The jobs of the outage change with the first press, so the service would not know a repeat for one.
    answer = presses.answer_to(request, key) or await presses.press(request, key, partial(_call, request, given, key))
    if is_from_script(request):
        return answer.as_json()
    raise web.HTTPSeeOther(renderer.url(answer=key))


async def back_to_the_jobs(renderer: Renderer, request: web.Request) -> web.Response:
    if is_from_script(request):
        return presses.look_up(request)
    raise web.HTTPSeeOther(renderer.url())


async def _call(request: web.Request, given: dict[str, str], key: str) -> object:
    service = request[api.SERVICE]
    with reading_input():
        shown_at = float(given.get("shown_at", "inf"))
    names = await _shown_jobs(service.source(), given.get("group", ""), shown_at)
    if not names:
        raise Refused("no job of that outage is in the trouble that the page showed: look again first")
    asked = VerbRequest(None, {"jobs": " ".join(names), "failing": "true"}, request[api.BY], key)
    return await service.call(request.match_info["verb"], asked)


async def _shown_jobs(source: Source, group: str, shown_at: float) -> list[str]:
    """Leaves out the jobs whose trouble began after the page was made."""
    view, groups = await status.overview(source), source.config.routes.groups
    names = []
    for job in view.jobs:
        since = job.state.incident.since if job.state.incident else job.state.last_run_at or 0
        if job.in_trouble and groups.get(job.name) == group and since <= shown_at:
            names.append(job.name)
    return names
