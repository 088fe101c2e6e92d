"""How fast messages go to a person."""

# Four messages at once and then one every 9 s: at most 10 in any minute, and none held for 10 s.
_BURST = 4
_SPACING_SECONDS = 9


def pace(waiting: int, rested_at: float, now: float) -> tuple[int, float]:
    """How many alerts the next message takes, or 0 and how long to hold them.

    `rested_at` is when the channel's whole burst is available again.
    """
    debt = _debt(rested_at, now)
    allowed = int(_BURST - debt / _SPACING_SECONDS)
    if allowed < 1:
        return 0, debt - (_BURST - 1) * _SPACING_SECONDS
    if waiting <= allowed or allowed == _BURST:
        return 1, 0
    return waiting, 0


def rested_after_sending(rested_at: float, now: float) -> float:
    return now + _debt(rested_at, now) + _SPACING_SECONDS


def _debt(rested_at: float, now: float) -> float:
    debt = max(rested_at - now, 0)
    if debt > 2 * _BURST * _SPACING_SECONDS:  # so much only if the clock was set back
        return 0
    return debt
