"""Which actions apply to a job, and what each names so that it does only what was shown."""

from typing import NamedTuple

from quzenixd.core.calendar.schedule import MANUAL
from quzenixd.core.model.records import Run
from quzenixd.service.source import Source
from quzenixd.service.status import Standing
from quzenixd.text.formats import iso

Parameters = dict[str, str]


class Buttons(NamedTuple):
    """None stands for one that does not apply now."""

    run: Parameters | None
    retry: Parameters | None
    ack: Parameters | None
    pause: Parameters | None
    resume: Parameters | None
    rerun: bool


def buttons(source: Source, standing: Standing, live: list[Run]) -> Buttons:
    job, state = standing.job, standing.state
    pause, incident = state.paused(source.now), state.incident
    runs_here = standing.name in source.config.jobs and not job.watched
    scheduled = standing.slots is not None
    return Buttons(
        run={} if runs_here and len(live) < job.most_at_once else None,
        retry=_retry(standing, live) if runs_here and scheduled and not pause else None,
        ack={"incident": incident.id} if incident and incident.acked_until <= source.now else None,
        pause={} if scheduled else None,
        resume={"paused_until": iso(pause.until)} if pause else None,
        rerun=runs_here and scheduled,
    )


def _retry(standing: Standing, live: list[Run]) -> Parameters | None:
    state = standing.state
    for run in live:
        if run.state == "waiting" and run.attempt:
            return {"run": run.id}
    if len(live) >= standing.job.most_at_once:
        return None
    if state.failed_key:
        return {"run": state.failed_key}
    if state.incident:
        return {"incident": state.incident.id}
    starts_only_so = standing.job.slots.text == MANUAL  # Run now would start no child
    return {} if standing.in_trouble or starts_only_so else None
