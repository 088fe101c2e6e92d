"""A rehearsal in which some jobs keep failing."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from quzenixd.core.model.alerts import AlertEvent
from quzenixd.core.model.decision import Decision
from quzenixd.core.model.domain_events import (
    AttemptFinished,
    Notification,
    SlotsLost,
    SlotsPassed,
)
from quzenixd.core.model.job import Command, Job, Request
from quzenixd.core.model.job_state import JobState
from quzenixd.core.model.reasons import HeldBack, NeedUnmet, Reason
from quzenixd.core.model.runs import Attempt
from quzenixd.core.plan.rehearsal import RehearsedJob, Stage
from quzenixd.core.policy import retry

_MOST_AT_A_LOCK = 20  # a longer queue is taken to be empty, since playing it would be most of the work
_STATUSES = (503, 500, 404, 301)


class Cast(NamedTuple):
    failing: list[str]
    affected: set[str]  # they, and the jobs that follow or need them
    played: list[str]  # also the jobs that those wait for


class Failed(NamedTuple):
    """An attempt has failed."""

    at: float
    job: str
    attempt: Attempt
    in_a_row: int  # the job's failed runs, if this was the last attempt of one. Otherwise 0


class HeldStep(NamedTuple):
    at: float
    job: str


class Told(NamedTuple):
    at: float
    channel: str
    event: AlertEvent
    job: str | None


def cast_for(failing: Sequence[str], jobs: Mapping[str, Job]) -> Cast:
    followers, at_lock = defaultdict(list), defaultdict(list)
    for job in jobs.values():
        for other in _awaited(job):
            followers[other].append(job.name)
        if job.lock:
            at_lock[job.lock].append(job.name)
    affected = list(dict.fromkeys(failing))
    known = set(affected)
    for name in affected:
        affected += _add_new(followers[name], known)

    played, known = list(affected), set(affected)
    for name in played:
        job = jobs[name]
        rivals = at_lock[job.lock] if job.lock and len(at_lock[job.lock]) <= _MOST_AT_A_LOCK else []
        played += _add_new((other for other in (*_awaited(job), *rivals) if other in jobs), known)
    return Cast(list(dict.fromkeys(failing)), set(affected), played)


def _awaited(job: Job) -> tuple[str, ...]:
    return (job.after, *job.needs) if job.after else job.needs


def _add_new(names: Iterable[str], known: set[str]) -> list[str]:
    new = [name for name in dict.fromkeys(names) if name not in known]
    known.update(new)
    return new


def failure_of(job: Job) -> Attempt:
    """Returns the commonest failure that the job's config does not take for a success."""
    action = job.action
    if isinstance(action, Request):
        status = next((each for each in _STATUSES if not retry.status_in(each, action.expect_status)), _STATUSES[0])
        return Attempt("http_status", status=status)
    good = (*action.success_codes, *action.warning_codes) if isinstance(action, Command) else ()
    return Attempt("exit_code", exit_code=next((code for code in range(1, 256) if code not in good), 1))


def resumed(job: Job, stored: JobState, now: float) -> JobState:
    """Returns the state as if a daemon had kept up until now, with nothing left over that a rehearsal cannot end."""
    state = replace(stored, name=job.name, series=None, root_run=None, backlog_until=None, left_cleanups=(), boots=None)
    if state.active and state.slots.between(state.cursor, now):
        state.cursor = now
    return state if job.enabled else replace(state, active=0, incident=None)


class DrillStage(Stage):
    """Each attempt of the failing jobs fails from `since` on. The stage notes what follows from that."""

    def __init__(
        self, parts: Sequence[RehearsedJob], now: float, states: Mapping[str, JobState], cast: Cast, since: float
    ) -> None:
        super().__init__(parts, now, states)
        self._failing: Collection[str] = set(cast.failing)
        self._affected, self._since = cast.affected, since
        self.failures: list[Failed] = []
        self.held: dict[str, HeldStep] = {}
        self.last_skips: dict[str, Reason] = {}  # of the failing jobs
        # The outbox takes these away.
        self.notifications: list[tuple[Notification, Job, Decision]] = []
        self.lost: list[tuple[SlotsLost, Job, Decision]] = []
        self.changed: dict[str, JobState] = {}

    @property
    def states(self) -> Mapping[str, JobState]:
        return self._states

    def _result(self, job: Job, now: float) -> Attempt:
        return failure_of(job) if now >= self._since and job.name in self._failing else super()._result(job, now)

    def _carry_out(self, now: float, job: Job, decision: Decision) -> None:
        super()._carry_out(now, job, decision)
        self.changed[job.name] = decision.state
        for domain_event in decision.domain_events:
            if isinstance(domain_event, AttemptFinished):
                self._note_attempt(now, job, domain_event, decision)
            elif isinstance(domain_event, SlotsPassed):
                self._note_skip(now, job, domain_event.reason)
            elif isinstance(domain_event, SlotsLost):
                if job.name in self._affected:
                    self.lost.append((domain_event, job, decision))
            elif isinstance(domain_event, Notification):
                self.notifications.append((domain_event, job, decision))

    def _note_attempt(self, now: float, job: Job, finished: AttemptFinished, decision: Decision) -> None:
        if now >= self._since and job.name in self._failing and finished.attempt.outcome != "success":
            in_a_row = decision.state.failures if finished.retry_in is None else 0
            self.failures.append(Failed(now, job.name, finished.attempt, in_a_row))

    def _note_skip(self, now: float, job: Job, reason: Reason) -> None:
        if job.name in self._failing:
            self.last_skips[job.name] = reason
        if self.failures and isinstance(reason, HeldBack | NeedUnmet) and reason.job in self._affected:
            self.held.setdefault(job.name, HeldStep(now, job.name))
