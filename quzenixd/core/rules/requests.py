"""What an operator can ask of a job. Each rule returns why not, if it refuses."""

from collections.abc import Container
from copy import copy

from msgspec.structs import replace

from quzenixd.core.calendar.schedule import Span
from quzenixd.core.model import domain_events, events
from quzenixd.core.model.decision import Stop
from quzenixd.core.model.job_state import FOREVER, Pause, Series
from quzenixd.core.model.reasons import (
    AlreadyRerunning,
    Cancelled,
    EarlierStep,
    Inapplicable,
    LockBusy,
    NeedUnmet,
    Paused,
    Refusal,
)
from quzenixd.core.model.runs import Attempt, Run, Step
from quzenixd.core.model.triggers import Trigger
from quzenixd.core.policy import gate, params, retry
from quzenixd.core.rules import counting, definitions, holds, incidents, ledger, locks, reruns, runs, slots
from quzenixd.core.rules.draft import Draft

_ACK_SECONDS = 7 * 86400


def on_run(draft: Draft, event: events.RunRequested) -> Refusal | None:
    if refusal := _why_not_here(draft) or _why_busy(draft):
        return refusal
    queue = draft.before.lock_queue
    if draft.job.lock and queue and (queue.first or queue.taken):
        return LockBusy(draft.job.lock)
    run = draft.add_run("manual", draft.now)
    if draft.job.after and not event.force and _is_away_from_parent(draft, run):
        return EarlierStep(draft.job.after, "elsewhere")
    _keep_values(draft, run, event.params or {})
    return _start_by_hand(draft, run, event)


def on_start(draft: Draft, event: events.StartRequested) -> Refusal | None:
    """Does the work now, for a slot of its own."""
    values = event.params or {}
    for run in (*draft.runs, *draft.before.ended_runs):
        if event.request_key and run.request_key == event.request_key:
            if not _was_asked_for(draft, run, values):
                return Inapplicable("other_values")
            draft.report(domain_events.StartRepeated(run.id))
            return None
    if refusal := _why_not_here(draft) or _why_not_scheduled(draft) or _why_busy(draft):
        return refusal
    if draft.job.after and not event.force:
        return Inapplicable("follows")
    run = draft.add_run("start", draft.now)
    run.request_key = event.request_key
    _keep_values(draft, run, values, event.not_the_default_below)
    return _start_by_hand(draft, run, event)


def on_retry(draft: Draft, event: events.RetryRequested) -> Refusal | None:
    """Ends a wait, or runs the newest slot that was not done. It never starts new work, nor repeats finished work."""
    state = draft.state
    if refusal := _why_not_here(draft) or _why_not_scheduled(draft):
        return refusal
    if holds.pause(draft):
        return Inapplicable("paused")
    if event.about and event.about not in _open_matters(draft):
        return Inapplicable("other_failure")

    for run in draft.live():
        if run.is_asking or (run.chosen and state.failed_key):  # its success would not mend the job's own failure
            continue
        if run.state == "waiting" and (run.attempt or holds.on_start(draft, run)):
            return _end_wait(draft, run, event)
    if refusal := _why_busy(draft):
        return refusal
    for run in draft.live():
        if run.scheduled_at == state.failed_slot and run.trigger != "manual":  # `overlap: allow` is for other slots
            return locks.busy_with(run)

    if event.accept and not (state.unfinished and state.unfinished.file):
        return Inapplicable("nothing_to_accept")
    if state.failed_slot is not None and state.failed_key:
        return _mend(draft, draft.add_run("retry", state.failed_slot), event)
    if state.failed_slot is None or not (state.failures or state.incident):
        return Inapplicable("nothing_to_retry_in_chain" if draft.job.after else "nothing_to_retry")
    draft.report(domain_events.AlreadyMended(state.failed_slot))
    incidents.close_as_mended(draft)
    return None


def _end_wait(draft: Draft, run: Run, event: events.RetryRequested) -> Refusal | None:
    if event.accept:
        if not (run.failure and retry.can_be_accepted(run.failure.cause)) or run.failure.is_file_spoilt:
            return Inapplicable("nothing_to_accept")
        run.step, run.pinned_to = Step("accept", file_sizes=run.failure.file_sizes), run.node
    run.due_at = draft.now if run.attempt else None
    run.wait = run.wait and replace(run.wait, ask_at=0)
    return _start_by_hand(draft, run, event)


