"""What the database remembers of a job between its runs. Each field of `JobState` is a column."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from quzenixd.core.calendar.schedule import Schedule, stored_schedule
from quzenixd.core.model.reasons import (
    Reason,
    Standing,
)
from quzenixd.core.model.runs import Outcome, Run, Step
from quzenixd.core.model.troubles import SlotsOwed, Trouble

FOREVER = 253_370_764_800.0  # the year 9999
LATELY_SECONDS = 86400
RECENT_RESULTS = {"s": "succeeded", "r": "succeeded on a retry", "f": "failed", "c": "cancelled"}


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
    moved_at: float = 0  # when an edit put its first slot into the past. The grace counts from then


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
    file_sizes: dict[str, int] | None = None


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
    done_ahead: tuple[tuple[float, float], ...] = ()  # moved slots that had their turn, each with its time on record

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
    failed_params: dict[str, str] | None = None  # the values that went with `failed_key`
    digest: int = 0
    work_digest: int = 0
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
    windows: str | None = None  # the times of `skip_during`, since a later edit must not excuse a past slot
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
