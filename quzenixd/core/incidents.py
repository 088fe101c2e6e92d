"""When a person is told: one alert for an outage, bounded reminders and one recovery."""

from functools import lru_cache
from math import inf
from typing import Literal

from quzenixd.core import alert_text
from quzenixd.core.records import Attempt, Failure, Incident, Run
from quzenixd.core.step import Step

_DURATIONS_KEPT = 10


def succeeded(step: Step, run: Run, attempt: Attempt) -> None:
    state, job = step.state, step.job
    state.failures, state.last_success_at, state.last_success_digest = 0, run.finished_at, job.digest
    state.failed_slot = state.failed_key = None
    state.durations = " ".join([*state.durations.split()[1 - _DURATIONS_KEPT :], str(round(attempt.duration))])
    step.ping(job.ping_url)
    if state.incident:
        state.incident.healed = True
        _recover_if_settled(step, state.incident)
    if job.notify_on_output and attempt.output.strip():
        step.alerts.append(alert_text.output(step, run, attempt))


def failed(step: Step, run: Run) -> None:
    state, job = step.state, step.job
    state.failures += 1
    if run.trigger in ("schedule", "retry"):
        state.failed_slot, state.failed_key = run.scheduled_at, run.key or run.id
    step.ping(job.ping_fail_url)
    if state.incident is None and state.failures < job.notify_after_failures:
        return
    known = state.incident
    failure = run.failure or Failure(step.now, "failed", [], "")
    _trouble(step, "failed", failure.cause, alert_text.failure_story(step, run, failure), failure.output)
    every = job.remind_every_failures
    if known and every and state.failures % every == 0 and not _silenced(step, known):
        _remind(step, known)


def review(step: Step) -> None:
    """Act on the deadlines that have passed."""
    for run in step.runs:
        if _hang_deadline(step, run) <= step.now:
            step.touch(run).warned = 1
            _trouble(step, "overdue", "an attempt is taking too long", alert_text.hang_story(step, run))
    if _owed_deadline(step) <= step.now:
        _trouble(step, "overdue", _not_started(step), alert_text.owed_story(step))
    if incident := step.state.incident:
        if incident.healed:
            _recover_if_settled(step, incident)
        if not incident.healed and _reminder_deadline(step, incident) <= step.now:
            _remind(step, incident)


def restate(step: Step, incident: Incident) -> None:
    """Keep an overdue incident true, once what was overdue has started or ended."""
    if incident.kind != "overdue" or incident.healed or any(run.warned and run.live for run in step.runs):
        return
    if overdue_at(step) <= step.now:
        cause, story = _not_started(step), alert_text.owed_story(step)
    elif step.state.recent.endswith("c") and (step.state.last_run_at or 0) >= incident.since and not step.live():
        cause, story = "its run was cancelled", "Its last run was cancelled, and no run has succeeded since."
    else:
        cause, story = "it has not succeeded yet", "Nothing is late now, but no run has succeeded since it was overdue."
    _set_cause(step, incident, cause)
    incident.story = story


def stuck(step: Step, run: Run, what: str) -> None:
    """An attempt's processes cannot be ended, so the job cannot start again."""
    step.touch(run).warned = 1
    if step.state.active:
        story = f"Attempt {run.attempt} on {run.node} should have ended, but {what} is still there. "
        _trouble(step, "overdue", "a process cannot be ended", story + "The job starts again when it is gone.")


def watch_over(step: Step) -> float | None:
    """For a job that only nodes which are down have in their config. Returns when to look again."""
    state, now = step.state, step.now
    if pause := state.paused(now):
        return pause.until
    incident = state.incident
    if incident is None or incident.healed:
        resumed_at = max([state.cursor, *(pause.until for pause in state.pauses)])
        due = [run.due_at or run.started_at or run.scheduled_at for run in step.live()]
        since = min([state.slots.next_after(resumed_at) or inf, *due])
        deadline = since + (state.grace_seconds or step.job.grace_seconds)
        if deadline > now:
            return None if deadline == inf else deadline
        _trouble(step, "overdue", "no running node has it in its config", alert_text.unlisted_story(step, since))
    assert state.incident
    if _reminder_deadline(step, state.incident) <= now:
        _remind(step, state.incident)
    deadline = _reminder_deadline(step, state.incident)
    return None if deadline == inf else deadline