def _mend(draft: Draft, run: Run, event: events.RetryRequested) -> Refusal | None:
    """If the action has done its work, only what failed after it is repeated, and on the same node."""
    state, unfinished = draft.state, draft.state.unfinished
    run.key, run.pinned_to = state.failed_key, state.failed_pinned_to
    if state.undone and state.undone.slot == run.scheduled_at:
        counting.make_up(draft, state.undone.result, state.undone.reason, draft.now)
    if unfinished and (event.accept or not unfinished.file):
        run.step = Step("accept", file_sizes=unfinished.file_sizes) if unfinished.file else Step("cleanup")
        run.pinned_to = unfinished.node
        run.owes_cleanup = int(unfinished.file and unfinished.cleanup and draft.job.cleanup is not None)
    return _start_by_hand(draft, run, event)


def on_rerun(draft: Draft, event: events.RerunRequested) -> Refusal | None:
    """Begins a series. Each of its runs passes the gate again when its turn comes."""
    state = draft.state
    if refusal := _why_not_here(draft) or _why_not_scheduled(draft):
        return refusal
    if state.rerunning:
        return AlreadyRerunning(state.rerunning.by)
    hold = holds.on_start(draft, Run.of_rerun(state.name, event.slots[0], forced=event.force), by_hand=True)
    if hold and isinstance(hold.reason, EarlierStep):
        return hold.reason
    if not state.backlog_until:
        state.root_run = None  # of a series that was cancelled

    series = Series(draft.new_id(), event.by, draft.now, len(event.slots), event.even_if_done, event.ignores_windows)
    state.series = replace(series, forced=event.force)
    draft.report(domain_events.SeriesBegun(state.series, event.slots))
    return None


def on_wrap(draft: Draft, _: events.WrapCalled) -> Refusal | None:
    """Gives one call of a wrapped command a run, or records why it has none."""
    state = draft.state
    if state.active and not state.wrapped:
        return Inapplicable("name_taken")
    ledger.begin_age(draft)
    state.active = state.wrapped = 1
    state.schedule = ""
    state.timezone = draft.job.timezone.key
    slots.settle_holds(draft)
    if excuse := holds.excuse(draft, windows=True):
        slots.pass_over(draft, Span.of(draft.now), "skipped", excuse)
    elif live := draft.live():
        slots.pass_over(draft, Span.of(draft.now), "skipped", locks.busy_with(live[0]))
    else:
        _accept(draft, draft.add_run("wrap", draft.now), None, "wrap")
    return None


def on_cancel(draft: Draft, event: events.CancelRequested) -> Refusal | None:
    series = draft.state.rerunning
    whole_job = event.run_id is None or (series is not None and event.run_id == series.id)
    live = [run for run in draft.live() if whole_job or run.id == event.run_id]
    if series and (whole_job or any(run.trigger == "rerun" for run in live)):
        reruns.end_series(draft, "cancelled")
        live = [run for run in live if run.trigger == "rerun"]  # a scheduled run beside it goes on
    elif not live:
        return Inapplicable("no_run" if whole_job else "run_ended")
    # A slot in the queue is not the current run: it goes on.
    current = [run for run in live if run.attempt] or live
    for run in current:
        run.cancelled_by = event.by
        if run.state == "waiting" or run.behaviour.runs_elsewhere:
            runs.end(draft, run, "cancelled", Cancelled(event.by))
        elif event.force:
            draft.afterwards(Stop(copy(run), at_once=True))
            runs.finish_attempt(draft, run, runs.cut_off(draft, run, Attempt("cancelled", detail=Cancelled())))
        else:
            draft.afterwards(Stop(run))
    draft.report(domain_events.RunsCancelled(len(current), have_ended=not any(run.live for run in current)))
    return None


def on_ack(draft: Draft, event: events.AckRequested) -> Refusal | None:
    incident = draft.state.incident
    if incident is None:
        return Inapplicable("no_incident")
    if event.incident_id not in (None, incident.id):
        return Inapplicable("other_incident")
    note = event.note or incident.ack_note
    draft.state.incident = replace(incident, acked_until=draft.now + _ACK_SECONDS, acked_by=event.by, ack_note=note)
    draft.report(domain_events.IncidentAcknowledged(incident.id, event.by, _ACK_SECONDS, event.note))
    return None


