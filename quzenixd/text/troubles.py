"""What an incident is about, in words."""

from datetime import datetime, tzinfo
from typing import assert_never

from quzenixd.core.model import troubles
from quzenixd.core.model.reasons import Cancelled, CleanupFailed, Worded
from quzenixd.core.policy import terminal
from quzenixd.text import reasons
from quzenixd.text.formats import duration, local
from quzenixd.text.safety import clip, one_line, printable

_OUTPUT_LINES = 30
_OUTPUT_BYTES = 2000
_WAITS = {
    "nothing": "No daemon was scheduling it then, and the slot is too old to catch up.",
    "run_by_hand": "It is waiting for a run by hand, or a rerun, to end.",
    "window": "It did not get its turn before a window began, and is now waiting for the window's end.",
    "chain": "It is catching up, and is waiting for the jobs after it to finish an earlier slot.",
    "lock": "It is waiting for the lock {}.",
    "turn": "It is waiting for an earlier run to end, for a free place or for one of its nodes.",
}


def cause(trouble: troubles.Trouble) -> str:
    """Names the trouble in a few words, for a title."""
    match trouble:
        case troubles.RunFailed():
            return _cause_of_failure(trouble)
        case troubles.Hanging():
            return "an attempt is taking too long"
        case troubles.Unkillable():
            return "a process cannot be ended"
        case troubles.NotStarted():
            return "it has not started"
        case troubles.SlotsOwed(slots):
            return "a slot was not done" if slots == 1 else f"{slots:,} slots were not done"
        case troubles.PingOverdue():
            return "no ping has come"
        case troubles.Unattended():
            return "no running node has it in its config"
        case troubles.NoSuccess(_, seconds):
            return f"no success within {duration(seconds)}" if seconds else "its slots keep being skipped"
        case troubles.NotYetWell(cancelled):
            return "its run was cancelled" if cancelled else "no run has succeeded since it was overdue"
        case troubles.WordedTrouble():
            return one_line(trouble.cause)
    assert_never(trouble)


def story(trouble: troubles.Trouble, zone: tzinfo) -> str:
    match trouble:
        case troubles.RunFailed():
            lines = [f"The run of {local(trouble.slot, zone)} gave up: {reasons.reason(trouble.reason, zone)}."]
            return "\n  ".join(lines + [_attempt_line(attempt, zone) for attempt in trouble.attempts])
        case troubles.Hanging(attempt, node, started_at, seconds):
            return (
                f"Attempt {attempt} started on {node} at {local(started_at, zone)} "
                f"and was still running after {duration(seconds)}."
            )
        case troubles.Unkillable(attempt, node, pids):
            return (
                f"Attempt {attempt} on {node} should have ended, but process {', '.join(map(str, pids))} is still "
                "there. The job starts again when it is gone, or after `quzenixd cancel --force`."
            )
        case troubles.NotStarted(since, waits_for, lock):
            return f"An attempt has been due since {local(since, zone)}. {_WAITS[waits_for].format(lock)}"
        case troubles.SlotsOwed(slots, first, last, reason):
            return f"It has lost {span(slots, first, last, zone)}: {reasons.reason(reason, zone)}."
        case troubles.PingOverdue(since):
            return f"A ping has been due since {local(since, zone)}."
        case troubles.Unattended(since):
            return (
                f"It has been due since {local(since, zone)}, and the nodes that list it are down. Start one of them. "
                "To remove the job instead, list it with `enabled: false` on a running node, and reload."
            )
        case troubles.NoSuccess():
            return _no_success(trouble, zone)
        case troubles.NotYetWell(cancelled):
            if cancelled:
                return "Its last run was cancelled, and no run has succeeded since."
            return "Nothing is late now, but no run has succeeded since it was overdue."
        case troubles.WordedTrouble():
            return trouble.story
    assert_never(trouble)


def span(slots: int, first: float, last: float, zone: tzinfo) -> str:
    if slots == 1:
        return f"the slot of {local(first, zone)}"
    return f"{slots:,} slots, from {local(first, zone)} to {local(last, zone)}"


def output_end(output: str, most_lines: int = _OUTPUT_LINES) -> str:
    lines = printable(terminal.shown(output)).rstrip().split("\n")
    return clip("\n".join(lines[-most_lines:]), _OUTPUT_BYTES, keep_end=True)


def _no_success(trouble: troubles.NoSuccess, zone: tzinfo) -> str:
    since = local(trouble.since, zone)
    if trouble.max_age_seconds:
        text = f"It has had no success since {since}, and max_age_seconds allows {duration(trouble.max_age_seconds)}."
    else:
        text = f"It has not run since its slots began to be skipped, on {since}."
    return f"{text} Its newest slot: {reasons.reason(trouble.reason, zone)}." if trouble.reason else text


def _attempt_line(attempt: troubles.FailedAttempt | Worded, zone: tzinfo) -> str:
    if isinstance(attempt, Worded):
        return attempt.text
    started = datetime.fromtimestamp(attempt.started_at, zone)
    how = reasons.cause(attempt.cause)
    line = f"Attempt {attempt.number} at {started:%H:%M:%S}: {how} ({duration(attempt.duration)})"
    return f"{line}. Its clean-up failed too: {reasons.cause(attempt.cleanup)}" if attempt.cleanup else line


def _cause_of_failure(trouble: troubles.RunFailed) -> str:
    """A cancel is no failure, so then it is the clean-up that needs a person."""
    words, last = reasons.cause(trouble.cause), trouble.attempts[-1] if trouble.attempts else None
    if isinstance(trouble.cause, Cancelled) and isinstance(last, troubles.FailedAttempt) and last.cleanup:
        return f"{words}, and {reasons.cause(CleanupFailed(last.cleanup))}"
    return words
