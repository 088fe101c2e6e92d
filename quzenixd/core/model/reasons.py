"""Why something happened: a code with its facts. `text/reasons.py` has the words.

A reason is stored under its class's name, so a released class keeps its name and its fields.
"""

from typing import Literal

from msgspec import Struct

Standing = Literal["excused", "owed", "told in its own way"]
DowntimeCause = Literal["stopped", "died", "database", "asleep", "clock"]


class Coded(Struct, frozen=True, tag=True, tag_field="code", omit_defaults=True):
    pass


class Worded(Coded, frozen=True):
    """This reason is a sentence that 1.0.0 stored."""

    text: str


# How an attempt ended.


class ExitCode(Coded, frozen=True):
    number: int


class StepFailed(Coded, frozen=True):
    number: int  # its exit code
    line: int | None = None  # of a script
    program: str | None = None  # if the step was not the last of its pipeline or its list
    is_a_success_code: bool = False  # but only at the end


class HttpStatus(Coded, frozen=True):
    number: int


class KilledBy(Coded, frozen=True):
    signal: int


class TimedOut(Coded, frozen=True):
    seconds: float


class CouldNotStart(Coded, frozen=True):
    error: str  # the system's or the config reader's
    subject: str | None = None  # the program or folder concerned


class Crashed(Coded, frozen=True):
    """The attempt provoked an error in our own code or in a library."""

    error_type: str


class Interrupted(Coded, frozen=True):
    by: Literal["stop", "wrap_stop", "death", "holder", "lease", "takeover", "new_start", "restore"]


class Cancelled(Coded, frozen=True):
    by: str | None = None


class FailPing(Coded, frozen=True):
    pass


class BodyMissing(Coded, frozen=True):
    status: int


class OutputMissing(Coded, frozen=True):
    text: str  # of the config, masked


class OutputRejected(Coded, frozen=True):
    text: str


class TooFast(Coded, frozen=True):
    min_duration_seconds: float


class BadRedirect(Coded, frozen=True):
    status: int
    problem: Literal[
        "drops_body", "no_address", "too_many", "sign_in", "maintenance", "error_page", "parking", "front_page"
    ]


class NetworkError(Coded, frozen=True):
    problem: Literal[
        "certificate",
        "own_files",
        "tls",
        "dns",
        "silent",
        "proxy",
        "broken",
        "not_http",
        "system",
        "request",
        "closed",
        "encoding",
    ]
    detail: str = ""  # the system's, never the server's


class JsonMismatch(Coded, frozen=True):
    place: str  # in the response, such as `result.ok`. Empty if the response is no JSON object
    expected: str  # as JSON, masked
    found: str | None = None  # as JSON, masked and cut short. None if there is no such place


class BadFile(Coded, frozen=True):
    """A file of `expect_file` is not as it should be."""

    path: str  # masked
    problem: Literal["missing", "not_a_file", "unreadable", "not_written", "empty", "too_small", "shrunk"]
    size: int = 0
    limit: int = 0  # `min_size`, or the size at the last success
    others: tuple[str, ...] = ()  # the masked paths of further files that are wrong
    warning_code: int | None = None  # the command ended with this one of `warning_codes`


class FileRewritten(Coded, frozen=True):
    """An earlier or needed job began to write its `expect_file` again while the attempt ran."""

    job: str


class OutputEmptied(Coded, frozen=True):
    """The shell of a later call of `wrap` emptied the file to which the attempt was writing."""


class OutOfMemory(Coded, frozen=True):
    max_memory: int


class ConditionBroken(Coded, frozen=True):
    cause: "Cause"


class NodeGone(Coded, frozen=True):
    node: str


class CleanupFailed(Coded, frozen=True):
    cause: "Cause"


class MaybeDone(Coded, frozen=True):
    """A POST or PATCH went out, and nobody knows whether the server did the work."""

    cause: "Cause"


Cause = (
    Worded
    | ExitCode
    | StepFailed
    | HttpStatus
    | KilledBy
    | TimedOut
    | CouldNotStart
    | Crashed
    | Interrupted
    | Cancelled
    | FailPing
    | BodyMissing
    | OutputMissing
    | OutputRejected
    | TooFast
    | BadRedirect
    | NetworkError
    | JsonMismatch
    | BadFile
    | FileRewritten
    | OutputEmptied
    | OutOfMemory
    | ConditionBroken
    | NodeGone
    | CleanupFailed
    | MaybeDone
)


# Why a slot had no run.


