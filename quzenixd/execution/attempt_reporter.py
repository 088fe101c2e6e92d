"""Tells the log and the scheduler how attempts are getting on."""

from collections.abc import Callable
from functools import partial

from quzenixd.core.model.events import AttemptEnded, Event, KillFailed, ProcessStarted
from quzenixd.core.model.job import Job
from quzenixd.core.model.runs import Attempt, Run
from quzenixd.execution.action import Listener
from quzenixd.holder.messages import Launch
from quzenixd.host.logs import Log


class AttemptReporter:
    def __init__(
        self,
        log: Log,
        draw_id: Callable[[], int],
        submit: Callable[[str, Event], None],
        on_start: Callable[[Job, Run, Launch | None], None],
    ) -> None:
        self._log, self._draw_id, self._submit = log, draw_id, submit
        self.listener = Listener(self._process_started, self._kill_failed, self._line_logger, on_start)

    def started(self, run: Run, started_at: float) -> None:
        late = round(run.lateness(started_at), 3) if run.attempt == 1 else 0
        fields = {"job": run.job, "run_id": run.id, "attempt": run.attempt, "trigger": run.trigger, "late": late}
        self._log.add("info", "attempt_started", fields)

    def adopted(self, run: Run) -> None:
        self._log.info("attempt_adopted", job=run.job, run_id=run.id, attempt=run.attempt)

    def ended(self, job: Job, run: Run, attempt: Attempt) -> None:
        self._submit(job.name, AttemptEnded(self._draw_id(), run.token, attempt, job))

    def _process_started(self, run: Run, process: str) -> None:
        self._submit(run.job, ProcessStarted(self._draw_id(), run.token, process))

    def _kill_failed(self, run: Run, pids: tuple[int, ...]) -> None:
        self._submit(run.job, KillFailed(self._draw_id(), run.token, pids))

    def _line_logger(self, run: Run) -> Callable[..., object]:
        return partial(self._log.info, "job_output", job=run.job, run_id=run.id, attempt=run.attempt)
