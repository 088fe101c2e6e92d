"""What happened to a job, and who was told, in sentences."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from quzenixd.core.calendar.moving import first_move
from quzenixd.core.calendar.schedule import INSTANT, Schedule
from quzenixd.core.model.alerts import Alert, DeliveryRecord
from quzenixd.core.model.job import Job
from quzenixd.core.model.job_state import FOREVER, JobState
from quzenixd.core.model.reasons import Cancelled
from quzenixd.core.model.runs import Attempt, Owner, Run
from quzenixd.core.model.troubles import Unattended, Unkillable
from quzenixd.core.policy import escalation
from quzenixd.text import output, policy, reasons, schedules, timing, troubles, waits
from quzenixd.text.formats import duration, local, relative, size
from quzenixd.text.safety import printable

_HOW_STARTED = {
    "found": ", whose command was found after a restore,",
    "cleanup": ", which makes up for a clean-up,",
    "start": ", started with `start`,",
    "manual": ", started by hand,",
    "retry": ", started with `retry`,",
    "rerun": ", started with `rerun`,",
    "after": ", started by its parent's success,",
}
_ENDINGS = {"stopped": "it was stopped", "died": "it died without stopping", None: "it died without stopping"}
_LATER = ("escalated", "reminder")
_ATTEMPT_LINES = 10
_OUTPUT_LINES = 10


@dataclass
class Why:
    """This class words all that the record says of one job."""

    job: Job
    commands: dict[str, str] | None  # by heading, and masked. None if the config does not have the job
    state: JobState
    above: list[tuple[Job, JobState]]  # its parent first
    runs: list[Run]  # newest first
    attempts: dict[int, list[Attempt]]  # by their run's `seq`
    alerts: list[tuple[Alert, list[DeliveryRecord]]]  # newest first
    alerts_complete: bool  # none has been pruned
    channel_errors: dict[str, str]
    lock_holder: str | None  # of the job's shared lock
    daemons: list[Owner]
    live_daemons: set[str]
    now: float
    quotes: bool  # it quotes the output and the command, which the web page has places of its own for
    live_output: dict[int, bytes] = field(default_factory=dict)  # the end of what running attempts print, by `seq`

    def of_now(self) -> Iterator[str]:
        yield from self.standing()
        yield from self.course()

    def standing(self) -> Iterator[str]:
        """Says what holds for the job now. The page puts this at its top."""
        yield from self._incident()
        yield from self._pauses()
        for note in timing.notes(self.job, self.state, self.above, self.now):
            yield f"{self.job.name}: {note}."

    def course(self) -> Iterator[str]:
        """Says how its latest runs went, who was told, and what comes next."""
        runs, incident = self.runs, self.state.incident
        if self.state.warning is not None and not (runs and runs[0].state == "succeeded"):
            yield f"Its last success had a warning (exit code {self.state.warning})."
        # The newest record may be a skip, and the run behind it the real news.
        attempted = next((run for run in runs if run.attempt and run.behaviour.counts), None)
        told = [run for run in runs if run is runs[0] or run is attempted or run.live]
        for run in told:
            yield from self._record(run)
        if not runs:
            yield f"{self.job.name} has not run yet."
        if incident and not any(run.state == "failed" and run.behaviour.counts for run in told):
            of_incident = [entry for entry in self.alerts if entry[0].incident == incident.id]
            yield from self._deliveries([entry for entry in of_incident if entry[0].event not in _LATER][:1])
        if incident:
            yield from self._later_alerts(incident.id, {run.id for run in told})
        yield from waits.left_to_do(self.state)
        yield from self._outlook()
        yield from self._definition()

    def move_at(self, first: float, last: float) -> tuple[float, float] | None:
        """Returns the slot that was set for this moment and has moved, with its new time."""
        if any(first <= slot <= last for run in self.runs for slot in (run.scheduled_at, run.last_slot)):
            return None  # the windows were others then
        return first_move(self._schedule(), first, last)

    def of_move(self, written: float, slot: float) -> Iterator[str]:
        yield f"The slot of {self._at(written)} is in a window, so it moves to {self._when(slot)}."
        yield from self.of_moment(slot, slot)

    def of_moment(self, first: float, last: float) -> Iterator[str]:
        yield from self._moment(first, last)
        yield from self._definition()

    def _schedule(self) -> Schedule:
        job, state = self.above[-1] if self.above else (self.job, self.state)  # the first of a chain gives the slots
        return state.slots if state.schedule else job.slots

    def _moment(self, first: float, last: float) -> Iterator[str]:
        schedule = self._schedule()
        slot = schedule.next_after(first - INSTANT)
        if slot is not None and slot > last:
            slot = None
        spans_count = slot is not None or not schedule.text
        covering = [run for run in self.runs if first <= (run.last_slot if spans_count else run.scheduled_at)]
        if covering:
            earliest = min(run.scheduled_at for run in covering)
            for run in reversed(covering):  # a slot's first record, and then the runs that it got later
                if run.scheduled_at in (earliest, slot):
                    yield from self._record(run)
        elif slot is None:
            yield f"{self._at(first)} is not in the schedule of {self.job.name} ({schedules.as_written(schedule)})."
            if (following := schedule.next_after(last)) is not None:
                yield f"The next slot after it is {self._when(following)}."
            for run in self.runs[:1]:
                yield from self._record(run)
        elif slot > self.now:
            yield f"The slot of {self._when(slot)} is still to come."
        elif self.above and slot > self.state.cursor:
            yield f"{self.job.name} is still waiting for {self.job.after} to finish the slot of {self._when(slot)}."
        elif self.state.active and slot > self.state.cursor:
            yield f"The slot of {self._when(slot)} is not in the record yet."
            yield from self._downtime(slot, slot)
        else:
            yield (
                f"There is no record for {self._when(slot)}. Then {self.job.name} was not in the config, was disabled "
                "or had another schedule, or the record was removed because of keep_runs."
            )
            yield from self._downtime(slot, slot)

    def _incident(self) -> Iterator[str]:
        incident = self.state.incident
        if incident is None:
            return
        opened = f"{self.job.name} has had an open incident since {self._when(incident.since)}"
        cause = troubles.cause(incident.trouble)
        if incident.cause_since == incident.since:
            yield f"{opened}: {cause}."
        else:
            yield f"{opened}. Since {self._when(incident.cause_since)} its cause is: {cause}."
        if isinstance(incident.trouble, Unkillable | Unattended):  # no run's record tells of these
            yield troubles.story(incident.trouble, self.job.timezone)
        if incident.healed:
            yield "It has succeeded since, but was flapping. The incident closes when no run has failed for some time."
        if incident.acked_until > self.now:
            note = f" ({incident.ack_note})" if incident.ack_note else ""
            yield f"{incident.acked_by} acknowledged it{note}, so there are no reminders or escalations."
        elif (due_at := escalation.next_at(self.job, self.state, self.now)) < FOREVER:
            names = ", ".join(self.job.escalate[incident.escalations].notify)
            yield f"Unless somebody acknowledges it, it goes to {names} at {self._when(due_at)}."

    def _later_alerts(self, incident_id: str, told_runs: set[str]) -> Iterator[str]:
        """Says who got the escalations and the latest reminder, unless a run's story has said it."""
        later = [entry for entry in self.alerts if entry[0].incident == incident_id]
        escalations = [entry for entry in later if entry[0].event == "escalated"]
        reminders = [entry for entry in later if entry[0].event == "reminder"][:1]
        yield from self._deliveries([entry for entry in escalations + reminders if entry[0].run_id not in told_runs])

    def _pauses(self) -> Iterator[str]:
        for pause in self.state.pauses:
            if pause.until > self.now:
                until = "it is resumed" if pause.until == FOREVER else self._when(pause.until)
                note = f": {pause.note}" if pause.note else ""
                yield f"{self.job.name} is paused by {pause.by} until {until}{note}."

    def _record(self, run: Run) -> Iterator[str]:
        if run.state in ("skipped", "missed"):
            yield from self._passed(run)
            return
        noun = "call" if run.trigger == "wrap" else "run"
        attempts = self.attempts[run.seq]
        course = self._course_elsewhere(run, attempts) if run.behaviour.runs_elsewhere else self._course(run)
        yield f"The {noun} of {self._when(run.scheduled_at)}{_how_started(run)} {course}."
        if attempts and not run.behaviour.runs_elsewhere:
            yield from self._attempts(run, attempts)
        yield from waits.of_run(run, attempts[-1] if attempts else None)
        if run.seq in self.live_output:
            yield from _quoted("Its output so far ends with:", self.live_output[run.seq].decode(errors="replace"))
        elif attempts and self.quotes:
            yield from self._output(run, attempts[-1])
        own = [entry for entry in self.alerts if entry[0].run_id == run.id]
        if own:
            yield from self._deliveries(own)
        elif run.state == "failed":
            yield from self._why_untold(run)

    def _passed(self, record: Run) -> Iterator[str]:
        if record.slots > 1:
            span = f"from {self._at(record.scheduled_at)} to {self._when(record.last_slot)}"
            yield f"The {record.slots:,} slots {span} were {record.state}: {self._reason(record)}."
        else:
            yield f"The slot of {self._when(record.scheduled_at)} was {record.state}: {self._reason(record)}."
        if record.state == "missed":
            yield from self._downtime(record.scheduled_at, record.last_slot)

    def _course(self, run: Run) -> str:
        if run.live and run.cancelled_by:
            return f"is being cancelled, as {run.cancelled_by} asked"
        if run.wait:
            return f"waits, since {waits.waiting(self.job, run.wait, self.now)}"
        if doing := waits.doing(run):
            return doing
        if run.state == "running":
            return f"has been in attempt {run.attempt} on {run.node} since {self._when(run.started_at or 0)}"
        if run.state == "waiting":
            return f"waits for {self._awaited(run)}"
        if run.state == "failed":
            return f"failed on {run.node}: {self._reason(run)}"
        if isinstance(run.reason, Cancelled):
            return f"was {self._reason(run)}"
        if run.state == "cancelled":
            return f"was cancelled: {self._reason(run)}"
        took = sum(attempt.duration for attempt in self.attempts[run.seq][-1:])
        retried = f", at attempt {run.attempt}" if run.attempt > 1 else ""
        return f"succeeded on {run.node} in {duration(took)}{retried}"

    def _course_elsewhere(self, run: Run, attempts: list[Attempt]) -> str:
        """Words the run of a watched job, of which only the pings are known."""
        if run.state == "running":
            return f"reported its start at {self._when(run.started_at or 0)}, and no end yet"
        if run.state == "cancelled" or not attempts:
            return self._course(run)
        last = attempts[-1]
        took = f", {duration(last.duration)} after its start" if last.duration else ""
        if run.state == "succeeded":
            return f"reported success at {self._at(last.finished_at)}{took}"
        return f"failed at {self._at(last.finished_at)}{took}: {reasons.cause(last.cause)}"

    def _awaited(self, run: Run) -> str:
        if run.due_at and run.due_at > self.now and not self.state.paused(run.due_at):
            return f"attempt {run.attempt + 1}, due at {self._when(run.due_at)}"
        if self.state.paused(self.now) and run.behaviour.obeys_holds:
            return "the pause to end"
        if window := self._window_holding(run):
            return f"the window {window} to end"
        if run.lock and self.lock_holder not in (None, run.job):
            return f"the lock {run.lock}, which {self.lock_holder} has"
        if run.lock:
            return f"the lock {run.lock}"
        if run.pinned_to and not self.job.nodes:
            return f"an earlier run, a free place or the daemon on {run.pinned_to}"
        return "an earlier run, a free place or a running daemon"

    def _window_holding(self, run: Run) -> str | None:
        windows = self.job.windows
        return windows.at(self.now) if windows and run.behaviour.obeys_holds and not run.ignores_windows else None

    def _attempts(self, run: Run, attempts: list[Attempt]) -> Iterator[str]:
        last = attempts[-1]
        late = run.lateness(attempts[0].started_at)
        if late >= 1:
            yield f"It started {duration(late)} late."
            yield from self._downtime(run.scheduled_at, run.scheduled_at)
        if run.state != "succeeded" or len(attempts) > 1:
            for attempt in attempts[-_ATTEMPT_LINES:]:
                started = self._at(attempt.started_at).partition(" ")[2]
                how = reasons.cause(attempt.cause)
                yield f"  Attempt {attempt.number} at {started}: {how} ({duration(attempt.duration)})."
        if last.redirected_to:
            yield f"The request was redirected to {last.redirected_to}."
        if last.peak_memory_bytes:
            processor, memory = duration(last.cpu_seconds or 0), size(last.peak_memory_bytes)
            yield f"It used {processor} of processor time and {memory} of memory."

    def _output(self, run: Run, attempt: Attempt) -> Iterator[str]:
        stored = attempt.output.decode(errors="replace")
        shown = troubles.output_end(stored, _OUTPUT_LINES)
        is_start = attempt.output_is_partial and not attempt.output_offset
        yield from _quoted("A part of its output:" if is_start else "The end of its output:", stored)
        if shown and (attempt.output_is_partial or shown != printable(stored).rstrip()):
            yield f"For all that is kept: {output.command(run.job, run.id)}"
        if attempt.cleanup and attempt.cleanup.failure and attempt.cleanup.output != stored:
            yield from _quoted("The end of its clean-up's output:", attempt.cleanup.output)

    def _deliveries(self, alerts: list[tuple[Alert, list[DeliveryRecord]]]) -> Iterator[str]:
        for alert, deliveries in alerts:
            if not deliveries:
                yield f'Nobody was told: the job has no channels, so "{alert.title}" was only logged.'
            for channel, state, settled_at, note, quiet_until in deliveries:
                if state == "waiting" and quiet_until and quiet_until > self.now:
                    until = "with no end in sight" if quiet_until == FOREVER else f"until {self._when(quiet_until)}"
                    yield f'"{alert.title}" is waiting for a quiet window to end, {until}. Then it goes to {channel}.'
                    continue
                if state == "sent":
                    caveat = f" ({note})" if note else ""
                    yield f'{channel} accepted "{alert.title}" at {self._when(settled_at or 0)}{caveat}.'
                    continue
                fate = "is still waiting for" if state == "waiting" else "was dropped for"
                error = note or self.channel_errors.get(channel)
                yield f'"{alert.title}" {fate} {channel}: {error}.' if error else f'"{alert.title}" {fate} {channel}.'

    def _why_untold(self, run: Run) -> Iterator[str]:
        before = [entry for entry in self.alerts if entry[0].incident and entry[0].raised_at <= (run.finished_at or 0)]
        before = [entry for entry in before if entry[0].event not in _LATER]
        needed = self.job.notify_after_failures
        if run.rerun:
            yield "A rerun opens no incident. Its failure ends the series, with one message from the job that began it."
        elif run.trigger in ("manual", "found"):
            yield "Nobody was told: a run by hand raises no alert."
        elif before and not before[0][0].ends_incident:
            yield "No new alert went out, because an incident was already open."
            yield from self._deliveries(before[:1])
        elif needed > 1 and (before or self.alerts_complete):
            yield f"Nobody was told: an alert takes {needed} failures in a row (notify_after_failures)."
        else:
            yield "The record holds no alert for it."

    def _downtime(self, first: float, last: float) -> Iterator[str]:
        up_until, ending = None, None
        for daemon in self.daemons:
            was_down = up_until is not None and up_until < daemon.started_at
            if up_until is not None and was_down and up_until <= last and first <= daemon.started_at:
                span = f"from {self._at(up_until)} to {self._when(daemon.started_at)}"
                yield f"The daemon was down {span}: {_ENDINGS[ending]}."
            until = math.inf if daemon.id in self.live_daemons else daemon.renewed_at
            if until > (up_until or 0):
                up_until, ending = until, daemon.ending
        if up_until is not None and up_until <= last:
            yield f"The daemon has been down since {self._when(up_until)}: {_ENDINGS[ending]}."

    def _outlook(self) -> Iterator[str]:
        job = self.job
        if self.state.wrapped:
            return
        if self.commands is None:
            yield f"{job.name} is not in the config, so it is not scheduled here."
        elif not job.enabled:
            yield f"{job.name} is disabled, so it is not scheduled here."
        elif not self.daemons:
            yield "The daemon has never run with this state."
        elif not self.live_daemons:
            yield from self._downtime(self.now, self.now)
        elif not self.state.paused(self.now):
            yield policy.outlook(job, self.now)

    def _definition(self) -> Iterator[str]:
        if self.commands is None or not self.quotes:
            return
        for heading, command in self.commands.items():
            yield f"{heading}:"
            yield from (f"  | {line}" for line in command.split("\n"))
        if self.job.runbook:
            yield f"Runbook: {self.job.runbook}"

    def _reason(self, run: Run) -> str:
        return reasons.reason(run.reason, self.job.timezone) if run.reason else "no reason was recorded"

    def _at(self, instant: float) -> str:
        return local(instant, self.job.timezone)

    def _when(self, instant: float) -> str:
        return f"{self._at(instant)} ({relative(instant, self.now)})"


def _how_started(run: Run) -> str:
    how = _HOW_STARTED.get(run.trigger, "")
    if not run.by:
        return how
    return f"{how[:-1]} ({run.by}),"


def _quoted(heading: str, text: str) -> Iterator[str]:
    if shown := troubles.output_end(text, _OUTPUT_LINES):
        yield heading
        yield from (f"  | {line}" for line in shown.split("\n"))
