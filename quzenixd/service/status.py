"""How the daemon, the nodes and each job stand."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter

from msgspec import Struct

from quzenixd.core.calendar.schedule import Schedule
from quzenixd.core.model.job import Job
from quzenixd.core.model.job_state import FOREVER, Incident, JobSummary, Pause, Undone
from quzenixd.core.model.reasons import HeldBack, NeedUnmet, NotNow
from quzenixd.core.model.runs import Owner
from quzenixd.core.model.troubles import kind_of
from quzenixd.service.skipping import skipping_jobs
from quzenixd.service.source import Source
from quzenixd.store import endpoints, history, outbox, owners
from quzenixd.store.endpoints import FailingEndpoint
from quzenixd.store.history import LiveRun
from quzenixd.store.tables import ALL_SUMMARIES
from quzenixd.text import concerns as words
from quzenixd.text import timing, waits

# Worst first.
CONDITIONS = (
    "failing",
    "overdue",
    "flapping",
    "failed",
    "retrying",
    "running",
    "waiting",
    "held_back",
    "skipped",
    "owed",
    "cancelled",
    "paused",
    "ok",
    "new",
    "done",
    "disabled",
)
_RANKS = {condition: rank for rank, condition in enumerate(CONDITIONS)}
_FINE = ("ok", "new", "done")
_SILENT_SECONDS = 15
_CONCERN_SECONDS = 8 * 86400  # for so long a ping that failed, and was not sent again, is worth a word


class Assessment(Struct, frozen=True, gc=False):
    rank: int
    name: str
    condition: str
    job: Job
    state: JobSummary
    slots: Schedule | None  # None if it is not scheduled
    next_at: float | None
    retry_at: float | None
    running_since: float | None
    retrying: bool  # a run has had a failed attempt, and goes on
    paused: bool
    in_trouble: bool
    notes: Sequence[str]

    @property
    def due_at(self) -> float | None:
        """Returns the time of the job's next start, be it a retry or a slot."""
        if self.retry_at is None or self.state.paused(self.retry_at):
            return self.next_at
        return min(self.retry_at, self.next_at or FOREVER)


@dataclass
class Overview:
    source: Source
    jobs: list[Assessment]  # trouble first
    alerts_waiting: int
    channel_errors: dict[str, str]
    failing_endpoints: list[FailingEndpoint]
    skipping: dict[str, float]  # the share of its slots that a job skips behind itself, if that is over half
    nodes: list[Owner]
    file_differs: bool
    outdated: list[str]  # sentences about secrets that have changed


async def overview(source: Source, name: str | None = None) -> Overview:
    async with source.database.reading() as tx:
        states: Iterable[JobSummary]
        if name:
            state = await source.job(tx, name)
            above = await history.jobs(tx, source.config.above(state.name))
            name, states = state.name, [state, *above.values()]
        else:
            states = await ALL_SUMMARIES.read(tx)
        live = await history.live_runs(tx, name)
        waiting = await outbox.waiting_count(tx, source.now)
        errors = await outbox.channel_errors(tx)
        daemons = await owners.daemons(tx) if source.database.shared else []
        failing = await endpoints.failing(tx, source.now - _CONCERN_SECONDS)
        skipping = await skipping_jobs(tx, name, live, source.now)
    errors = {channel: error for channel, error in errors.items() if channel in source.config.routes.channels}
    latest = {daemon.node: daemon for daemon in daemons}
    nodes = [latest[node] for node in sorted(latest)]

    def assess() -> Overview:
        jobs, on_disk = _assessments(source, states, live, name), source.on_disk
        differs, outdated = (on_disk.files_differ(), on_disk.outdated_secrets()) if on_disk else (False, [])
        return Overview(source, jobs, waiting, errors, failing, skipping, nodes, differs, outdated)

    return await asyncio.to_thread(assess)


def node_condition(daemon: Owner, now: float) -> str:
    if daemon.ending:
        return "stopped" if daemon.ending == "stopped" else "gone"
    return "up" if now - daemon.renewed_at < _SILENT_SECONDS else "silent"


def concerns(view: Overview) -> list[str]:
    """Returns what is wrong besides the jobs."""
    daemon, found = view.source.daemon, []
    if daemon.problem:
        found.append(words.unhealthy(daemon.problem))
    if daemon.config_error:
        found.append(words.CHANGED_SINCE_REJECTED if view.file_differs else words.bad_config(daemon.config_error))
    elif view.file_differs:
        found.append(words.FILE_DIFFERS)
    found += [sentence for sentence in view.outdated if sentence.rstrip(".") not in (daemon.config_error or "")]
    found += [words.failing_channel(channel, error) for channel, error in view.channel_errors.items()]
    up = [node for node in view.nodes if not node.ending]
    found += _endpoint_concerns(view.failing_endpoints, {"", *(node.node for node in up)})
    if view.skipping:
        found.append(words.losing_slots(view.skipping))
    found += [words.silent_node(node) for node in up if node_condition(node, view.source.now) == "silent"]
    comparable = [node for node in up if node.digest]  # an upgrade wipes those of earlier releases
    if len({node.digest for node in comparable}) > 1:
        found.append(words.configs_differ(comparable))
    if not view.source.config.channels:
        found.append(words.NO_CHANNELS)
    return found


