"""Domain events say what has happened in a decision. The log, the counters, alerts and answers are made from these."""

from typing import Literal

from msgspec import Struct

from quzenixd.core.calendar.schedule import Span
from quzenixd.core.model.job_state import Incident, Pause, Series
from quzenixd.core.model.reasons import NeedUnmet, Reason
from quzenixd.core.model.runs import Attempt
from quzenixd.core.model.totals import Totals
from quzenixd.core.model.triggers import Trigger
from quzenixd.core.model.troubles import RunFailed, SlotsOwed


class AttemptFinished(Struct, frozen=True):
    run_id: str
    attempt: Attempt
    retry_in: float | None = None
    late: float | None = None  # for a slot's first attempt


class LateResult(Struct, frozen=True):
    """A result came after its run was taken over or given up, and changes nothing."""

    run_id: str
    attempt: int
    outcome: str


class RunFinished(Struct, frozen=True):
    run_id: str
    result: Literal["succeeded", "failed", "cancelled"]
    attempts: int
    reason: Reason | None


class SlotsPassed(Struct, frozen=True):
    """Some slots have passed and get no run."""

    record_id: str
    result: Literal["skipped", "missed"]
    span: Span
    reason: Reason


class RunAccepted(Struct, frozen=True):
    """A run was accepted for `run`, `start`, `retry` or `wrap`."""

    run_id: str
    attempt: int  # the coming one
    trigger: Trigger
    by: str | None


class StartRepeated(Struct, frozen=True):
    """A request's key has started a run before, so it starts none."""

    run_id: str


class AlreadyMended(Struct, frozen=True):
    """`retry` found that a rerun had done the work."""

    slot: float


class SlotsLost(Struct, frozen=True):
    """A person is to be told of lost slots, calmly and together with other jobs'."""

    owed: SlotsOwed


class RunsCancelled(Struct, frozen=True):
    count: int
    have_ended: bool  # an attempt gets time to end


class JobPaused(Struct, frozen=True):
    pause: Pause
    until: float  # later than the pause's own end, if another lasts longer


class JobResumed(Struct, frozen=True):
    by: str


class IncidentAcknowledged(Struct, frozen=True):
    incident_id: str
    by: str
    seconds: float
    note: str | None = None


class IncidentClosed(Struct, frozen=True):
    """An incident was closed without a recovery."""

    incident_id: str
    reason: Reason


class IncidentNotification(Struct, frozen=True):
    """A person is to be told of an incident."""

    alert_id: str
    kind: Literal["opened", "reminder", "escalated", "recovered", "mended", "closed", "standing_by"]
    incident: Incident
    run_id: str | None = None  # whose end brought it about
    earlier_escalations: int = 0

    @property
    def is_the_end(self) -> bool:
        return self.kind in ("recovered", "mended", "closed", "standing_by")


class LastFailureNotification(Struct, frozen=True):
    """A person is to be told once of a failure that opens no incident."""

    alert_id: str
    run_id: str
    trouble: RunFailed
    output: str
    about: Literal["removed_job", "chosen_values", "left_cleanup"] = "removed_job"
    chosen: dict[str, str] | None = None


class WarningNotification(Struct, frozen=True):
    """A person is to be told, calmly, that a job has begun to succeed with a warning."""

    alert_id: str
    run_id: str
    slot: float
    attempt: Attempt


class OutputNotification(Struct, frozen=True):
    """A person is to be told what a successful run printed."""

    alert_id: str
    run_id: str
    slot: float
    attempt: Attempt


class FailedRerun(Struct, frozen=True):
    """A failed rerun is the run that ends a series: the job's own, or one further down its chain."""

    job: str
    run_id: str
    attempt: Attempt | None  # its last
    unmet: NeedUnmet | None = None  # why it had none


class SeriesBegun(Struct, frozen=True):
    series: Series
    slots: tuple[float, ...]


class SeriesEnded(Struct, frozen=True):
    series: Series


class RerunNotification(Struct, frozen=True):
    """A person is to be told why a series has ended."""

    alert_id: str
    series: Series
    failed: FailedRerun

    @property
    def run_id(self) -> str:
        return self.failed.run_id


class OneOffPassed(Struct, frozen=True):
    """A one-off's time was over when the job got it, so it never runs."""

    instant: float


class DayEnded(Struct, frozen=True):
    totals: Totals


Notification = (
    IncidentNotification | LastFailureNotification | OutputNotification | RerunNotification | WarningNotification
)

DomainEvent = (
    AttemptFinished
    | LateResult
    | RunFinished
    | SlotsPassed
    | RunAccepted
    | StartRepeated
    | AlreadyMended
    | SlotsLost
    | RunsCancelled
    | JobPaused
    | JobResumed
    | IncidentAcknowledged
    | IncidentClosed
    | SeriesBegun
    | SeriesEnded
    | OneOffPassed
    | DayEnded
    | Notification
)
