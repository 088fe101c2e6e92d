"""Carries out the decisions that are on disk."""

from quzenixd.alerts.delivery import Delivery
from quzenixd.alerts.pings import Pinger
from quzenixd.config.settings import InForce
from quzenixd.core.model.decision import Decision, Ping, Stop
from quzenixd.core.model.domain_events import LateResult
from quzenixd.core.model.events import AttemptEnded
from quzenixd.core.model.job import Job
from quzenixd.core.policy import inputs
from quzenixd.execution.launch import Order
from quzenixd.execution.runner import Runner
from quzenixd.host.logs import Log
from quzenixd.scheduler.commit import Commit
from quzenixd.scheduler.counters import Counters
from quzenixd.scheduler.environment import Role
from quzenixd.scheduler.late_output import LateOutput
from quzenixd.scheduler.output_sweeper import OutputSweeper
from quzenixd.scheduler.pruner import Pruner
from quzenixd.text.domain_events import log_event


class Housekeeping:
    """Housekeeping tells those who keep the record and the output bounded what a commit has added."""

    def __init__(self, pruner: Pruner, sweeper: OutputSweeper, late_output: LateOutput) -> None:
        self._pruner, self._sweeper, self._late_output = pruner, sweeper, late_output

    def note(self, commit: Commit) -> None:
        for change in commit.changes:
            self._pruner.note(change.before, change.decisions)
        for alert in commit.alerts:
            self._pruner.note_alert(alert)

    def note_end(self, event: AttemptEnded, decision: Decision) -> None:
        if event.attempt.output_offset:
            self._sweeper.note_long_output(event)
        if decision.domain_events and isinstance(decision.domain_events[0], LateResult):
            self._late_output.keep(event.attempt)


class Journal:
    """The journal puts domain events into the log and the metrics."""

    def __init__(self, counters: Counters, log: Log) -> None:
        self._counters, self._log = counters, log

    def note(self, job: Job, decision: Decision) -> None:
        for domain_event in decision.domain_events:
            self._counters.note(job.name, domain_event)
            if event := log_event(domain_event, job):
                self._log.add(*event)


class Effects:
    def __init__(
        self,
        role: Role,
        in_force: InForce,
        runner: Runner,
        pinger: Pinger,
        delivery: Delivery,
        housekeeping: Housekeeping,
        journal: Journal,
    ) -> None:
        self._role, self._in_force = role, in_force
        self._runner, self._pinger, self._delivery = runner, pinger, delivery
        self._housekeeping, self._journal = housekeeping, journal

    def carry_out(self, commit: Commit) -> None:
        config = self._in_force.config
        for change in commit.changes:  # first, since a condition may be asked again under the same name
            for event in change.events:
                if isinstance(event, AttemptEnded):
                    self._runner.forget(event)
        for job, start in commit.starts:
            files = tuple(inputs.files(job, start, config.jobs, config.children)) if start.inputs else ()
            self._runner.launch(Order(job, start.run, start.file_sizes, files), config.masker)
        for change in commit.changes:
            for event, decision in zip(change.events, change.decisions, strict=True):
                if isinstance(event, AttemptEnded) and event.token.state == "running":
                    self._housekeeping.note_end(event, decision)
            for decision in change.decisions:
                self._carry_out(change.before.job, decision)
            if self._role.on_commit:
                self._role.on_commit(change.decisions)
        for alert in commit.alerts:
            self._delivery.announce(alert)
        self._housekeeping.note(commit)

    def _carry_out(self, job: Job, decision: Decision) -> None:
        if decision.domain_events:
            self._journal.note(job, decision)
        for effect in decision.effects:
            if isinstance(effect, Stop):
                self._runner.cancel(effect.run, at_once=effect.at_once)
            elif isinstance(effect, Ping) and self._role.reaches_out:
                self._pinger.add(job.name, effect.url)
