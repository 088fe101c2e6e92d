"""What has happened, as an event for the log and as an answer to the operator who asked for it."""

from datetime import tzinfo

from quzenixd.core.calendar.schedule import Span
from quzenixd.core.model import domain_events
from quzenixd.core.model.job import Job
from quzenixd.core.model.job_state import FOREVER
from quzenixd.text import reasons, reruns, timing
from quzenixd.text.formats import duration, iso, local, moment, plural

LogEvent = tuple[str, str, dict[str, object]]  # level, event, fields
_MOST_JOBS_NAMED = 20
_ACCEPTED = {"manual": "started a run by hand", "start": "started", "retry": "trying again now"}


def log_event(domain_event: domain_events.DomainEvent, job: Job) -> LogEvent | None:
    """Returns the log's entry for a domain event, or None for what the log learns in another way."""
    zone = job.timezone
    fields: dict[str, object] = {"job": job.name}
    match domain_event:
        case domain_events.AttemptFinished():
            return _attempt_finished(domain_event, fields)
        case domain_events.LateResult(run_id, number, outcome):
            return "warning", "late_result", fields | {"run_id": run_id, "attempt": number, "outcome": outcome}
        case domain_events.RunFinished(run_id, result, attempts, reason):
            fields |= {"run_id": run_id, "state": result, "attempts": attempts}
            if reason:
                fields["reason"] = reasons.reason(reason, zone)
            return "error" if result == "failed" else "info", "run_finished", fields
        case domain_events.SlotsPassed(record_id, result, span, why):
            fields |= {"run_id": record_id, "scheduled_at": iso(span.first, zone), "count": span.slots}
            fields["reason"] = reasons.reason(why, zone)
            return "warning" if result == "missed" else "info", f"slot_{result}", fields
        case domain_events.RunAccepted(run_id, _, trigger, by) if by:
            return "info", "run_requested", fields | {"run_id": run_id, "message": f"{_ACCEPTED[trigger]}, for {by}"}
        case domain_events.SeriesBegun(series):
            return "info", "rerun_requested", fields | {"by": series.by, "count": series.total}
        case domain_events.SeriesEnded(series):
            fields |= {"state": series.ending, "message": reruns.ending(series)}
            return "error" if series.ending == "failed" else "info", "rerun_ended", fields
        case domain_events.OneOffPassed(instant):
            return "warning", "config_warning", fields | {"warning": timing.one_off_passed(job, instant)}
        case domain_events.JobPaused(pause):
            return (
                "info",
                "job_paused",
                fields | {"by": pause.by, "until": _until(pause.until, zone), "note": pause.note},
            )
        case domain_events.JobResumed(by):
            return "info", "job_resumed", fields | {"by": by}
        case domain_events.IncidentAcknowledged(incident_id, by, _, note):
            return "info", "incident_acknowledged", fields | {"incident": incident_id, "by": by, "note": note}
        case domain_events.IncidentClosed(incident_id, why):
            return "info", "incident_closed", fields | {"incident": incident_id, "reason": reasons.reason(why, zone)}
    return None


def answer(happened: list[domain_events.DomainEvent], job: Job) -> str:
    """Words the answer to a request that was not refused."""
    for domain_event in happened:
        match domain_event:
            case domain_events.RunAccepted():
                return f"{job.name}: {_ACCEPTED[domain_event.trigger]}"
            case domain_events.StartRepeated():
                return f"{job.name}: this key has started a run already"
            case domain_events.AlreadyMended(slot):
                return f"{job.name}: a rerun has done the slot of {local(slot, job.timezone)}, so it now counts as well"
            case domain_events.SeriesEnded(series):
                return f"{job.name}: {reruns.ending(series)}"
            case domain_events.RunsCancelled(count, have_ended=False):
                return f"{job.name}: asked {plural(count, 'run')} to end"
            case domain_events.RunsCancelled(count):
                return f"{job.name}: cancelled {plural(count, 'run')}"
            case domain_events.IncidentAcknowledged():
                return f"{job.name}: no reminders until it recovers, for {duration(domain_event.seconds)} at most"
            case domain_events.JobPaused(pause, until):
                longer = ", since an earlier pause lasts longer" if until > pause.until else ""
                return f"{job.name}: paused until {_until(until, job.timezone)}{longer}"
            case domain_events.JobResumed():
                return f"{job.name}: resumed"
    return f"{job.name}: was not paused"  # only `resume` can find nothing to do


def all_paused(count: int) -> str:
    return f"{plural(count, 'job')} paused"


def some_resumed(count: int) -> str:
    return f"{plural(count, 'job')} resumed"


def all_resumed(count: int, still_paused: list[str]) -> str:
    text = some_resumed(count)
    if still_paused:
        text += f". Still paused, since they were paused by name: {', '.join(still_paused)}"
    return text


def skipped_by_pause(skipped: list[tuple[Job, Span]], now: float) -> str:
    """Words what a pause skipped, as text that follows another sentence."""
    if not skipped:
        return ""
    total = sum(span.slots for _, span in skipped)
    lines = [f". The pause skipped {plural(total, 'slot')}, which only a rerun makes up for:"]
    # The job with the fewest slots has the longest to wait for its next one.
    for job, span in sorted(skipped, key=lambda each: each[1].slots)[:_MOST_JOBS_NAMED]:
        first, last = (moment(slot, job.timezone, now, seconds=slot % 60 > 0) for slot in (span.first, span.last))
        lines.append(
            f"  {job.name}: {first}" if span.slots == 1 else f"  {job.name}: {span.slots:,}, from {first} to {last}"
        )
    if len(skipped) > _MOST_JOBS_NAMED:
        lines.append(f"  and those of {plural(len(skipped) - _MOST_JOBS_NAMED, 'more job')}, which the history has")
    return "\n".join(lines)


def _attempt_finished(domain_event: domain_events.AttemptFinished, fields: dict[str, object]) -> LogEvent:
    attempt = domain_event.attempt
    fields["run_id"] = domain_event.run_id
    fields["attempt"] = attempt.number
    fields["outcome"] = attempt.outcome
    fields["duration"] = round(attempt.duration, 3)
    if attempt.exit_code is not None:
        fields["exit_code"] = attempt.exit_code
    if attempt.status is not None:
        fields["status"] = attempt.status
    if attempt.output_bytes:
        fields["output_bytes"] = attempt.output_bytes
    if attempt.cpu_seconds is not None:
        fields["cpu_seconds"] = round(attempt.cpu_seconds, 3)
    if attempt.peak_memory_bytes is not None:
        fields["peak_memory_bytes"] = attempt.peak_memory_bytes
    if attempt.files:
        fields["file_bytes"] = attempt.file_bytes
    if attempt.cleanup:
        fields["cleanup"] = reasons.cause(attempt.cleanup.failure) if attempt.cleanup.failure else "success"
    if attempt.warning:
        fields["warning"] = True
    if attempt.outcome == "success":
        return "warning" if attempt.warning else "info", "attempt_finished", fields
    fields["cause"] = reasons.cause(attempt.cause)
    if domain_event.retry_in is not None:
        fields["retry_in"] = round(domain_event.retry_in, 3)
    return "warning", "attempt_finished", fields


def _until(instant: float, zone: tzinfo) -> str:
    return "it is resumed" if instant == FOREVER else local(instant, zone)
