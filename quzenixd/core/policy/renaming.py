"""Says which stored job each name in a new config stands for, and who takes over a removed job's pause."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from quzenixd.core.model.job import Job
from quzenixd.core.model.job_state import JobState
from quzenixd.core.model.names import Names


@dataclass
class NamingFacts:
    names: Names
    states: Mapping[str, JobState]  # at least those of `involved`, `may_inherit`, and jobs with a pause or an incident
    listed_here: set[str] | None  # by this node's last config, if the database is shared and knows the node
    listed_elsewhere: Sequence[set[str]]  # by each other node

    @classmethod
    def of(
        cls, names: Names, states: Mapping[str, JobState], listed: Mapping[str, set[str]], node: str
    ) -> "NamingFacts":
        """Gathers the facts for one node. `listed` has each node's jobs."""
        return cls(names, states, listed.get(node), [jobs for other, jobs in listed.items() if other != node])


@dataclass
class Outlook:
    names: Names  # as they will be
    moves: dict[str, str] = field(default_factory=dict)  # from a stored name to the new one
    freed: list[str] = field(default_factory=list)  # former names that go to other jobs
    refused: list[Job] = field(default_factory=list)  # each has a history of its own
    unknown: list[Job] = field(default_factory=list)  # the record has nothing under their `renamed_from`
    heirs: dict[str, JobState] = field(default_factory=dict)  # by new job, the removed one whose pauses it takes over
    removed: list[JobState] = field(default_factory=list)  # those with a pause or an incident

    @property
    def renamed(self) -> dict[str, str]:
        """Returns the moves that carry something."""
        unknown = {job.name for job in self.unknown}
        return {former: name for former, name in self.moves.items() if name not in unknown}

    @property
    def changes_the_record(self) -> bool:
        return bool(self.moves or self.freed or self.heirs)


def involved(jobs: Mapping[str, Job], names: Names) -> set[str]:
    """Returns the names whose states decide about renames."""
    found = {name for name in names.present if name in jobs}
    for job in jobs.values():
        if former := _pending_key(job, names):
            found |= {job.name, former, names.present.get(former, former)}
    return found


def may_inherit(jobs: Mapping[str, Job], previous: Mapping[str, Job], states: Mapping[str, JobState]) -> set[str]:
    digests = {_digest(state, previous) for state in states.values() if state.pauses and state.name not in jobs}
    return {name for name, job in jobs.items() if digests.intersection(_digests_of(job))} if digests else set()


def foresee(
    jobs: Mapping[str, Job], previous: Mapping[str, Job], facts: NamingFacts, now: float, *, daemon: bool = True
) -> Outlook:
    """Works out what the config's renames would do.

    `previous` has the jobs that were in force before, as far as they are known.
    """
    outlook = Outlook(facts.names)
    concerned = [job for job in jobs.values() if job.renamed_from or job.name in facts.names.present]
    for job in sorted(concerned, key=lambda job: not job.renamed_from):  # a key has the first claim on a stored job
        _place(job, jobs, facts, outlook, daemon=daemon)
    if outlook.moves or outlook.freed:
        outlook.names = facts.names.after(outlook.moves, outlook.freed)

    kept = {*outlook.moves, *(job for former, job in outlook.names.present.items() if former in jobs)}
    for name, state in sorted(facts.states.items()):
        is_gone = name not in jobs and name not in kept
        if is_gone and (state.paused(now) or state.incident) and _was_listed(state, previous, facts):
            outlook.removed.append(state)
    _find_heirs(jobs, previous, facts, outlook, now)
    return outlook


def in_doubt(jobs: Mapping[str, Job], names: Names) -> list[tuple[int, str, str]]:
    """Returns the reused names that the config may still have for the job that has given them up."""
    return [(number, name, later) for number, name, later in names.reused() if name in jobs and later not in jobs]


