"""How the daemon, the nodes and each job stand."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from quzenixd.core.job import Job
from quzenixd.core.records import FOREVER, JobState, Owner
from quzenixd.core.runs import RECENT_LETTERS
from quzenixd.core.schedule import Schedule
from quzenixd.core.words import iso
from quzenixd.service.source import Json, Source
from quzenixd.store import history, outbox, owners
from quzenixd.store.database import Row
from quzenixd.store.tables import JOBS

# Worst first.
CONDITIONS = (
    "failing",
    "overdue",
    "flapping",
    "failed",
    "retrying",
    "running",
    "waiting",
    "paused",
    "ok",
    "new",
    "disabled",
)
_RANKS = {condition: rank for rank, condition in enumerate(CONDITIONS)}
_iso = lru_cache(maxsize=4096)(iso)


class Standing(NamedTuple):
    rank: int
    name: str
    condition: str
    job: Job
    state: JobState
    slots: Schedule | None  # None if it is not scheduled
    next_at: float | None
    retry_at: float | None
    running_since: float | None


@dataclass
class Overview:
    source: Source
    jobs: list[Standing]  # trouble first
    alerts_waiting: int
    channel_errors: dict[str, str]
    nodes: list[Owner]


async def overview(source: Source, name: str | None = None) -> Overview:
    async with source.database.reading() as tx:
        state = await source.job(tx, name) if name else None
        rows = [JOBS.row(state)] if state else await history.job_rows(tx)
        live = await history.live_runs(tx, state.name if state else None)
        waiting, errors = await outbox.waiting_count(tx), await outbox.channel_errors(tx)
        daemons = await owners.daemons(tx) if source.database.shared else []
    jobs = await asyncio.to_thread(_standings, source, rows, live, state is None)
    errors = {channel: error for channel, error in errors.items() if channel in source.config.channels}
    latest = {owner.node: owner for owner in daemons}
    return Overview(source, jobs, waiting, errors, sorted(latest.values(), key=lambda owner: owner.node))


def _standings(source: Source, rows: Sequence[Row], live: Sequence[Row], everything: bool) -> list[Standing]:
    config = source.config
    states = {state.name: state for state in map(JOBS.read, rows)}
    if everything:
        states = {name: state for name, state in states.items() if state.active or name in config.jobs}
        states |= {name: JobState(name) for name in config.jobs if name not in states}
    runs: dict[str, list[Row]] = {}
    for row in live:
        runs.setdefault(row[0], []).append(row)
    return sorted(_standing(source, state, runs.get(name, ())) for name, state in states.items())


def _standing(source: Source, state: JobState, live: Sequence[Row]) -> Standing:
    job, now = source.config.job_or_stand_in(state.name), source.now
    follows_record = state.active and (source.daemon["running"] or state.name not in source.config.jobs)
    slots = state.slots if follows_record else job.slots if job.enabled else None
    pause = state.paused(now)
    next_at = (
        slots.next_after(pause.until if pause else now) if slots and not (pause and pause.until == FOREVER) else None
    )
    retry_at = running_since = None
    for _, run_state, attempt, due_at, started_at in live:
        if run_state == "running":
            running_since = started_at
        elif attempt:
            retry_at = due_at
    if incident := state.incident:
        condition = "flapping" if incident.healed else "failing" if incident.kind == "failed" else "overdue"
    elif live and (running_since or not pause):
        condition = "running" if running_since else "retrying" if retry_at else "waiting"
    elif pause or not slots:
        condition = "paused" if slots else "disabled"
    else:
        condition = "failed" if state.failures else "new" if state.last_success_at is None else "ok"
    return Standing(_RANKS[condition], state.name, condition, job, state, slots, next_at, retry_at, running_since)


def node_condition(owner: Owner, now: float) -> str:
    if owner.ending:
        return "stopped" if owner.ending == "stopped" else "gone"
    return "up" if now - owner.renewed_at < 15 else "silent"


def concerns(view: Overview) -> list[str]:
    """What is wrong besides the jobs, in sentences."""
    daemon, now = view.source.daemon, view.source.now
    found = [f"Not healthy: {daemon['problem']}."] if daemon.get("problem") else []
    if daemon.get("config_error"):
        found.append(f"The config file is bad, so the last good one is in force:\n{daemon['config_error']}")
    found += [f"The channel {channel} is failing: {error}" for channel, error in view.channel_errors.items()]
    up = [owner for owner in view.nodes if not owner.ending]
    found += [f"The node {owner.node} is silent." for owner in up if node_condition(owner, now) == "silent"]
    if len({owner.digest for owner in up}) > 1:
        found.append(f"The nodes' configs differ: {', '.join(f'{owner.node} has {owner.digest:08x}' for owner in up)}.")
    if not view.source.config.channels:
        found.append("There are no channels, so alerts are only logged.")
    return found


def as_json(view: Overview) -> Json:
    now = view.source.now
    nodes = [
        {
            "name": owner.node,
            "state": node_condition(owner, now),
            "version": owner.version,
            "config": f"{owner.digest:08x}",
            "seen_at": iso(owner.renewed_at),
        }
        for owner in view.nodes
    ]
    return {
        "now": iso(now),
        "daemon": view.source.daemon,
        "alerts_waiting": view.alerts_waiting,
        "channels": list(view.source.config.channels),
        "concerns": concerns(view),
        "nodes": nodes,
        "jobs": [_job_json(standing, now) for standing in view.jobs],
    }


def _job_json(standing: Standing, now: float) -> Json:
    state, zone = standing.state, standing.slots.zone if standing.slots else standing.job.timezone
    incident, pause = state.incident, state.paused(now)

    def at(instant: float | None) -> str | None:
        return None if instant is None else _iso(instant, zone)

    return {
        "name": state.name,
        "state": standing.condition,
        "timezone": zone.key,
        "next_at": at(standing.next_at),
        "retry_at": at(standing.retry_at),
        "running_since": at(standing.running_since),
        "consecutive_failures": state.failures,
        "last_run_at": at(state.last_run_at),
        "last_result": RECENT_LETTERS.get(state.recent[-1:]),
        "last_success_at": at(state.last_success_at),
        "retried_successes": state.recent.count("r"),
        "incident": incident
        and {
            "id": incident.id,
            "kind": incident.kind,
            "since": at(incident.since),
            "cause": incident.cause,
            "cause_since": at(incident.cause_since or incident.since),
            "flapping": incident.flapping,
            "acknowledged_by": incident.acked_by if incident.acked_until > now else None,
        },
        "paused_until": pause and at(pause.until),
        "pause": pause and {"by": pause.by, "note": pause.note, "forever": pause.until == FOREVER},
        "pauses": [
            {
                "by": each.by,
                "note": each.note,
                "until": at(each.until),
                "forever": each.until == FOREVER,
                "all": each.of_all,
            }
            for each in state.pauses
            if each.until > now
        ],
    }
