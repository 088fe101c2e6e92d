"""An event loop that moves its clock on instead of sleeping."""

import asyncio
from contextvars import copy_context
from heapq import heappop, heappush
from itertools import count

_TURN_SECONDS = 1e-6  # no turn of a loop is free, or one that spins would stop time


class _Call:
    """It stands in for asyncio's handles. An error in its callback ends the test, where asyncio would only log it."""

    __slots__ = ("arguments", "callback", "context")

    def __init__(self, callback, arguments, context):
        self.callback, self.arguments = callback, arguments
        self.context = copy_context() if context is None else context

    def cancel(self):
        self.callback = self.arguments = None


class VirtualLoop(asyncio.BaseEventLoop):
    """It keeps its own queues, since asyncio's would be a third of a simulation's work."""

    def __init__(self):
        super().__init__()
        self._now = 0.0
        self._timers = []  # a heap of (time, number, call)
        self._numbers = count()

    def time(self):
        return self._now

    def pass_time(self, seconds):
        self._now += seconds + _TURN_SECONDS

    def skip(self, seconds):
        """Lets the time pass at once if nothing else is due in it, which is all that a sleep would do then."""
        if self._ready or self._stopping or (self._timers and self._timers[0][0] <= self._now + seconds):
            return False
        self.pass_time(seconds)
        return True

    def ring_bells(self):
        """Ends each sleep that a `Wakeup` could end. It stands in for the frequent looks of loops that are stretched."""
        for _, _, call in self._timers:
            if isinstance(event := getattr(call.callback, "__self__", None), asyncio.Event):
                event.set()

    def call_soon(self, callback, *arguments, context=None):
        call = _Call(callback, arguments, context)
        self._ready.append(call)
        return call

    def call_later(self, delay, callback, *arguments, context=None):
        call = _Call(callback, arguments, context)
        heappush(self._timers, (self._now + delay, next(self._numbers), call))
        return call

    def call_at(self, when, callback, *arguments, context=None):
        return self.call_later(when - self._now, callback, *arguments, context=context)

    call_soon_threadsafe = call_soon

    def _asyncgen_firstiter_hook(self, generator):
        """Each transaction is such a generator, and asyncio would list it only for a shutdown that never comes."""

    def run_in_executor(self, _, work, *arguments):
        """At once, or virtual time would pass for as long as a real thread happens to take."""
        done = self.create_future()
        done.set_result(work(*arguments))
        return done

    def _run_once(self):
        """As in asyncio, a turn makes the calls that are due when it begins."""
        ready, timers = self._ready, self._timers
        self.pass_time(0 if ready or self._stopping else self._until_the_next_timer())
        while timers and timers[0][0] <= self._now:
            ready.append(heappop(timers)[2])
        for _ in range(len(ready)):
            call = ready.popleft()
            if call.callback is not None:
                call.context.run(call.callback, *call.arguments)

    def _until_the_next_timer(self):
        while self._timers:
            when, _, call = self._timers[0]
            if call.callback is not None:
                return max(when - self._now, 0)
            heappop(self._timers)
        raise AssertionError("nothing is left to happen")
