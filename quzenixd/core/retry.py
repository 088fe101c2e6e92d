"""Whether and when a failed attempt is followed by another."""

from collections.abc import Iterable, Iterator

from quzenixd.core.job import Job
from quzenixd.core.records import Attempt
from quzenixd.core.words import duration

TRANSIENT = (75, 408, 425, 429, 502, 503, 504, "timeout", "connection", "dns", "interrupted")


def status_in(status: int, patterns: Iterable[int | str]) -> bool:
    return any(pattern == status or pattern == f"{status // 100}xx" for pattern in patterns)


def wait_after(job: Job, number: int, luck: float = 0.5) -> float:
    """The wait after attempt `number`. `luck`, from 0 to 1, is the jitter's draw."""
    growth = {"fixed": 1, "linear": number, "exponential": 2.0 ** min(number - 1, 64)}[job.backoff]
    scale = 1 + job.jitter * (2 * luck - 1)
    # Capped before the jitter too, so that jobs at the cap still spread out.
    return min(min(job.retry_delay_seconds * growth, job.max_retry_delay_seconds) * scale, job.max_retry_delay_seconds)


def next_start(job: Job, attempt: Attempt, luck: float = 0.5) -> float:
    wait = wait_after(job, attempt.number, luck)
    from_start = job.retry_delay_from == "start" and attempt.duration <= wait
    due = attempt.finished_at - (attempt.duration if from_start else 0) + wait
    return max(due, attempt.finished_at + min(attempt.retry_after or 0, job.max_retry_delay_seconds))


def why_not_retryable(job: Job, attempt: Attempt) -> str | None:
    wanted = (*job.retry_on, *TRANSIENT) if "transient" in job.retry_on else job.retry_on
    if "any" in wanted or attempt.outcome in wanted:
        return None
    what: str = attempt.outcome
    if attempt.outcome == "exit_code":
        if attempt.exit_code in wanted:
            return None
        what = f"exit code {attempt.exit_code}"
    elif attempt.outcome in ("http_status", "redirect") and attempt.status:
        if status_in(attempt.status, wanted):
            return None
        what = f"status {attempt.status}"
    return f"{what} is not in retry_on [{', '.join(map(str, job.retry_on))}]"


def why_exhausted(job: Job, attempts: int, elapsed: float) -> str | None:
    """Why no attempt may start `elapsed` seconds after the first of `attempts`."""
    if not job.idempotent:
        return "the job has idempotent: false, so it is never repeated"
    if attempts > job.max_retries:
        return f"{attempts} of {max(attempts, job.max_retries + 1)} attempts used"
    if job.max_elapsed_seconds is not None and elapsed > job.max_elapsed_seconds:
        return f"the next attempt would start after max_elapsed_seconds ({duration(job.max_elapsed_seconds)})"
    return None


def timeline(job: Job, attempt_seconds: float, luck: float = 0.5) -> Iterator[float]:
    """When each attempt starts, if every one fails after `attempt_seconds`."""
    start, number = 0.0, 1
    while True:
        yield start
        failed = Attempt("timeout", finished_at=start + attempt_seconds, duration=attempt_seconds, number=number)
        start = next_start(job, failed, luck)
        if why_exhausted(job, number, start):
            return
        number += 1
