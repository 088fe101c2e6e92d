"""Changes to the record outside the loop, each in one transaction: for a wrong clock, a restore, or `forget`."""

import math
from collections import defaultdict
from collections.abc import Callable

from quzenixd.alerts.delivery import Delivery
from quzenixd.config.settings import InForce
from quzenixd.core.decide import decide
from quzenixd.core.model.decision import JobSnapshot, Moment, Process
from quzenixd.core.model.events import ClockCorrected, DatabaseRestored, Event, HeldAttempt
from quzenixd.core.model.ids import as_uuid
from quzenixd.core.model.reasons import Restored
from quzenixd.core.model.records import Alert
from quzenixd.errors import Busy, Refused
from quzenixd.host.clock import Clock
from quzenixd.scheduler.chains import Chains
from quzenixd.scheduler.notices import Notices
from quzenixd.store import clock as stored_clock
from quzenixd.store import history, lineage, outbox, pruning, scans
from quzenixd.store.chains import start_nothing
from quzenixd.store.database import Connection, Database
from quzenixd.store.job_store import JobStore
from quzenixd.text import daemon_alerts

WRONG_CLOCK_SECONDS = 3 * 3600
_JOBS_AT_ONCE = 1000


class Repairs:
    def __init__(
        self,
        process: Process,
        in_force: InForce,
        database: Database,
        store: JobStore,
        chains: Chains,
        notices: Notices,
        delivery: Delivery,
        clock: Clock,
        draw_id: Callable[[], int],
        held_attempts: Callable[[], list[HeldAttempt]],
    ) -> None:
        self._process, self._in_force, self._database, self._store = process, in_force, database, store
        self._notices, self._delivery, self._clock, self._draw_id = notices, delivery, clock, draw_id
        self._chains, self._held_attempts = chains, held_attempts
        self._high_water = math.inf  # so the first check asks the database

    async def check_clock(self, now: float) -> bool:
        """If the record lies far in the future, the clock was wrong. Returns whether the database was asked."""
        if self._high_water - now <= WRONG_CLOCK_SECONDS:
            self._high_water = max(self._high_water, now)
            return False
        alert = None
        async with self._database.transaction() as tx:
            await tx.serialize(["clock"])
            high_water, now = await stored_clock.high_water(tx), self._clock.now()
            if high_water - now > WRONG_CLOCK_SECONDS:
                await self._decide_for_all(tx, lambda _: ClockCorrected(self._draw_id()), now)
                await stored_clock.rewind(tx, now)
                alert = await self._add_alert(tx, daemon_alerts.clock_set_back(high_water - now))
                high_water = now
        self._high_water = high_water
        if alert:
            self._delivery.announce(alert)
        return True

    async def check_for_restore(self) -> None:
        """Call this before anything else is decided."""
        witness, alert = self._database.witness, None
        if witness is None:
            return
        async with self._database.transaction() as tx:
            if await lineage.join(tx, witness, as_uuid(self._draw_id())):
                alert = await self._add_alert(tx, await self._repair_copy(tx))
        if alert:
            self._delivery.announce(alert)

    async def forget_job(self, name: str) -> None:
        """Raises Refused unless it is wrapped or removed, and at rest."""
        async with self._database.transaction() as tx:
            ((state, runs),) = await JobStore().load(tx, [name])
            if name in self._in_force.config.jobs or (state.active and not state.wrapped):
                raise Refused(f"{name} is still in a config: remove it there and reload first")
            if any(run.live for run in runs):
                raise Busy(f"{name} has a run that has not ended: wait for it, or cancel it")
            self._store.forget()
            await pruning.forget(tx, name)

    async def _repair_copy(self, tx: Connection) -> daemon_alerts.Notice:
        held = await self._held_by_job(tx)
        nameless = held.pop("", [])
        await JobStore().load(tx, list(held))  # the copy may be older than a job
        await start_nothing(tx, Restored())
        affected = await self._decide_for_all(
            tx, lambda job: DatabaseRestored(self._draw_id(), tuple(held.get(job, ()))), self._clock.now()
        )
        running = [job for job, attempts in held.items() if not all(each.ended for each in attempts)]
        running += [f"the run {each.run_id}" for each in nameless if not each.ended]
        return daemon_alerts.database_restored(sorted({*affected, *held} - set(running)), running)

    async def _held_by_job(self, tx: Connection) -> dict[str, list[HeldAttempt]]:
        """The holders' attempts that belong on the record, each with its `seq` kept free for it."""
        by_job = defaultdict(list)
        for held in self._held_attempts():
            known = await history.run_by_seq(tx, held.seq)
            if known is None:
                (next_seq,) = await tx.reserve("runs", 1)
                await tx.reserve("runs", max(held.seq - next_seq, 0))
                by_job[held.job].append(held)
            elif known.id == held.run_id and known.live and not held.ended:  # a success would start old work
                by_job[known.job].append(held)
        return by_job

    async def _decide_for_all(self, tx: Connection, event: Callable[[str], Event], now: float) -> list[str]:
        """`event` makes the event for a job. Returns the jobs that something happened to."""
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
                if decision.happenings:
                    affected.append(state.name)
            await page.save(tx, [decisions for _, decisions in decided], now)
            await self._chains.post_news(tx, decided)  # the monitor's next look finds it
        return affected

    async def _add_alert(self, tx: Connection, notice: daemon_alerts.Notice) -> Alert:
        alert = self._notices.alert(notice)
        await outbox.add(tx, [alert])
        return alert
