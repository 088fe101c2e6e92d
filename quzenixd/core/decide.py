"""The one way in which a job's record changes."""

from collections.abc import Callable
from typing import Any

from quzenixd.core.model import events
from quzenixd.core.model.decision import Decision, JobSnapshot, Moment
from quzenixd.core.model.reasons import Refusal
from quzenixd.core.rules import children, definitions, locks, repairs, requests, results, tick, watched
from quzenixd.core.rules.draft import Draft

_RULES: dict[type[events.Event], Callable[[Draft, Any], Refusal | None]] = {
    events.Tick: tick.on_tick,
    events.Configured: definitions.on_configured,
    events.Dropped: definitions.on_dropped,
    events.AttemptEnded: results.on_attempt_ended,
    events.ProcessStarted: results.on_process_started,
    events.KillFailed: results.on_kill_failed,
    events.OwnerGone: results.on_owner_gone,
    events.Adopted: results.on_adopted,
    events.NodesDown: locks.on_nodes_down,
    events.ParentEnded: children.on_parent_ended,
    events.RunRequested: requests.on_run,
    events.StartRequested: requests.on_start,
    events.RerunRequested: requests.on_rerun,
    events.RetryRequested: requests.on_retry,
    events.CancelRequested: requests.on_cancel,
    events.AckRequested: requests.on_ack,
    events.PauseRequested: requests.on_pause,
    events.ResumeRequested: requests.on_resume,
    events.WrapCalled: requests.on_wrap,
    events.StartPinged: watched.on_start,
    events.EndPinged: watched.on_end,
    events.ClockCorrected: repairs.on_clock_corrected,
    events.DatabaseRestored: repairs.on_database_restored,
    events.AttemptsCutOff: repairs.on_attempts_cut_off,
}


def decide(before: JobSnapshot, event: events.Event, now: Moment) -> Decision:
    """Returns the rows as they should be, what happened, what to do after the commit, and when to wake the job next.

    It changes none of its arguments, and the same arguments give the same decision.
    """
    draft = Draft(before, event.id, now)
    refusal = _RULES[type(event)](draft, event)
    if refusal is None:
        return draft.decision
    unchanged = Draft(before, event.id, now).decision
    unchanged.refusal = refusal
    return unchanged
