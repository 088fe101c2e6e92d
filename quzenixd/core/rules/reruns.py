"""Runs the slots of a series again: oldest first, one at a time, each after the chain of the one before."""

from typing import Literal

from msgspec.structs import replace

from quzenixd.core.model.domain_events import FailedRerun, RerunNotification, SeriesEnded
from quzenixd.core.model.job_state import Series
from quzenixd.core.rules import counting, holds
from quzenixd.core.rules.draft import Draft

# The end of a chain wakes its head. This is for a process that died before it could.
_CHAIN_POLL_SECONDS = 60


def follow_chain(draft: Draft) -> None:
    """Notes the end of the chain that the job waits for. If that was a rerun's and went wrong, the series ends."""
    state, progress = draft.state, draft.before.chain_progress
    if progress is None or progress.root_run != state.root_run:
        return
    if not progress.going_on:
        state.root_run = None
    if progress.failed:
        _tell_failure(draft, progress.failed)
    elif progress.cancelled:
        end_series(draft, "cancelled")
    elif state.rerunning and progress.skipped and not progress.going_on:
        state.series = replace(state.rerunning, incomplete=state.rerunning.incomplete + 1)


def _tell_failure(draft: Draft, failed: FailedRerun) -> None:
    """A step that has its run goes on after a cancel, which does not excuse its failure."""
    series = draft.state.series
    if series and series.ending in (None, "cancelled"):
        draft.report(RerunNotification(draft.new_id(), series, failed))
        end_series(draft, "failed")
        draft.state.series = replace(series, ending="failed")


def advance(draft: Draft) -> float | None:
    """Begins the next slot if its turn has come. Returns when to wake the job, unless something else will."""
    state, series = draft.state, draft.state.rerunning
    if state.root_run:
        return draft.now + _CHAIN_POLL_SECONDS
    if series is None:
        return None
    if series.begun == series.total:
        end_series(draft, "finished")
        return None
    if hold := holds.pause(draft) or (None if series.ignores_windows else holds.window(draft)):
        return hold.until
    if state.backlog_until or len(draft.live()) >= draft.job.most_at_once:
        return None
    return _begin_next(draft, series)


def end_series(draft: Draft, ending: Literal["finished", "failed", "cancelled"]) -> None:
    if series := draft.state.rerunning:
        draft.state.series = replace(series, ending=ending)
        draft.report(SeriesEnded(draft.state.series))


def _begin_next(draft: Draft, series: Series) -> float | None:
    state, coming = draft.state, draft.before.next_rerun
    if coming is None or coming.series != series.id or draft.before.state.series != series:
        return draft.now  # the next snapshot will have it
    for other in draft.runs:
        if other.scheduled_at == coming.slot and other.state not in ("skipped", "missed"):
            return None if other.live else draft.now  # its result decides, and this snapshot is too old for that

    state.series = replace(series, begun=series.begun + 1, slot=coming.slot)
    if coming.succeeded and not series.even_if_done:
        return draft.now
    if record := coming.record:
        counting.make_up(draft, record.state, record.reason, record.finished_at or 0)
    run = draft.add_run("rerun", coming.slot)
    run.key, run.rerun, run.ignores_windows = coming.key, 1, int(series.ignores_windows)
    run.pinned_to, run.forced = coming.pinned_to, int(series.forced)
    run.root_run = state.root_run = run.id
    run.by = series.by
    return draft.now + _CHAIN_POLL_SECONDS
