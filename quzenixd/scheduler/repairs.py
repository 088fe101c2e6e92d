"""Changes to the record outside the loop, each in one transaction: for a wrong clock, a restore, or `forget`."""

from collections.abc import Callable, Iterable

from quzenixd.config.settings import InForce
from quzenixd.core.decide import decide
from quzenixd.core.model.alerts import Alert
from quzenixd.core.model.decision import JobSnapshot, Moment, Process
from quzenixd.core.model.domain_events import IncidentNotification
from quzenixd.core.model.events import Dropped, Event
from quzenixd.core.model.job_state import JobState
from quzenixd.errors import Busy, Refused
from quzenixd.scheduler.alerter import Alerter
from quzenixd.scheduler.chains import Chains
from quzenixd.store import actions, pruning, renames, scans
from quzenixd.store.database import Connection, Database
from quzenixd.store.job_store import JobStore
from quzenixd.text import daemon_alerts

_JOBS_AT_ONCE = 1000


class Repairs:
    def __init__(
        self, process: Process, in_force: InForce, database: Database, store: JobStore, chains: Chains, alerter: Alerter
    ) -> None:
        self._process, self._in_force, self._database, self._store = process, in_force, database, store
        self._chains, self._alerter = chains, alerter

    async def forget_job(self, name: str, by: str, dropped: Dropped, now: float) -> None:
        """Removes a job from the record. Raises Refused unless it is wrapped or removed, and at rest."""
        async with self._database.transaction() as tx:
            ((state, runs),) = await JobStore().load(tx, [name])
            if name in self._in_force.config.jobs or (state.active and not state.wrapped):
                raise Refused(f"{name} is still in a config: remove it there and reload first")
            if any(run.live for run in runs):
                raise Busy(f"{name} has a run that has not ended: wait for it, or cancel it")
            self._store.forget()
            await pruning.drop_unsent(tx, name)
            closing = await self._close_incident(tx, state, dropped, now)
            await renames.note_forgotten(tx, name)
            await pruning.forget(tx, name)
            await actions.add(tx, [actions.ActionRow(now, by, "forget", name, None)])
        for alert in closing:
            self._alerter.announce(alert)

    async def decide_for_all(self, tx: Connection, event: Callable[[str], Event], now: float) -> list[str]:
        """Decides the event that `event` makes for each job, and returns the jobs that something happened to."""
        self._store.forget()
        config, moment = self._in_force.config, Moment(now, self._process)
        affected, last = [], ""
        while names := [job.name for job in await scans.jobs_after(tx, last, _JOBS_AT_ONCE)]:
            page, last = JobStore(), names[-1]
            decided = []
            for state, runs in await page.load(tx, names):
                before = JobSnapshot(config.job_or_stand_in(state.name), state, runs)
                decision = decide(before, event(state.name), moment)
                decided.append((before.job, [decision]))
                if decision.domain_events:
                    affected.append(state.name)
            await page.save(tx, [decisions for _, decisions in decided], now)
            await self._chains.post_results(tx, decided)  # the monitor's next poll finds it
        return affected

    def as_configured(self, names: Iterable[str]) -> set[str]:
        """Returns the names that these jobs have in the config. A restored copy may be older than a rename."""
        config = self._in_force.config
        renamed = {job.renamed_from: job.name for job in config.jobs.values() if job.renamed_from} | dict(
            config.former_names
        )
        return {name if name in config.jobs else renamed.get(name, name) for name in names}

    async def add_alert(self, tx: Connection, notice: daemon_alerts.Notice) -> Alert:
        alert = self._alerter.alert(notice)
        await self._alerter.store(alert, tx)
        return alert

    async def _close_incident(self, tx: Connection, state: JobState, dropped: Dropped, now: float) -> list[Alert]:
        """Those who were told of the incident hear of its end, as when a job leaves the config."""
        job = self._in_force.config.job_or_stand_in(state.name)
        decision = decide(JobSnapshot(job, state, [], listed=False), dropped, Moment(now, self._process))
        ends = [each for each in decision.domain_events if isinstance(each, IncidentNotification) and each.is_the_end]
        return await self._alerter.add_for_jobs(tx, [(each, job, decision) for each in ends], now)
