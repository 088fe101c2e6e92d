"""Until when a job is held, and why: by a pause, or by a window."""

from typing import NamedTuple

from msgspec.structs import replace

from quzenixd.core.model.reasons import InWindow, Paused, Reason
from quzenixd.core.model.records import Pause, Run
from quzenixd.core.rules.draft import Draft

_MOST_PAUSES = 20


class Hold(NamedTuple):
    since: float
    until: float
    reason: Reason


def on_start(draft: Draft, run: Run) -> Hold | None:
    """What keeps the run's next attempt from starting."""
    if not run.behaviour.obeys_holds:
        return None
    return pause(draft) or (None if run.ignores_windows else window(draft))


def pause(draft: Draft) -> Hold | None:
    in_force = draft.state.paused(draft.now)
    return _as_hold(in_force) if in_force else None


def window(draft: Draft) -> Hold | None:
    windows = draft.job.windows
    if windows and (name := windows.at(draft.now)):
        return Hold(draft.now, windows.end(draft.now), InWindow(name))
    return None


def seconds_in_windows(draft: Draft, run: Run) -> float:
    """Since its last attempt. Like paused time, that is not elapsed time."""
    windows = draft.job.windows
    return windows.seconds_inside(run.failure.at, draft.now) if windows and run.failure else 0


def unsettled(draft: Draft) -> list[Hold]:
    """Those whose slots may not be in the record yet. Each reaches back to the start of the first."""
    return [_as_hold(pause) for pause in draft.state.pauses]


def last_end(draft: Draft) -> float:
    return max((pause.until for pause in draft.state.pauses), default=0)


def drop_ended(draft: Draft) -> None:
    """When the last one ends, the time for which a retry was held goes back into its budget."""
    state = draft.state
    since = min(pause.since for pause in state.pauses)
    until = last_end(draft)
    state.pauses = tuple(replace(pause, since=since) for pause in state.pauses if pause.until > draft.now)
    if state.pauses:
        return
    for run in draft.live():
        if run.state == "waiting" and run.failure and run.budget_from is not None:
            run.budget_from += max(until - max(since, run.failure.at), 0)


def add_pause(draft: Draft, new: Pause) -> None:
    """No pause shortens another or replaces its note. One that says nothing new only lengthens its twin."""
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


def _as_hold(pause: Pause) -> Hold:
    return Hold(pause.since, pause.until, Paused(pause.by, pause.note))