def on_pause(draft: Draft, event: events.PauseRequested) -> None:
    """A pause holds what waits, and excuses no slot that came before it."""
    state = draft.state
    slots.settle_holds(draft)
    if state.active and definitions.is_scheduled_here(draft) and not (draft.job.watched or state.backlog_until):
        slots.claim(draft, catch_up_seconds=0)  # a slot of this very moment was not missed
    until = FOREVER if event.seconds is None else draft.now + event.seconds
    pause = Pause(draft.now, until, event.by, event.note, event.of_all)
    holds.add_pause(draft, pause)
    if state.awaited is None and not any(run.state == "waiting" for run in draft.runs):
        ledger.nothing_is_due(draft)
    hold = holds.pause(draft)
    assert hold
    draft.report(domain_events.JobPaused(pause, hold.until))


def on_resume(draft: Draft, event: events.ResumeRequested) -> Refusal | None:
    pause = draft.state.paused(draft.now)
    if pause is None:
        return None
    if event.ends_by is not None and pause.until > event.ends_by:
        return Inapplicable("other_pause")
    holds.end_pauses(draft, only_of_all=event.of_all)
    slots.settle_holds(draft)
    if not draft.state.pauses:
        draft.report(domain_events.JobResumed(event.by))
    return None


def _keep_values(draft: Draft, run: Run, values: dict[str, str], not_the_default_below: Container[str] = ()) -> None:
    """A value that was set must not give way to a default, be it that of a later config or of a later job."""
    defaults = params.with_defaults(draft.job.params, None)
    chosen = {name: value for name, value in values.items() if value != defaults.get(name)}
    chosen |= {name: value for name, value in values.items() if name in not_the_default_below}
    run.params, run.chosen = values or None, chosen or None


def _was_asked_for(draft: Draft, run: Run, values: dict[str, str]) -> bool:
    """Compares with the values that the run had, since the defaults may have changed."""
    had = params.with_defaults(draft.job.params, None) | (run.params or {})
    return (run.chosen or {}).items() <= values.items() <= had.items()


def _open_matters(draft: Draft) -> list[str | None]:
    """Returns the ids by which a caller can say what a retry is for."""
    state = draft.state
    waiting = [run.id for run in draft.live() if run.state == "waiting"]
    return [*waiting, state.failed_key, state.incident.id if state.incident else None]


def _is_away_from_parent(draft: Draft, trial: Run) -> bool:
    """A trial runs where it is asked for, so it cannot follow its parent as other runs do."""
    process, following = draft.moment.process, copy(trial)
    following.pinned_to = gate.node_of_parent(trial, draft.before.earlier)
    return bool(process.machine) and locks.pinned_node(draft.job, following) not in (None, process.node)


def _why_not_here(draft: Draft) -> Refusal | None:
    if not draft.before.listed:
        return Inapplicable("unlisted")
    if draft.job.watched:
        return Inapplicable("watched")
    if draft.moment.stopping:
        return Inapplicable("stopping")
    return None


def _why_not_scheduled(draft: Draft) -> Refusal | None:
    if draft.job.enabled and not draft.state.active:  # no daemon has seen the job yet
        definitions.sync(draft)
    return None if draft.state.active else Inapplicable("not_scheduled")


def _why_busy(draft: Draft) -> Refusal | None:
    live = draft.live()
    return locks.busy_with(live[0]) if len(live) >= draft.job.most_at_once else None


def _start_by_hand(draft: Draft, run: Run, event: events.StartByHand) -> Refusal | None:
    run.ignores_windows = 1
    run.forced = 1 if event.force else run.forced
    hold = holds.on_start(draft, run, by_hand=True)
    match hold.reason if hold else None:
        case EarlierStep() as earlier:
            return earlier
        case NeedUnmet() as unmet if isinstance(event, events.RetryRequested) and unmet.problem != "at_work":
            return unmet  # the slot would only be skipped again
        case NeedUnmet(problem="at_work") as unmet if not draft.moment.process.daemon and run.trigger != "manual":
            return unmet  # with no daemon, the needed job may never get on
        case Paused():
            return Inapplicable("paused")
    if run.trigger in ("manual", "start", "retry") and run.by is None:
        run.by = event.by
    _accept(draft, run, event.by, "retry" if isinstance(event, events.RetryRequested) else run.trigger)
    return None


def _accept(draft: Draft, run: Run, by: str | None, asked_as: Trigger) -> None:
    """What is asked of a daemon, any daemon may start. A command starts its own."""
    process = draft.moment.process
    run.owner = None if process.daemon else process.owner
    draft.report(domain_events.RunAccepted(run.id, run.attempt + 1, asked_as, by))
