"""When a person is told: one alert for an outage, bounded reminders and escalations, and one recovery."""

from math import inf
from typing import Literal

from msgspec.structs import replace

from quzenixd.core.model import troubles
from quzenixd.core.model.decision import Ping
from quzenixd.core.model.domain_events import (
    IncidentClosed,
    IncidentNotification,
    LastFailureNotification,
    OutputNotification,
    WarningNotification,
)
from quzenixd.core.model.job_state import Incident
from quzenixd.core.model.reasons import NeedUnmet, NotNow, Removed
from quzenixd.core.model.runs import Attempt, Run
from quzenixd.core.model.troubles import Trouble
from quzenixd.core.policy import escalation
from quzenixd.core.rules import deadlines, holds, ledger
from quzenixd.core.rules.draft import Draft

_DURATIONS_KEPT = 10
_NOT_RUNNING = (troubles.NotStarted, troubles.SlotsOwed, troubles.PingOverdue, troubles.Unattended)


def run_succeeded(draft: Draft, run: Run, attempt: Attempt) -> None:
    state, job = draft.state, draft.job
    earlier = state.durations.split()[1 - _DURATIONS_KEPT :]
    state.durations = " ".join([*earlier, str(round(attempt.duration))])
    if job.ping_url:
        draft.afterwards(Ping(job.ping_url))
    if state.incident and not (state.incident.only_overdue and ledger.has_told_of_a_later_slot(draft, run)):
        state.incident = replace(state.incident, healed=True)
        _recover_if_settled(draft, state.incident, run.id)


def tell_output(draft: Draft, run: Run, attempt: Attempt) -> None:
    if draft.job.notify_on_output and draft.state.active and attempt.output.strip():
        draft.report(OutputNotification(draft.new_id(), run.id, run.scheduled_at, attempt))


def note_warning(draft: Draft, run: Run, attempt: Attempt) -> None:
    """A run of warnings is one message. Only a clean success ends it."""
    if attempt.warning and draft.state.warning is None:
        draft.report(WarningNotification(draft.new_id(), run.id, run.scheduled_at, attempt))
    draft.state.warning = attempt.exit_code if attempt.warning else None


def tell_once(draft: Draft, run: Run, about: Literal["removed_job", "chosen_values", "left_cleanup"]) -> None:
    """Tells of a failure that can open no incident, since no later run would close it."""
    assert run.failure
    draft.report(LastFailureNotification(draft.new_id(), run.id, _failed(run), run.failure.output, about, run.chosen))


def _failed(run: Run) -> troubles.RunFailed:
    assert run.failure and run.reason
    failure = run.failure
    return troubles.RunFailed(
        run.scheduled_at, run.reason, failure.cause, failure.attempts, run.id, failure.output_bytes
    )


def run_failed(draft: Draft, run: Run) -> None:
    state, job = draft.state, draft.job
    if job.ping_fail_url:
        draft.afterwards(Ping(job.ping_fail_url))
    was_open = state.incident is not None
    is_last_slot = bool(state.slots.one_offs) and state.slots.next_after(state.cursor) is None
    if state.active and not (was_open or is_last_slot) and state.failures < job.notify_after_failures:
        return
    if not state.active:  # no later run could reach its threshold
        tell_once(draft, run, "removed_job")
        return
    assert run.failure
    incident = _note_trouble(draft, _failed(run), run.failure.output, run.id)
    if incident.only_overdue:
        state.incident = replace(incident, only_overdue=False, told_at=draft.now)
        draft.report(IncidentNotification(draft.new_id(), "opened", state.incident, run.id))
        return
    every = job.remind_every_failures
    silenced = incident.acked_until > draft.now or holds.pause(draft)
    if was_open and every and state.failures % every == 0 and not silenced:
        _remind(draft, incident, run.id)


def close_as_mended(draft: Draft) -> None:
    """Closes the incident because a rerun has done the work, and an operator says that this counts."""
    state = draft.state
    state.failures = 0
    state.recent = state.recent[:-1] + "s"
    state.last_success_at = state.last_success_at or draft.now
    if draft.job.ping_url:
        draft.afterwards(Ping(draft.job.ping_url))
    if incident := state.incident:
        state.incident, state.recovered_at = None, draft.now
        draft.report(IncidentNotification(draft.new_id(), "mended", incident))


def close_as_removed(draft: Draft) -> None:
    if incident := draft.state.incident:
        draft.state.incident = None
        draft.report(IncidentClosed(incident.id, Removed()))
        draft.report(IncidentNotification(draft.new_id(), "closed", incident))


def close_as_standing_by(draft: Draft, answer: NotNow) -> None:
    """A standby may never have a success, so it is no longer overdue once only its condition holds it."""
    state, incident = draft.state, draft.state.incident
    if not (incident and incident.only_overdue and draft.job.max_age_seconds == 0) or incident.healed:
        return
    is_flapping = incident.flapping and _settled_at(draft, incident) > draft.now
    if state.debt or is_flapping or any(run.warned for run in draft.live()):
        return
    state.incident, state.recovered_at = None, draft.now
    draft.report(IncidentClosed(incident.id, answer))
    draft.report(IncidentNotification(draft.new_id(), "standing_by", incident))


