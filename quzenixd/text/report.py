"""The review of a period, in words."""

from datetime import UTC, datetime
from typing import NamedTuple, assert_never

from quzenixd.core.model.alerts import Alert
from quzenixd.core.policy.findings import JobFinding, Review
from quzenixd.text import quotes, reasons, troubles
from quzenixd.text.alerts import Sender
from quzenixd.text.formats import duration, plural
from quzenixd.text.safety import printable

NO_FINDINGS = "There are no findings."


class Summary(NamedTuple):
    first_day: int
    reviews: list[Review]
    findings: list[JobFinding]
    from_records: tuple[int, int] | None  # the first and the last day that have only what 1.0.0 had kept


def compose(summary: Summary, alert_id: str, sender: Sender, now: float, channels: tuple[str, ...]) -> Alert:
    count = plural(len(summary.findings), "finding") if summary.findings else "no findings"
    lines = [finding(each) for each in summary.findings] or [NO_FINDINGS]
    lines += ["", period(summary), *(_job_line(review) for review in summary.reviews)]
    lines += ["", f"For more: quzenixd report{sender.cli_options}"]
    title, text = f"quzenixd on {sender.node}: report with {count}", printable("\n".join(lines))
    return Alert(alert_id, "report", None, sender.node, title, count, now, text, channels=channels)


def period(summary: Summary) -> str:
    text = f"Figures since {_date(summary.first_day)}, 00:00 UTC."
    if summary.from_records:
        first, last = map(_date, summary.from_records)
        text += f" Up to {last} they hold only the records that version 1.0.0 had kept, the oldest from {first}."
    return text


def finding(finding: JobFinding) -> str:
    review = finding.review
    name, totals = review.job.name, review.period
    longest = duration(totals.duration_max or 0)
    match finding.kind:
        case "failing":
            return _failing(review)
        case "losing_slots":
            busy = totals.lost - totals.missed
            causes = [f"{totals.missed:,} missed"] * bool(totals.missed) + [
                f"{busy:,} skipped while it was busy"
            ] * bool(busy)
            return f"{name} lost {plural(totals.lost, 'slot')}: {', '.join(causes)}."
        case "skipping":
            return _skipping(review)
        case "warnings":
            return f"{name} ended with a warning in {totals.warned:,} of {plural(totals.succeeded, 'successful run')}."
        case "retries":
            return (
                f"{name} passed only on a retry in {totals.retried:,} of {plural(totals.succeeded, 'successful run')}."
            )
        case "near_timeout":
            return f"{name} took up to {longest}, which is close to its timeout of {duration(finding.seconds)}."
        case "near_next_slot":
            return f"{name} took up to {longest}, and its next slot can come after {duration(finding.seconds)}."
        case "slower":
            now, before = (duration(part.mean) for part in (review.later, review.earlier))
            return f"{name} is getting slower: lately it takes {now} on average, and before it took {before}."
        case "never_ran":
            return f"{name} has never run on schedule."
        case "paused_for_long":
            return f"{name} has been paused for {duration(finding.seconds, 1)}."
    assert_never(finding.kind)


def _failing(review: Review) -> str:
    name, totals, incident = review.job.name, review.period, review.state.incident
    share = f"{totals.failed:,} of {plural(totals.runs, 'run')}"
    if incident is None or incident.healed:
        return f"{name} failed in {share}."
    text = f"{name} has an open incident: {troubles.cause(quotes.without(incident.trouble))}."
    return f"{text} It failed in {share}." if totals.failed else text


def _skipping(review: Review) -> str:
    skips, undone = review.state.skips, review.state.undone
    assert skips
    why = f": {reasons.reason(quotes.without(undone.reason), review.job.timezone)}" if undone else ""
    return f"{review.job.name} has skipped its last {plural(skips.slots, 'slot')}{why}."


def _job_line(review: Review) -> str:
    totals = review.period
    counts = {"failed": totals.failed, "retried": totals.retried, "skipped": totals.skipped, "missed": totals.missed}
    parts = [plural(totals.runs, "run"), *(f"{count:,} {what}" for what, count in counts.items() if count)]
    if totals.duration_mean is not None:
        parts.append(f"{duration(totals.duration_mean)} on average")
    return f"  {review.job.name}: {', '.join(parts)}"


def _date(day: int) -> str:
    return f"{datetime.fromtimestamp(day * 86400, UTC):%Y-%m-%d}"
