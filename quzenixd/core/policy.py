"""A job's policy in words, fit for a runbook."""

from itertools import islice, pairwise

from quzenixd.core import retry
from quzenixd.core.job import SIDE_BY_SIDE, Command, Job, Request
from quzenixd.core.schedule import Every
from quzenixd.core.secrets import Masker, shown
from quzenixd.core.words import duration, local, one_line, plural, relative

_LONGEST_TIMELINE = 1000
_OVERLAP = {
    "skip": "A slot that finds the job busy is skipped.",
    "queue": "The newest slot that finds the job busy waits for it.",
    "allow": f"Up to {SIDE_BY_SIDE} runs go side by side.",
}


def describe(job: Job, now: float, masker: Masker) -> dict[str, str]:
    """Heading → sentences, masked for any reader."""
    does = one_line(masker.text(_action(job)))  # in this order, or the cut could leave half of a secret
    lines = {"About": job.description, "Does": does, "Schedule": _schedule(job), "Next run": _next(job, now)}
    if not job.watched:
        lines |= {"Retries": _retries(job), "Worst case": _worst_case(job, now), "Overlap": _overlap(job)}
    lines |= {"Alerts": _alerts(job), "Overdue": _overdue(job), "Pings": _pings(job), "Runbook": job.runbook}
    return {heading: masker.text(text) for heading, text in lines.items() if text}


def _action(job: Job) -> str:
    action = job.action
    if isinstance(action, Request):
        return f"{action.method} {shown(action.url)}"
    if isinstance(action, Command):
        text = action.command if isinstance(action.command, str) else " ".join(action.command)
        return text + (f" (as {shown(action.user)})" if action.user else "")
    return "Runs elsewhere, and reports by ping."


def _schedule(job: Job) -> str:
    if isinstance(job.slots, Every):
        return f"Every {duration(job.slots.milliseconds / 1000, 4)}."
    if not job.slots.text:
        return "Not known here, because its value is out of reach."
    if job.slots.text == "@reboot":
        return "Once for each boot of the machine."
    from cron_descriptor import FormatError, Options, get_description

    minute, hour, day, month, weekday = job.slots.text.upper().split()
    either = "*" not in (day[0], weekday[0])
    variants = [(day, "*"), ("*", weekday)] if either else [(day, weekday)]
    options = Options(use_24hour_time_format=True, locale_code="en_US")
    try:
        words = [get_description(f"{minute} {hour} {d} {month} {_last_suffixed(w)}", options) for d, w in variants]
    except FormatError:
        words = [job.slots.text]
    return f"{'; also: '.join(words)} ({job.schedule}, {job.timezone.key})."


def _last_suffixed(weekdays: str) -> str:
    return ",".join(f"{term[1:]}L" if term[0] == "L" else term for term in weekdays.split(","))


def _next(job: Job, now: float) -> str | None:
    if not job.enabled:
        return "None: the job is disabled, and runs only by hand."
    slot = job.slots.next_after(now)
    return f"{local(slot, job.timezone)} ({relative(slot, now)})." if slot else None


def _retries(job: Job) -> str:
    limit = f"An attempt may take {duration(job.timeout_seconds)}."
    if not job.idempotent:
        return f"None: the job is not idempotent. {limit}"
    if not job.max_retries or not job.retry_on:
        return f"None. {limit}"
    waits = ", ".join(duration(retry.wait_after(job, number)) for number in range(1, min(job.max_retries, 6) + 1))
    waits += ", …" if job.max_retries > 6 else ""
    waits += f" (±{job.jitter:.0%})" if job.jitter else ""
    budget = f" None starts later than {duration(job.max_elapsed_seconds)} in." if job.max_elapsed_seconds else ""
    return (
        f"Up to {job.max_retries}, on {', '.join(_retried(job, item) for item in job.retry_on)}. "
        f"Waits of {waits}, from the {job.retry_delay_from} of the failed attempt.{budget} {limit}"
    )


def _retried(job: Job, item: int | str) -> str:
    if isinstance(item, int):
        return f"{'status' if isinstance(job.action, Request) else 'exit code'} {item}"
    return {"any": "any failure", "transient": "transient failures"}.get(item, item)


def _worst_case(job: Job, now: float) -> str | None:
    """With every attempt failing at once, and with every one running into its timeout."""
    if not (job.idempotent and job.max_retries and job.retry_on):
        return None
    quick = list(islice(retry.timeline(job, 0, luck=1), _LONGEST_TIMELINE))
    slow = list(islice(retry.timeline(job, job.timeout_seconds, luck=1), _LONGEST_TIMELINE))
    starts = ", ".join(duration(start, 3) for start in quick[:8]) + (", …" if len(quick) > 8 else "")
    over = "more than " if len(slow) == _LONGEST_TIMELINE else ""
    longest = slow[-1] + job.timeout_seconds
    text = (
        f"If attempts fail at once they start at {starts}. "
        f"If each takes its whole timeout, the run ends after {over}{duration(longest, 3)}."
    )
    gaps = [later - earlier for earlier, later in pairwise(islice(job.slots.slots_after(now), 30))]
    if not gaps:
        return text
    verdict = (
        "Both pass" if quick[-1] >= min(gaps) else "Only the second passes" if longest > min(gaps) else "Neither passes"
    )
    return f"{text} {verdict} the next slot, which can come {duration(min(gaps))} later."


def _overlap(job: Job) -> str:
    lock = f" It takes turns with the other jobs of the lock {job.lock}." if job.lock else ""
    nodes = f" It runs only on {', '.join(job.nodes)}." if job.nodes else ""
    catch_up = f" After downtime the newest slot runs if it is at most {duration(max(job.catch_up_seconds, 60))} old."
    return _OVERLAP[job.overlap] + lock + nodes + catch_up


def _alerts(job: Job) -> str:
    count = job.notify_after_failures
    when = "the first failed run" if count == 1 else f"{count} failed runs in a row"
    if not job.notify:
        return f"Nobody is told: the job has no channels. An alert is logged after {when}."
    reminders = [f"every {duration(job.remind_after_seconds)}"] if job.remind_after_seconds else []
    reminders += [f"every {plural(job.remind_every_failures, 'failure')}"] if job.remind_every_failures else []
    text = f"To {', '.join(job.notify)}, at once after {when}, and on recovery. "
    text += f"Reminders {' and '.join(reminders)}." if reminders else "No reminders."
    return text + (" What a successful run prints is sent too." if job.notify_on_output else "")


def _overdue(job: Job) -> str:
    grace = duration(job.grace_seconds)
    if job.watched:
        return f"When no ping has come {grace} after a slot."
    hang = duration(job.warn_after_seconds) if job.warn_after_seconds else f"{grace} and 3 × its recent longest"
    return f"When a slot has not started after {grace}, or an attempt takes longer than {hang}."


def _pings(job: Job) -> str | None:
    moments = {"start": job.ping_start_url, "success": job.ping_url, "final failure": job.ping_fail_url}
    return "; ".join(f"on {moment}, {shown(url)}" for moment, url in moments.items() if url) or None
