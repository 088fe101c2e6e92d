"""Whether and when a failed attempt is followed by another."""

from collections.abc import Container, Iterator

from quzenixd.core.model.job import Job, Request
from quzenixd.core.model.reasons import (
    AttemptsUsed,
    BadFile,
    BadRedirect,
    BodyMissing,
    Cause,
    CouldNotStart,
    HttpStatus,
    MaybeDone,
    NetworkError,
    NotIdempotent,
    NotRetried,
    NotSentAgain,
    OutOfTime,
    OutputRejected,
    Reason,
)
from quzenixd.core.model.runs import Attempt, Failure

TRANSIENT = (75, 408, 425, 429, 502, 503, 504, "timeout", "connection", "dns", "interrupted")
# A form's handler redirects when it is done. The others come from a gateway, whose server may have got the request.
UNKNOWN_FATE_STATUSES = (302, 303, 502, 504, 520, 524)
_BEFORE_SENDING = ("certificate", "own_files", "tls", "dns", "proxy", "request")
_NOT_CONNECTED = ("connection refused", "no route to host", "network is unreachable")


def status_in(status: int, patterns: Container[int | str]) -> bool:
    return status in patterns or f"{status // 100}xx" in patterns


def note_unknown_fate(job: Job, attempt: Attempt, *, body_was_cut: bool = False) -> None:
    """Notes in the attempt's cause that its request may have gone out, if doing the work twice could harm."""
    if not could_harm_twice(job) or attempt.outcome == "success":
        return
    # A proxy may answer its own timeout with a redirect to such a page.
    is_from_a_proxy = isinstance(attempt.detail, BadRedirect) and attempt.detail.problem in (
        "maintenance",
        "error_page",
    )
    is_unjudged = attempt.status is None or (attempt.outcome == "body" and body_was_cut)
    if is_unjudged or attempt.status in UNKNOWN_FATE_STATUSES or attempt.outcome == "too_fast" or is_from_a_proxy:
        attempt.detail = MaybeDone(attempt.cause)


def cause_with_fate(job: Job, failure: Failure) -> Cause:
    """Adds the fate to a cause from an earlier release, which did not note it.

    The request is taken to have gone out, unless the cause rules that out.
    """
    if failure.knows_fate or not could_harm_twice(job) or _is_known_undone(failure.cause):
        return failure.cause
    return MaybeDone(failure.cause)


def could_harm_twice(job: Job) -> bool:
    return isinstance(job.action, Request) and not job.action.is_idempotent


def _is_known_undone(cause: Cause) -> bool:
    match cause:
        case HttpStatus(status) | BadRedirect(status) | BodyMissing(status):
            return status not in UNKNOWN_FATE_STATUSES
        case NetworkError(problem, detail):
            return problem in _BEFORE_SENDING or detail in _NOT_CONNECTED
    return isinstance(cause, CouldNotStart | OutputRejected)


def why_not_sent_again(job: Job, cause: Cause) -> Reason | None:
    """A reload to another method implies `idempotent`, which says nothing of the request that went out."""
    is_allowed = job.idempotent is not None and could_harm_twice(job)
    return NotSentAgain() if isinstance(cause, MaybeDone) and not is_allowed else None


def wait_after(job: Job, number: int, luck: float = 0.5) -> float:
    """Returns the wait after attempt `number`. `luck`, from 0 to 1, is the jitter's draw."""
    growth = {"fixed": 1, "linear": number, "exponential": 2.0 ** min(number - 1, 64)}[job.backoff]
    scale = 1 + job.jitter * (2 * luck - 1)
    # Capped before the jitter too, so that jobs at the cap still spread out.
    return min(min(job.retry_delay_seconds * growth, job.max_retry_delay_seconds) * scale, job.max_retry_delay_seconds)


def next_start(job: Job, attempt: Attempt, luck: float = 0.5) -> float:
    wait = wait_after(job, attempt.number, luck)
    due = attempt.finished_at + wait
    if job.retry_delay_from == "start" and attempt.duration <= wait:
        due -= attempt.duration
    asked_for = min(attempt.retry_after or 0, job.max_retry_delay_seconds)
    return max(due, attempt.finished_at + asked_for)


def why_not_retryable(job: Job, attempt: Attempt) -> Reason | None:
    wanted = job.retry_on
    if "transient" in wanted:
        wanted += TRANSIENT
    if "any" in wanted or attempt.outcome in wanted:
        return None
    failure: int | str = attempt.outcome
    if attempt.outcome == "exit_code" and attempt.exit_code is not None:
        if attempt.exit_code in wanted:
            return None
        failure = attempt.exit_code
    elif attempt.outcome in ("http_status", "redirect") and attempt.status:
        if status_in(attempt.status, wanted):
            return None
        failure = attempt.status
    return NotRetried(failure, job.retry_on, http=isinstance(job.action, Request))


def why_exhausted(job: Job, attempts: int, elapsed: float) -> Reason | None:
    """Returns why no attempt may start `elapsed` seconds after the first of `attempts`."""
    if job.idempotent is False:
        return NotIdempotent()
    if attempts > job.max_retries:
        return AttemptsUsed(attempts, max(attempts, job.max_retries + 1))
    if job.max_elapsed_seconds is not None and elapsed > job.max_elapsed_seconds:
        return OutOfTime(job.max_elapsed_seconds)
    return None


def timeline(job: Job, attempt_seconds: float, luck: float = 0.5) -> Iterator[float]:
    """Yields when each attempt starts, if every one fails after `attempt_seconds`."""
    start, number = 0.0, 1
    while True:
        yield start
        failed = Attempt("timeout", finished_at=start + attempt_seconds, duration=attempt_seconds, number=number)
        start = next_start(job, failed, luck)
        if why_exhausted(job, number, start):
            return
        number += 1


def can_be_accepted(cause: Cause | None) -> bool:
    """Returns whether the attempt wrote all its files, and their only fault is that some are small."""
    return isinstance(cause, BadFile) and cause.problem in ("shrunk", "too_small")
