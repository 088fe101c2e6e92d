"""Plays jobs forward through `decide` on a virtual clock, with no database. It stands in for the scheduler alone."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from heapq import heappop, heappush
from itertools import count, takewhile
from math import inf
from typing import NamedTuple

from msgspec.structs import replace

from quzenixd.core.calendar.schedule import INSTANT, Schedule
from quzenixd.core.calendar.windows import DAY
from quzenixd.core.decide import decide
from quzenixd.core.model.decision import (
    Decision,
    Earlier,
    JobSnapshot,
    LockQueue,
    Moment,
    Needed,
    PassLock,
    Process,
    Start,
)
from quzenixd.core.model.domain_events import SlotsPassed
from quzenixd.core.model.events import AttemptEnded, Configured, EndPinged, Event, ParentEnded, Tick
from quzenixd.core.model.job import Job
from quzenixd.core.model.job_state import JobState, Pause
from quzenixd.core.model.reasons import TimedOut
from quzenixd.core.model.runs import Attempt, Run
from quzenixd.core.plan.written_files import WrittenFiles
from quzenixd.core.policy import dated_files
from quzenixd.core.policy.chains import results_for_children

_PROCESS = Process("plan", "plan", "", "", daemon=True)
_ANY_NUMBER = 1 << 30
_HOUR = 3600
_MANY_A_DAY = 96


class RehearsedJob(NamedTuple):
    """This pairs a job with what the record says of it."""

    job: Job
    duration: float
    pauses: tuple[Pause, ...] = ()
    done_ahead: tuple[tuple[float, float], ...] = ()


@dataclass
class Tally:
    slots: list[float] = field(default_factory=list)  # that got a run
    busy: list[tuple[float, float]] = field(default_factory=list)
    skipped: Counter[type] = field(default_factory=Counter)  # by the reason's class
    longest_wait: float = 0  # for a shared lock

    def add(self, other: "Tally", shift: float) -> None:
        self.slots += [slot + shift for slot in other.slots]
        self.busy += [(since + shift, until + shift) for since, until in other.busy]
        self.skipped += other.skipped
        self.longest_wait = max(self.longest_wait, other.longest_wait)


def done_ahead(job: Job, state: JobState, now: float) -> tuple[tuple[float, float], ...]:
    """Returns the coming slots that have had their turn, as the record will have them under this definition."""
    if (state.schedule, state.timezone) == (job.slots.text, job.timezone.key):
        return state.done_ahead
    return decide(JobSnapshot(job, state, []), Configured(0), Moment(now, _PROCESS)).state.done_ahead


def play(parts: Sequence[RehearsedJob], since: float, until: float) -> list[Tally]:
    """Plays the parts, which must be all the jobs of their locks and chains.

    A stretch of time that is like an earlier one is not played again.
    """
    outcomes = [Tally() for _ in parts]
    seen: dict[object, tuple[float, list[Tally]]] = {}
    stage: Stage | None = None
    for start, end in _stretches(since, until, _period(parts, since)):
        shape = _shape(parts, start, end) if stage is None or stage.at_rest else None
        if shape in seen:
            played_from, of_stretch = seen[shape]
            stage = None
        else:
            stage = stage or Stage(parts, start)
            played_from, of_stretch = start, stage.play_until(end)
            if shape is not None and stage.at_rest:
                seen[shape] = start, of_stretch
        for outcome, part_of_it in zip(outcomes, of_stretch, strict=True):
            outcome.add(part_of_it, start - played_from)
    return outcomes


def _period(parts: Sequence[RehearsedJob], since: float) -> float:
    """Returns an hour if a job runs so often that comparing its hours costs less than playing a day."""
    days = (part.job.slots.between(since, since + DAY) for part in parts)
    return _HOUR if any(day and day.slots >= _MANY_A_DAY for day in days) else DAY


def _stretches(since: float, until: float, period: float) -> Iterator[tuple[float, float]]:
    """Yields stretches that end just before a whole minute, when jobs are most likely to be at rest."""
    start, end = since, (since // 60 + 2) * 60 - INSTANT
    while start < until:
        yield start, min(end, until)
        start, end = end, end + period


def _shape(parts: Sequence[RehearsedJob], start: float, end: float) -> object:
    """Returns all that a stretch which begins at rest depends on, counted from its start."""
    times: list[object] = [round(end - start, 3)]
    for job, _, pauses, done in parts:
        windows = job.windows.stretches(start, end) if job.windows else ()
        times.append(_slot_offsets(job.slots, start, end))
        times.append(tuple([(round(each.since - start, 2), round(each.until - start, 2)) for each in windows]))
        times.append(tuple([round(min(pause.until, end) - start, 2) for pause in pauses if pause.until > start]))
        times.append(tuple([round(slot - start, 2) for slot, _ in done if start < slot <= end]))
    return tuple(times)


@lru_cache(maxsize=1024)
def _slot_offsets(schedule: Schedule, start: float, end: float) -> tuple[float, ...]:
    slots = takewhile(lambda slot: slot <= end, schedule.slots_after(start))
    return tuple([round(slot - start, 2) for slot in slots])


class Stage:
    def __init__(self, parts: Sequence[RehearsedJob], now: float, states: Mapping[str, JobState] = {}) -> None:
        """A job that `states` lacks begins as one that has just succeeded."""
        self._parts = {part.job.name: part for part in parts}
        self.files = WrittenFiles({part.job.name: part.job for part in parts})
        self._children: dict[str | None, list[str]] = defaultdict(list)
        self._dependents: dict[str, list[str]] = defaultdict(list)
        self._states: dict[str, JobState] = {}
        self._runs: dict[str, list[Run]] = {}
        self._tickets: dict[str, dict[str, list[int]]] = defaultdict(dict)  # by lock and job
        self._queued_at: dict[str, float] = {}  # by run
        self._on_their_way: dict[str, list[float]] = defaultdict(list)  # by child, the slots of its parent's results
        self._wakeups: dict[str, float | None] = {}
        self._outcomes = {name: Tally() for name in self._parts}
        self._agenda: list[tuple[float, int, str, Event | None]] = []
        self._numbers = count()
        for job, _, pauses, _ in parts:
            self._children[job.after].append(job.name)
            in_force = tuple(each for each in pauses if each.until > now)
            self._states[job.name] = states.get(job.name) or JobState(job.name, pauses=in_force, done_slot=now)
            for needed in job.needs:
                self._dependents[needed].append(job.name)
            self._runs[job.name] = []
            self._plan(now, job.name, Configured(next(self._numbers)))

    @property
    def at_rest(self) -> bool:
        awaits_ping = any(state.awaited is not None for state in self._states.values())
        is_lacking = any(self._states[name].undone for name in self._dependents if name in self._states)
        return not (awaits_ping or is_lacking) and not any(run.live for runs in self._runs.values() for run in runs)

    @property
    def next_at(self) -> float:
        return self._agenda[0][0] if self._agenda else inf

    def take_up(self, run: Run, now: float) -> None:
        """Goes on with a live run of the record. Call this before any play."""
        job, usual = self._parts[run.job].job, self._parts[run.job].duration
        run = replace(run, owner=None, step=None, wait=None)
        if run.state == "running":
            run.owner, end = _PROCESS.owner, max((run.started_at or now) + usual, now)
            attempt = Attempt("success", started_at=end - usual, finished_at=end, duration=usual)
            self._plan(end, job.name, AttemptEnded(next(self._numbers), run.token, attempt, job))
        self._runs[job.name].append(run)
        if job.lock:
            self._note_tickets(job.lock, job.name, now)

    def play_until(self, end: float) -> list[Tally]:
        self._outcomes = {name: Tally() for name in self._parts}
        while self._agenda and self._agenda[0][0] <= end:
            self.play_next()
        return list(self._outcomes.values())

    def play_next(self) -> None:
        now, number, name, event = heappop(self._agenda)
        if event is None and self._wakeups[name] != now:
            return
        if isinstance(event, ParentEnded):
            self._on_their_way[name].remove(event.result.last)
        if event:
            self._decide(now, name, event)
        if isinstance(event, Configured):  # to which the schedule was new
            self._states[name].done_ahead = self._parts[name].done_ahead
        next_wakeup = self._decide(now, name, Tick(number)).next_wakeup
        if next_wakeup is not None and (next_wakeup != self._wakeups.get(name) or next_wakeup == now):
            self._plan(next_wakeup, name, None)
        self._wakeups[name] = next_wakeup

    def _result(self, job: Job, now: float) -> Attempt:
        """Returns how an attempt that starts now ends, unless it times out."""
        return Attempt("success", exit_code=0)

    def _plan(self, time: float, name: str, event: Event | None) -> None:
        heappush(self._agenda, (time, next(self._numbers), name, event))

    def _decide(self, now: float, name: str, event: Event) -> Decision:
        job, state = self._parts[name].job, self._states[name]
        before = JobSnapshot(job, state, self._runs[name], self._queue(job.lock) if job.lock else None, _ANY_NUMBER)
        if job.after:  # nothing is tried twice here, so a parent's success stands
            slots = frozenset(run.scheduled_at for run in before.runs)
            before = replace(before, earlier=Earlier(slots, self.files.in_the_way_of(name, slots)))
        if job.needs:
            before = replace(before, needed=[self._chain(each, before) for each in job.needs if each in self._parts])
        if isinstance(event, AttemptEnded) and (sources := self.files.sources(job)):
            before = replace(before, file_sources=sources)
        decision = decide(before, event, Moment(now, _PROCESS))
        self._states[name] = decision.state
        self._runs[name] = [run for run in decision.runs if run.open]
        self.files.note(job, decision)
        if job.lock:
            self._note_tickets(job.lock, name, now)
        if decision.state.awaited is not None and decision.state.awaited != state.awaited:
            self._outcomes[name].slots.append(decision.state.awaited)
            ping = EndPinged(next(self._numbers), self._result(job, now).exit_code)
            self._plan(now + self._parts[name].duration, name, ping)
        self._carry_out(now, job, decision)
        return decision

    def _carry_out(self, now: float, job: Job, decision: Decision) -> None:
        for effect in decision.effects:
            if isinstance(effect, Start):
                self._start(now, job, effect.run)
            elif isinstance(effect, PassLock) and (waiting := self._tickets[effect.lock]):
                self._plan(now, min(waiting, key=waiting.__getitem__), Tick(next(self._numbers)))
        for domain_event in decision.domain_events:
            if isinstance(domain_event, SlotsPassed):
                self._outcomes[job.name].skipped[type(domain_event.reason)] += domain_event.span.slots
        for dependent in self._dependents.get(job.name, ()) if decision.domain_events else ():
            self._plan(now, dependent, Tick(next(self._numbers)))
        for reader in self.files.readers.get(job.name, ()) if decision.domain_events else ():
            if any(run.wait for run in self._runs[reader]):
                self._plan(now, reader, Tick(next(self._numbers)))
        for child in self._children.get(job.name, ()):
            for result in results_for_children(job, decision):
                self._on_their_way[child].append(result.last)
                self._plan(now, child, ParentEnded(next(self._numbers), replace(result, job=child)))

    def _start(self, now: float, job: Job, run: Run) -> None:
        if run.step:  # a condition says yes, and a clean-up takes no time
            self._plan(now, job.name, AttemptEnded(next(self._numbers), run.token, Attempt("success"), job))
            return
        usual, outcome = self._parts[job.name].duration, self._outcomes[job.name]
        seconds = min(usual, job.timeout_seconds)
        attempt = self._result(job, now) if seconds == usual else Attempt("timeout", detail=TimedOut(seconds))
        attempt.started_at, attempt.finished_at, attempt.duration = now, now + seconds, seconds
        self._plan(now + seconds, job.name, AttemptEnded(next(self._numbers), run.token, attempt, job))
        outcome.busy.append((now, now + seconds))
        if run.attempt == 1:
            outcome.slots.append(run.scheduled_at)
            outcome.longest_wait = max(outcome.longest_wait, now - self._queued_at.pop(run.id, now))

    def _chain(self, needed: str, dependent: JobSnapshot) -> list[Needed]:
        jobs, done, chain = self._upwards(needed), self._states[needed].done_slot, []
        for job in jobs:
            slots = [*(run.scheduled_at for run in self._runs[job.name] if run.live), *self._on_their_way[job.name]]
            replaced = None if done is None else self.files.replaced(job, [done]).get(done)
            chain.append(Needed(self._states[job.name], max(slots, default=None), replaced))
        chain[0] = replace(chain[0], has_children=bool(self._children.get(needed)))
        for index, job in enumerate(jobs):
            if dated_files.has_a_file_for_each_slot(job):
                schedule = self._upwards(dependent.job.name)[-1].slots
                times = (run.scheduled_at for run in dependent.runs)
                behind = {slot: dated_files.slots_behind(slot, schedule, chain) for slot in times}
                chain[index] = replace(chain[index], old_files=self.files.old_files(job, behind))
        return chain

    def _upwards(self, name: str) -> list[Job]:
        job = self._parts[name].job
        return [job, *(self._upwards(job.after) if job.after in self._parts and job.after else ())]

    def _queue(self, lock: str) -> LockQueue:
        tickets = [ticket for of_job in self._tickets[lock].values() for ticket in of_job]
        return LockQueue(min(tickets, default=None), max(tickets, default=0))

    def _note_tickets(self, lock: str, name: str, now: float) -> None:
        holding = [run for run in self._runs[name] if run.ticket]
        self._tickets[lock].pop(name, None)
        if holding:
            self._tickets[lock][name] = sorted(run.ticket or 0 for run in holding)
        for run in holding:
            if not run.attempt:
                self._queued_at.setdefault(run.id, now)
