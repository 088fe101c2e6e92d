"""What a decision about a job means for the jobs that follow it."""

from collections.abc import Iterator

from quzenixd.core.model.decision import Decision
from quzenixd.core.model.domain_events import RunFinished, SlotsPassed
from quzenixd.core.model.job import Command, Job
from quzenixd.core.model.reasons import DoneAhead, HeldBack
from quzenixd.core.model.runs import ParentResult, Run


def results_for_children(job: Job, decision: Decision) -> Iterator[ParentResult]:
    """Yields a result for each slot, or span of slots, that has ended. It names no child yet."""
    for domain_event in decision.domain_events:
        if isinstance(domain_event, RunFinished):
            run = _run(decision, domain_event.run_id)
            result = ParentResult("", job.name, 1, run.scheduled_at, run.scheduled_at)
            if domain_event.result != "succeeded":
                result.reason = HeldBack(job.name, domain_event.result)
            elif isinstance(job.action, Command):
                result.node = run.node
        elif isinstance(domain_event, SlotsPassed):
            run = _run(decision, domain_event.record_id)
            result = ParentResult("", job.name, *domain_event.span, reason=HeldBack(job.name, domain_event.result))
            if isinstance(domain_event.reason, HeldBack | DoneAhead):
                result.reason = domain_event.reason  # it holds for every job below, too
        else:
            continue
        if run.behaviour.starts_children and not run.extra:
            result.root_run, result.rerun, result.behind_rerun = run.root_run, run.rerun, run.behind_rerun
            result.chosen = run.chosen
            result.forced = run.forced and run.forced + 1
            yield result


def _run(decision: Decision, run_id: str) -> Run:
    return next(run for run in decision.runs if run.id == run_id)
