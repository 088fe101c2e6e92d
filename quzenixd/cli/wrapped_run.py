"""One call of a wrapped command, from its claim to its exit code."""

import os
import signal
from contextlib import suppress
from dataclasses import replace
from functools import partial

import click

from quzenixd.cli.local import InPlace
from quzenixd.cli.location import Place
from quzenixd.core import alert_text, controls, runs
from quzenixd.core.job import Job
from quzenixd.core.records import Attempt, Run
from quzenixd.core.settings import Config
from quzenixd.core.step import Step
from quzenixd.core.words import duration, printable
from quzenixd.host.outage_marker import OutageMarker
from quzenixd.scheduler.config_sync import readdress_alerts
from quzenixd.scheduler.context import Bell
from quzenixd.scheduler.engine import Engine
from quzenixd.store.database import Unavailable

_CODES = {"timeout": 124, "spawn": 127}
_TAKEOVER_SECONDS = 60
_OUTAGE = (
    "Until it is back, `quzenixd wrap` starts no command, and the calls that it refuses are not made up for. "
    "This alert comes once a day at most."
)


def run_wrapped(place: Place, config: Config, job: Job) -> int:
    alone = bool(config.channels) and not config.database and not place.folder.daemon_running()
    session = InPlace(place, replace(config, jobs={**config.jobs, job.name: job}), (job.name,))
    session.engine.notifier.sends_backlog = True
    call = _Call(session.engine, job)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda number, _: setattr(call, "signal", number))
    signal.signal(signal.SIGHUP, lambda *_: None)
    marker = OutageMarker(place.folder)
    session.engine.explain_outage = lambda: _OUTAGE if marker.claim() else None
    try:
        with session:
            code = session.supervise(call.run(readdress=alone))
    except Unavailable:
        if marker.claimed and not session.engine.notifier.delivered_any:
            marker.clear()  # so the next call tries to tell
        raise
    marker.clear()
    for channel, error in session.engine.notifier.failures.items():
        _complain(job, f"an alert could not be delivered to {channel}, and waits for the next call: {error}")
    return code


class _Call:
    def __init__(self, engine: Engine, job: Job) -> None:
        self.signal = 0
        self._engine, self._job = engine, job
        self._run: Run | None = None
        self._last: Attempt | None = None
        self._bell = Bell()

    async def run(self, *, readdress: bool) -> int:
        engine, job, context = self._engine, self._job, self._engine.context
        if readdress:  # or a daemon does it
            await context.persist(partial(readdress_alerts, context, set()))
        engine.on_step = self._observe
        self._run = await engine.scheduler.ask(job.name, controls.wrap, _TAKEOVER_SECONDS)
        if self._run.state == "skipped":
            if (self._run.reason or "").startswith("paused"):
                return 0
            _complain(job, f"not started: {self._run.reason}")
            return os.EX_TEMPFAIL
        while self._run.live:
            await self._bell.sleep(0.5)
            if self.signal:
                engine.runner.interrupt_all("interrupted: wrap was stopped")
            if self._run.live and not engine.runner.flights:  # another process may have had a hand in it
                try:
                    await engine.scheduler.ask(job.name, self._look)
                except Unavailable:
                    if self.signal:
                        raise
        return self._report(self._run)

    def _look(self, step: Step) -> None:
        assert self._run
        if (run := step.find(self._run.id)) is None:
            self._run.state, self._run.reason = (
                "cancelled",
                "the run was cancelled, or taken over while this was frozen",
            )
        elif self.signal and run.state == "waiting":
            runs.abandon(step, run)

    def _observe(self, step: Step) -> None:
        if self._run is None or self._run.id not in step.changed:
            return
        self._run = step.changed[self._run.id]
        for run, attempt in step.attempts:
            self._last = attempt
            if attempt.outcome != "success":
                wait = max((run.due_at or 0) - attempt.finished_at, 0)
                then = f"retrying in {duration(wait)}" if run.live else f"giving up: {run.reason}"
                _complain(self._job, f"attempt {attempt.number} failed: {attempt.cause}; {then}")
        self._bell.ring()

    def _report(self, run: Run) -> int:
        last = self._last
        if run.state == "succeeded":
            return 0
        if last is None or run.finished_at != last.finished_at:
            _complain(self._job, f"giving up: {run.reason}")
        if last and (end := alert_text.output_end(last.output)):
            with suppress(OSError):
                click.echo(end, err=True)
        if self.signal or last is None:
            return 128 + self.signal if self.signal else 1
        return last.exit_code or (128 + last.signal if last.signal else _CODES.get(last.outcome, 1))


def _complain(job: Job, text: str) -> None:
    with suppress(OSError):
        click.echo(printable(f"quzenixd: {job.name}: {text}"), err=True)
