"""The verb `status`: the overview and its verdict, as the API and `--json` give them."""

import asyncio
from zoneinfo import ZoneInfo

from quzenixd.core.model.job import Job
from quzenixd.core.model.job_state import FOREVER, RECENT_RESULTS, Incident, Pause, Series
from quzenixd.core.model.troubles import kind_of
from quzenixd.service import answers, peers, selection
from quzenixd.service.request import VerbRequest
from quzenixd.service.source import Source
from quzenixd.service.status import Assessment, Overview, concerns, node_condition, overview
from quzenixd.service.verdict import verdict
from quzenixd.text import troubles
from quzenixd.text.formats import iso


async def status(request: VerbRequest, source: Source, _: object) -> answers.Status:
    if request.targets and request.is_for_many:
        names, view = set(await selection.names(request, source)), await overview(source)
        view.jobs = [assessment for assessment in view.jobs if assessment.name in names]
    else:
        view = await overview(source, request.job)
    of_peers = await peers.ask_now(source, request.targets) if request.flag("peers") else None
    return await asyncio.to_thread(_answer, view, of_peers, only_troubles=request.flag("troubles"))


def _answer(view: Overview, of_peers: list[answers.PeerStatus] | None, *, only_troubles: bool) -> answers.Status:
    now, found = view.source.now, concerns(view)
    if of_peers is None:
        found += peers.concerns(view.source)
    jobs = [each for each in view.jobs if each.in_trouble or each.retrying] if only_troubles else view.jobs
    return answers.Status(
        headline=verdict(view, found, of_peers or ()).headline,
        now=iso(now),
        daemon=view.source.daemon,
        alerts_waiting=view.alerts_waiting,
        channels=list(view.source.config.channels),
        concerns=found,
        nodes=[
            answers.NodeStatus(
                node.node, node_condition(node, now), node.version, f"{node.digest:08x}", iso(node.renewed_at)
            )
            for node in view.nodes
        ],
        jobs=[_job_status(assessment, now) for assessment in jobs],
        peers=of_peers or [],
    )


def _job_status(it: Assessment, now: float) -> answers.JobStatus:
    job, state = it.job, it.state
    pause = state.paused(now) if it.paused else None
    zone = it.slots.zone if it.slots else job.timezone
    return answers.JobStatus(
        after=job.after,
        window=job.windows.at(now) if job.windows else None,
        rerun=_rerun_status(state.series, zone) if state.series else None,
        notes=list(it.notes),
        warning=state.warning,
        name=state.name,
        state=it.condition,
        timezone=zone.key,
        next_at=_at(it.next_at, zone),
        retry_at=_at(it.retry_at, zone),
        running_since=_at(it.running_since, zone),
        consecutive_failures=state.failures,
        last_run_at=_at(state.last_run_at, zone),
        last_result=RECENT_RESULTS.get(state.recent[-1:]),
        last_success_at=_at(state.last_success_at, zone),
        retried_successes=state.recent.count("r"),
        incident=_incident_status(state.incident, job, zone, now) if state.incident else None,
        paused_until=iso(pause.until, zone) if pause else None,
        pause=answers.PauseSummary(pause.by, pause.note, pause.until == FOREVER) if pause else None,
        pauses=_pauses(state.pauses, zone, now) if pause else [],
    )


def _at(instant: float | None, zone: ZoneInfo) -> str | None:
    return None if instant is None else iso(instant, zone)


def _rerun_status(series: Series, zone: ZoneInfo) -> answers.RerunStatus:
    state, slot = series.ending or "running", _at(series.slot, zone)
    return answers.RerunStatus(series.id, series.by, state, series.total, series.begun, slot, series.incomplete)


def _pauses(pauses: tuple[Pause, ...], zone: ZoneInfo, now: float) -> list[answers.PauseStatus]:
    return [
        answers.PauseStatus(each.by, each.note, each.until == FOREVER, iso(each.until, zone), each.of_all)
        for each in pauses
        if each.until > now
    ]


def _incident_status(incident: Incident, job: Job, zone: ZoneInfo, now: float) -> answers.IncidentStatus:
    return answers.IncidentStatus(
        id=incident.id,
        kind=kind_of(incident.trouble),
        since=iso(incident.since, zone),
        cause=troubles.cause(incident.trouble),
        flapping=incident.flapping,
        acknowledged_by=incident.acked_by if incident.acked_until > now else None,
        cause_since=iso(incident.cause_since, zone),
        note=incident.ack_note,
        escalated_to=[name for step in job.escalate[: incident.escalations] for name in step.notify],
    )
