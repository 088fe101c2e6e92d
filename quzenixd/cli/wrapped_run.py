"""One call of a wrapped command, from claiming its run to its exit code."""

import os
import signal
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import click

from quzenixd.cli.local_engine import LocalEngine
from quzenixd.cli.location import Location
from quzenixd.config import digests
from quzenixd.config.settings import Config
from quzenixd.core import credentials
from quzenixd.core.model.decision import Decision
from quzenixd.core.model.domain_events import AttemptFinished, RunAccepted, RunFinished, SlotsPassed
from quzenixd.core.model.events import OwnerGone, Tick, WrapCalled
from quzenixd.core.model.job import Command, Job
from quzenixd.core.model.reasons import InWindow, Paused, Reason
from quzenixd.core.model.runs import Attempt
from quzenixd.errors import Refused, StateLost, Unavailable
from quzenixd.execution import calling_line, wrapped_output
from quzenixd.host import wrap_lock
from quzenixd.host.outage_marker import OutageMarker
from quzenixd.host.tasks import Wakeup
from quzenixd.scheduler.engine import Engine
from quzenixd.scheduler.environment import Role
from quzenixd.service.asking import ask
from quzenixd.text import daemon_alerts, reasons, troubles
from quzenixd.text.formats import duration
from quzenixd.text.safety import printable

_CODES = {"timeout": 124, "spawn": 127}
_TAKEOVER_SECONDS = 60
_POLL_SECONDS = 0.5
_ANSWER_SECONDS = 4  # less than an outage takes to raise its alert, so that a lost state is known as that first


def run_wrapped(
    location: Location,
    config: Config,
    name: str,
    command: tuple[str, ...],
    given: dict[str, Any],
    before_upgrade: Config | None,
) -> int:
    """Runs the command and returns the exit code. `given` has the job keys that options have set."""
    config = replace(config, masker=config.masker.including(_secrets(command)))
    wrapped_output.ours.pass_on_if_redirected()
    wrapped_output.ours.mark_as_emptied(location.folder, name)
    job = _job(config, name, command, given)
    config = replace(config, jobs={**config.jobs, name: job})
    call, marker = Call(job), OutageMarker(location.folder)

    def outage_notice(error: str) -> daemon_alerts.Notice | None:
        """Returns the notice of an outage, if one is due.

        A state that only this call has lost holds up no other call.
        """
        return daemon_alerts.outage_for_wrap(error) if not call.is_off_the_record and marker.claim() else None

    role = Role(
        cli_options=location.cli_options,
        recovers=frozenset([name]),
        sends_backlog=True,
        outage_notice=outage_notice,
        on_commit=call.observe,
    )
    alone = bool(config.channels) and not config.database and not location.folder.daemon_running()
    session = LocalEngine(location.folder, config, role, runs_a_command=True)
    session.engine.follow_upgrade(before_upgrade)

    async def run() -> int:
        with wrap_lock.on_one_database(location.folder, name) as may_ask:
            if may_ask:
                return await call.run(session.engine, readdress=alone)
        call.complain("not started: a call from before the database was replaced is still running")
        return os.EX_TEMPFAIL

    signal.signal(signal.SIGTERM, call.on_signal)
    signal.signal(signal.SIGINT, call.on_signal)
    signal.signal(signal.SIGHUP, lambda *_: None)
    try:
        with session:
            code = session.supervise(run())
    except Unavailable:
        if marker.claimed and not session.engine.sending.sent_any:
            marker.clear()  # so the next call tries to tell
        raise
    except Refused as refusal:  # another node has a job of this name
        tell_of_refusal(location, config, name, str(refusal))
        raise
    if not call.is_off_the_record:
        marker.clear()
    for channel, error in session.engine.sending.failures.items():
        call.complain(f"an alert could not be delivered to {channel}, and waits for the next call: {error}")
    return code


def tell_of_refusal(location: Location, config: Config, name: str, reason: str) -> None:
    """A crontab's line often throws its errors away, and the name's history now belongs to another job."""
    marker = OutageMarker(location.folder, f"refused-{name}")
    if not (config.channels and marker.claim()):
        return
    session = LocalEngine(location.folder, config, Role(cli_options=location.cli_options, sends_backlog=True))

    async def tell(engine: Engine) -> None:
        alert = engine.alerter.alert(daemon_alerts.wrap_refused(name, reason))
        async with engine.database.transaction() as tx:
            await engine.alerter.store(alert, tx)
        engine.alerter.announce(alert)

    try:
        with session:
            session.supervise(tell(session.engine))
    except Unavailable:
        marker.clear()  # so the next call tries to tell


def _job(config: Config, name: str, command: tuple[str, ...], given: dict[str, Any]) -> Job:
    template = config.template
    digest, exact_digest = digests.of_wrapped(command, config.masker)
    assert isinstance(template.action, Command)
    return replace(
        template,
        name=name,
        action=replace(template.action, command=command, stdin="", inherits=True),
        condition=template.condition and replace(template.condition, inherits=True),
        digest=digest,
        exact_digest=exact_digest,
        enabled=True,
        overlap="skip",
        fault=None,
        # An option outranks a default that would undo it.
        idempotent=template.idempotent or "max_retries" in given,
        max_retry_delay_seconds=max(template.max_retry_delay_seconds, given.get("retry_delay_seconds", 0)),
        **given,
    )


def _secrets(command: tuple[str, ...]) -> set[str]:
    found = set(credentials.in_command(" ".join(command)))
    for variable, value in os.environ.items():
        found |= credentials.in_value(variable, value)
    return found


def _output_end(attempt: Attempt | None) -> str:
    return troubles.output_end(attempt.output.decode(errors="replace")) if attempt else ""


