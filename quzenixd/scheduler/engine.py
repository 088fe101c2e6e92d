"""Builds the engine's parts, starts them, and stops them in order."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from quzenixd.alerts.delivery import Notifier
from quzenixd.alerts.pings import Pinger
from quzenixd.core.records import Alert
from quzenixd.core.settings import Config
from quzenixd.core.step import Step
from quzenixd.execution.runner import Runner
from quzenixd.scheduler.capacity import Places
from quzenixd.scheduler.config_sync import Roster
from quzenixd.scheduler.context import Context, until
from quzenixd.scheduler.counters import Tally
from quzenixd.scheduler.downtime import Uptime
from quzenixd.scheduler.environment import World
from quzenixd.scheduler.health import Health
from quzenixd.scheduler.loop import Scheduler
from quzenixd.scheduler.monitor import Keeper
from quzenixd.scheduler.pruner import Pruner
from quzenixd.scheduler.recovery import Recovery
from quzenixd.store import outbox
from quzenixd.store.database import Database, Unavailable

WIND_DOWN_SECONDS = 60  # the most that a stop takes beyond the grace
_KILL_GRACE_SECONDS = 20
_DAEMON_OUTAGE = "No job starts until the database is back. Results are held, and work resumes by itself."


class Engine:
    def __init__(
        self, config: Config, database: Database, world: World, *, daemon: bool, cli_options: str = ""
    ) -> None:
        context = self.context = Context(config, database, world, daemon=daemon, cli_options=cli_options)
        self.places = Places(config, world.shares.attempts)
        self.notifier = Notifier(context)
        self.health = Health(context, self.report_outage)
        uptime = Uptime(context, self.health)
        self.scheduler = Scheduler(context, self.places, self.health, uptime, self._carry_out, self.notifier.announce)
        self.runner = Runner(context, self.places, self.scheduler.submit)
        self.recovery = Recovery(context, self.scheduler, self.runner)
        self.keeper = Keeper(context, self.scheduler, self.recovery, self.notifier, self.health, uptime)
        self.roster = Roster(context, self.scheduler, self.notifier)
        self.tally = Tally()
        self.on_step: Callable[[Step], None] | None = None
        # What an outage of the database means here, or None to raise no alert: a verb's caller sees the error.
        self.explain_outage: Callable[[], str | None] = lambda: _DAEMON_OUTAGE if daemon else None
        self._pinger = Pinger(context)
        self._pruner = Pruner(context, self.scheduler.in_burst)
        self._joined = False

    async def start(self) -> None:
        """Waits for the database. Dead owners' runs are found before any slot is claimed."""
        context = self.context
        await self.keeper.join()
        self._joined = True
        loops = [self.scheduler.run, self.keeper.run, self.keeper.guard_lease, self._pruner.run]
        if context.here.daemon:
            self.keeper.on_nodes_changed = self.scheduler.on_correction = self.roster.review
            self.roster.reconfigured()
            loops += [self.roster.run, self.health.beat]
        for loop in loops:
            context.spawn(loop())

    def reconfigure(self, config: Config) -> None:
        """Takes effect at once. The stored schedules follow as soon as the database allows."""
        self.context.use(config)
        self.places.config = config
        self.roster.reconfigured()
        self.notifier.retry_now()
        self.health.reconfigured()
        self.keeper.bell.ring()

    def raise_alert(self, headline: str, text: str) -> None:
        self.context.spawn(self._raise(self.context.daemon_alert(headline, text)))

    def report_outage(self, error: str) -> None:
        if meaning := self.explain_outage():
            alert = self.context.daemon_alert("the database is not available", f"{error}\n{meaning}")
            self.notifier.raise_from_memory(alert)

    def stop_scheduling(self) -> None:
        self.scheduler.writer.accepting = False
        self.health.stopping = True

    async def stop(self, grace: float, impatient: Callable[[], bool] = lambda: False) -> None:
        """`impatient` ends the grace early. The database stays open until `close`."""
        context, runner, scheduler = self.context, self.runner, self.scheduler
        clock = context.clock
        self.stop_scheduling()
        give_up_at = clock.steady() + grace
        await until(lambda: not self.places.taken or impatient() or context.crash.done(), grace)
        await until(lambda: scheduler.settled or self.health.database_is_away, 2)  # a commit under way may yet launch
        runner.interrupt_all("interrupted: quzenixd was stopped", _KILL_GRACE_SECONDS)
        await until(lambda: not self.places.taken, _KILL_GRACE_SECONDS + 2)
        if self._joined and not context.crash.done():
            # Results that the database cannot take yet are worth the grace too: a restart has no deadline.
            await until(lambda: not runner.flights or impatient() or context.crash.done(), give_up_at - clock.steady())
            await until(lambda: scheduler.settled or context.crash.done(), 12)
        # A wrapped command has nobody to leave its alerts to, so it can take longer.
        daemon = context.here.daemon
        await asyncio.gather(
            self.notifier.finish(10 if daemon else 45, hurried=daemon),
            self._pinger.finish(3 if daemon else 45),
            self._pruner.finish(0 if daemon else 3),
        )
        await context.cancel_tasks()
        if self._joined and not context.crash.done():
            with suppress(Unavailable):  # then the next start finds this process dead, which comes to the same
                await self.keeper.leave()

    async def close(self) -> None:
        await self.context.cancel_tasks()
        await self.context.world.close()
        await self.context.database.close()

    async def _raise(self, alert: Alert) -> None:
        await self.context.persist(partial(outbox.add, alerts=[alert]))
        self.notifier.announce(alert)
        self._pruner.add(None)

    def _carry_out(self, steps: list[Step]) -> None:
        """The effects of steps that are on disk."""
        log = self.context.log
        for step in steps:
            for entry in step.events:
                log.add(*entry)
            for run in step.starts:
                self.runner.launch(step.job, run)
            for run in step.runs:
                if run.cancelled_by:
                    self.runner.cancel_if_asked(run)
            for url in step.pings:
                self._pinger.send(step.state.name, url)
            for alert in step.alerts:
                self.notifier.announce(alert)
            if step.events:
                self.tally.note(step)
            self._pruner.note(step)
            if self.on_step:
                self.on_step(step)
