"""What the verbs answer. These are also the JSON of the API and of `--json`, so instants are ISO 8601 text.

A field with a default may be missing from an older daemon's answer.
"""

from msgspec import Struct


class Done(Struct):
    message: str


class StepProgress(Struct):
    job: str
    state: str  # as in the history, or `coming` while the job before it is at work
    run_id: str | None = None
    attempts: int = 0  # that have begun
    reason: str | None = None
    retry_at: str | None = None


class Progress(Struct):
    state: str  # running, succeeded or failed
    steps: list[StepProgress]


class Started(Done):
    run_id: str | None  # None if `retry` only had an incident to close
    attempt: int
    children_left_out: list[str] = []
    progress: Progress | None = None  # after `wait`


class AllResumed(Done):
    still_paused: list[str]


class Resumed(Done):
    was_paused: bool = True


class Rerunning(Done):
    slots: list[str]
    left_out: dict[str, int]
    series: str | None = None  # its id, if one was begun


class DaemonStatus(Struct):
    """This is what this machine's daemon says of itself."""

    running: bool
    node: str | None = None
    pid: int | None = None
    version: str | None = None
    instance: str | None = None
    problem: str | None = None
    config_error: str | None = None
    restart_pending: bool = False
    stopping: bool = False


class NodeStatus(Struct):
    name: str
    state: str
    version: str
    config: str
    seen_at: str


class IncidentStatus(Struct):
    id: str
    kind: str
    since: str
    cause: str
    flapping: bool
    acknowledged_by: str | None
    cause_since: str | None = None
    note: str | None = None  # of the acknowledgement
    escalated_to: list[str] = []


class PauseSummary(Struct):
    by: str
    note: str | None
    forever: bool


class PauseStatus(PauseSummary):
    until: str
    all: bool


class RerunStatus(Struct):
    id: str
    by: str
    state: str
    total: int
    begun: int
    slot: str | None
    incomplete: int = 0  # slots in which a step did not run


class JobStatus(Struct, gc=False):
    name: str
    state: str
    timezone: str
    next_at: str | None
    retry_at: str | None
    running_since: str | None
    consecutive_failures: int
    last_run_at: str | None
    last_result: str | None
    last_success_at: str | None
    retried_successes: int
    incident: IncidentStatus | None
    paused_until: str | None
    pause: PauseSummary | None
    pauses: list[PauseStatus] = []
    after: str | None = None
    window: str | None = None  # that it is in now
    rerun: RerunStatus | None = None  # the latest series
    notes: list[str] = []
    warning: int | None = None  # the exit code of its last success, if that was a warning


class PeerJob(Struct):
    name: str
    state: str
    cause: str
    since: str | None
    incident: bool
    acknowledged: bool
    url: str


class PeerStatus(Struct):
    name: str
    url: str
    state: str  # up, unhealthy, unreachable, or unknown before its first answer
    error: str | None
    jobs: list[PeerJob]  # those in trouble
    concerns: list[str]

    @property
    def in_trouble(self) -> bool:
        return self.state in ("unhealthy", "unreachable") or any(job.state != "retrying" for job in self.jobs)


class Status(Struct):
    now: str
    daemon: DaemonStatus
    alerts_waiting: int
    channels: list[str]
    concerns: list[str]
    nodes: list[NodeStatus]
    jobs: list[JobStatus]
    headline: str | None = None
    peers: list[PeerStatus] = []  # if they were asked for


class CleanupRecord(Struct):
    succeeded: bool
    cause: str | None
    duration: float
    output: str


class AttemptRecord(Struct):
    """An attempt that is still running has only its first three fields."""

    number: int
    node: str | None
    started_at: str
    finished_at: str | None = None
    duration: float | None = None
    outcome: str | None = None
    cause: str | None = None
    exit_code: int | None = None
    status: int | None = None
    redirected_to: str | None = None
    output: str = ""
    output_bytes: int | None = None
    output_note: str | None = None  # if `output` is only a part
    cpu_seconds: float | None = None
    peak_memory_bytes: int | None = None
    file_bytes: int | None = None
    warning: bool = False
    cleanup: CleanupRecord | None = None


class RunRecord(Struct):
    id: str
    job: str
    timezone: str
    trigger: str
    scheduled_at: str
    last_slot_at: str
    late_seconds: float | None
    state: str
    reason: str | None
    count: int
    node: str | None
    retry_at: str | None
    attempts: list[AttemptRecord]
    key: str | None = None
    by: str | None = None
    params: dict[str, str] = {}
    chosen: dict[str, str] = {}  # those of `params` that are not the defaults
    step: str | None = None  # condition, cleanup or accept, if that is what it does in place of the job's action


class OutputChunk(Struct):
    text: str
    attempt: int
    offset: int  # to ask for next
    skipped: int  # bytes before `text` that are not kept
    done: bool
    outcome: str | None = None
    cause: str | None = None
    duration: float | None = None
    gap: str | None = None  # a line that says what was skipped, and why
    more: bool = False  # there is more to read already
    base64: str | None = None  # in place of `text`, if the bytes were asked for
    state: str | None = None  # of the run
    warning: bool = False  # the attempt has succeeded with one of `warning_codes`


class ActionRecord(Struct):
    at: str
    by: str
    action: str
    job: str | None
    note: str | None
    timezone: str


class ChangeRecord(Struct):
    kind: str
    subject: str | None
    before: str | None
    after: str | None
    at: str | None
    by: str | None
    text: str


class Explanation(Struct):
    sentences: list[str]
    changes: list[ChangeRecord] = []


class Finding(Struct):
    job: str
    kind: str
    text: str


class JobFigures(Struct):
    name: str
    runs: int
    failed: int
    retried: int
    skipped: int
    missed: int
    duration_mean: float | None
    duration_max: float | None
    cpu_seconds: float | None
    peak_memory_bytes: int | None
    warned: int = 0


class Report(Struct):
    findings: list[Finding]
    jobs: list[JobFigures]
    since: str
    period: str  # in words


class JobPlan(Struct):
    name: str
    runs: int
    runs_before: int
    skipped: int
    longest_wait_seconds: float
    slots_gained: int
    slots_lost: int
    changed_keys: list[str]
    duration: float
    duration_assumed: bool


class Gap(Struct, rename={"since": "from"}):
    since: str
    to: str


class Plan(Struct):
    added: list[str]
    removed: list[str]
    changed: list[str]
    jobs: list[JobPlan]
    quiet: list[Gap]
    until: str
    sentences: list[str]
    renamed: dict[str, str] = {}  # from the former name to the new one


class ChannelAnswer(Struct):
    name: str
    accepted: bool
    error: str | None


class ChannelAnswers(Struct):
    channels: list[ChannelAnswer]


class Reloaded(Struct):
    jobs: int
    warnings: list[str]
    added: list[str]
    changed: list[str]
    removed: list[str]
    renamed: dict[str, str] = {}  # from the former name to the new one
    notes: list[str] = []


class Surroundings(Struct):
    """These are a daemon's surroundings, for the verbs that read a config in its stead."""

    version: str
    tz: str | None
    outdated: list[str]  # sentences about secrets that have changed since it read them


class Tried(Struct):
    warnings: list[str]


class Restarting(Struct):
    instance: str
    pid: int
