"""One job's state inside a transaction, and the effects to carry out once that commits."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from urllib.parse import quote

from quzenixd.core.job import Job
from quzenixd.core.records import Alert, Attempt, Downtime, JobState, Run, Trigger
from quzenixd.core.secrets import Secret, shown


class Refused(Exception):
    """A request that does not apply, in words for the operator. Raised before anything is changed."""


class Busy(Refused):
    pass


class UnknownJob(Refused):
    pass


@dataclass(frozen=True, slots=True)
class Here:
    """The process that takes the step."""

    owner: str
    node: str
    machine: str  # tells boots apart: the node's name if there can be several, else ""
    boot_id: str
    daemon: bool
    new_id: Callable[[], str]
    luck: Callable[[], float]
    cli_options: str = ""  # what a command line needs in order to find this config
    public_url: str | None = None
    downtime: Downtime | None = None  # the latest


@dataclass(slots=True)
class Turns:
    """The tickets drawn for a shared lock."""

    first: int | None
    last: int
    taken: bool = False  # by an attempt that began before a reload gave its job this lock


class Step:
    __slots__ = (
        "adopted",
        "alerts",
        "attempts",
        "changed",
        "events",
        "here",
        "job",
        "lacks_place",
        "now",
        "pings",
        "ready",
        "released",
        "runs",
        "starts",
        "state",
        "turns",
    )

    def __init__(
        self, job: Job, state: JobState, runs: list[Run], turns: Mapping[str, Turns], here: Here, now: float
    ) -> None:
        self.job, self.state, self.turns, self.here, self.now = job, state, turns, here, now
        self.runs = runs  # the open ones, oldest first
        self.changed: dict[str, Run] = {}
        self.attempts: list[tuple[Run, Attempt]] = []
        self.alerts: list[Alert] = []
        self.starts: list[Run] = []
        self.events: list[tuple[str, str, dict[str, object]]] = []  # level, event, fields
        self.pings: list[str] = []
        self.released: list[str] = []  # shared locks
        self.adopted = False  # the job has a new definition
        self.ready = False  # a run could start, on this node or another
        self.lacks_place = False  # on this one, given a place

    def live(self) -> list[Run]:
        return [run for run in self.runs if run.live]

    def find(self, run_id: str) -> Run | None:
        return next((run for run in self.runs if run.id == run_id and run.live), None)

    def record(self, trigger: Trigger, scheduled_at: float) -> Run:
        """A new row, which also ends any series of skips."""
        for earlier in self.runs:
            if earlier.open and not earlier.live:
                self.touch(earlier).open = 0
        run = Run(self.here.new_id(), self.state.name, trigger, scheduled_at, scheduled_at, self.state.era)
        self.runs.append(run)
        self.state.records += 1
        return self.touch(run)

    def touch(self, run: Run) -> Run:
        self.changed[run.id] = run
        return run

    def log(self, level: str, event: str, **fields: object) -> None:
        fields["job"] = self.state.name
        self.events.append((level, event, fields))

    def ping(self, url: str | None) -> None:
        if url:
            self.pings.append(Secret(url.replace("{job}", quote(self.state.name)), shown(url)))
