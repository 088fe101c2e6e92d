"""A window excuses only the slots that came while the job had it."""

from collections.abc import Iterator

from quzenixd.core.calendar.schedule import Span
from quzenixd.core.calendar.windows import Windows
from quzenixd.core.rules.draft import Draft


def has_new_windows(draft: Draft) -> bool:
    """An earlier release stored none, so the job is taken to have had those that it has now."""
    state, job = draft.state, draft.job
    return job.windows is not None and state.notify is not None and state.windows != job.stored_windows


def split(draft: Draft, windows: Windows, span: Span) -> Iterator[tuple[Span, str | None]]:
    """Yields the span's slots in parts, each with the window that excuses it."""
    schedule = draft.state.slots
    if not has_new_windows(draft):
        yield from windows.split(schedule, span)
        return
    from quzenixd.core.calendar import stored_windows  # which few configs need

    former = stored_windows.from_short(draft.state.windows) if draft.state.windows else None
    for part, window in windows.split(schedule, span):
        if window and former:
            yield from ((each, window if was_inside else None) for each, was_inside in former.split(schedule, part))
        else:
            yield part, None
