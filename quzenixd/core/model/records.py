"""What the database remembers. Each field of a row's class is a column. Instants are seconds since the Unix epoch."""

from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from quzenixd.core.calendar.schedule import Schedule, stored_schedule
from quzenixd.core.model.reasons import (
    Cause,
    DowntimeCause,
    ExitCode,
    FailPing,
    HttpStatus,
    NeedUnmet,
    NotNow,
    Reason,
    Standing,
    Worded,
)
from quzenixd.core.model.triggers import TRIGGERS, WITH_CHOSEN_VALUES, Behaviour, Trigger
from quzenixd.core.model.troubles import FailedAttempt, SlotsOwed, Trouble

Outcome = Literal[
    "success",
    "exit_code",
    "signal",
    "spawn",
    "http_status",
    "body",
    "redirect",
    "output",
    "too_fast",
    "file",
    "memory",
    "condition",
    "cleanup",
    "timeout",
    "connection",
    "dns",
    "tls",
    "interrupted",
    "cancelled",
]
RunState = Literal["waiting", "running", "succeeded", "failed", "cancelled", "skipped", "missed"]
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

Work = tuple[str, int, str | None]  # a run's id, the number of its attempt and the name of its step

INCIDENT_ENDS = ("recovered", "closed")
FOREVER = 253_370_764_800.0  # the year 9999
LATELY_SECONDS = 86400
RECENT_RESULTS = {"s": "succeeded", "r": "succeeded on a retry", "f": "failed", "c": "cancelled"}


class Cleanup(Struct, frozen=True):
    """A clean-up's result says how an attempt's `finally` ended."""

    failure: Cause | None = None
    output: str = ""  # its end
    duration: float = 0


class Attempt(Struct, gc=False):
    """An Attempt is one that has ended. The attempt in flight is described by its run's row."""

    outcome: Outcome
    exit_code: int | None = None
    status: int | None = None
    retry_after: float | None = None
    output: bytes = b""
    started_at: float = 0
    finished_at: float = 0
    duration: float = 0  # by a clock that does not jump
    node: str = ""
    number: int = 0
    run: int = 0  # its `seq`
    signal: int | None = None
    redirected_to: str | None = None  # where the last redirect led, without the query
    output_bytes: int | None = None  # of the whole output, if that is known
    output_offset: int = 0  # where in it `output` starts
    cpu_seconds: float | None = None
    peak_memory_bytes: int | None = None
    warning: int = 0  # it succeeded with one of `warning_codes`
    detail: Cause | None = None  # if the exit code or the status does not say it all
    files: dict[str, int] | None = None  # the size of each `expect_file` that was found, by its path in the config
    cleanup: Cleanup | None = None

    @property
    def file_bytes(self) -> int | None:
        return sum(self.files.values()) if self.files else None

    @property
    def output_is_partial(self) -> bool:
        return (self.output_bytes or 0) > len(self.output)

    @property
    def cause(self) -> Cause:
        if self.detail:
            return self.detail
        if self.status is not None:
            return HttpStatus(self.status)
        if self.exit_code is not None:
            return ExitCode(self.exit_code)
        return FailPing()


class Failure(Struct, frozen=True):
    """A failure holds what an alert would say about a run's attempts so far."""

    at: float
    cause: Cause
    attempts: tuple[FailedAttempt | Worded, ...]
    output: str  # its end
    output_bytes: int = 0  # of all of it
    knows_fate: bool = False  # its cause is MaybeDone where that applies. Releases up to 2.0.0 did not note it


class Step(Struct, frozen=True):
    """A step is what a run has started, or is to start, in place of the job's action.

    Its result comes back as an attempt's does. A condition is asked while the run still waits.
    """

    kind: Literal["condition", "cleanup", "accept"]
    outcome: Outcome = "success"  # of the attempt that a clean-up is for
    attempt: Attempt | None = None  # that has ended, and goes on record together with its clean-up
    cut_off: int = 0  # how often a crash has ended the clean-up
    left_by: tuple[str, int] | None = None  # the run's id and the attempt's number, if that run has ended

    @property
    def name(self) -> str:
        return f"{self.kind}-{self.cut_off}" if self.cut_off else self.kind


class Wait(Struct, frozen=True):
    """A wait says why a run has not started although its turn had come."""

    reason: NotNow | NeedUnmet
    since: float | None = None  # the first "not now". A needed job that is still at work has not said that
    ask_at: float = 0  # when the condition is asked again


class FencingToken(Struct, frozen=True, gc=False):
    """A fencing token describes a run as its owner knew it.

    Whatever that owner reports counts only while the run is still so.
    """

    run_id: str
    state: RunState
    attempt: int
    owner: str | None
    step: str | None = None

    @property
    def work(self) -> "Work":
        return self.run_id, self.attempt, self.step


