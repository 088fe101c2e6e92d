"""What "not now" does to a run, be it from `only_if` or from `needs`: a wait, and then a skip."""

from math import inf

from quzenixd.core.model.decision import Start
from quzenixd.core.model.reasons import ConditionBroken, NeedUnmet, NotNow
from quzenixd.core.model.runs import Attempt, Run, Step, Wait
from quzenixd.core.policy import gate, terminal
from quzenixd.core.rules import incidents, ledger, locks, overlap, runs, slots
from quzenixd.core.rules.draft import Draft

_BROKEN_CODES = (126, 127)  # the shell could not run or find the program
_SIGNAL_CODES = range(129, 160)  # the shell says so that a signal has ended the program
_LEAST_PAUSE_SECONDS, _MOST_PAUSE_SECONDS = 1, 60
_LINE_CHARACTERS = 200


def ask(draft: Draft, run: Run) -> None:
    run.step, run.owner = Step("condition"), draft.moment.process.owner
    run.node = draft.moment.process.node
    runs.note_values(draft, run)
    draft.afterwards(Start(run))


def on_answer(draft: Draft, run: Run, answer: Attempt) -> None:
    drop_question(run)
    if draft.moment.process.daemon and not run.behaviour.tied_to_process:
        run.owner = None  # any daemon may go on from here, while a command starts only its own runs
    code = answer.exit_code if answer.outcome == "exit_code" else None
    if answer.outcome == "success":
        run.allowed_at = draft.now
    elif answer.outcome in ("interrupted", "cancelled"):
        _ask_again_soon(draft, run)
    elif code is None or code in _BROKEN_CODES or code in _SIGNAL_CODES:
        runs.begin_attempt(draft, run)
        answer.outcome, answer.detail = "condition", ConditionBroken(answer.cause)
        answer.output_bytes, answer.output_offset = len(answer.output), 0
        runs.judge_attempt(draft, run, answer)
    else:
        _not_now(draft, run, NotNow(code, _last_line(answer.output)))


def drop_question(run: Run) -> None:
    run.step = run.process = None
    run.warned = 0


def wait_for_needs(draft: Draft, run: Run, unmet: NeedUnmet, until: float) -> None:
    if until == inf:
        _give_up(draft, run, unmet)
        return
    since = run.wait.since if run.wait else None
    if since is None and unmet.problem != "at_work":
        since = draft.now
    _wait(draft, run, Wait(unmet, since))


def note_needs_met(draft: Draft, run: Run) -> None:
    """A condition that is still to be asked shares the time of the wait."""
    wait = run.wait
    if wait and (not draft.job.condition or wait.since is None):
        run.wait = None


def make_way(draft: Draft, slot: float) -> None:
    """Ends the waits of earlier slots, so that none costs this one."""
    for run in draft.live():
        if run.wait and not slot <= run.scheduled_at <= max(slot, draft.now):  # a later one is from a wrong clock
            _give_up(draft, run, run.wait.reason)


def _not_now(draft: Draft, run: Run, reason: NotNow) -> None:
    now, end = draft.now, gate.end_of_wait(run, draft.job, draft.now)
    if now >= end:
        _give_up(draft, run, reason)
        return
    since = end - draft.job.wait_seconds
    pause = min(max((now - since) / 4, _LEAST_PAUSE_SECONDS), _MOST_PAUSE_SECONDS)
    _wait(draft, run, Wait(reason, since, ask_at=min(now + pause, end)))


def _ask_again_soon(draft: Draft, run: Run) -> None:
    """A stop or a dead holder is no answer. The run stays due, so it becomes overdue if none ever comes."""
    if run.behaviour.tied_to_process:
        runs.end_without_process(draft, run)
    else:
        run.due_at = draft.now + _LEAST_PAUSE_SECONDS


def _wait(draft: Draft, run: Run, wait: Wait) -> None:
    run.wait = wait
    locks.leave_shared_lock(draft, run)
    if all(other.wait for other in overlap.counted(draft)):
        ledger.nothing_is_due(draft)


def _give_up(draft: Draft, run: Run, reason: NotNow | NeedUnmet) -> None:
    if run.attempt:
        runs.end(draft, run, "failed", reason)
        return
    slots.skip_for_now(draft, run, reason)
    if isinstance(reason, NotNow) and run.behaviour.counts:
        incidents.close_as_standing_by(draft, reason)


def _last_line(output: bytes) -> str:
    return terminal.shown(output.decode(errors="replace")).strip().rpartition("\n")[2].strip()[-_LINE_CHARACTERS:]
