"""What the database remembers of runs, their attempts and their owners.

Each field of a row's class is a column. Instants are seconds since the Unix epoch.
"""

from typing import Literal, NamedTuple

from msgspec import Struct

from quzenixd.core.model.reasons import (
    Cause,
    DowntimeCause,
    ExitCode,
    FailPing,
    HttpStatus,
    NeedUnmet,
    NotNow,
    Reason,
    Worded,
)
from quzenixd.core.model.triggers import TRIGGERS, WITH_CHOSEN_VALUES, Behaviour, Trigger
from quzenixd.core.model.troubles import FailedAttempt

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
Work = tuple[str, int, str | None]  # a run's id, the number of its attempt and the name of its step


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
    is_file_spoilt: bool = False  # another run may have replaced the file that its cause is about
    file_sizes: dict[str, int] | None = None  # as its last attempt left them


class Step(Struct, frozen=True):
    """A step is what a run has started, or is to start, in place of the job's action.

    Its result comes back as an attempt's does. A condition is asked while the run still waits.
    """

    kind: Literal["condition", "cleanup", "accept"]
    outcome: Outcome = "success"  # of the attempt that a clean-up is for
    attempt: Attempt | None = None  # that has ended, and goes on record together with its clean-up
    cut_off: int = 0  # how often a crash has ended the clean-up
    left_by: tuple[str, int] | None = None  # the run's id and the attempt's number, if that run has ended
    file_sizes: dict[str, int] | None = None  # that are being accepted. A file that has shrunk again is not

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
    could_harm_twice: int = 0  # its attempt began as a request that is not idempotent
    allowed_at: float | None = None  # when its condition said yes, which holds only in that very commit
    asleep: float = 0  # the seconds of its attempt that the machine slept through, or the clock jumped over
    timezone: str | None = None  # in which its slot came, if the job's has changed since
    reason: Reason | None = None
    failure: Failure | None = None
    step: Step | None = None
    wait: Wait | None = None
    params: dict[str, str] | None = None  # the values that were set, and all once it has started anything
    chosen: dict[str, str] | None = None  # the values that were set, and are not the defaults of its chain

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
    def only_finishes(self) -> bool:
        """It repeats a clean-up or accepts a file, for work that an earlier attempt has done."""
        return self.step is not None and not self.is_asking and self.step.attempt is None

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
