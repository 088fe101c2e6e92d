"""What the database remembers. Each field of a row's class is a column."""

from dataclasses import dataclass, field, replace
from http import HTTPStatus
from typing import Literal, NamedTuple

from quzenixd.core.schedule import Schedule, stored_schedule

Outcome = Literal[
    "success",
    "exit_code",
    "signal",
    "spawn",
    "http_status",
    "body",
    "redirect",
    "timeout",
    "connection",
    "dns",
    "tls",
    "interrupted",
    "cancelled",
]
RunState = Literal["waiting", "running", "succeeded", "failed", "cancelled", "skipped", "missed"]
Trigger = Literal["schedule", "manual", "retry", "wrap", "ping"]
AlertEvent = Literal["failed", "reminder", "overdue", "recovered", "output", "daemon"]

FOREVER = 253_370_764_800.0  # the year 9999
_PHRASES = {status.value: f" {status.phrase}" for status in HTTPStatus}


@dataclass(slots=True)
class Attempt:
    """One that has ended. The attempt in flight is described by its run's row."""

    outcome: Outcome
    exit_code: int | None = None
    status: int | None = None
    detail: str | None = None  # our own words, never the job's or the server's
    retry_after: float | None = None
    output: bytes = b""
    started_at: float = 0
    finished_at: float = 0
    duration: float = 0  # by a clock that does not jump
    node: str = ""
    number: int = 0
    run: int = 0
    signal: int | None = None
    redirected_to: str | None = None  # where the last redirect led, without the query

    @property
    def cause(self) -> str:
        if self.detail:
            return self.detail
        if self.status is not None:
            return f"HTTP {self.status}{_PHRASES.get(self.status, '')}"
        return self.outcome if self.exit_code is None else f"exit code {self.exit_code}"


@dataclass(slots=True)
class Failure:
    """What an alert would say about a run's attempts so far."""

    at: float
    cause: str
    lines: list[str]
    output: str


@dataclass(slots=True)
class Run:
    """A run, or the record of `slots` slots that had none."""

    id: str
    job: str
    trigger: Trigger
    scheduled_at: float
    last_slot: float
    era: int
    state: RunState = "waiting"
    slots: int = 1
    reason: str | None = None
    node: str | None = None
    owner: str | None = None  # the process that runs it or, while it waits, the only one that may
    attempt: int = 0
    due_at: float | None = None
    budget_from: float | None = None  # the first attempt's start, plus the time held by pauses
    started_at: float | None = None  # of the latest attempt
    finished_at: float | None = None
    lock: str | None = None
    ticket: int | None = None  # the lowest ticket holds the shared lock
    process: str | None = None
    cancelled_by: str | None = None
    warned: int = 0
    open: int = 1  # live, or a record of skips that may still grow
    seq: int = 0  # orders the record, since clocks jump. The store gives it
    key: str | None = None  # the id of the slot's first run, if that is another; for a ping, the client's `rid`
    failure: Failure | None = None

    @property
    def live(self) -> bool:
        return self.state in ("waiting", "running")


@dataclass(slots=True)
class Incident:
    id: str
    kind: Literal["failed", "overdue"]
    since: float
    cause: str
    story: str
    output: str
    told_at: float
    troubled_at: float
    flapping: bool = False
    healed: bool = False  # the job has succeeded since, and the recovery waits for it to stay well
    acked_until: float = 0
    acked_by: str | None = None
    cause_since: float | None = None  # if the cause has changed since the incident opened


@dataclass(frozen=True, slots=True)
class Pause:
    since: float
    until: float
    by: str
    note: str | None = None
    of_all: bool = False  # `pause --all` began it


class Downtime(NamedTuple):
    """A stretch in which no daemon was scheduling."""

    since: float
    until: float
    cause: Literal["stopped", "died", "database", "asleep", "clock"]


@dataclass(slots=True)
class JobState:
    name: str
    schedule: str = ""
    timezone: str = "UTC"
    digest: int = 0
    active: int = 0  # some node lists it and has it enabled, or it is wrapped
    wrapped: int = 0
    cursor: float = 0  # every slot up to here is in the record
    era: int = 0  # counts corrections of the clock; a slot is unique within one
    wake_at: float | None = None
    updated_at: float = 0
    owed_since: float | None = None  # the oldest slot since the last scheduled start
    awaited: float | None = None  # the slot whose ping has not come yet
    failures: int = 0
    records: int = 0
    recent: str = ""  # a letter for each of the last runs, oldest first
    durations: str = ""  # of the last successes, in whole seconds
    last_run_at: float | None = None
    last_duration: float | None = None
    last_success_at: float | None = None
    last_success_digest: int | None = None
    recovered_at: float | None = None
    grace_seconds: float | None = None  # for nodes that do not list the job
    failed_slot: float | None = None  # of the failure that `retry` would mend
    failed_key: str | None = None
    incident: Incident | None = None
    pauses: tuple[Pause, ...] = field(default=(), metadata={"column": "pause"})  # the job's own first
    boots: dict[str, str] | None = None  # machine → the last boot that an @reboot job has seen

    @property
    def slots(self) -> Schedule:
        return stored_schedule(self.schedule, self.timezone)

    def paused(self, now: float) -> Pause | None:
        """The pauses in force, as one: it lasts as long as the longest, and has the first note."""
        if not self.pauses:
            return None
        in_force = [pause for pause in self.pauses if pause.until > now]
        if not in_force:
            return None
        longest = max(in_force, key=lambda pause: pause.until)
        spokesman = next((pause for pause in in_force if pause.note), longest)
        return replace(spokesman, until=longest.until)


@dataclass(slots=True)
class Alert:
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
    channels: tuple[str, ...] = field(default=(), metadata={"column": False})


@dataclass(slots=True)
class Owner:
    """A process that can hold runs. Rows of past daemons explain downtime."""

    id: str
    node: str
    role: Literal["daemon", "command"]
    pid: int
    version: str
    digest: int  # of its config
    lease_seconds: float
    started_at: float
    renewed_at: float
    ended_at: float | None = None
    ending: Literal["stopped", "died"] | None = None