class Run(Struct, gc=False):
    """A row is a run, or the record of `slots` slots that had none."""

    id: str
    job: str
    trigger: Trigger
    scheduled_at: float
    last_slot: float
    era: int
    state: RunState = "waiting"
    slots: int = 1  # 0 once a later record has taken them over. The store then deletes the row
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
    warned: int = 0  # its attempt has been reported as overdue
    open: int = 1  # live, or a record of skips that may still grow
    seq: int = 0  # orders the record, since clocks jump. The store gives it
    key: str | None = None  # the id of the slot's first run, if that is another; for a ping, the client's `rid`
    pinned_to: str | None = None  # the node that booted, or on which its parent's command ran
    root_run: str | None = None  # the id of a rerun or a catch-up, which is this run or started it
    rerun: int = 0  # it is a rerun or follows one, and behaves as one whatever its trigger
    behind_rerun: int = 0  # a rerun has made it late
    ignores_windows: int = 0  # an operator has asked for its next attempt
    extra: int = 0  # a ping that no slot had asked for
    forced: int = 0  # 1 if an operator forced it past the earlier jobs, 2 for the step after that, and so on
    request_key: str | None = None  # the Idempotency-Key of the call that started it
    by: str | None = None  # who asked for it
    owes_cleanup: int = 0  # its attempt began with a `finally`
    allowed_at: float | None = None  # when its condition said yes, which holds only in that very commit
    asleep: float = 0  # the seconds of its attempt that the machine slept through, or the clock jumped over
    reason: Reason | None = None
    failure: Failure | None = None
    step: Step | None = None
    wait: Wait | None = None
    params: dict[str, str] | None = None  # all its values, once it has started anything
    chosen: dict[str, str] | None = None  # the values that were set, and are not the defaults

    @classmethod
    def of_rerun(cls, job: str, slot: float, *, forced: bool) -> "Run":
        """Makes a stand-in, to ask the gate about a run that does not exist yet."""
        return cls("", job, "rerun", slot, slot, 0, rerun=1, forced=int(forced))

    @property
    def live(self) -> bool:
        return self.state in ("waiting", "running")

    @property
    def is_asking(self) -> bool:
        return self.step is not None and self.step.kind == "condition"

    @property
    def is_cleaning_up(self) -> bool:
        return self.step is not None and self.step.kind == "cleanup"

    @property
    def behaviour(self) -> Behaviour:
        if self.chosen and self.trigger != "manual":
            return WITH_CHOSEN_VALUES
        return TRIGGERS["rerun" if self.rerun else self.trigger]

    @property
    def token(self) -> FencingToken:
        return FencingToken(self.id, self.state, self.attempt, self.owner, self.step.name if self.step else None)

    def lateness(self, started_at: float) -> float:
        """Returns how late the run's first attempt is, if it starts at this time."""
        if not self.behaviour.can_be_late:
            return 0
        return max(started_at - self.scheduled_at, 0)


class ParentResult(Struct):
    """A parent's result says how a parent's slots ended.

    It waits in the database until the child has made a record of it.
    """

    job: str  # the child
    parent: str
    slots: int
    first: float
    last: float
    node: str | None = None  # where the parent's command ran
    root_run: str | None = None
    rerun: int = 0
    behind_rerun: int = 0
    forced: int = 0
    seq: int = 0
    reason: Reason | None = None  # why the child must not run, unless the parent succeeded
    chosen: dict[str, str] | None = None


class Series(Struct, frozen=True):
    """A series is the slots that one `rerun` asked for. The store has their times."""

    id: str
    by: str
    since: float
    total: int
    even_if_done: bool  # a slot runs although it has succeeded meanwhile
    ignores_windows: bool
    begun: int = 0
    slot: float | None = None  # the latest that was begun
    ending: Literal["finished", "failed", "cancelled"] | None = None
    forced: bool = False
    incomplete: int = 0  # slots in which a step did not run


class Debt(Struct, frozen=True):
    owed: SlotsOwed
    told: bool = False


class Undone(Struct, frozen=True):
    """This is a job's newest slot, if that has ended without success."""

    slot: float
    result: Literal["failed", "cancelled", "skipped", "missed"]
    reason: Reason
    standing: Standing


class Skips(Struct, frozen=True):
    """These are the slots that a condition or `needs` has skipped since the job's last attempt."""

    slots: int
    since: float  # the first skip, plus the time in pauses


class Unfinished(Struct, frozen=True):
    """The action of the slot that `retry` would mend did its work. These parts of its attempt failed."""

    node: str | None
    file: bool
    cleanup: bool


class LeftCleanup(Struct, frozen=True):
    """A clean-up waits for its node, which was gone when the run ended."""

    node: str
    since: float
    slot: float
    key: str
    outcome: Outcome
    params: dict[str, str] | None
    left_by: tuple[str, int] | None = None

    @classmethod
    def of(cls, run: Run, node: str, now: float) -> "LeftCleanup":
        """Returns what a run leaves if it ends in the middle of an attempt, or of its clean-up."""
        step = run.step or Step("cleanup", "interrupted")
        attempt = step.left_by or (run.id, run.attempt)
        return cls(node, now, run.scheduled_at, run.key or run.id, step.outcome, run.params, attempt)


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


