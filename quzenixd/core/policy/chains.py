"""What a decision about a job means for the jobs that follow it."""

from collections.abc import Iterator

from quzenixd.core.model.decision import Decision
from quzenixd.core.model.happenings import RunFinished, SlotsPassed
from quzenixd.core.model.job import Command, Job
from quzenixd.core.model.reasons import HeldBack
from quzenixd.core.model.records import ParentNews, Run


def news_for_children(job: Job, decision: Decision) -> Iterator[ParentNews]:
    """One for each slot, or span of slots, that has ended. It names no child yet."""
    for happening in decision.happenings:
        if isinstance(happening, RunFinished):
            run = _run(decision, happening.run_id)
            news = ParentNews("", job.name, 1, run.scheduled_at, run.scheduled_at)
            if happening.result != "succeeded":
                news.reason = HeldBack(job.name, happening.result)
            elif isinstance(job.action, Command):
                news.node = run.node
        elif isinstance(happening, SlotsPassed):
            run = _run(decision, happening.record_id)
            news = ParentNews("", job.name, *happening.span, reason=HeldBack(job.name, happening.result))
            if isinstance(happening.reason, HeldBack):
                news.reason = happening.reason  # every job below names the one where the chain broke
        else:
            continue
        if run.behaviour.starts_children and not run.extra:
            news.chain, news.rerun, news.behind_rerun = run.chain, run.rerun, run.behind_rerun
            news.forced = run.forced and run.forced + 1
            yield news


def _run(decision: Decision, run_id: str) -> Run:
    return next(run for run in decision.runs if run.id == run_id)
