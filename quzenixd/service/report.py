"""`report`: the review of a period."""

from quzenixd.core.calendar.parsing import parse_since
from quzenixd.core.model.totals import DAYS_KEPT
from quzenixd.core.policy.findings import JobFinding, Review
from quzenixd.errors import UsageError, reading_input
from quzenixd.scheduler.reviews import summarise
from quzenixd.service import answers, selection
from quzenixd.service.request import VerbRequest
from quzenixd.service.source import Source
from quzenixd.text import report as words
from quzenixd.text.formats import iso


async def report(request: VerbRequest, source: Source, _: object) -> answers.Report:
    summary = await summary_for(request, source)
    return answers.Report(
        findings=[finding(each) for each in summary.findings],
        jobs=[figures(review) for review in summary.reviews],
        since=iso(summary.first_day * 86400),
        period=words.period(summary),
    )


async def summary_for(request: VerbRequest, source: Source) -> words.Summary:
    with reading_input():
        since = parse_since(request.text("since") or "7d", source.config.timezone, source.now)
    if since > source.now:
        raise UsageError(f"a report looks back: name a time in the last {DAYS_KEPT} days")
    names = set(await selection.names(request, source))

    return await summarise(source.database, source.config, since, source.now, lambda name: not names or name in names)


def finding(found: JobFinding) -> answers.Finding:
    return answers.Finding(found.review.job.name, found.kind, words.finding(found))


def figures(review: Review) -> answers.JobFigures:
    totals = review.period
    return answers.JobFigures(
        name=review.job.name,
        runs=totals.runs,
        failed=totals.failed,
        retried=totals.retried,
        skipped=totals.skipped,
        missed=totals.missed,
        duration_mean=_rounded(totals.duration_mean),
        duration_max=_rounded(totals.duration_max),
        cpu_seconds=_rounded(totals.cpu_seconds),
        peak_memory_bytes=totals.peak_memory_bytes,
        warned=totals.warned,
    )


def _rounded(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds, 3)
