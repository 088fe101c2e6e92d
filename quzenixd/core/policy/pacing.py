"""How fast messages go to a person, and how soon one is tried again."""

# Four messages at once and then one every 9 s: at most 10 in any minute, and none held for 10 s.
_BURST = 4
_SPACING_SECONDS = 9

_WAITS = (1, 300)  # the first, which doubles, and the longest
_REFUSED_WAITS = (60, 3600)


def pace(waiting: int, rested_at: float, now: float) -> tuple[int, float]:
    """Returns how many alerts the next message takes, or 0 and how long to hold them.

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


def rested_after_failing(rested_at: float, sent_at: float, now: float) -> float:
    """A message that did not arrive has disturbed nobody. Only the part of its spacing that has not passed is freed."""
    passed = min(max(now - sent_at, 0), _SPACING_SECONDS)
    return rested_at - (_SPACING_SECONDS - passed)


def wait_after(failures: int, *, refused: bool = False) -> float:
    """Returns the wait before another try. `refused` means that the channel did not take the message itself."""
    first, longest = _REFUSED_WAITS if refused else _WAITS
    return min(first * 2.0 ** min(failures - 1, 32), longest)


def _debt(rested_at: float, now: float) -> float:
    debt = max(rested_at - now, 0)
    if debt > 2 * _BURST * _SPACING_SECONDS:  # so much only if the clock was set back
        return 0
    return debt