def kill_failed(draft: Draft, run: Run, pids: tuple[int, ...]) -> None:
    run.warned = 1
    if draft.state.active:
        _note_trouble(draft, troubles.Unkillable(run.attempt, run.node or "", pids))


def keep_deadlines(draft: Draft) -> float:
    """Acts on the deadlines that have passed, and returns the next."""
    state, now = draft.state, draft.now
    coming = inf
    for run in draft.runs:
        if draft.moment.downtime and run.state == "running":
            deadlines.leave_out_sleep(draft, run)
        deadline = deadlines.to_finish(draft, run)
        if deadline > now:
            coming = min(coming, deadline)
            continue
        run.warned = 1
        started_at = run.started_at or now
        _note_trouble(draft, troubles.Hanging(run.attempt, run.node or "", started_at, now - started_at))
    if state.owed_since is not None and not _in_trouble(draft):
        deadline = deadlines.to_start(draft)
        if deadline > now:
            coming = min(coming, deadline)
        else:
            _note_trouble(draft, _not_started(draft))
    coming = min(coming, _watch_undone_work(draft))
    if state.incident:
        coming = min(coming, _follow_up(draft, state.incident))
    return coming


def _watch_undone_work(draft: Draft) -> float:
    """Tells of owed slots, and of a success that is too old. Returns when one of them next may be due."""
    state, coming = draft.state, inf
    if state.debt and not state.debt.told:
        coming = _collect(draft, state.debt.owed)
    if (state.skips or draft.job.max_age_seconds) and not _in_trouble(draft):
        deadline = deadlines.to_succeed(draft)
        if deadline > draft.now:
            coming = min(coming, deadline)
        elif not (state.skips and _is_asking(draft)):  # the answer is moments away, and may be yes
            _note_trouble(draft, _no_success(draft))
    return coming


def _collect(draft: Draft, owed: troubles.SlotsOwed) -> float:
    """Tells a person of the slots that are owed, once their grace is over. Returns when that will be."""
    state, deadline = draft.state, ledger.deadline(draft)
    if draft.job.watched and state.owed_since is not None and not state.pauses:
        deadline = max(deadline, deadlines.to_start(draft))
    is_known = state.incident and _in_trouble(draft) and isinstance(state.incident.trouble, _NOT_RUNNING)
    if deadline > draft.now and not is_known:
        return deadline
    if not is_known and (_is_running_again(draft, owed) or state.incident or _may_never_run(draft, owed)):
        ledger.tell_calmly(draft)
    elif not is_known:
        _note_trouble(draft, owed)
    ledger.mark_told(draft)
    return inf


def _is_running_again(draft: Draft, owed: troubles.SlotsOwed) -> bool:
    later = [run for run in draft.live() if run.behaviour.counts and run.scheduled_at > owed.last]
    if isinstance(owed.reason, NeedUnmet):  # a slot that only waits may go the same way, and so may each one after it
        return any(run.attempt for run in later)
    return bool(later)


def _may_never_run(draft: Draft, owed: troubles.SlotsOwed) -> bool:
    """A standby might not have run anyway. But an unmet need lasts, and calm messages have no bound."""
    return draft.job.max_age_seconds == 0 and not isinstance(owed.reason, NeedUnmet)


def follow_wrapped(draft: Draft) -> float:
    """Between calls a daemon keeps the deadlines, since the next call of `wrap` may be a day away, or never come."""
    if draft.live():
        return inf
    coming = _watch_undone_work(draft)
    if hold := holds.pause(draft):
        coming = min(coming, hold.until)
    if incident := draft.state.incident:
        coming = min(coming, _follow_up(draft, incident) if incident.healed else _escalate(draft, incident))
    return coming


def restate(draft: Draft) -> None:
    """Keeps an overdue incident true, once what was overdue has started or ended."""
    state, incident = draft.state, draft.state.incident
    if incident is None or incident.healed or troubles.kind_of(incident.trouble) != "overdue":
        return
    live = draft.live()
    if any(run.warned for run in live):
        return
    if isinstance(incident.trouble, _NOT_RUNNING):
        ledger.mark_told(draft)
    if deadlines.to_start(draft) <= draft.now:
        state.incident = _with_trouble(draft, incident, _not_started(draft))
        return
    if deadlines.to_succeed(draft) <= draft.now:
        state.incident = _with_trouble(draft, incident, _no_success(draft))
        return
    if state.debt and state.debt.told and not live:
        state.incident = _with_trouble(draft, incident, state.debt.owed)
        return
    cancelled = state.recent.endswith("c") and (state.last_run_at or 0) >= incident.since and not live
    state.incident = _with_trouble(draft, incident, troubles.NotYetWell(cancelled))