def _endpoint_concerns(failing: list[FailingEndpoint], nodes_up: set[str]) -> Iterator[str]:
    """The pings to one host are one concern."""
    pings = defaultdict(list)
    for each in failing:
        if each.kind == "heartbeat" and each.keeper in nodes_up:
            yield words.failing_heartbeat(each.keeper, each.error)
        elif each.kind == "ping":
            pings[each.place].append(each)
    for of_host in pings.values():
        yield words.failing_pings(sorted({each.job for each in of_host if each.job}), of_host[0].error)


def _assessments(
    source: Source, stored: Iterable[JobSummary], live: list[LiveRun], only: str | None
) -> list[Assessment]:
    jobs = source.config.jobs
    states = {state.name: state for state in stored if state.active or only or state.name in jobs}
    if only is None:
        states |= {name: JobSummary(name) for name in jobs.keys() - states.keys()}
    runs = defaultdict(list)
    for run in live:
        runs[run.job].append(run)
    found = [_assessment(source, states, name, runs.get(name, ())) for name in ([only] if only else sorted(states))]
    return sorted(found, key=attrgetter("rank"))


def _assessment(source: Source, states: Mapping[str, JobSummary], name: str, live: Sequence[LiveRun]) -> Assessment:
    state = states[name]
    job, pause = source.config.job_or_stand_in(name), state.paused(source.now)
    slots = _schedule(source, job, state)
    next_at = retry_at = running_since = None
    retrying = False
    if slots and not (pause and pause.until == FOREVER):
        after = pause.until if pause else source.now
        next_at = _next_slot(job, state, slots, after)
    for run in live:
        if run.state == "running":
            running_since = run.started_at
            retrying = retrying or run.attempt > 1
        elif run.attempt:
            retry_at, retrying = run.due_at, retrying or not pause
            if retry_at and job.windows and not run.ignores_windows:
                retry_at = min(job.windows.end(retry_at), FOREVER)
    if state.incident:
        condition = _in_incident(state.incident)
    elif running_since:
        condition = "running"
    elif live and not pause:
        condition = "retrying" if retry_at else "waiting"
    else:
        condition = _at_rest(state, slots, pause, source.now)
    if state.undone and condition in _FINE:
        condition = _not_done(state.undone, source.above(name, states)) or condition
    if state.debt and condition in (*_FINE, "cancelled"):
        condition = "owed"

    notes: Sequence[str] = ()
    has_notes = job.after or job.windows or state.series or state.backlog_until or state.lost_at or state.owed_since
    if has_notes or state.debt or condition == "done":
        notes = list(timing.notes(job, state, source.above(name, states), source.now))
    if state.undone or state.warning is not None or job.needs or job.condition:
        notes = [*notes, *waits.notes(job, state, [run.wait for run in live if run.wait], source.now)]
    rank, paused = _RANKS[condition], pause is not None
    in_trouble = bool(state.incident or condition == "failed" or (state.failures and slots))
    return Assessment(
        rank, name, condition, job, state, slots, next_at, retry_at, running_since, retrying, paused, in_trouble, notes
    )


def _next_slot(job: Job, state: JobSummary, slots: Schedule, after: float) -> float | None:
    slot = job.windows.next_slot(slots, after) if job.windows else slots.next_after(after)
    has_had_its_turn = state.done_ahead and slot in dict(state.done_ahead)
    return _next_slot(job, state, slots, slot) if slot and has_had_its_turn else slot


def _schedule(source: Source, job: Job, state: JobSummary) -> Schedule | None:
    """A daemon goes by the stored schedule. With none running, the file says what the next one will do."""
    if state.active and (source.daemon.running or job.name not in source.config.jobs):
        return state.slots
    return job.slots if job.enabled else None


def _in_incident(incident: Incident) -> str:
    if incident.healed:
        return "flapping"
    return "failing" if kind_of(incident.trouble) == "failed" else "overdue"


def _not_done(undone: Undone, above: Sequence[tuple[Job, JobSummary]]) -> str | None:
    """A job is not `ok` while another job's trouble, a condition or a cancel keeps its work undone."""
    if isinstance(undone.reason, NotNow | NeedUnmet):
        return "skipped"
    if not isinstance(undone.reason, HeldBack):
        return "cancelled" if undone.result == "cancelled" else None
    is_skipping = any(state.undone and isinstance(state.undone.reason, NotNow | NeedUnmet) for _, state in above)
    return "held_back" if undone.reason.result != "skipped" or is_skipping else None


def _at_rest(state: JobSummary, slots: Schedule | None, pause: Pause | None, now: float) -> str:
    if slots is None:
        return "disabled"
    if pause:
        return "paused"
    if state.failures or state.recent.endswith("f"):  # the runs by hand of a `@manual` job move no counter
        return "failed"
    if "@at" in slots.text and slots.is_over(state.cursor if state.active else now):
        return "done"
    return "new" if state.last_success_at is None else "ok"
