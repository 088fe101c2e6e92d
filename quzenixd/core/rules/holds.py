"""A job's pauses, and what pauses and windows do to a retry's budget."""

from msgspec.structs import replace

from quzenixd.core.model.job_state import Pause
from quzenixd.core.model.reasons import InWindow, Paused
from quzenixd.core.model.runs import Run
from quzenixd.core.policy import gate
from quzenixd.core.policy.gate import Hold
from quzenixd.core.rules import ledger
from quzenixd.core.rules.draft import Draft

_MOST_PAUSES = 20


def on_start(draft: Draft, run: Run, *, by_hand: bool = False) -> Hold | None:
    before = draft.before
    return gate.hold_on(run, draft.job, draft.state, before.earlier, draft.now, needed=before.needed, by_hand=by_hand)


def pause(draft: Draft) -> Hold | None:
    return gate.paused(draft.state, draft.now)


def window(draft: Draft) -> Hold | None:
    return gate.in_window(draft.job, draft.now)


def excuse(draft: Draft, *, windows: bool = False) -> Paused | InWindow | None:
    """Returns why a slot that comes now is skipped, if it is."""
    hold = pause(draft) or (window(draft) if windows else None)
    return hold.reason if hold and isinstance(hold.reason, Paused | InWindow) else None


def seconds_in_windows(draft: Draft, run: Run) -> float:
    """Returns the time in windows since the run's last attempt. Like paused time, that is not elapsed time."""
    windows = draft.job.windows
    return windows.seconds_inside(run.failure.at, draft.now) if windows and run.failure else 0


def last_end(draft: Draft) -> float:
    return max((pause.until for pause in draft.state.pauses), default=0)


def drop_ended(draft: Draft) -> None:
    """Drops the pauses that are over. With the last, the time for which a retry was held goes back into its budget."""
    state = draft.state
    since = min(pause.since for pause in state.pauses)
    until = last_end(draft)
    state.pauses = tuple(replace(pause, since=since) for pause in state.pauses if pause.until > draft.now)
    if state.pauses:
        return
    ledger.leave_out_pause(draft, since, until)
    for run in draft.live():
        if run.state == "waiting" and run.failure and run.budget_from is not None:
            run.budget_from += max(until - max(since, run.failure.at), 0)


def add_pause(draft: Draft, new: Pause) -> None:
    """Adds a pause without shortening another or replacing its note. One that says nothing new lengthens its twin."""
    pauses = list(draft.state.pauses)
    for index, old in enumerate(pauses):
        twin = old.by == new.by and new.note in (None, old.note)
        if old.of_all == new.of_all and (twin or len(pauses) >= _MOST_PAUSES):
            pauses[index] = replace(old, until=max(old.until, new.until))
            break
    else:
        pauses.append(new)
    draft.state.pauses = tuple(sorted(pauses, key=lambda pause: pause.of_all))


def end_pauses(draft: Draft, *, only_of_all: bool) -> None:
    pauses = []
    for pause in draft.state.pauses:
        ends = pause.until > draft.now and (pause.of_all or not only_of_all)
        pauses.append(replace(pause, until=draft.now) if ends else pause)
    draft.state.pauses = tuple(pauses)
