"""What happened to a job, and who was told, in sentences."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from quzenixd.core.job import Job
from quzenixd.core.records import FOREVER, Alert, Attempt, JobState, Owner, Run
from quzenixd.core.words import duration, local, parse_time, relative
from quzenixd.service.source import Source
from quzenixd.store import history, outbox, owners

_TRIGGERS = {
    "manual": "The run by hand",
    "retry": "The run that `retry` started",
    "wrap": "The call",
    "ping": "The run",
}


async def why(source: Source, name: str, at: str | None) -> list[str]:
    async with source.database.reading() as tx:
        state = await source.job(tx, name)
        job = source.config.job_or_stand_in(state.name)
        first = parse_time(at, job.timezone, source.now) if at else None
        # A time typed without seconds means that minute.
        last = math.inf if first is None else first + (59.999 if first % 60 == 0 else 0.999)
        runs = await history.runs_until(tx, state.name, min(last, FOREVER), 100)
        story = _Story(
            source,
            job,
            state,
            await history.attempts(tx, runs, with_output=False),
            await history.alerts(tx, state.name),
            await outbox.channel_errors(tx),
            await owners.daemons(tx),
        )
    return list(story.of_now(runs) if first is None else story.of_moment(runs, first, last))


@dataclass
class _Story:
    source: Source
    job: Job
    state: JobState
    attempts: dict[int, list[Attempt]]
    alerts: list[tuple[Alert, list[history.Delivery]]]
    channel_errors: dict[str, str]
    daemons: list[Owner]

    def of_now(self, runs: list[Run]) -> Iterator[str]:
        job, state, now = self.job, self.state, self.source.now
        if incident := state.incident:
            opened = f"{job.name} has had an open incident since {self._when(incident.since)}"
            if incident.cause_since is None:
                yield f"{opened}: {incident.cause}."
            else:
                yield f"{opened}. Since {self._when(incident.cause_since)} its cause is: {incident.cause}."
            if incident.healed:
                yield "It has succeeded since, but was flapping, so the incident stays open until it has stayed well."
            if incident.acked_until > now:
                yield f"{incident.acked_by} acknowledged it, so there are no reminders."
        for pause in (pause for pause in state.pauses if pause.until > now):
            until = "it is resumed" if pause.until == FOREVER else self._when(pause.until)
            yield f"{job.name} is paused by {pause.by} until {until}" + (f": {pause.note}." if pause.note else ".")
        # The newest record may be a skip, and the run behind it the real news.
        attempted = next((run for run in runs if run.attempt and run.trigger != "manual"), None)
        told = [run for run in runs if run is runs[0] or run is attempted or run.live]
        for run in told:
            yield from self._record(run)
        if not runs:
            yield f"{job.name} has not run yet."
        if incident and not any(run.state == "failed" and run.trigger != "manual" for run in told):
            yield from self._told([entry for entry in self.alerts if entry[0].incident == incident.id][:1])
        yield from self._outlook()

    def of_moment(self, runs: list[Run], first: float, last: float) -> Iterator[str]:
        schedule = self.state.slots if self.state.schedule else self.job.slots
        slot = schedule.next_after(first - 0.0005)
        slot = slot if slot is not None and slot <= last else None
        covering = [
            run for run in runs if first <= run.scheduled_at or (first <= run.last_slot and (slot or not schedule.text))
        ]
        if covering:
            earliest = min(run.scheduled_at for run in covering)
            for run in reversed(covering):  # a slot's first run, and then those that `retry` started for it
                if run.scheduled_at == earliest:
                    yield from self._record(run)
        elif slot is None:
            asked = self._at(first)
            yield f"{asked} is not in the schedule of {self.job.name} ({schedule.text or 'it has none'})."
            if (following := schedule.next_after(last)) is not None:
                yield f"The next slot after it is {self._when(following)}."
            for run in runs[:1]:
                yield from self._record(run)
        elif slot > self.source.now:
            yield f"The slot of {self._when(slot)} is still to come."
        elif self.state.active and slot > self.state.cursor:
            yield f"The slot of {self._when(slot)} has not been dealt with yet."
            yield from self._downtime(slot, slot)
        else:
            yield (
                f"There is no record for {self._when(slot)}. Then {self.job.name} was not in the config, was disabled "
                "or had another schedule, or the record has since made way under keep_runs."
            )
            yield from self._downtime(slot, slot)

    def _record(self, run: Run) -> Iterator[str]:
        if run.state in ("skipped", "missed"):
            which = f"The slot of {self._when(run.scheduled_at)} was"
            if run.slots > 1:
                which = f"The {run.slots:,} slots from {self._at(run.scheduled_at)} to {self._when(run.last_slot)} were"
            yield f"{which} {run.state}: {run.reason}."
            if run.state == "missed":
                yield from self._downtime(run.scheduled_at, run.last_slot)
            return
        yield f"{_TRIGGERS.get(run.trigger, 'The run')} of {self._when(run.scheduled_at)} {self._course(run)}."
        attempts = self.attempts[run.seq]
        if attempts and not run.key and (late := attempts[0].started_at - run.scheduled_at) >= 1:
            yield f"It started {duration(late)} late."
            yield from self._downtime(run.scheduled_at, run.scheduled_at)
        if run.state != "succeeded" or len(attempts) > 1:
            for attempt in attempts[-10:]:
                started = self._at(attempt.started_at)[11:]
                yield f"  Attempt {attempt.number} at {started}: {attempt.cause} ({duration(attempt.duration)})."
        if attempts and attempts[-1].redirected_to:
            yield f"The request was redirected to {attempts[-1].redirected_to}."
        own = [entry for entry in self.alerts if entry[0].run_id == run.id]
        yield from self._told(own) if own else self._why_untold(run)

    def _course(self, run: Run) -> str:
        if run.state == "running":
            return f"has been in attempt {run.attempt} on {run.node} since {self._when(run.started_at or 0)}"
        if run.state == "waiting" and run.due_at and run.due_at > self.source.now:
            return f"waits for attempt {run.attempt + 1}, due at {self._when(run.due_at)}"
        if run.state == "waiting":
            lock = f"the lock {run.lock}" if run.lock else "an earlier run, a free place or a running daemon"
            return f"waits for {'the pause to end' if self.state.paused(self.source.now) else lock}"
        if run.state == "succeeded":
            took = sum(attempt.duration for attempt in self.attempts[run.seq][-1:])
            return f"succeeded on {run.node} in {duration(took)}" + (
                f", at attempt {run.attempt}" if run.attempt > 1 else ""
            )
        return f"failed on {run.node}: {run.reason}" if run.state == "failed" else f"was cancelled: {run.reason}"

    def _told(self, alerts: list[tuple[Alert, list[history.Delivery]]]) -> Iterator[str]:
        for alert, deliveries in alerts:
            if not deliveries:
                yield f'Nobody was told: the job has no channels, so "{alert.title}" was only logged.'
            for channel, state, settled_at, note in deliveries:
                if state == "sent":
                    yield f'{channel} accepted "{alert.title}" at {self._when(settled_at or 0)}' + (
                        f" ({note})." if note else "."
                    )
                else:
                    reason = note or self.channel_errors.get(channel)
                    fate = "is still waiting for" if state == "waiting" else "was dropped for"
                    yield f'"{alert.title}" {fate} {channel}' + (f": {reason}." if reason else ".")

    def _why_untold(self, run: Run) -> Iterator[str]:
        if run.state != "failed":
            return
        before = [entry for entry in self.alerts if entry[0].incident and entry[0].raised_at <= (run.finished_at or 0)]
        if run.trigger == "manual":
            yield "Nobody was told: a run by hand raises no alert."
        elif before and before[0][0].event != "recovered":
            yield "No new alert went out, because an incident was already open."
            yield from self._told(before[:1])
        elif self.job.notify_after_failures > 1 and (before or len(self.alerts) < 100):
            needed = self.job.notify_after_failures
            yield f"Nobody was told: an alert takes {needed} failures in a row (notify_after_failures)."
        else:
            yield "The record holds no alert for it."

    def _downtime(self, first: float, last: float) -> Iterator[str]:
        up_until, ending = None, None
        for owner in self.daemons:
            if up_until is not None and up_until < owner.started_at and up_until <= last and first <= owner.started_at:
                span = f"from {self._at(up_until)} to {self._when(owner.started_at)}"
                yield f"The daemon was down {span}: {_ENDINGS[ending]}."
            alive = not owner.ending and (
                self.source.daemon["running"]
                or (self.source.now - owner.renewed_at < 15 and self.source.database.shared)
            )
            if (until := math.inf if alive else owner.renewed_at) > (up_until or 0):
                up_until, ending = until, owner.ending
        if up_until is not None and up_until <= last:
            yield f"The daemon has been down since {self._when(up_until)}: {_ENDINGS[ending]}."

    def _outlook(self) -> Iterator[str]:
        job, now = self.job, self.source.now
        if self.state.wrapped:
            return
        if not job.enabled:
            standing = "disabled" if job.name in self.source.config.jobs else "not in the config"
            yield f"{job.name} is {standing}, so it is not scheduled here."
        elif not self.source.daemon["running"] and not self.source.database.shared:
            yield from (
                self._downtime(now, now) if self.daemons else ["The daemon has never run with this state folder."]
            )
        elif not self.state.paused(now) and (slot := job.slots.next_after(now)) is not None:
            yield f"The next slot is {self._when(slot)}."

    def _at(self, instant: float) -> str:
        return local(instant, self.job.timezone)

    def _when(self, instant: float) -> str:
        return f"{self._at(instant)} ({relative(instant, self.source.now)})"


_ENDINGS = {"stopped": "it was stopped", "died": "it died without stopping", None: "it died without stopping"}
