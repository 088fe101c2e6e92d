"""Which actions apply to a job, and what each names so that it does only what was shown."""

from typing import NamedTuple

from quzenixd.core.model.decision import Earlier
from quzenixd.core.model.reasons import EarlierStep
from quzenixd.core.model.records import Run
from quzenixd.core.policy import gate
from quzenixd.service.source import Source
from quzenixd.service.status import Assessment
from quzenixd.text.formats import iso

Parameters = dict[str, str]


class Buttons(NamedTuple):
    """None stands for a button that does not apply now."""

    run: Parameters | None
    start: Parameters | None
    retry: Parameters | None
    ack: Parameters | None
    pause: Parameters | None
    resume: Parameters | None
    rerun: bool
    failing_above: str | None  # a job of its chain, which the page names before it forces a start


def buttons(source: Source, assessment: Assessment, live: list[Run], earlier: Earlier) -> Buttons:
    job, state = assessment.job, assessment.state
    pause, incident = state.paused(source.now), state.incident
    runs_here = assessment.name in source.config.jobs and not job.watched
    scheduled = assessment.slots is not None
    is_free = runs_here and len(live) < job.most_at_once
    trial = Run("", job.name, "manual", source.now, source.now, 0)
    hold = gate.hold_on(trial, job, state, earlier, source.now, by_hand=True)
    return Buttons(
        run={} if is_free else None,
        start={} if is_free and scheduled and not (pause or job.after) else None,
        retry=_retry(assessment, live) if runs_here and scheduled and not pause else None,
        ack={"incident": incident.id} if incident and incident.acked_until <= source.now else None,
        pause={} if scheduled else None,
        resume={"paused_until": iso(pause.until)} if pause else None,
        rerun=runs_here and scheduled,
        failing_above=hold.reason.job if hold and isinstance(hold.reason, EarlierStep) else None,
    )


def _retry(assessment: Assessment, live: list[Run]) -> Parameters | None:
    state = assessment.state
    for run in live:
        if run.state == "waiting" and run.attempt:
            return {"run": run.id}
    if len(live) >= assessment.job.most_at_once:
        return None
    if state.failed_key:
        return {"run": state.failed_key}
    return {"incident": state.incident.id} if state.incident else None
