"""A decision while the rules work on it. It never leaves `decide`."""

from copy import copy

from msgspec.structs import replace

from quzenixd.core.model.decision import Decision, Effect, JobSnapshot, Moment, Stop
from quzenixd.core.model.domain_events import DomainEvent
from quzenixd.core.model.ids import as_uuid
from quzenixd.core.model.job import WRONG_CLOCK_SECONDS
from quzenixd.core.model.reasons import NeedUnmet, NotNow
from quzenixd.core.model.runs import FencingToken, Run
from quzenixd.core.model.triggers import Trigger

_ODD_FACTOR = 0x2360ED051FC65DA44385DF649FCCF645  # PCG's multiplier, which stirs 128 bits well
_ALL_BITS = (1 << 128) - 1


class Draft:
    __slots__ = ("_chance", "before", "decision", "job", "moment", "now", "runs", "state")

    def __init__(self, before: JobSnapshot, event_id: int, moment: Moment) -> None:
        # What is given.
        self.before = before
        self.job = before.job
        self.moment = moment
        self.now = moment.time
        self._chance = event_id
        # The rules change these copies of the rows. `replace` is quicker than `copy`.
        self.state = replace(before.state)
        self.runs = [replace(run) for run in before.runs]
        self.decision = Decision(self.state, self.runs, before.lock_queue, [], [], moment.time)

    def live(self) -> list[Run]:
        return [run for run in self.runs if run.live]

    def run_of(self, token: FencingToken) -> Run | None:
        """Returns the run only if it is still as its owner knew it, which fences a former owner off."""
        for run in self.runs:
            if run.token == token:
                return run
        return None

    def by_this_clock(self, slot: float) -> float:
        """A run can outlast the correction of a clock that was ahead. Its slot then counts as the present one."""
        return self.now if slot > self.now + WRONG_CLOCK_SECONDS else slot

    def add_run(self, trigger: Trigger, scheduled_at: float) -> Run:
        """Adds a row, which also ends any series of skips, but for one that this slot may still join."""
        for earlier in self.runs:
            may_be_joined = trigger == "schedule" and earlier.last_slot == self._newest_undone()
            if not (earlier.live or (may_be_joined and isinstance(earlier.reason, NotNow | NeedUnmet))):
                earlier.open = 0
        run = Run(self.new_id(), self.state.name, trigger, scheduled_at, scheduled_at, self.state.era)
        self.runs.append(run)
        self.state.records += 1
        return run

    def report(self, domain_event: DomainEvent) -> None:
        self.decision.domain_events.append(domain_event)

    def afterwards(self, effect: Effect) -> None:
        self.decision.effects.append(effect)

    def stop_question(self, run: Run) -> None:
        """A run that ends has no use for its condition's answer, and no longer holds the lock for it."""
        if run.is_asking:
            self.afterwards(Stop(copy(run), at_once=True))

    def new_id(self) -> str:
        return as_uuid(self._draw())

    def luck(self) -> float:
        """Draws a number from 0 to 1."""
        return self._draw() / _ALL_BITS

    def _newest_undone(self) -> float | None:
        return self.state.undone.slot if self.state.undone else None

    def _draw(self) -> int:
        self._chance = (self._chance * _ODD_FACTOR + 1) & _ALL_BITS
        return self._chance
