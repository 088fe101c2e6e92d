"""What `report` says, as a page."""

from aiohttp import web

from quzenixd.scheduler.past_days import USUAL_PERIODS
from quzenixd.service import report
from quzenixd.service.request import VerbRequest
from quzenixd.text import report as words
from quzenixd.web import api
from quzenixd.web.pages.rendering import Renderer, paged

_TABS = {f"{days}d": label for days, label in sorted(USUAL_PERIODS.items())}
_FIRST_TAB = "7d"
_FINDINGS_ON_A_PAGE = 50


async def show(renderer: Renderer, request: web.Request) -> web.Response:
    since = request.query.get("since") or _FIRST_TAB
    summary = await report.summary_for(VerbRequest(None, {"since": since}), request[api.SERVICE].source())
    findings = paged(request, "findings", summary.findings, _FINDINGS_ON_A_PAGE)
    reviews = paged(request, "page", summary.reviews)
    return await renderer.page(
        request,
        "report.html",
        period=words.period(summary),
        periods=_TABS,
        since=since,
        findings=findings._replace(rows=[report.finding(each) for each in findings.rows]),
        jobs=reviews._replace(rows=[report.figures(each) for each in reviews.rows]),
    )
