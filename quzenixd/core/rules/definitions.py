"""What a start or a reload does to a job's stored state."""

from quzenixd.core.calendar.schedule import Span
from quzenixd.core.model.domain_events import OneOffPassed
from quzenixd.core.model.events import Configured, Dropped
from quzenixd.core.model.reasons import KindChanged, ParentChanged, Removed
from quzenixd.core.rules import holds, incidents, ledger, moves, reruns, runs, slots, watched
from quzenixd.core.rules.draft import Draft


def is_scheduled_here(draft: Draft) -> bool:
    return draft.moment.process.daemon and draft.before.listed and draft.job.enabled


def on_configured(draft: Draft, _: Configured) -> None:
    if is_scheduled_here(draft):
        sync(draft)


def sync(draft: Draft) -> None:
    """Stores this config's schedule. A new or changed one counts from now."""
    state, job = draft.state, draft.job
    _drop_digests_of_earlier_release(draft)
    if state.awaited is not None and not job.watched:
        watched.give_up(draft)
        ledger.nothing_is_due(draft)
    slots.miss_in_new_windows(draft)
    schedule = (job.slots.text, job.timezone.key)
    if job.fault and not job.slots.text:  # it is out of reach, so the stored slots go on, and each fails aloud
        schedule = (state.schedule, state.timezone)
    if not state.active or (state.schedule, state.timezone) != schedule:
        if state.active:
            _close_schedule(draft, run_if_on_time=not job.watched)
        known = state.slots.one_offs if state.active or state.records else []
        former, former_cursor = state.slots, state.cursor
        state.schedule, state.timezone = schedule
        if former.parent and former.parent != state.slots.parent:
            _leave_parent(draft, former.parent)
        has_moves_told = state.active and not job.watched
        for instant in state.slots.added_one_offs(former) if has_moves_told else state.slots.one_offs:
            if instant <= draft.now and instant not in known:
                draft.report(OneOffPassed(instant))
        state.cursor = max(state.cursor, draft.now)
        moves.settle(draft, former, former_cursor)
    ledger.begin_age(draft)
    state.active = 1
    state.wrapped = 0
    state.digest, state.work_digest = job.digest, job.work_digest
    state.grace_seconds = job.grace_seconds
    state.notify = ",".join(job.notify)
    state.quiet_during = ",".join(job.quiet_during) or None
    state.skip_during = ",".join(job.skip_during) or None
    state.windows = job.stored_windows
    for run in draft.live():
        now_runs_elsewhere = job.watched and run.state == "waiting"
        now_runs_here = not job.watched and run.behaviour.runs_elsewhere
        if now_runs_elsewhere or now_runs_here:
            runs.end(draft, run, "cancelled", KindChanged(job.watched))
    if job.watched:
        reruns.end_series(draft, "cancelled")
    if state.slots.at_boot:
        _note_boot(draft)
    else:
        state.boots = None


def on_dropped(draft: Draft, _: Dropped) -> None:
    """Stops scheduling the job. An attempt in flight finishes, and the history stays."""
    if is_scheduled_here(draft):
        return  # a later reload has brought it back
    state = draft.state
    _drop_digests_of_earlier_release(draft)
    if state.active:
        _close_schedule(draft, run_if_on_time=False)
    state.boots = None
    if not (state.series and draft.before.listed):  # a disabled job still hears how its rerun's steps end
        state.root_run = None
    reruns.end_series(draft, "cancelled")
    for run in draft.live():
        run.warned = 0  # the incident closes here, so if the job comes back it is judged anew
        if run.state == "waiting" or run.behaviour.runs_elsewhere:
            runs.end(draft, run, "cancelled", Removed())
    state.active = 0
    ledger.close(draft)
    incidents.close_as_removed(draft)


def _drop_digests_of_earlier_release(draft: Draft) -> None:
    """They cover secrets. The migration had to leave them, since they show a paused job under a new name."""
    state, job = draft.state, draft.job
    if state.active and not state.wrapped and state.notify is None:  # this release has never stored the job
        if state.last_success_digest == state.digest:
            state.last_success_digest = job.digest if state.digest == job.exact_digest else None
        state.digest = 0


def _leave_parent(draft: Draft, parent: str) -> None:
    """Skips the slots that wait, since the jobs that are now above this one have not vouched for them."""
    draft.state.former_parent = parent
    for run in draft.live():
        if run.trigger == "after" and not run.attempt:
            slots.give_up_waiting(draft, run, "skipped", ParentChanged())
    # After a downtime, the chain's head may not have taken its newest slot yet.
    heads = [each for each in draft.before.former_chain if each.active and not each.paused(draft.now)]
    due = {span.last for each in heads if (span := each.slots.between(each.cursor, draft.now))}
    for slot in sorted({*draft.before.slots_left_behind, *due}):
        slots.pass_over(draft, Span.of(slot), "skipped", ParentChanged(), "after").open = 0


def _close_schedule(draft: Draft, *, run_if_on_time: bool) -> None:
    watched.give_up(draft)
    slots.settle_holds(draft)
    if run_if_on_time:
        slots.claim(draft, catch_up_seconds=0)
    elif span := slots.take(draft, draft.now):
        slots.miss(draft, span)
    ledger.nothing_is_due(draft)
    draft.state.backlog_until = None


def _note_boot(draft: Draft) -> None:
    """Gives a new boot its run. A job that is new on this machine only learns the boot, and runs at the next."""
    state, process = draft.state, draft.moment.process
    if process.machine and draft.job.nodes and process.node not in draft.job.nodes:
        return
    boots = state.boots or {}
    last_boot = boots.get(process.machine, process.boot_id)
    state.boots = boots | {process.machine: process.boot_id}
    if last_boot == process.boot_id:
        return
    # The boot's run stands in for the other slots of a list that fell into the downtime.
    slots.settle_holds(draft)
    if earlier := slots.take(draft, draft.now):
        slots.miss(draft, earlier)
    slot = slots.take_now(draft)
    if excuse := holds.excuse(draft, windows=True):
        slots.pass_over(draft, Span.of(slot), "skipped", excuse)
    else:
        run = draft.add_run("schedule", slot)
        run.node = run.pinned_to = process.node
