"""Makes a holder's report into an attempt's result."""

from typing import Any

from quzenixd.core.model.job import Command, Job
from quzenixd.core.model.reasons import CouldNotStart, KilledBy, OutputMissing, OutputRejected, StepFailed
from quzenixd.core.model.records import Attempt
from quzenixd.core.secrets import Masker, shown
from quzenixd.execution.action import ended_early
from quzenixd.holder.messages import AttemptReport
from quzenixd.holder.output_files import TAIL_BYTES
from quzenixd.host.kept_output import KeptOutput
from quzenixd.shell import step_log
from quzenixd.shell.forms import form_of


def sought(command: Command) -> tuple[str, ...]:
    """Returns the texts that must not be in the output, and then the one that must."""
    return (*command.reject_output, command.expect_output) if command.expect_output else command.reject_output


def note(job: Job, command: Command, started_at: float, program: str, cwd: str, masker: Masker) -> dict[str, Any]:
    """Returns what a later daemon needs in order to judge the attempt, whatever its config says by then."""
    return {
        "started_at": started_at,
        "timeout_seconds": job.timeout_seconds,
        "success_codes": list(command.success_codes),
        "form": form_of(command.command).kind if isinstance(command.command, str) else None,
        "sought": [masker.text(shown(text)) for text in sought(command)],
        "rejected": len(command.reject_output),
        "program": masker.text(shown(program)),
        "cwd": masker.text(shown(cwd)),
    }


def result(report: AttemptReport) -> Attempt:
    """Returns the result of an attempt whose report says that it has ended."""
    if report.ended_by:
        return ended_early(report.ended_by, report.note["timeout_seconds"])
    if report.status is None:
        subject = report.note[report.error_in] if report.error_in else None
        return Attempt("spawn", detail=CouldNotStart(report.error or "error", subject))
    if report.status < 0:
        return Attempt("signal", detail=KilledBy(-report.status), signal=-report.status)
    if failed := _failed_step(report, report.status):
        return failed
    fault = _fault_in_output(report)
    return Attempt("output" if fault else "success", report.status, detail=fault)


def _failed_step(report: AttemptReport, status: int) -> Attempt | None:
    success_codes = report.note["success_codes"]
    if not report.note.get("logs_steps"):
        return None if status in success_codes else Attempt("exit_code", status)
    failure = step_log.failure(report.step_log, status, success_codes)
    if failure is None:
        return None
    line = failure.line if report.note["form"] == "script" else None
    cause = StepFailed(failure.code, line, failure.program, failure.has_started and failure.code in success_codes)
    return Attempt("exit_code", failure.code, detail=None if cause == StepFailed(failure.code) else cause)


def _fault_in_output(report: AttemptReport) -> OutputMissing | OutputRejected | None:
    for position, text in enumerate(report.note["sought"]):
        found, rejected = position in (report.found or ()), position < report.note["rejected"]
        if found and rejected:
            return OutputRejected(text)
        if not found and not rejected:
            return OutputMissing(text)
    return None


def add_facts(attempt: Attempt, report: AttemptReport, now: float) -> None:
    attempt.output, attempt.output_bytes = report.tail, report.output_bytes
    attempt.output_offset = report.output_bytes - len(report.tail)
    attempt.cpu_seconds, attempt.peak_memory_bytes = report.cpu_seconds, report.peak_memory_bytes
    attempt.duration = report.duration or 0
    attempt.started_at = min(report.note.get("started_at", now), now)
    attempt.finished_at = min(attempt.started_at + attempt.duration, now)


def add_output_so_far(attempt: Attempt, kept: KeptOutput) -> None:
    """Adds the kept output to an attempt whose holder died before it could report."""
    tail = kept.read_back(kept.end, TAIL_BYTES)
    attempt.output, attempt.output_offset, attempt.output_bytes = tail.data, tail.offset, tail.end
