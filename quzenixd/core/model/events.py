"""What comes in to `decide`."""

from msgspec import Struct

from quzenixd.core.model.job import Job
from quzenixd.core.model.job_state import LeftCleanup
from quzenixd.core.model.runs import Attempt, FencingToken, ParentResult


class Event(Struct, frozen=True):
    # 128 random bits. They tell whether a commit of this event took effect, and are all the chance that `decide` gets.
    id: int


class Tick(Event, frozen=True):
    """A tick brings the job up to the present. One follows the other events of each commit."""

    configured: bool = False  # it stands for a Configured too, which spares a reload half of its decisions


# From the config.


class Configured(Event, frozen=True):
    """The job's definition may be newer than what is stored."""


class Dropped(Event, frozen=True):
    """No node's config has the job enabled."""


# From attempts, and from processes that have ended.


class AttemptEnded(Event, frozen=True, gc=False):
    token: FencingToken
    attempt: Attempt
    job: Job  # as the attempt knew it, in case the config has it no longer


class ProcessStarted(Event, frozen=True):
    token: FencingToken
    process: str


class KillFailed(Event, frozen=True):
    token: FencingToken
    pids: tuple[int, ...]


class OwnerGone(Event, frozen=True):
    """The process that had the run is gone, and so is whatever it had started."""

    token: FencingToken
    remains: Attempt | None = None  # with what was found of its output


class Adopted(Event, frozen=True):
    """The process that had the run is gone, but its command goes on, and this one will see to it."""

    token: FencingToken


class NodesDown(Event, frozen=True):
    live_nodes: frozenset[str]


class ParentEnded(Event, frozen=True):
    result: ParentResult
    key: str | None = None  # if the slot has had a run here since it last succeeded


# From operators.


class StartByHand(Event, frozen=True):
    by: str
    force: bool = False  # whatever the earlier jobs of its chain have done


class RunRequested(StartByHand, frozen=True):
    params: dict[str, str] | None = None  # those that were set


class StartRequested(StartByHand, frozen=True):
    request_key: str | None = None
    params: dict[str, str] | None = None
    not_the_default_below: tuple[str, ...] = ()  # the names of those for which a later job has another default


class RetryRequested(StartByHand, frozen=True):
    about: str | None = None  # only while this run, key or incident is still what a retry would mend
    accept: bool = False  # take the expected files as they are


class RerunRequested(StartByHand, frozen=True):
    slots: tuple[float, ...] = ()  # oldest first
    even_if_done: bool = False
    ignores_windows: bool = False


class CancelRequested(Event, frozen=True):
    by: str
    run_id: str | None = None
    force: bool = False  # do not wait for the attempt's processes to end


class AckRequested(Event, frozen=True):
    by: str
    note: str | None = None
    incident_id: str | None = None  # only if this is the open one


class PauseRequested(Event, frozen=True):
    by: str
    seconds: float | None  # None: until it is resumed
    note: str | None = None
    of_all: bool = False


class ResumeRequested(Event, frozen=True):
    by: str
    of_all: bool = False  # only what `pause --all` began
    ends_by: float | None = None  # only if the pause would end by then


class WrapCalled(Event, frozen=True):
    pass


# From jobs that run elsewhere. `rid` is the client's name for its run.


class StartPinged(Event, frozen=True):
    rid: str | None = None


class EndPinged(Event, frozen=True):
    exit_code: int | None  # None for a failure that gave none
    output: bytes = b""
    rid: str | None = None
    left_out: int = 0  # bytes before `output`


# From the machine. These go to every job.


class ClockCorrected(Event, frozen=True):
    set_back_by: float


class HeldAttempt(Struct, frozen=True):
    """A held attempt is a command that a holder has reported to no daemon yet."""

    job: str  # empty if its holder does not say
    run_id: str
    seq: int
    number: int
    owner: str
    started_at: float
    ended: bool


class DatabaseRestored(Event, frozen=True):
    held: tuple[HeldAttempt, ...] = ()  # of this job


class AttemptsCutOff(Event, frozen=True):
    """A node was running attempts of the job when the database was replaced by a copy."""

    attempts: tuple[HeldAttempt, ...] = ()  # whose runs the copy lacks
    cleanups: tuple[LeftCleanup, ...] = ()  # that they still need
