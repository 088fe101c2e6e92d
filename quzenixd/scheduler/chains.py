"""The part of a commit that reaches beyond one job: results for children, and the progress of reruns."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from quzenixd.config.settings import InForce
from quzenixd.core.model.decision import ChainProgress, Decision, JobSnapshot, NextRerun
from quzenixd.core.model.domain_events import SeriesBegun, SeriesEnded
from quzenixd.core.model.events import Event, ParentEnded
from quzenixd.core.model.job import Job
from quzenixd.core.model.job_state import JobState
from quzenixd.core.policy.chains import results_for_children
from quzenixd.store import chains, history, made_up
from quzenixd.store.database import Connection

Decided = tuple[Job, Sequence[Decision]]


class Chains:
    def __init__(self, in_force: InForce, draw_id: Callable[[], int]) -> None:
        self._in_force, self._draw_id = in_force, draw_id
        self.jobs_with_results: set[str] = set()  # a hint, which the monitor renews from the database
        self.configs_differ = False  # so another node may know of more children

    async def take_results(self, tx: Connection, states: Sequence[JobState]) -> dict[str, list[Event]]:
        """Takes the results of these jobs' parents, as events. The jobs' rows must be locked."""
        cursors = {state.name: state.cursor for state in states if state.name in self.jobs_with_results}
        events: dict[str, list[Event]] = defaultdict(list)
        for result in await chains.take(tx, list(cursors)) if cursors else ():
            key = None
            if result.reason is None and result.first <= cursors[result.job]:  # the slot may have been here before
                latest = await chains.latest_try(tx, result.job, result.first)
                if latest and not (result.rerun or result.chosen or latest.forced or latest.rerun):
                    continue  # it has had this slot from its own schedule, or from its former parent
                key = chains.key_after(latest)
            events[result.job].append(ParentEnded(self._draw_id(), result, key))
        return events

    async def with_former_chain(self, tx: Connection, before: JobSnapshot) -> JobSnapshot:
        """Adds the chain that the job has left, and the slots that it is at work on, which will no longer reach it.

        A parent that has been removed still hands its result on.
        """
        job, state = before.job, before.state
        config, former = self._in_force.config, state.slots.parent
        if not (state.active and former and former != job.after and former in config.jobs):
            return before
        left = sorted({former, *config.above(former)} - {job.name, *config.above(job.name)})
        runs = await chains.live_runs(tx, left) if left else []
        slots = sorted({run.scheduled_at for run in runs if run.behaviour.counts and not run.extra})
        scheduled_here = await history.jobs(tx, [name for name in left if not config.jobs[name].watched])
        return replace(before, slots_left_behind=slots, former_chain=list(scheduled_here.values()))

    async def progress(self, tx: Connection, state: JobState) -> tuple[ChainProgress | None, NextRerun | None]:
        progress = await chains.progress(tx, state.root_run) if state.root_run else None
        if state.rerunning and not (progress and progress.going_on):
            coming = await chains.next_rerun(tx, state.name, state.rerunning)
            if coming and state.lost and not (coming.key or coming.succeeded):
                coming = replace(coming, record=await made_up.newest_record(tx, state.name, coming.slot))
            return progress, coming
        return progress, None

    async def post_results(self, tx: Connection, decided: Sequence[Decided]) -> list[str]:
        """Stores the parents' results, and returns the children that they are for."""
        jobs, children = self._in_force.config.jobs, self._in_force.config.children
        results = [
            each
            for job, decisions in decided
            if job.name in children or job.name not in jobs or self.configs_differ
            for decision in decisions
            for each in results_for_children(job, decision)
        ]
        if not results:
            return []

        parents = sorted({each.parent for each in results})
        following = {parent: dict.fromkeys(children.get(parent, ())) for parent in parents}
        removed = [parent for parent in parents if parent not in jobs]  # their runs end as they began
        stored = await chains.stored_children(tx, parents) if self.configs_differ or removed else []
        for parent, child in stored + (await chains.former_children(tx, removed) if removed else []):
            following[parent][child] = None
        addressed = [replace(each, job=child) for each in results for child in following[each.parent]]
        await chains.post(tx, addressed)
        return list(dict.fromkeys(each.job for each in addressed))

    async def keep_series(self, tx: Connection, job: str, decisions: Sequence[Decision]) -> None:
        for decision in decisions:
            for domain_event in decision.domain_events:
                if isinstance(domain_event, SeriesBegun):
                    await chains.keep_rerun_slots(tx, job, domain_event.slots)
                elif isinstance(domain_event, SeriesEnded):
                    await chains.keep_rerun_slots(tx, job, ())

    def heads_to_wake(self, job: Job, events: Sequence[Event], last: Decision) -> list[str]:
        """Returns the jobs that may be waiting for a chain in which this job has just done its part."""
        run_ended = any(run.root_run and not run.open for run in last.runs)  # an open record comes back each time
        passed_over = any(isinstance(event, ParentEnded) and event.result.root_run for event in events)
        if not (run_ended or passed_over):
            return []
        config = self._in_force.config
        # A job that has left its chain meanwhile has the parent only in its row.
        parents = filter(None, (last.state.slots.parent, last.state.former_parent))
        former = [name for parent in parents for name in (parent, *config.above(parent)) if parent in config.jobs]
        return list(dict.fromkeys([job.name, *config.above(job.name), *former]))
