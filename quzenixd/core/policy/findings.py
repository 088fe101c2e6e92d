"""Which jobs a review should name, and why. docs/guides/report.md has these thresholds in words."""

from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Literal, NamedTuple

from quzenixd.core.model.job import Job
from quzenixd.core.model.job_state import JobSummary, Skips
from quzenixd.core.model.totals import Successes, Totals

# The worst first.
FindingKind = Literal[
    "failing",
    "losing_slots",
    "skipping",
    "warnings",
    "retries",
    "near_timeout",
    "near_next_slot",
    "slower",
    "never_ran",
    "paused_for_long",
]

_SHARE_RETRIED = 0.25
_NEAR = 0.8
_SLOWER, _SLOWER_SECONDS = 1.5, 2
_LONG_SECONDS = 7 * 86400


class ReviewedState(JobSummary):
    """A review reads only this part of a job's state, since the rest would slow a review of many jobs."""

    skips: Skips | None = None
    era: int = 0
    today: str = ""


class Review(NamedTuple):
    """A review holds all that is known of one job."""

    job: Job
    state: ReviewedState
    configured: bool
    period: Totals
    later: Successes  # the period's second half
    earlier: Successes  # its first half, and the baseline's days before it


class JobFinding(NamedTuple):
    kind: FindingKind
    review: Review
    seconds: float = 0  # the limit that it is near, or how long it has been so


def findings(review: Review, now: float) -> Iterator[JobFinding]:
    job, state, period = review.job, review.state, review.period
    if period.failed or (state.incident and not state.incident.healed):
        yield JobFinding("failing", review)
    if period.lost:
        yield JobFinding("losing_slots", review)
    if state.skips and state.active and job.max_age_seconds != 0:
        yield JobFinding("skipping", review)
    if period.warned:
        yield JobFinding("warnings", review)
    if period.retried and period.retried >= _SHARE_RETRIED * period.succeeded:
        yield JobFinding("retries", review)
    if review.configured and job.enabled and not job.watched and period.duration_max:
        yield from _limits(review, period.duration_max, now)
    if _is_slower(review.later, review.earlier):
        yield JobFinding("slower", review)
    if review.configured and job.enabled and _never_ran(job, state, now):
        yield JobFinding("never_ran", review)
    if (pause := state.paused(now)) and now - pause.since >= _LONG_SECONDS:
        yield JobFinding("paused_for_long", review, now - pause.since)


def _limits(review: Review, longest: float, now: float) -> Iterator[JobFinding]:
    job = review.job
    if longest >= _NEAR * job.timeout_seconds:
        yield JobFinding("near_timeout", review, job.timeout_seconds)
    if job.overlap == "allow" or longest < _NEAR * job.slots.least_gap:  # ten slots of each job take long to work out
        return
    gaps = [later - earlier for earlier, later in pairwise(islice(job.slots.slots_after(now), 10))]
    if gaps and longest >= _NEAR * min(gaps):
        yield JobFinding("near_next_slot", review, min(gaps))


def _is_slower(later: Successes, earlier: Successes) -> bool:
    if later.count < 2 or earlier.count < 3:
        return False
    now, before = later.mean, earlier.mean
    return now >= _SLOWER * before and now >= before + _SLOWER_SECONDS


def _never_ran(job: Job, state: ReviewedState, now: float) -> bool:
    """A job whose first slot is still to come has done nothing wrong."""
    if state.last_run_at is not None or not state.active or state.skips:
        return False
    passed_over = bool(state.today)  # with no run ended, only a slot that had none makes totals
    came_too_late = job.slots.is_over(state.cursor) and not state.records
    has_waited = bool(job.after or job.slots.repeats) and not state.records and now - state.cursor >= _LONG_SECONDS
    return passed_over or came_too_late or has_waited
