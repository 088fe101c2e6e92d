"""Adds what has happened to the job's totals."""

from quzenixd.core.calendar.schedule import MANUAL
from quzenixd.core.model import totals
from quzenixd.core.model.domain_events import DayEnded
from quzenixd.core.model.job_state import LATELY_SECONDS
from quzenixd.core.model.reasons import JobBusy, Reason, Superseded
from quzenixd.core.model.runs import Attempt, Run
from quzenixd.core.model.totals import Totals
from quzenixd.core.rules.draft import Draft


def count_usage(draft: Draft, run: Run, attempt: Attempt) -> None:
    if attempt.cpu_seconds is not None and _is_in_totals(draft, run):
        today = _today(draft)
        today.add_usage(attempt.cpu_seconds, attempt.peak_memory_bytes)
        draft.state.today = totals.as_text(today)


def count_run(draft: Draft, run: Run, attempt: Attempt | None) -> None:
    if not (run.attempt and _is_in_totals(draft, run)):
        return
    today = _today(draft)
    today.runs += 1
    if run.state == "failed":
        today.failed += 1
    elif run.state == "succeeded" and attempt:
        today.succeeded += 1
        today.warned += attempt.warning
        today.retried += run.attempt > 1
        today.duration_sum += attempt.duration
        today.duration_max = totals.larger(today.duration_max, attempt.duration)
    draft.state.today = totals.as_text(today)


def count_slots(draft: Draft, record: Run, slots: int, reason: Reason) -> None:
    state, today = draft.state, _today(draft)
    if record.state == "missed":
        today.missed += slots
    else:
        today.skipped += slots
    if _is_lost(record.state, reason):
        today.lost += slots
        lately = draft.now - (state.lost_since or 0) < LATELY_SECONDS
        state.lost, state.lost_since = (state.lost + slots, state.lost_since) if lately else (slots, draft.now)
        state.lost_at = draft.now
    state.today = totals.as_text(today)


def make_up(draft: Draft, result: str, reason: Reason | None, passed_at: float) -> None:
    """A slot that gets a run after all is no longer among those that the job has lost lately."""
    state = draft.state
    if state.lost and _is_lost(result, reason) and passed_at >= (state.lost_since or 0):
        state.lost -= 1
        if not state.lost:
            state.lost_since = state.lost_at = None


def _is_lost(result: str, reason: Reason | None) -> bool:
    return result == "missed" or isinstance(reason, JobBusy | Superseded)


def _is_in_totals(draft: Draft, run: Run) -> bool:
    return run.behaviour.counts or draft.job.slots.text == MANUAL


def _today(draft: Draft) -> Totals:
    day, stored = totals.day_of(draft.now), totals.running_day(draft.state)
    if stored and stored.day >= day:
        return stored
    if stored:
        draft.report(DayEnded(stored))
    return Totals(day)
