"""A job's buttons. Each is a dry run of its verb, and names what the page showed so that it does only that."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from quzenixd.core.model import events
from quzenixd.core.model.job import Job
from quzenixd.core.model.reasons import EarlierStep, Refusal
from quzenixd.core.model.runs import Run
from quzenixd.service.status import Assessment
from quzenixd.text import reasons
from quzenixd.text.formats import iso
from quzenixd.web.auth import Access
from quzenixd.web.pages import wording

Parameters = dict[str, str]
_TRIAL = events.RunRequested(0, "")


class Button(NamedTuple):
    parameters: Parameters
    why_not: str | None = None  # it cannot be pressed
    warning: str | None = None  # it has to be forced, so the page asks first


class _Press(NamedTuple):
    verb: str
    event: events.Event
    parameters: Parameters


async def of_job(
    access: Access, it: Assessment, live: list[Run], records: Sequence[Run], now: float
) -> dict[Hashable, Button]:
    """Returns the buttons that the token may press, by their names. A record's own is under ("rerun", its id)."""
    presses = {name: each for name, each in _presses(it, live, records, now).items() if access.may(each.verb)}
    if not presses:
        return {}
    refusal_of = (await access.service.dry_run({it.name: [each.event for each in presses.values()]}))[it.name]

    found: dict[Hashable, Button] = {}
    for name, press in presses.items():
        refusal = refusal_of(press.event)
        if refusal is None:
            found[name] = Button(press.parameters)
        elif not (isinstance(press.event, events.StartByHand) and access.may(press.verb, force=True)):
            found[name] = Button({}, why_not=why(refusal, it.job))
        elif even_so := refusal_of(replace(press.event, force=True)):
            found[name] = Button({}, why_not=why(even_so, it.job))
        else:
            force = {"all" if press.verb == "rerun" else "force": "true"}
            found[name] = Button(press.parameters | force, warning=why(refusal, it.job))
    if "start" in found and found["start"].warning and isinstance(trial := refusal_of(_TRIAL), EarlierStep):
        # A child's start is refused for being a child's, and it is the trial run that names the failing job.
        found["start"] = found["start"]._replace(warning=why(trial, it.job))
    if "resume" in found and not it.paused:  # the verb would do nothing
        found["resume"] = Button({}, why_not=f"{it.name} is not paused")
    return found


def why(refusal: Refusal, job: Job) -> str:
    return wording.as_text(reasons.refusal(refusal, job.name, job.timezone))


def _presses(it: Assessment, live: list[Run], records: Sequence[Run], now: float) -> dict[Hashable, _Press]:
    incident, pause = it.state.incident, it.state.paused(now)
    waiting = [run.id for run in live if run.state == "waiting"]
    about = next(filter(None, (*waiting, it.state.failed_key, incident.id if incident else None)), None)
    retried = {"run": about} if about else {}
    presses: dict[Hashable, _Press] = {
        "run": _Press("run", _TRIAL, {}),
        "start": _Press("start", events.StartRequested(0, ""), {}),
        "retry": _Press("retry", events.RetryRequested(0, "", about=about), retried),
        "accept": _Press("retry", events.RetryRequested(0, "", about=about, accept=True), retried | {"accept": "true"}),
        "cancel": _Press("cancel", events.CancelRequested(0, ""), {}),
        "ack": _Press("ack", events.AckRequested(0, ""), {"incident": incident.id} if incident else {}),
        "pause": _Press("pause", events.PauseRequested(0, "", None), {}),
        "resume": _Press("resume", events.ResumeRequested(0, ""), {"paused_until": iso(pause.until)} if pause else {}),
    }
    for run in records:
        if _stands_for_past_slots(run) and not it.job.watched:
            first, last = iso(run.scheduled_at, it.job.timezone), iso(run.last_slot, it.job.timezone)
            slots = {"at": first} if run.slots == 1 else {"from": first, "to": last, "not_run": "true"}
            presses["rerun", run.id] = _Press("rerun", events.RerunRequested(0, "", slots=(run.scheduled_at,)), slots)
    return presses


def _stands_for_past_slots(run: Run) -> bool:
    return run.behaviour.starts_children and not (run.live or run.chosen) and (run.trigger != "retry" or bool(run.key))
