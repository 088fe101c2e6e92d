"""What an operator can do to a job. Each returns a sentence, or the run that it concerns."""

from dataclasses import replace

from quzenixd.core import lifecycle, runs, slots
from quzenixd.core.records import FOREVER, Pause, Run, Trigger
from quzenixd.core.schedule import Span
from quzenixd.core.step import Busy, Refused, Step
from quzenixd.core.words import duration, local, plural

ACK_SECONDS = 7 * 86400
_MOST_PAUSES = 20


def run_now(step: Step) -> Run:
    _require_free(step)
    if step.job.lock and (step.turns[step.job.lock].first or step.turns[step.job.lock].taken):
        raise Busy(f"{step.job.name} is busy: another run holds its lock {step.job.lock}")
    return _new_run(step, "manual")


def retry(step: Step) -> Run:
    """End a retry's wait, or start a run that counts like a scheduled one."""
    name = step.job.name
    if step.job.enabled and not step.state.active:  # no daemon has seen the job yet
        lifecycle.adopt(step)
    if not step.state.active:
        raise Refused(f"{name} is not scheduled, so no run of it counts: `quzenixd run {name}` runs it by hand")
    if step.state.paused(step.now):
        raise Refused(f"{name} is paused: resume it first, or use `quzenixd run {name}`")
    waiting = next((run for run in step.live() if run.state == "waiting" and run.attempt), None)
    if waiting is None:
        _require_free(step)
        run = _new_run(step, "retry")
        if step.state.failed_slot is not None:
            run.scheduled_at = run.last_slot = step.state.failed_slot
            run.key = step.state.failed_key
        return run
    step.touch(waiting).due_at = step.now
    waiting.owner = None if step.here.daemon else step.here.owner
    return waiting


def wrap(step: Step) -> Run:
    """One call of a wrapped command: a run, or the record of why there is none."""
    state = step.state
    if state.active and not state.wrapped:
        raise Refused(f"{state.name} is a configured job: give the wrapped command another name")
    state.active, state.wrapped, state.schedule, state.timezone = 1, 1, "", step.job.timezone.key
    slots.settle_pause(step)
    now = Span(1, step.now, step.now)
    if pause := state.paused(step.now):
        return slots.pass_over(step, now, "skipped", slots.paused_reason(pause))
    if live := step.live():
        return slots.pass_over(step, now, "skipped", slots.busy_reason(step, live[0]))
    return _new_run(step, "wrap")


def cancel(step: Step, by: str, run_id: str | None = None) -> str:
    live = [run for run in step.live() if run_id in (None, run.id)]
    if not live:
        raise Refused(f"{step.job.name} has no run to cancel")
    # A slot in the queue is not the current run: it goes on.
    current = [run for run in live if run.attempt] or live
    for run in current:
        step.touch(run).cancelled_by = by
        if run.state == "waiting" or run.trigger == "ping":
            runs.end(step, run, "cancelled", f"cancelled by {by}")
    return f"{step.job.name}: cancelled {plural(len(current), 'run')}"


def ack(step: Step, by: str) -> str:
    incident = step.state.incident
    if incident is None:
        raise Refused(f"{step.job.name} has no open incident")
    incident.acked_until, incident.acked_by = step.now + ACK_SECONDS, by
    step.log("info", "incident_acknowledged", incident=incident.id, by=by)
    return f"{step.job.name}: no reminders until it recovers, for {duration(ACK_SECONDS)} at most"


def pause(step: Step, by: str, seconds: float | None, note: str | None, of_all: bool) -> str:
    """No pause shortens another or replaces its note."""
    state = step.state
    slots.settle_pause(step)
    new = Pause(step.now, FOREVER if seconds is None else step.now + seconds, by, note, of_all)
    state.pauses = _with_pause(state.pauses, new)
    state.owed_since = None
    whole = state.paused(step.now)
    assert whole
    for run in step.live():
        if not run.attempt and run.trigger != "manual":
            slots.skip_waiting(step, run, slots.paused_reason(whole))
    step.log("info", "job_paused", by=by, until=_until(step, new), note=note)
    longer = ", since an earlier pause lasts longer" if whole.until > new.until else ""
    return f"{step.job.name}: paused until {_until(step, whole)}{longer}"


def _with_pause(pauses: tuple[Pause, ...], new: Pause) -> tuple[Pause, ...]:
    """One that says nothing new only lengthens its twin, so that a script cannot pile them up."""
    for index, old in enumerate(pauses):
        twin = old.by == new.by and new.note in (None, old.note)
        if old.of_all == new.of_all and (twin or len(pauses) >= _MOST_PAUSES):
            return (*pauses[:index], replace(old, until=max(old.until, new.until)), *pauses[index + 1 :])
    return tuple(sorted((*pauses, new), key=lambda pause: pause.of_all))


def _until(step: Step, pause: Pause) -> str:
    return "it is resumed" if pause.until == FOREVER else local(pause.until, step.job.timezone)


def resume(step: Step, by: str, of_all: bool) -> str:
    """With `of_all`, only what `pause --all` began ends."""
    state = step.state
    if not state.paused(step.now):
        return f"{step.job.name}: was not paused"
    state.pauses = tuple(
        replace(pause, until=min(pause.until, step.now)) if pause.of_all or not of_all else pause
        for pause in state.pauses
    )
    slots.settle_pause(step)
    if state.pauses:
        return f"{step.job.name}: is still paused"
    step.log("info", "job_resumed", by=by)
    return f"{step.job.name}: resumed"


def _require_free(step: Step) -> None:
    live = step.live()
    if len(live) >= step.job.most_at_once:
        raise Busy(f"{step.job.name} is busy: {slots.busy_reason(step, live[0]).replace(' was ', ' is ')}")


def _new_run(step: Step, trigger: Trigger) -> Run:
    run = step.record(trigger, step.now)
    run.owner = None if step.here.daemon else step.here.owner
    return run
