"""What `decide` is given, and what it returns."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from quzenixd.core.model.domain_events import DomainEvent, FailedRerun
from quzenixd.core.model.job import Job
from quzenixd.core.model.job_state import JobState
from quzenixd.core.model.reasons import NeedUnmet, Refusal
from quzenixd.core.model.runs import Downtime, Outcome, Run, RunState


class LockQueue(Struct, frozen=True):
    """A lock's queue consists of the tickets drawn for that shared lock."""

    first: int | None = None
    last: int = 0
    taken: bool = False  # by an attempt that began before a reload gave its job this lock


class ChainProgress(Struct, frozen=True):
    """This says how far the chain that a job waits for has got."""

    root_run: str
    going_on: bool
    cancelled: bool = False
    failed: FailedRerun | None = None
    skipped: bool = False  # a step of a rerun did not run


class NextRerun(Struct, frozen=True):
    series: str
    slot: float
    key: str | None
    pinned_to: str | None
    succeeded: bool  # that is how the slot's latest run ended
    record: Run | None = None  # the slot's newest, if the job has lost slots lately


class Try(Struct, frozen=True):
    """A try is the newest run of a slot that made an attempt."""

    state: RunState
    node: str | None
    only_finished: bool = False  # it repeated a clean-up or accepted a file, so the work itself is older


class Writer(NamedTuple):
    """A writer is a run that has started its job's action."""

    run: Run
    outcome: Outcome | None  # of the last such attempt that has ended
    ended_at: float | None
    is_restored: bool = False  # from a copy, so attempts that are not on record may have followed it


class FileSource(NamedTuple):
    """A file source is a job that names files, which another follows or needs."""

    job: Job
    writers: Sequence[Writer]  # newest first
    steps_up: int  # 1 for the parent, and 0 for a job of `needs` or one above it


class EarlierJob(Struct, frozen=True):
    name: str
    is_command: bool
    is_failing: bool  # this is read only for a start by hand
    tries: Mapping[float, Try]  # by slot
    replaced: Mapping[float, NeedUnmet] = {}  # by slot, if a later run has touched its files
    done_slot: float | None = None  # of its last success. This too is read only for a start by hand
    file_sizes: Mapping[float, Mapping[str, int]] = {}  # by slot, for the parent's last success
    lacks_a_need: bool = False  # that has cost it its newest slot. This is read only for a start by hand


class Earlier(Struct, frozen=True):
    """This holds what the jobs above a child have done."""

    slots: frozenset[float]  # that were looked up
    jobs: Sequence[EarlierJob]  # the parent first


class OldFile(NamedTuple):
    """This is what a needed job has left for a slot of its dependent, if that is an old one."""

    unmet: NeedUnmet | None
    is_same_slot: bool  # then the needed job's later slots do not matter


class Needed(Struct, frozen=True):
    """This is what the record says of a needed job, or of one above it in its chain."""

    state: JobState
    slot_at_work: float | None  # the newest that has a live run, or a parent's result on its way
    replaced: NeedUnmet | None = None  # if a later run has touched the files of the needed job's last success
    old_files: Mapping[float, OldFile] | None = (
        None  # by the dependent's slot, if it has dated files or the same schedule
    )
    has_children: bool = True

    @property
    def newest_slot(self) -> float:
        state = self.state
        return max(state.done_slot or 0, state.undone.slot if state.undone else 0, self.slot_at_work or 0)


class JobSnapshot(Struct, frozen=True):
    job: Job  # a stand-in with the defaults, unless it is `listed`
    state: JobState
    runs: list[Run]  # the open ones, oldest first
    lock_queue: LockQueue | None = None  # if the job has a shared lock
    free_permits: int = 0  # attempts that may start now
    listed: bool = True  # in this process's config
    unattended: bool = False  # only nodes that are down have it enabled
    chain_progress: ChainProgress | None = None
    next_rerun: NextRerun | None = None
    ended_runs: Sequence[Run] = ()  # those that have the `rid` of a ping, or the key of a start, in this commit
    earlier: Earlier | None = None  # if a start depends on it
    needed: Sequence[Sequence[Needed]] = ()  # each job of `needs`, then its parent, and so on
    file_sources: Sequence[FileSource] = ()  # if an attempt ends in this commit
    slots_left_behind: Sequence[float] = ()  # that its former chain is at work on, if it has just left that
    former_chain: Sequence[JobState] = ()  # the jobs that were above it then, and no longer are


class Process(Struct, frozen=True):
    """This describes the process that decides."""

    owner: str
    node: str
    machine: str  # tells boots apart: the node's name if there can be several, else ""
    boot_id: str
    daemon: bool


class Moment(Struct, frozen=True):
    time: float
    process: Process
    stopping: bool = False  # results are still written, but nothing is claimed or started
    downtime: Downtime | None = None  # the latest


class Input(NamedTuple):
    """An input is what a parent or a needed job has written for a slot."""

    job: str
    slot: float
    is_by_hand: bool
    sizes: Mapping[str, int] | None = None  # as that job left its files, if the record still has them


class Start(Struct, frozen=True):
    """This effect starts the run's step if it has one, and otherwise its attempt."""

    run: Run
    file_sizes: Mapping[str, int] | None = None  # at the last success
    inputs: Sequence[Input] = ()


class Stop(Struct, frozen=True):
    run: Run
    at_once: bool = False


class Ping(Struct, frozen=True):
    url: str


class PassLock(Struct, frozen=True):
    """This effect wakes the job whose turn at the lock it is."""

    lock: str


class WaitForPermit(Struct, frozen=True):
    pass


Effect = Start | Stop | Ping | PassLock | WaitForPermit


class Decision(Struct):
    # The rows as they should be. An attempt that has ended is among the domain events.
    state: JobState
    runs: list[Run]
    lock_queue: LockQueue | None
    domain_events: list[DomainEvent]
    effects: list[Effect]  # for after the commit
    next_wakeup: float | None
    refusal: Refusal | None = None  # then nothing has changed
