"""The first page: what needs attention, the jobs, and the coming day."""

import asyncio
from collections import Counter, defaultdict
from operator import attrgetter
from typing import Any, NamedTuple

from aiohttp import web

from quzenixd.service import attention, coming_day, peers, status
from quzenixd.service.awaited_pings import overdue_times
from quzenixd.service.status import Assessment
from quzenixd.service.verdict import verdict
from quzenixd.web import api
from quzenixd.web.auth import ACCESS
from quzenixd.web.pages import outages
from quzenixd.web.pages.rendering import Paged, Renderer, paged

_COMING_ON_A_PAGE = 30
_TROUBLES_ON_A_PAGE = 10
# A job can be in these beside its condition: a failing one may be paused or running as well.
_SIDE_STATES = {
    "paused": attrgetter("paused"),
    "running": attrgetter("running_since"),
    "retrying": attrgetter("retrying"),
    "owed": attrgetter("state.debt"),
}


class JobRow(NamedTuple):
    jobs: list[Assessment]  # one job, or all those of a template

    @property
    def template(self) -> str | None:
        return self.jobs[0].job.template if len(self.jobs) > 1 else None

    @property
    def conditions(self) -> Counter[str]:
        return Counter(sorted((job.condition for job in self.jobs), key=status.CONDITIONS.index))

    @property
    def soonest(self) -> Assessment:
        return min((job for job in self.jobs if job.due_at), key=lambda job: job.due_at or 0, default=self.jobs[0])


async def show(renderer: Renderer, request: web.Request) -> web.Response:
    view = await status.overview(request[api.SERVICE].source())
    values = await asyncio.to_thread(_values, request, view)
    values["starts"] = await coming_day.rehearsed(view, values["coming"].rows)
    values["overdue_times"] = await overdue_times(view)
    values["buttons"] = await outages.buttons_of(request[ACCESS], values["troubles"].rows, view.source.now)
    return await renderer.page(request, "index.html", 200, **values)


def _values(request: web.Request, view: status.Overview) -> dict[str, Any]:
    now, concerns, day = view.source.now, status.concerns(view), coming_day.coming_day(view)
    seen, jobs = peers.last_seen(view.source), attention.in_order(view)
    query, state, template, group = (
        request.query.get(name, "").strip() for name in ("q", "state", "template", "group")
    )
    matching = _matching(view, jobs, query, template, group)
    counts = _counts(matching)
    if state in status.CONDITIONS:
        matching = [job for job in matching if _has(job, state)]
    else:
        state = ""
    return {
        "view": view,
        "verdict": verdict(view, concerns, seen),
        "peers": seen,
        "concerns": concerns,
        "troubles": paged(request, "troubles", attention.entries(view, jobs), _TROUBLES_ON_A_PAGE),
        "retrying": [job for job in jobs if job.retrying and not job.in_trouble],
        "owing": [job for job in jobs if job.state.debt and not job.in_trouble],
        "paused": sum(job.paused for job in jobs),
        "nodes": [(node, status.node_condition(node, now)) for node in view.nodes],
        "query": query,
        "filters": {"state": state, "template": template, "group": group},
        "counts": {each: counts[each] for each in status.CONDITIONS if counts[each] or each == state},
        "jobs": _rows(request, matching, folded=not (query or state or template or group)),
        "day": day,
        "coming": paged(request, "coming", day.jobs, _COMING_ON_A_PAGE),
    }


def _matching(view: status.Overview, jobs: list[Assessment], query: str, template: str, group: str) -> list[Assessment]:
    """Each word has to be in the name or in the description."""
    if template:
        jobs = [each for each in jobs if each.job.template == template]
    if group:
        groups = view.source.config.routes.groups
        jobs = [each for each in jobs if groups.get(each.name) == group]
    for word in set(query.casefold().split()):
        jobs = [each for each in jobs if word in f"{each.name} {each.job.description or ''}".casefold()]
    return jobs


def _rows(request: web.Request, jobs: list[Assessment], *, folded: bool) -> Paged:
    """Folded, a template's jobs are one row, which stands where its worst job would."""
    members: dict[str | None, list[Assessment]] = defaultdict(list)
    for job in jobs if folded else ():
        if job.job.template:
            members[job.job.template].append(job)
    if members:
        jobs = [job for job in jobs if job.job.template not in members or members[job.job.template][0] is job]
    page = paged(request, "page", jobs)
    return page._replace(rows=[JobRow(members.get(job.job.template, [job])) for job in page.rows])


def _has(job: Assessment, state: str) -> bool:
    return job.condition == state or (state in _SIDE_STATES and bool(_SIDE_STATES[state](job)))


def _counts(jobs: list[Assessment]) -> Counter[str]:
    counts = Counter(map(attrgetter("condition"), jobs))
    for state, has in _SIDE_STATES.items():
        counts[state] += sum(job.condition != state for job in filter(has, jobs))
    return counts
