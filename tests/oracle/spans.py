"""Sets of stretches of time."""

from bisect import bisect_right
from math import inf


class Spans:
    """Each stretch includes its start, and not its end."""

    def __init__(self, stretches=()):
        self._edges = []
        for start, end in sorted(stretches):
            if start >= end:
                continue
            if self._edges and start <= self._edges[-1]:
                self._edges[-1] = max(self._edges[-1], end)
            else:
                self._edges += [start, end]

    def __iter__(self):
        return zip(self._edges[::2], self._edges[1::2], strict=True)

    def __contains__(self, instant):
        return bisect_right(self._edges, instant) % 2 == 1

    def __or__(self, other):
        return Spans([*self, *other])

    def __invert__(self):
        edges = [-inf, *self._edges, inf]
        return Spans(zip(edges[::2], edges[1::2], strict=True))

    def __and__(self, other):
        return ~(~self | ~other)

    def __sub__(self, other):
        return ~(~self | other)

    def touches(self, since, until):
        return any(start <= until and since < end for start, end in self)

    def covers(self, since, until):
        return any(start <= since and until < end for start, end in self)

    def after(self, instant, seconds=0):
        """When so many seconds inside the stretches have passed since `instant`."""
        for start, end in self:
            start = max(start, instant)
            if start + seconds < end:
                return start + seconds
            seconds -= max(end - start, 0)
        return inf

    def lengthened(self, seconds):
        return Spans((start, end + seconds) for start, end in self)