def last_rename_known_to(jobs: Mapping[str, Job], names: Names, states: Mapping[str, JobState]) -> int:
    """A config is from before a name's reuse if it has the work of the renamed job under that name."""
    for number, name, later in in_doubt(jobs, names):
        work, renamed, newer = jobs[name].work_digest, states.get(later), states.get(name)
        if renamed and newer and renamed.active and renamed.work_digest == work != newer.work_digest:
            return number - 1
    return names.last


def _place(job: Job, jobs: Mapping[str, Job], facts: NamingFacts, outlook: Outlook, *, daemon: bool) -> None:
    former, later = _pending_key(job, facts.names), facts.names.present.get(job.name)
    if later and former not in facts.states and not _is_another_job(job.name, later, jobs, facts, outlook):
        # The config is from before a rename. If no node has that change any more, it has been rolled back.
        if daemon and not any(later in names and job.name not in names for names in facts.listed_elsewhere):
            outlook.moves[later] = job.name
        return
    if later:
        outlook.freed.append(job.name)
    if former is None:
        return

    stored = former if former in facts.states else facts.names.present.get(former, former)
    own = facts.states.get(job.name)
    has_history = bool(own and (own.records or own.incident))
    if stored in jobs or stored in outlook.moves:
        outlook.unknown.append(job)
    elif stored not in facts.states:
        outlook.unknown.append(job)
        if not has_history:  # so that its `H` times are those of a machine that knew the former name
            outlook.moves[stored] = job.name
    elif has_history:
        outlook.refused.append(job)
    else:
        outlook.moves[stored] = job.name


def _pending_key(job: Job, names: Names) -> str | None:
    return job.renamed_from if job.renamed_from and not names.has_had(job.name, job.renamed_from) else None


def _is_another_job(name: str, later: str, jobs: Mapping[str, Job], facts: NamingFacts, outlook: Outlook) -> bool:
    """Returns whether a former name is used anew, and does not mean the job that is now called `later`."""
    if name in facts.states or later in jobs or later in outlook.moves:
        return True
    return facts.listed_here is not None and facts.listed_here.isdisjoint((name, later))


def _was_listed(state: JobState, previous: Mapping[str, Job], facts: NamingFacts) -> bool:
    if state.name in previous:
        return True
    is_scheduled = bool(state.active and not state.wrapped)
    return is_scheduled and (facts.listed_here is None or state.name in facts.listed_here)


def _find_heirs(
    jobs: Mapping[str, Job], previous: Mapping[str, Job], facts: NamingFacts, outlook: Outlook, now: float
) -> None:
    paused = {state.name: state for state in outlook.removed if state.paused(now)}
    by_digest = defaultdict(list)
    for state in paused.values():
        by_digest[_digest(state, previous)].append(state)
    renamed = {*outlook.moves.values(), *outlook.names.present}
    for name, job in jobs.items() if paused else ():
        own = facts.states.get(name)
        # A row without a schedule is from a verb that came first, and has seen to the pause.
        is_new = own is None or bool(own.schedule and not own.active)
        if not is_new or name in previous or name in renamed:
            continue
        if job.renamed_from in paused:  # the key was refused, but it says what the operator meant
            outlook.heirs[name] = paused[job.renamed_from]
        elif twins := next(filter(None, map(by_digest.get, _digests_of(job))), None):
            outlook.heirs[name] = max(twins, key=lambda twin: max(pause.until for pause in twin.pauses))


def _digest(state: JobState, previous: Mapping[str, Job]) -> int:
    """Prefers the previous config's digest, since the record has none for a disabled job, nor of secrets."""
    return previous[state.name].exact_work_digest if state.name in previous else state.work_digest or state.digest


def _digests_of(job: Job) -> tuple[int, ...]:
    """A job is known by what it does, and not by whom it tells. The last of these is all that 2.0.0 stored."""
    return job.exact_work_digest, job.work_digest, job.exact_digest
