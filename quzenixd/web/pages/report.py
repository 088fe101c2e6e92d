"""What `report` says, as a page."""

import asyncio
from collections import defaultdict
from contextlib import suppress

from aiohttp import web

from quzenixd.scheduler.past_days import SETTLED_SECONDS, KeptDays
from quzenixd.service import report
from quzenixd.service.request import VerbRequest
from quzenixd.service.verbs import Service
from quzenixd.text import report as words
from quzenixd.web import api
from quzenixd.web.pages.rendering import Renderer, paged

_PERIODS = {"1d": "Day", "7d": "Week", "30d": "Month", "365d": "Year"}
_USUAL_PERIOD = "7d"
_FINDINGS_ON_A_PAGE = 50


class ReportPage:
    def __init__(self, renderer: Renderer) -> None:
        self._renderer = renderer
        self._kept: dict[Service, KeptDays] = defaultdict(KeptDays)  # a token with `jobs` has a service of its own

    async def show(self, request: web.Request) -> web.Response:
        since = request.query.get("since") or _USUAL_PERIOD
        summary = await self._summary(request[api.SERVICE], since)
        findings = paged(request, "findings", summary.findings, _FINDINGS_ON_A_PAGE)
        reviews = paged(request, "page", summary.reviews)
        return await self._renderer.page(
            request,
            "report.html",
            period=words.period(summary),
            periods=_PERIODS,
            since=since,
            findings=findings._replace(rows=[report.finding(each) for each in findings.rows]),
            jobs=reviews._replace(rows=[report.figures(each) for each in reviews.rows]),
        )

    async def keep_warm(self, service: Service) -> None:
        """Adds up the usual period now and after each midnight, so that its first reader does not wait for that."""
        while True:
            with suppress(Exception):  # the page will show its reader the error, and it must not end the daemon
                await self._summary(service, _USUAL_PERIOD)
            await asyncio.sleep(86400 - (service.source().now - SETTLED_SECONDS) % 86400)

    async def let_go(self, _: web.Application) -> None:
        """aiohttp caches handlers, so each reload would leave these sums in memory."""
        self._kept.clear()

    async def _summary(self, service: Service, since: str) -> words.Summary:
        return await report.summary_for(VerbRequest(None, {"since": since}), service.source(), self._kept[service])
