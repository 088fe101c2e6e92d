"""Whose turn it is: at a job's own lock, and at one that it shares with other jobs."""

from quzenixd.core.model.decision import LockQueue, PassLock
from quzenixd.core.model.events import NodesDown
from quzenixd.core.model.job import SIDE_BY_SIDE, Command, Job
from quzenixd.core.model.reasons import JobBusy
from quzenixd.core.model.runs import Run
from quzenixd.core.rules.draft import Draft


def holds_own_lock(draft: Draft, run: Run) -> bool:
    """The lock belongs to the job's oldest live run, but a rerun or a run for another node lets the others go first."""
    if len(draft.runs) == 1:
        return True
    rivals = draft.live()
    if draft.job.overlap == "allow":
        # More can be waiting, if they piled up behind a rerun.
        if sum(other.state == "running" for other in rivals) >= SIDE_BY_SIDE:
            return False
        rivals = [other for other in rivals if other is run or _are_of_one_slot(run, other)]
    rivals.sort(key=lambda other: (other.rerun, _awaits_another_node(draft, other), _is_no_cleanup(other)))
    return rivals[0] is run and not any(other.state == "running" for other in rivals)


def _is_no_cleanup(run: Run) -> bool:
    """One that a node has left goes first, or it would act on what a later attempt has done."""
    return run.trigger != "cleanup"


def _are_of_one_slot(run: Run, other: Run) -> bool:
    stand_for_it = (each.behaviour.starts_children or each.trigger == "cleanup" for each in (run, other))
    return run.scheduled_at == other.scheduled_at and all(stand_for_it)


def _awaits_another_node(draft: Draft, run: Run) -> bool:
    """Returns whether the run is due and pinned to another node, which may be gone for good."""
    process, is_due = draft.moment.process, (run.due_at or 0) <= draft.now
    return is_due and bool(process.machine) and pinned_node(draft.job, run) not in (None, process.node)


def pinned_node(job: Job, run: Run) -> str | None:
    """A command runs on the node of its parent's command, whose files it may need, unless it names its own nodes."""
    if (
        run.trigger == "schedule"
        or (run.step and not run.is_asking)
        or (isinstance(job.action, Command) and not job.nodes)
    ):
        return run.pinned_to
    return None


def busy_with(run: Run) -> JobBusy:
    if run.state == "running":
        return JobBusy(run.id, run.scheduled_at, "running")
    return JobBusy(run.id, run.scheduled_at, "retrying" if run.attempt else "waiting")


def queue_for_shared_lock(draft: Draft, run: Run) -> bool:
    """Draws a ticket if the run has none. Returns whether it may go ahead."""
    name, queue = draft.job.lock, draft.decision.lock_queue
    if run.lock != name:
        leave_shared_lock(draft, run)
    if name is None:
        return True
    assert queue
    if run.lock is None:
        run.lock = name
        run.ticket = queue.last + 1
        run.node = draft.moment.process.node
        queue = draft.decision.lock_queue = LockQueue(queue.first or run.ticket, run.ticket, queue.taken)
    return run.ticket == queue.first and not queue.taken


def leave_shared_lock(draft: Draft, run: Run) -> None:
    if run.lock:
        draft.afterwards(PassLock(run.lock))
        run.lock = run.ticket = None


def on_nodes_down(draft: Draft, event: NodesDown) -> None:
    """A run that only a node which is gone can go on with must not hold up the other jobs of its lock."""
    job, live_nodes = draft.job, event.live_nodes
    for run in draft.live():
        if run.node in live_nodes:
            continue
        if run.state == "running" and not draft.before.unattended:
            continue  # a node that lists the job takes the run over
        pinned = pinned_node(job, run)
        able_nodes = [pinned] if pinned else job.nodes or live_nodes
        if run.state == "waiting" and job.enabled and not live_nodes.isdisjoint(able_nodes):
            continue
        leave_shared_lock(draft, run)
