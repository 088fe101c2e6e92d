"""Builds the scheduler's parts, starts them, and stops them in order."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from quzenixd.alerts.delivery import Delivery
from quzenixd.alerts.heartbeat import Heartbeat
from quzenixd.alerts.latest_output import LatestOutput
from quzenixd.alerts.pings import Pinger
from quzenixd.alerts.recent_changes import RecentChanges
from quzenixd.alerts.sending import Sending
from quzenixd.config.settings import Config, InForce
from quzenixd.core.model.decision import Process
from quzenixd.core.model.ids import as_uuid
from quzenixd.errors import Unavailable
from quzenixd.execution.attempt_reporter import AttemptReporter
from quzenixd.execution.runner import Runner
from quzenixd.host.kept_output import Piece
from quzenixd.host.tasks import Tasks, Wakeup, until
from quzenixd.scheduler.agenda import Agenda
from quzenixd.scheduler.alert_expiry import AlertExpiry
from quzenixd.scheduler.alerter import Alerter
from quzenixd.scheduler.bursts import Bursts
from quzenixd.scheduler.capacity import Capacity
from quzenixd.scheduler.chains import Chains
from quzenixd.scheduler.channel_names import ChannelNames
from quzenixd.scheduler.clock_check import ClockCheck
from quzenixd.scheduler.commit_writer import CommitWriter
from quzenixd.scheduler.committer import Committer
from quzenixd.scheduler.config_sync import ConfigSync
from quzenixd.scheduler.counters import Counters
from quzenixd.scheduler.disk_alarm import DiskAlarm
from quzenixd.scheduler.downtime import Downtimes
from quzenixd.scheduler.effects import Effects, Housekeeping, Journal
from quzenixd.scheduler.endpoint_watch import EndpointWatch
from quzenixd.scheduler.environment import Machine, Role
from quzenixd.scheduler.fingerprints import FingerprintKeeper
from quzenixd.scheduler.health import Health
from quzenixd.scheduler.holiday_watch import HolidayWatch
from quzenixd.scheduler.inbox import Inbox
from quzenixd.scheduler.late_output import LateOutput
from quzenixd.scheduler.lease import Lease
from quzenixd.scheduler.loop import Loop
from quzenixd.scheduler.moments import Moments
from quzenixd.scheduler.monitoring.backlog import BacklogWatch
from quzenixd.scheduler.monitoring.duty import Duty
from quzenixd.scheduler.monitoring.lease_guard import LeaseGuard
from quzenixd.scheduler.monitoring.line_guard import LineGuard
from quzenixd.scheduler.monitoring.monitor import Monitor
from quzenixd.scheduler.monitoring.orphans import OrphanFinder
from quzenixd.scheduler.monitoring.uptime import UptimeRecorder
from quzenixd.scheduler.monitoring.waking import JobWaker
from quzenixd.scheduler.monitoring.wrapped import WrappedFollower
from quzenixd.scheduler.outage_alarm import OutageAlarm
from quzenixd.scheduler.output_sweeper import OutputSweeper
from quzenixd.scheduler.past_days import PeriodKeeper
from quzenixd.scheduler.peer_watch import PeerWatch
from quzenixd.scheduler.pruner import Pruner
from quzenixd.scheduler.readdressing import Readdresser
from quzenixd.scheduler.recovery import Recovery
from quzenixd.scheduler.removals import Removals
from quzenixd.scheduler.rename_effects import RenameReporter, WorkInHand
from quzenixd.scheduler.renames import Renames
from quzenixd.scheduler.repairs import Repairs
from quzenixd.scheduler.report_sender import ReportSender
from quzenixd.scheduler.restore_check import AttemptsHere, RestoreCheck
from quzenixd.scheduler.snapshots import SnapshotReader
from quzenixd.scheduler.takeover import AttemptFinder, Takeovers
from quzenixd.scheduler.work_queue import WorkQueue
from quzenixd.store.database import Database
from quzenixd.store.job_store import JobStore
from quzenixd.store.lineage import NodeLine
from quzenixd.text import daemon_alerts

WIND_DOWN_SECONDS = 60  # the most that a stop takes beyond the grace
_KILL_GRACE_SECONDS = 20


class Engine:
    def __init__(self, config: Config, database: Database, machine: Machine, role: Role) -> None:
        """Each part is given the ones before it that it needs."""
        self.database, self.role, self._machine = database, role, machine
        clock, log, draw_id = self.clock, self.log, self.draw_id = machine.clock, machine.log, machine.draw_id
        in_force = self._in_force = InForce(config)
        tasks = self.tasks = Tasks()
        machine_name = config.node if database.shared else ""
        process = self.process = Process(as_uuid(draw_id()), config.node, machine_name, machine.boot_id, role.daemon)

        self.outputs = machine.outputs
        if role.daemon:
            machine.actions.hand_over_as(process.owner)

        # Telling others.
        latest_output = LatestOutput(database, machine.outputs, self._recent_output)
        self.sending = Sending(
            log, machine.oauth_tokens, latest_output, RecentChanges(database, self._wait_for_fingerprints)
        )
        delivery = self.delivery = Delivery(self.sending, database, tasks, clock, log, process.owner)
        channel_names = self._channel_names = ChannelNames(in_force, machine.keyed_digest)
        alerter = self.alerter = Alerter(role, in_force, database, delivery, clock, draw_id, channel_names)
        markers = [machine.disk_marker, machine.disk_marker.beside("outage"), machine.disk_marker.beside("removed")]
        self._alarms = [OutageAlarm(marker, in_force, alerter, delivery, database, tasks) for marker in markers]
        full_disk, self._database_alarm, self._removal_alarm = self._alarms
        disk_alarm = DiskAlarm(full_disk, reaches_out=role.reaches_out)
        self._sweeper = OutputSweeper(machine.output_room, in_force, database, disk_alarm, clock)
        health = self.health = Health(
            clock, log, self._sweeper.note_database_failure, self.report_outage, self._end_outage
        )
        endpoints = self._endpoints = EndpointWatch(role, in_force, database, alerter, clock, machine.keyed_digest)
        self._expiry = AlertExpiry(in_force, database, alerter, clock)
        self.peers = PeerWatch(in_force, database, alerter.incidents, tasks, clock, machine.keyed_digest)
        self._pinger = Pinger(self._send_ping, tasks, clock, log, machine.shares.pings, endpoints.note)
        self.heartbeat = Heartbeat(self._send_ping, health.problem, clock, log, endpoints.note)

        # What waits, and what runs.
        wakeup = Wakeup()
        lease = self._lease = Lease(process, machine.pid, in_force, machine.presence, clock, shared=database.shared)
        capacity = self.capacity = Capacity(in_force, machine.shares.attempts)
        inbox = self.inbox = Inbox(in_force, wakeup, health.problem)
        agenda = Agenda(in_force, lease, capacity, wakeup)
        late_output = self._late_output = LateOutput(machine.outputs, database, tasks)
        bursts = Bursts(capacity, clock, shared=database.shared)
        self._fingerprints = FingerprintKeeper(
            machine.fingerprinter, process, in_force, database, tasks, clock, bursts.wait_for_quiet
        )
        reporter = AttemptReporter(log, draw_id, inbox.submit, self._fingerprints.note)
        runner = self.runner = Runner(
            machine.actions,
            tasks,
            clock,
            reporter,
            may_start=lease.is_held,
            release_permit=capacity.release,
            keep_output=late_output.keep_so_far,
        )

        # The way to the record, and back.
        store = JobStore()
        downtimes = Downtimes(database, health, clock, process)
        chains = Chains(in_force, draw_id)
        repairs = self.repairs = Repairs(process, in_force, database, store, chains, alerter)
        self._clock_check = ClockCheck(database, repairs, alerter, clock, draw_id)
        line = self._line = NodeLine(process.owner, database.witness_by_id, is_daemon=role.daemon)
        attempts_here = AttemptsHere(machine.held_attempts, runner)
        self._restore_check = RestoreCheck(database, line, repairs, alerter, clock, draw_id, attempts_here)
        renames = self.renames = Renames(process, in_force, database, store, machine.presence, clock, wakeup)
        self._work_in_hand = WorkInHand(runner, bursts, inbox, capacity, chains)
        self._rename_reporter = RenameReporter(log, alerter.incidents, tasks, is_daemon=role.daemon)
        removals = Removals(process, in_force, database, inbox, draw_id)
        readdresser = Readdresser(in_force, database, delivery, clock, log, channel_names)
        config_sync = self.config_sync = ConfigSync(in_force, database, inbox, agenda, renames, removals, readdresser)
        snapshots = SnapshotReader(in_force, store, chains, config_sync, draw_id)
        moments = Moments(process, clock, health, lease, downtimes)
        writer = CommitWriter(snapshots, moments, store, capacity, chains, alerter, line)
        committer = Committer(database, store, capacity, bursts, moments, writer)
        self.counters = Counters()
        self._pruner = Pruner(database, clock, bursts.wait_for_quiet, self._sweeper)
        housekeeping, journal = Housekeeping(self._pruner, self._sweeper, late_output), Journal(self.counters, log)
        effects = Effects(role, in_force, runner, self._pinger, delivery, housekeeping, journal)
        queue = WorkQueue(in_force, inbox, agenda, capacity, lease, clock, wakeup)
        self._loop = Loop(role, clock, health, queue, committer, effects, self._prepare_turn)

        # The other processes.
        finder = AttemptFinder(in_force, machine.actions, reporter.listener, clock)
        self._takeovers = Takeovers(process.owner, finder, runner, inbox, capacity, tasks, draw_id)
        recovery = self._recovery = Recovery(role, process, in_force, machine.actions, runner, self._takeovers, log)
        self._lease_guard = LeaseGuard(lease, recovery)
        duties: list[Duty] = [LineGuard(line, wakeup)] if line.has_witness else []
        if database.shared:
            duties.append(self._lease_guard)
        if role.daemon:
            duties += [UptimeRecorder(downtimes), WrappedFollower(in_force, inbox)]
        duties += [
            OrphanFinder(role, recovery),
            JobWaker(role, in_force, agenda, inbox, chains, shared=database.shared),
            BacklogWatch(role, in_force, delivery, health, channel_names),
        ]
        if database.shared:
            from quzenixd.scheduler.monitoring.needed_jobs import NeededJobFollower
            from quzenixd.scheduler.monitoring.nodes import NodeFollower

            duties.append(NodeFollower(in_force, config_sync, chains, inbox, alerter, draw_id))
            duties.append(NeededJobFollower(queue.dependents, agenda))
        self._monitor = Monitor(role, database, clock, health, lease, recovery, duties)
        self._reporter = ReportSender(in_force, database, alerter, clock)
        self._period_keeper = PeriodKeeper(database, clock, bursts.wait_for_quiet)
        self._holiday_watch = HolidayWatch(in_force, alerter.incidents, clock)
        self._joined = False
        self._configure_channels()

    @property
    def config(self) -> Config:
        return self._in_force.config

    def follow_upgrade(self, earlier: Config | None) -> None:
        """2.0.0 recorded too little to show what was renamed along with the upgrade, so its config has to."""
        if earlier:
            self._channel_names.before_upgrade = earlier.channels
            self.renames.follow_upgrade(earlier.jobs)

    async def start(self) -> None:
        """Waits for the database. Dead owners' runs are found before any slot is claimed."""
        await self.make_room()
        self.tasks.spawn(self._sweeper.watch_disk())
        await self._monitor.join(self._prepare_joining)
        self._joined = True
        self.alerter.incidents.joined.set()
        loops = [self._loop.run, self._monitor.run, self._lease_guard.run, self._pruner.run]
        self._end_outage()
        if self.role.daemon:
            self._removal_alarm.end(daemon_alerts.installed_again())
            self._expect_requests()
            self.config_sync.reconfigured()
            loops += [self.config_sync.run, self.heartbeat.run, self._endpoints.run, self._sweeper.run]
            loops += [self._reporter.run, self._reporter.prune_totals, self._holiday_watch.run, self._expiry.run]
            loops += [
                self.alerter.lost_slots.run,
                self.sending.keep_tokens_alive,
                self.peers.run,
                self._period_keeper.run,
            ]
        for loop in loops:
            self.tasks.spawn(loop())
        if not self.role.daemon:  # or its request would find the job busy with a dead owner's run
            await until(lambda: not self._takeovers.busy, 3)

    async def make_room(self) -> None:
        """Removes kept output to give back what the disk lacks."""
        await self._sweeper.make_room()

    def report_outage(self, error: str) -> None:
        if notice := self.role.outage_notice(error):
            self._database_alarm.begin(notice)

    def reconfigure(self, config: Config) -> None:
        """Puts the config in force at once. The stored schedules follow as soon as the database allows."""
        self.renames.put_in_force(config)
        self._expect_requests()
        self._configure_channels()
        self.config_sync.reconfigured()
        self._sweeper.reconfigured()
        self._fingerprints.reconfigured()
        self.delivery.retry_now()
        self._monitor.wakeup.wake()
        self._reporter.wakeup.wake()
        self._period_keeper.wakeup.wake()
        self._endpoints.wakeup.wake()
        self.peers.wakeup.wake()

    async def stop(
        self, grace: float, impatient: Callable[[], bool] = lambda: False, leaving: Callable[[], bool] = lambda: False
    ) -> None:
        """Stops the engine.

        `impatient` ends the grace early. While `leaving`, commands that a successor can adopt are left running. The
        database stays open until `close`.
        """
        self.health.begin_stopping()
        if self.role.daemon and self.config.jobs and self._machine.is_being_removed():
            self._removal_alarm.begin(daemon_alerts.being_removed(len(self.config.jobs)))
        await self._end_attempts(grace, impatient, leaving)
        if self._joined and not self.health.database_is_away:
            self._end_outage()
            await self._fingerprints.wait_for()
            await until(lambda: not any(alarm.ends_unstored for alarm in self._alarms), 2)
        if self.role.sends_backlog:
            self.delivery.wake_all()
        if self.role.daemon:
            last_words = (self.delivery.finish(5, hurried=True), self._pinger.finish(3))
        else:  # it has nobody to leave them to, so it can take longer
            await self._pruner.finish(3)
            if self.role.sends_backlog and self._joined and not self.health.database_is_away:
                await self._expiry.close_pages()
            if self._sweeper.due:
                await self._sweeper.sweep()
            last_words = (self.delivery.finish(45, hurried=False), self._pinger.finish(45))
        await asyncio.gather(*last_words)
        if self._joined and not self.health.database_is_away and await self._endpoints.poll():
            await until(lambda: not self.delivery.busy, 5)
        work_is_left = bool(self.runner.on_record()) or self._takeovers.busy
        keep_lease = self.database.shared and self.role.daemon and work_is_left
        await self._machine.actions.part()
        await self.tasks.cancel_all()
        if self._joined and not self.tasks.crash.done():
            await self._sign_off(keep_lease)

    async def end_commands_left(self) -> None:
        """Ends the commands after a real stop that came too late for `stop`. The next daemon records them."""
        self._machine.actions.order_end(None, "stop", _KILL_GRACE_SECONDS)
        await until(lambda: not self._recovery.others_hold_commands(), _KILL_GRACE_SECONDS + 2)

    async def close(self) -> None:
        await self.tasks.cancel_all()
        await self._machine.close()
        await self.database.close()

    def _expect_requests(self) -> None:
        if any(job.host is not None for job in self.config.jobs.values()):
            self._machine.actions.expect_request()

    def _end_outage(self) -> None:
        if self.role.sends_backlog:
            self._database_alarm.marker.prepare()
            self._database_alarm.end(daemon_alerts.database_back())

    async def _prepare_joining(self) -> None:
        await self._restore_check.run()
        await self._settle_names()

    async def _prepare_turn(self) -> None:
        if self._line.is_broken:
            await self._restore_check.run()
            self.health.worked("loop")
            self.config_sync.reconfigured()  # the copy may be older than the config
            self._monitor.wakeup.wake()
        finding = await self._clock_check.run(self.clock.now())
        if finding != "not asked":
            self.health.worked("loop")
        if finding == "gone back":
            self.config_sync.review()
        await self._settle_names()

    async def _settle_names(self) -> None:
        while self.renames.pending:
            settled = await self.renames.settle()
            self.health.worked("loop")
            self._work_in_hand.rename(settled.renamed)
            self._rename_reporter.report(settled)
            self._configure_channels()
            if settled.config_is_new and self.role.daemon:
                self.config_sync.reconfigured()
            else:
                self.config_sync.renamed(settled.renamed)

    def _recent_output(self, run_id: str, number: int) -> Piece | None:
        return self.runner.recent_output(run_id, number, None)

    async def _wait_for_fingerprints(self, job: str) -> None:
        await self._fingerprints.wait_for(job)

    async def _send_ping(self, url: str) -> str | None:
        return await self._machine.send_ping(url, self.config.proxy)

    def _configure_channels(self) -> None:
        config = self.config
        if self.role.reaches_out:
            self.sending.configure(config.routes, config.masker)
        self.heartbeat.configure(config.heartbeat_url, config.heartbeat_seconds)

    async def _end_attempts(self, grace: float, impatient: Callable[[], bool], leaving: Callable[[], bool]) -> None:
        crashed, loop, runner = self.tasks.crash.done, self._loop, self.runner

        def all_ended() -> bool:
            if leaving():
                return not runner.depends_on_us
            return not self.capacity.in_use and not (self.role.daemon and self._recovery.others_hold_commands())

        def all_on_disk() -> bool:
            if leaving():  # a command's result is safe with its holder
                return all(running.job.host is None for running in runner.on_record())
            return not runner.on_record()

        give_up_at = self.clock.steady() + grace
        await until(lambda: loop.settled or self.health.database_is_away or crashed(), 0.5)  # a commit may yet launch
        await until(lambda: all_ended() or impatient() or crashed(), grace)
        await until(lambda: loop.settled or self.health.database_is_away, 2)
        runner.interrupt_all("stop", _KILL_GRACE_SECONDS, spare_held=leaving())
        if self.role.daemon and not leaving():  # also those that are not adopted yet
            self._machine.actions.order_end(None, "stop", _KILL_GRACE_SECONDS)
        await until(all_ended, _KILL_GRACE_SECONDS + 2)
        if self._joined and not crashed():
            # Results that the database cannot take yet are worth the grace too.
            await until(lambda: all_on_disk() or impatient() or crashed(), give_up_at - self.clock.steady())
            await until(lambda: not self._takeovers.busy or crashed(), 1)
            await until(lambda: loop.settled or crashed(), 12)
            await until(lambda: not self._late_output.unstored or crashed(), 1)

    async def _sign_off(self, keep_lease: bool) -> None:
        with suppress(Unavailable):  # then the next start finds this process dead, which comes to the same
            async with self.database.witnessed_transaction() as tx:
                await (self._lease.leave_to_successor if keep_lease else self._lease.give_up)(tx)
            if not keep_lease:
                self._lease.hide_presence()
