"""What the database remembers of alerts on their way to a person. Each field of a row's class is a column."""

from typing import Literal, NamedTuple

from msgspec import Struct

from quzenixd.core.model.reasons import (
    Reason,
)

AlertEvent = Literal[
    "failed",
    "reminder",
    "overdue",
    "escalated",
    "recovered",
    "closed",
    "missed",
    "output",
    "warning",
    "rerun_failed",
    "report",
    "daemon",
]

INCIDENT_ENDS = ("recovered", "closed")


class LostSlots(Struct):
    """Lost slots wait in the database for the one message that names all that were lost together."""

    job: str
    slots: int
    first: float
    last: float
    notify: str  # its channels, with commas between them
    noted_at: float
    due_at: float  # later, if the job is in a quiet window
    reason: Reason | None = None


class Alert(Struct):
    id: str
    event: AlertEvent
    job: str | None
    node: str
    title: str
    cause: str
    raised_at: float
    text: str = ""
    output: str = ""  # apart from the text, since a channel may leave it out
    incident: str | None = None  # the id of the alert that opened it
    run_id: str | None = None
    link: str | None = None
    seq: int = 0
    facts: str | None = None  # of a job's incident, as JSON. Each delivery is worded from them
    alert_group: str | None = None  # whose digests it may join
    channels: tuple[str, ...] = ()  # no column: each has a delivery

    @property
    def ends_incident(self) -> bool:
        return self.event in INCIDENT_ENDS


class DeliveryRecord(NamedTuple):
    channel: str
    state: Literal["waiting", "sent", "dropped"]
    settled_at: float | None
    note: str | None
    quiet_until: float | None