class Paused(Coded, frozen=True):
    by: str
    note: str | None = None


class InWindow(Coded, frozen=True):
    window: str


class HeldBack(Coded, frozen=True):
    """A job above this one in its chain had no success for the slot."""

    job: str
    result: Literal["failed", "cancelled", "skipped", "missed"]


class NotNow(Coded, frozen=True):
    """The job's condition has said no."""

    exit_code: int
    line: str = ""  # the last that it printed


class NeedUnmet(Coded, frozen=True):
    """A job of `needs` has had no success for its newest due slot, or an earlier job's file was replaced."""

    job: str
    problem: Literal[
        "at_work", "no_slot", "failed", "cancelled", "skipped", "missed", "replaced", "restored", "elsewhere"
    ]
    standing: Standing = "owed"  # that of a slot which this costs
    slot: float | None = None  # of that job, if the trouble is with its file for that slot


class ValuesRefused(Coded, frozen=True):
    """The job does not take a value that was chosen for the run."""

    name: str


class MovedToThePast(Coded, frozen=True):
    """A change of the windows or the zone has moved a coming slot to a time that had passed."""

    slot: float


class DoneAhead(Coded, frozen=True):
    """The slot had its run before a change of the windows or the zone moved it here."""

    slot: float


class ParentChanged(Coded, frozen=True):
    """The job follows another one than it did when the slot came."""


class Disabled(Coded, frozen=True):
    pass


class FellBehind(Coded, frozen=True):
    """The slot grew too old while earlier ones were caught up."""


class JobBusy(Coded, frozen=True):
    run_id: str
    scheduled_at: float
    doing: Literal["running", "retrying", "waiting"]


class Superseded(Coded, frozen=True):
    pass


class NotScheduled(Coded, frozen=True):
    cause: DowntimeCause | None = None


class NoPing(Coded, frozen=True):
    pass


class Restored(Coded, frozen=True):
    pass


# Why a run ended without success.


class AttemptsUsed(Coded, frozen=True):
    made: int
    allowed: int


class NotRetried(Coded, frozen=True):
    failure: int | str  # an exit code, a status or an outcome
    retry_on: tuple[int | str, ...]
    http: bool = False


class NotIdempotent(Coded, frozen=True):
    pass


class NotSentAgain(Coded, frozen=True):
    """The last attempt is MaybeDone, and the config does not say that the job is idempotent."""


class OutOfTime(Coded, frozen=True):
    max_elapsed_seconds: float


class SingleAttempt(Coded, frozen=True):
    cause: Cause
    reported: bool = False  # by a ping


class NotCleanedUp(Coded, frozen=True):
    """The clean-up failed or could not run, and the attempt is not repeated for that."""


class ProcessGone(Coded, frozen=True):
    """The one process that could go on with the run is gone."""


class Removed(Coded, frozen=True):
    pass


class KindChanged(Coded, frozen=True):
    watched: bool


Reason = (
    Worded
    | Paused
    | InWindow
    | HeldBack
    | NotNow
    | NeedUnmet
    | ValuesRefused
    | MovedToThePast
    | DoneAhead
    | ParentChanged
    | Disabled
    | FellBehind
    | JobBusy
    | Superseded
    | NotScheduled
    | NoPing
    | Restored
    | Cancelled
    | AttemptsUsed
    | NotRetried
    | NotIdempotent
    | NotSentAgain
    | OutOfTime
    | SingleAttempt
    | NotCleanedUp
    | ProcessGone
    | Removed
    | KindChanged
)


# Why a request was refused. These are never stored.


class LockBusy(Coded, frozen=True):
    lock: str


class Inapplicable(Coded, frozen=True):
    problem: Literal[
        "unlisted",
        "watched",
        "stopping",
        "not_scheduled",
        "paused",
        "nothing_to_retry",
        "nothing_to_retry_in_chain",
        "nothing_to_accept",
        "follows",
        "other_values",
        "name_taken",
        "no_run",
        "run_ended",
        "no_incident",
        "other_incident",
        "other_failure",
        "other_pause",
    ]


class AlreadyRerunning(Coded, frozen=True):
    by: str


class EarlierStep(Coded, frozen=True):
    """A job above this one in its chain stands in the way."""

    job: str
    problem: Literal["failing", "no_try", "at_work", "failed", "cancelled", "elsewhere", "lacks_a_need"]


Refusal = JobBusy | LockBusy | AlreadyRerunning | EarlierStep | NeedUnmet | Inapplicable