def watch_over(draft: Draft) -> float:
    """Keeps the deadline of a job that only nodes which are down have enabled. Returns when to wake the job next."""
    state = draft.state
    if hold := holds.pause(draft):
        return hold.until
    if not _in_trouble(draft):
        due = [run.due_at or run.started_at or run.scheduled_at for run in draft.live()]
        next_slot = state.slots.next_after(max(state.cursor, holds.last_end(draft)))
        since = min([next_slot or inf, *due])
        deadline = since + (state.grace_seconds or draft.job.grace_seconds)
        if deadline > draft.now:
            return deadline
        _note_trouble(draft, troubles.Unattended(since))
    assert state.incident
    return _follow_up(draft, state.incident)


def _in_trouble(draft: Draft) -> bool:
    incident = draft.state.incident
    return incident is not None and not incident.healed


def _is_asking(draft: Draft) -> bool:
    return any(run.is_asking and not run.wait for run in draft.runs)


def _no_success(draft: Draft) -> Trouble:
    state, max_age = draft.state, draft.job.max_age_seconds
    since = state.skips.since if state.skips and not max_age else state.last_success_at or state.age_from
    return troubles.NoSuccess(since or draft.now, max_age, state.undone.reason if state.undone else None)


def _not_started(draft: Draft) -> Trouble:
    since = draft.state.owed_since or draft.now
    if draft.job.watched:
        return troubles.PingOverdue(since)
    waiting = [run for run in draft.runs if run.state == "waiting"]
    if not waiting:
        return troubles.NotStarted(since, "chain" if draft.state.backlog_until else "nothing")
    if holds.window(draft):
        return troubles.NotStarted(since, "window")
    if any(run.state == "running" and not run.behaviour.counts for run in draft.runs):
        return troubles.NotStarted(since, "run_by_hand")
    if waiting[0].lock:
        return troubles.NotStarted(since, "lock", waiting[0].lock)
    return troubles.NotStarted(since, "turn")


def _note_trouble(draft: Draft, trouble: Trouble, output: str = "", run_id: str | None = None) -> Incident:
    """Opens an incident, or brings the open one up to date without a word."""
    state, now = draft.state, draft.now
    if state.incident:
        updated = _with_trouble(draft, state.incident, trouble)
        state.incident = replace(updated, output=output, troubled_at=now, healed=False)
        return state.incident
    flapping = state.recovered_at is not None and 0 <= now - state.recovered_at < draft.job.flap_seconds
    incident = Incident(draft.new_id(), now, trouble, cause_since=now, told_at=now, troubled_at=now, output=output)
    incident = state.incident = replace(
        incident, flapping=flapping, only_overdue=troubles.kind_of(trouble) == "overdue"
    )
    draft.report(IncidentNotification(incident.id, "opened", incident, run_id))
    return incident


def _with_trouble(draft: Draft, incident: Incident, trouble: Trouble) -> Incident:
    if troubles.same_cause(incident.trouble, trouble):
        return replace(incident, trouble=trouble)
    return replace(incident, trouble=trouble, cause_since=draft.now)


def _follow_up(draft: Draft, incident: Incident) -> float:
    """Sends the recovery or the reminder if it is due. Returns when one next may be."""
    if incident.healed:
        if _settled_at(draft, incident) > draft.now:
            return _settled_at(draft, incident)
        _recover_if_settled(draft, incident)
        if draft.state.incident is None:
            return inf
        incident = draft.state.incident
    if _reminder_at(draft, incident) <= draft.now:
        incident = _remind(draft, incident)
    return min(_reminder_at(draft, incident), _escalate(draft, incident))


def _escalate(draft: Draft, incident: Incident) -> float:
    """Sends the steps of escalation that are due, as one alert. Returns when the next step is due."""
    state, earlier = draft.state, incident.escalations
    if state.wrapped and draft.live():
        return inf  # as with a reminder
    while (due_at := escalation.next_at(draft.job, state, draft.now)) <= draft.now:
        incident = state.incident = replace(incident, escalations=incident.escalations + 1)
    if incident.escalations > earlier:
        draft.report(IncidentNotification(draft.new_id(), "escalated", incident, earlier_escalations=earlier))
    return due_at


def _reminder_at(draft: Draft, incident: Incident) -> float:
    if not draft.job.remind_after_seconds:
        return inf
    if draft.state.wrapped and draft.live():
        return inf  # a wrapped command is looked at only when it is called, and this call may be the one that succeeds
    return max(incident.told_at + draft.job.remind_after_seconds, incident.acked_until, holds.last_end(draft))


def _remind(draft: Draft, incident: Incident, run_id: str | None = None) -> Incident:
    incident = draft.state.incident = replace(incident, told_at=draft.now)
    draft.report(IncidentNotification(draft.new_id(), "reminder", incident, run_id))
    return incident


def _settled_at(draft: Draft, incident: Incident) -> float:
    return incident.troubled_at + draft.job.flap_seconds


def _recover_if_settled(draft: Draft, incident: Incident, run_id: str | None = None) -> None:
    if any(run.warned for run in draft.live()):  # another of its runs still hangs
        draft.state.incident = replace(incident, healed=False)
    elif not incident.flapping or _settled_at(draft, incident) <= draft.now:
        draft.state.incident = None
        draft.state.recovered_at = draft.now
        draft.report(IncidentNotification(draft.new_id(), "recovered", incident, run_id))