class Call:
    def __init__(self, job: Job) -> None:
        self._job = job
        self.is_off_the_record = False  # the database will never have the run's end
        self._signal = 0
        self._run_id: str | None = None
        self._last: Attempt | None = None
        self._end: RunFinished | None = None
        self._skip: SlotsPassed | None = None  # if its condition says not now
        self._told_of_end = False
        self._wakeup = Wakeup()

    def on_signal(self, number: int, _: object) -> None:
        self._signal = number

    async def run(self, engine: Engine, *, readdress: bool) -> int:
        if readdress:  # or a daemon does it
            await engine.config_sync.readdress_alerts()
        decision = await ask(engine, self._job.name, WrapCalled(engine.draw_id()), _TAKEOVER_SECONDS)
        passed = decision.domain_events[-1]
        if isinstance(passed, SlotsPassed):
            if isinstance(passed.reason, Paused | InWindow):
                is_built_on = wrapped_output.ours.is_the_result or calling_line.may_go_on_after_a_success()
                return os.EX_TEMPFAIL if is_built_on else 0
            self.complain(f"not started: {self._words(passed.reason)}")
            return os.EX_TEMPFAIL
        while self._end is None and self._skip is None:
            await self._wakeup.sleep(_POLL_SECONDS)
            if self._signal:
                engine.runner.interrupt_all("wrap_stop")
            if self._end is None and engine.health.database_is_away and await self._cannot_wait(engine):
                return self._end_off_the_record(engine)
            if self._end is None and not engine.runner.attempts and not await self._is_still_ours(engine):
                break
        return self._exit_code()

    def observe(self, decisions: Sequence[Decision]) -> None:
        happened = [domain_event for decision in decisions for domain_event in decision.domain_events]
        for domain_event in happened:
            if isinstance(domain_event, RunAccepted):
                self._run_id = domain_event.run_id
            elif isinstance(domain_event, RunFinished) and domain_event.run_id == self._run_id:
                self._end = domain_event
                self._wakeup.wake()
            elif isinstance(domain_event, SlotsPassed) and domain_event.record_id == self._run_id:
                self._skip = domain_event
                self._wakeup.wake()
        for domain_event in happened:
            if isinstance(domain_event, AttemptFinished) and domain_event.run_id == self._run_id:
                self._note_attempt(domain_event)

    def complain(self, text: str) -> None:
        with suppress(OSError):
            click.echo(printable(f"quzenixd: {self._job.name}: {text}"), err=True)

    async def _cannot_wait(self, engine: Engine) -> bool:
        """A result waits for a database that may come back, until a signal. A command is never left running."""
        try:
            async with engine.database.transaction():
                pass
        except StateLost:
            self.is_off_the_record = True
        except Unavailable:
            pass
        else:
            return False
        has_ended = all(running.result for running in engine.runner.attempts.values())
        return has_ended and self._end is None and (self.is_off_the_record or bool(self._signal))

    def _end_off_the_record(self, engine: Engine) -> int:
        last = next((running.result for running in engine.runner.attempts.values()), self._last)
        self.complain(f"the run's end could not be recorded: {engine.health.problem()}")
        if last and last.outcome == "success":
            return 0
        cause = reasons.cause(last.cause) if last else "it did not start"
        self.complain(f"failed: {cause}")
        if self.is_off_the_record:  # otherwise the next call finds the run, and tells of it
            alert = engine.alerter.alert(daemon_alerts.failed_off_the_record(self._job.name, cause, _output_end(last)))
            alert.channels = self._job.notify
            engine.delivery.raise_from_memory(alert)
        return self._code_of_failure(last, by_signal=last is None or last.outcome == "interrupted")

    async def _is_still_ours(self, engine: Engine) -> bool:
        """Another process may have cancelled the run or taken it over. After a signal, this one lets it go."""
        name = self._job.name
        try:
            decision = await engine.inbox.ask(name, Tick(engine.draw_id()), _ANSWER_SECONDS)
            run = next((run for run in decision.runs if run.id == self._run_id and run.live), None)
            if run and run.state == "waiting" and self._signal:
                await engine.inbox.ask(name, OwnerGone(engine.draw_id(), run.token))
        except Unavailable:
            if self._signal:
                raise
            return True
        return run is not None

    def _note_attempt(self, finished: AttemptFinished) -> None:
        attempt = self._last = finished.attempt
        if attempt.outcome == "success":
            return
        failed = f"attempt {attempt.number} failed: {reasons.cause(attempt.cause)}"
        if self._end and self._end.reason:
            self._told_of_end = True
            self.complain(f"{failed}; giving up: {self._words(self._end.reason)}")
        else:
            self.complain(f"{failed}; retrying in {duration(finished.retry_in or 0)}")

    def _exit_code(self) -> int:
        end, last = self._end, self._last
        if self._skip:
            self.complain(f"not started: {self._words(self._skip.reason)}")
            return os.EX_TEMPFAIL
        if end and end.result == "succeeded":
            return 0
        if end is None:
            self.complain("giving up: the run was cancelled, or another process took it over while this one was frozen")
        elif end.reason and not self._told_of_end:
            self.complain(f"giving up: {self._words(end.reason)}")
        return self._code_of_failure(last, by_signal=True)

    def _code_of_failure(self, last: Attempt | None, *, by_signal: bool) -> int:
        """Returns the exit code and prints the end of the output.

        With `by_signal`, a signal that this process got outranks the command's code.
        """
        if output := _output_end(last):
            with suppress(OSError):
                click.echo(output, err=True)
        if self._signal and by_signal:
            return 128 + self._signal
        if last is None:
            return 1
        if last.signal:
            return 128 + last.signal
        return last.exit_code or _CODES.get(last.outcome, 1)

    def _words(self, reason: Reason) -> str:
        return reasons.reason(reason, self._job.timezone)