class Incident(Struct, frozen=True):
    id: str
    since: float
    trouble: Trouble
    cause_since: float
    told_at: float
    troubled_at: float
    output: str = ""  # the end of what the failed attempt printed
    flapping: bool = False
    healed: bool = False  # the job has succeeded since, and the recovery waits for it to stay well
    acked_until: float = 0
    acked_by: str | None = None
    ack_note: str | None = None
    escalations: int = 0  # steps of the job's `escalate` that were taken
    only_overdue: bool = False  # no message has yet said that the job failed


class Pause(Struct, frozen=True):
    since: float
    until: float
    by: str
    note: str | None = None
    of_all: bool = False  # `pause --all` began it


class JobSummary(Struct, gc=False):
    """A summary is the part of a job's state that `status` shows.

    Reading the rest too would slow a list of many jobs.
    """

    name: str
    schedule: str = ""
    timezone: str = "UTC"
    active: int = 0  # some node lists it and has it enabled, or it is wrapped
    wrapped: int = 0
    cursor: float = 0  # every slot up to here is in the record
    owed_since: float | None = None  # since when a waiting run, or a ping, has been due. Only the ledger sets it
    failures: int = 0
    records: int = 0
    recent: str = ""  # a letter of RECENT_RESULTS for each of the last runs, oldest first
    last_run_at: float | None = None
    last_duration: float | None = None
    last_success_at: float | None = None
    failed_key: str | None = None  # of the slot that `retry` would mend
    lost: int = 0  # slots, from `lost_since` to `lost_at`
    lost_since: float | None = None
    lost_at: float | None = None
    backlog_until: float | None = None  # with `catch_up: all`, the slots up to here each get a run in turn
    warning: int | None = None  # the exit code of the last success, if that was a warning
    incident: Incident | None = None
    pauses: tuple[Pause, ...] = ()  # the job's own first
    series: Series | None = None  # the latest
    debt: Debt | None = None
    undone: Undone | None = None

    @property
    def rerunning(self) -> Series | None:
        return self.series if self.series and not self.series.ending else None

    @property
    def slots(self) -> Schedule:
        return stored_schedule(self.schedule, self.timezone)

    def paused(self, now: float) -> Pause | None:
        """Joins the pauses in force into one: it lasts as long as the longest, and has the first note."""
        if not self.pauses:
            return None
        in_force = [pause for pause in self.pauses if pause.until > now]
        if not in_force:
            return None
        longest = max(in_force, key=lambda pause: pause.until)
        with_note = next((pause for pause in in_force if pause.note), longest)
        return replace(with_note, until=longest.until)


class JobState(JobSummary):
    """A job state's values are never changed in place, so a shallow copy is a whole one."""

    boots: dict[str, str] | None = None  # machine → the last boot that an @reboot job has seen
    skips: Skips | None = None
    unfinished: Unfinished | None = None
    left_cleanups: tuple[LeftCleanup, ...] = ()  # at most one for each node
    file_sizes: dict[str, int] | None = None  # at the last success
    done_ahead: tuple[tuple[float, float], ...] = ()  # slots that were moved after their run, each with its old time
    digest: int = 0
    era: int = 0  # counts corrections of the clock; a slot is unique within one
    wake_at: float | None = None  # when other processes should wake it
    updated_at: float = 0
    awaited: float | None = None  # the slot whose ping has not come yet
    durations: str = ""  # of the last successes, in whole seconds
    last_success_digest: int | None = None
    recovered_at: float | None = None
    grace_seconds: float | None = None  # for nodes that do not list the job
    failed_slot: float | None = None  # that has `failed_key`, or had it until a rerun mended the slot
    failed_pinned_to: str | None = None
    today: str = ""  # the totals of the latest day that has any, as `core/model/totals.py` writes them
    root_run: str | None = None  # the rerun or catch-up whose chain has to end before the next begins
    done_slot: float | None = None  # the newest that has succeeded
    notify: str | None = None  # its channels, with commas between them, for when no config has the job any more
    quiet_during: str | None = None  # its windows are kept in the same way
    skip_during: str | None = None
    former_parent: str | None = None  # whose attempt may have outlasted the change
    age_from: float | None = None  # the last success, or when the job was enabled
    age_paused: float = 0  # the seconds since then in pauses, outside its windows

    @property
    def is_mended(self) -> bool:
        """Returns whether a rerun has done the work of the slot that had not succeeded."""
        return self.failed_slot is not None and self.failed_key is None

    @property
    def is_failing(self) -> bool:
        in_trouble = bool(self.failures or (self.incident and not self.incident.healed))
        return in_trouble and not self.is_mended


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


class Owner(Struct):
    """An owner is a process that can hold runs. Rows of past daemons explain downtime."""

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


class Downtime(NamedTuple):
    """Downtime is a stretch in which no daemon was scheduling."""

    since: float
    until: float
    cause: DowntimeCause
