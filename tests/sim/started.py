"""A process on the virtual clock, and the clean-up that its holder runs after it."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

from msgspec.structs import replace

from quzenixd.core.model.runs import Attempt, Cleanup
from quzenixd.execution.action import ended_early


@dataclass(eq=False)
class Started:
    """An attempt or a step as seen from outside. Its times are the loop's, except for `slot` and `at`."""

    job: str
    run_id: str
    attempt: int
    trigger: str
    slot: float
    era: int
    key: str
    lock: str | None
    at: float
    began: float
    ends: float
    process: object  # that started it
    is_command: bool
    result: Attempt
    run: object  # its row, as it was committed
    kind: str = "attempt"  # or that of a step
    lease_until: float = inf
    held: bool = False  # by a holder that lives and has a folder
    normal_size: int | None = None  # that its file is compared with
    start_cleanup: Callable | None = None  # for as long as its holder owes one
    cleanup: "Started | None" = None
    was_forced: bool = False
    heard: tuple | None = None  # the loop's time and the clock's, when its result was on record

    @property
    def over_at(self):
        return min(self.ends, self.lease_until)

    def seconds_left(self, now):
        """With those of a clean-up that has begun. Nothing runs by itself here, so this is also what begins it."""
        if self.start_cleanup and self.over_at <= now:
            self.cleanup, self.start_cleanup = self.start_cleanup(), None
        return (self.cleanup or self).over_at - now

    def end(self, now, by, *, forced=False):
        """Obeys an order. A clean-up is what follows one, so only an order that is newly forced cuts it off."""
        is_newly_forced, self.was_forced = forced and not self.was_forced, forced or self.was_forced
        self.seconds_left(now)
        running = self.cleanup or self
        if running.kind != "cleanup" or is_newly_forced:
            running.kill(now, by)

    def kill(self, now, by):
        if now < self.over_at:
            self.ends, self.result = now, ended_early(by, 0)

    def lose_holder(self, now, *, with_machine):
        self.seconds_left(now)
        self.held, self.start_cleanup = False, None
        running = self.cleanup or self
        running.lease_until = min(running.lease_until, now) if with_machine else inf

    def outcome(self):
        attempt = replace(ended_early("lease", 0) if self.lease_until < self.ends else self.result)
        if self.cleanup:
            ended = self.cleanup.outcome()
            attempt.cleanup = Cleanup(None if ended.outcome == "success" else ended.cause)
        return attempt