def _not_started(step: Step) -> str:
    return "no ping has come" if step.job.watched else "it has not started"


def _set_cause(step: Step, incident: Incident, cause: str) -> None:
    if cause != incident.cause:
        incident.cause, incident.cause_since = cause, step.now


def next_deadline(step: Step) -> float:
    """When `review` will next have something to do."""
    deadline = _owed_deadline(step)
    for run in step.runs:
        deadline = min(deadline, _hang_deadline(step, run))
    if incident := step.state.incident:
        return min(deadline, _settled_at(step, incident) if incident.healed else _reminder_deadline(step, incident))
    return deadline


def _hang_deadline(step: Step, run: Run) -> float:
    if run.state != "running" or run.warned or run.trigger == "manual" or run.started_at is None:
        return inf
    job, durations = step.job, step.state.durations
    allowed = job.warn_after_seconds or max(job.grace_seconds, 3 * _longest(durations))
    deadline, downtime = run.started_at + allowed, step.here.downtime
    if run.trigger == "ping" and downtime and run.started_at < downtime.until and downtime.since < deadline:
        return max(deadline, downtime.until + min(allowed, job.grace_seconds))  # its end may not have been heard
    return deadline


@lru_cache(maxsize=1024)
def _longest(durations: str) -> int:
    return max(map(int, durations.split()), default=0)


def _owed_deadline(step: Step) -> float:
    incident = step.state.incident
    return inf if incident and not incident.healed else overdue_at(step)


def overdue_at(step: Step) -> float:
    owed_since, grace, downtime = step.state.owed_since, step.job.grace_seconds, step.here.downtime
    if owed_since is None:
        return inf
    if step.job.watched and downtime and owed_since < downtime.until:
        # The grace counts from the daemon's start, but restart after restart cannot put the alert off for ever.
        return min(downtime.until, owed_since + grace) + grace
    return owed_since + grace


def _reminder_deadline(step: Step, incident: Incident) -> float:
    # A wrapped command is looked at only when it is called, and this call may be the one that succeeds.
    if not step.job.remind_after_seconds or (step.state.wrapped and step.live()):
        return inf
    paused_until = max((pause.until for pause in step.state.pauses), default=0)
    return max(incident.told_at + step.job.remind_after_seconds, incident.acked_until, paused_until)


def _settled_at(step: Step, incident: Incident) -> float:
    return incident.troubled_at + step.job.flap_seconds


def _silenced(step: Step, incident: Incident) -> bool:
    return incident.acked_until > step.now or step.state.paused(step.now) is not None


def _trouble(step: Step, kind: Literal["failed", "overdue"], cause: str, story: str, output: str = "") -> None:
    """Open an incident, or bring the open one up to date without a word."""
    state, now = step.state, step.now
    if incident := state.incident:
        _set_cause(step, incident, cause)
        incident.kind, incident.story, incident.output = kind, story, output
        incident.troubled_at, incident.healed = now, False
        return
    state.incident = Incident(step.here.new_id(), kind, now, cause, story, output, told_at=now, troubled_at=now)
    state.incident.flapping = state.recovered_at is not None and 0 <= now - state.recovered_at < step.job.flap_seconds
    step.alerts.append(alert_text.opened(step, state.incident))


def _remind(step: Step, incident: Incident) -> None:
    incident.told_at = step.now
    step.alerts.append(alert_text.reminder(step, incident))


def _recover_if_settled(step: Step, incident: Incident) -> None:
    still_hanging = any(run.warned and run.state == "running" for run in step.runs)
    if still_hanging:
        incident.healed = False
    elif not incident.flapping or _settled_at(step, incident) <= step.now:
        step.state.incident, step.state.recovered_at = None, step.now
        step.alerts.append(alert_text.recovered(step, incident))
