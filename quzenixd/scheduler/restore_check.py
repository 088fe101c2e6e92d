"""Notices that the database is an older copy, and repairs the record so that it starts no old work."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from quzenixd.core.model.events import AttemptsCutOff, DatabaseRestored, HeldAttempt
from quzenixd.core.model.ids import as_uuid
from quzenixd.core.model.job_state import LeftCleanup
from quzenixd.core.model.reasons import Restored
from quzenixd.errors import Unavailable
from quzenixd.execution.runner import Runner
from quzenixd.host.clock import Clock
from quzenixd.scheduler.alerter import Alerter
from quzenixd.scheduler.repairs import Repairs
from quzenixd.store import history, lineage, renames
from quzenixd.store.chains import start_nothing
from quzenixd.store.database import Connection, Database
from quzenixd.store.job_store import JobStore
from quzenixd.text import daemon_alerts


class AttemptsHere(NamedTuple):
    held: Callable[[], list[HeldAttempt]]  # by the holders of other processes
    runner: Runner

    def unattended(self) -> list[HeldAttempt]:
        adopted = {running.run.id for running in self.runner.attempts.values()}
        try:
            return [held for held in self.held() if held.run_id not in adopted]
        except OSError as error:
            raise Unavailable(f"cannot use the state folder: {error.strerror}") from None

    def attended(self, now: float) -> list[HeldAttempt]:
        attended = []
        for running in self.runner.on_record():
            run, ended = running.run, running.task is None
            if run.state == "running":
                owner, started_at = run.owner or "", run.started_at or now
                attended.append(HeldAttempt(running.job.name, run.id, run.seq, run.attempt, owner, started_at, ended))
        return attended

    def cleanups_owed(self, now: float) -> dict[str, list[LeftCleanup]]:
        """Returns by job the clean-ups that no run would see to once the attended attempts are closed."""
        owed = defaultdict(list)
        for running in self.runner.on_record():
            run = running.run
            if running.job.cleanup and run.state == "running" and (run.step is None or run.is_cleaning_up):
                owed[running.job.name].append(LeftCleanup.of(run, run.node or "", now))
        return owed


class RestoreCheck:
    def __init__(
        self,
        database: Database,
        line: lineage.NodeLine,
        repairs: Repairs,
        alerter: Alerter,
        clock: Clock,
        draw_id: Callable[[], int],
        attempts: AttemptsHere,
    ) -> None:
        self._database, self._line, self._repairs, self._alerter = database, line, repairs, alerter
        self._clock, self._draw_id, self._attempts = clock, draw_id, attempts

    async def run(self) -> None:
        """Repairs the database if it is a restored copy. Call this before anything else is decided."""
        if not (self._database.witness or self._line.has_witness):
            return
        alert = None
        async with self._database.transaction() as tx:
            finding = await self._join(tx)
            witness = self._database.witness or self._line.witness
            assert witness
            if self._line.is_daemon and await lineage.was_left_behind(tx, witness, self._line.owner, self._clock.now()):
                finding = "restored"
            # A new node that has only idled on its own state must not doubt the database that it then joins.
            is_in_use = witness.is_superseded() or await lineage.has_jobs(tx)
            if finding == "restored":
                alert = await self._repairs.add_alert(tx, await self._repair_copy(tx))
            elif finding == "repaired by another node" and (unnamed := await self._record_attempts_here(tx)):
                notice = daemon_alerts.runs_cut_off(sorted(self._repairs.as_configured(unnamed)))
                alert = await self._repairs.add_alert(tx, notice)
        if self._line.is_daemon and is_in_use:
            witness.make_current()
        self._line.is_broken = False
        if finding != "whole":
            runner = self._attempts.runner
            for running in runner.on_record():  # the repair has closed them all, and the next slot may start
                runner.give_up(running, "takeover")
        if alert:
            self._alerter.announce(alert)

    async def _join(self, tx: Connection) -> lineage.LineageResult:
        if self._database.witness:
            return await lineage.join(tx, self._database.witness, as_uuid(self._draw_id()))
        if reference := await tx.clock():  # a node that is starting still has its machine's time
            self._clock.follow(reference)
        return await self._line.join(tx, lambda: as_uuid(self._draw_id()), self._clock.now())

    async def _repair_copy(self, tx: Connection) -> daemon_alerts.Notice:
        held = await self._held_by_job(tx)
        nameless = held.pop("", [])
        await JobStore().load(tx, list(held))  # the copy may be older than a job
        await start_nothing(tx, Restored())
        affected = await self._repairs.decide_for_all(
            tx, lambda job: DatabaseRestored(self._draw_id(), tuple(held.get(job, ()))), self._clock.now()
        )
        affected += await self._record_attempts_here(tx)
        await lineage.note_restore(tx)
        at_work = [job for job, attempts in held.items() if not all(each.ended for each in attempts)]
        running = sorted(self._repairs.as_configured(at_work))
        running += [f"the run {each.run_id}" for each in nameless if not each.ended]
        others = self._repairs.as_configured([*affected, *held]) - set(running)
        return daemon_alerts.database_restored(sorted(others), running)

    async def _held_by_job(self, tx: Connection) -> dict[str, list[HeldAttempt]]:
        """Returns the holders' attempts that belong on the record, each with its `seq` kept free for it."""
        by_job = defaultdict(list)
        present = (await renames.names(tx)).present  # a holder has the name from when its command started
        for held in self._attempts.unattended():
            known = await history.run_by_seq(tx, held.seq)
            if known is None:
                (next_seq,) = await tx.reserve("runs", 1)
                await tx.reserve("runs", max(held.seq - next_seq, 0))
                by_job[present.get(held.job, held.job)].append(held)
            elif known.id == held.run_id and known.live and not held.ended:  # a success would start old work
                by_job[known.job].append(held)
        return by_job

    async def _record_attempts_here(self, tx: Connection) -> list[str]:
        """Records as cancelled what this machine is running that the record still lacks, and returns those jobs.

        Each clean-up that is owed here gets a run.
        """
        now, present = self._clock.now(), (await renames.names(tx)).present
        by_run = {each.run_id: each for each in (*self._attempts.unattended(), *self._attempts.attended(now))}
        unknown = defaultdict(list)
        for each in by_run.values():
            if each.job and not await history.run_by_id(tx, each.job, each.run_id):
                unknown[present.get(each.job, each.job)].append(each)
        owed = {present.get(job, job): left for job, left in self._attempts.cleanups_owed(now).items()}

        def cut_off(job: str) -> AttemptsCutOff:
            return AttemptsCutOff(self._draw_id(), tuple(unknown.get(job, ())), tuple(owed.get(job, ())))

        if unknown or owed:
            await JobStore().load(tx, list(unknown))
            await self._repairs.decide_for_all(tx, cut_off, now)
        return list(unknown)
