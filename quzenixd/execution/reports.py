"""Makes a holder's report into an attempt's result."""

from typing import Any, cast

from quzenixd.core.model import reasons
from quzenixd.core.model.runs import Attempt, Cleanup, Outcome
from quzenixd.execution.action import ended_early
from quzenixd.holder import ending, verdict
from quzenixd.holder.messages import AttemptReport, FoundFile
from quzenixd.holder.output_files import TAIL_BYTES
from quzenixd.holder.verdict import FileFault, OutputFault
from quzenixd.host.kept_output import KeptOutput
from quzenixd.shell.step_log import StepFailure

FROZEN_SECONDS = ending.STUCK_SECONDS + 20  # past the grace, a holder that works has reported an end or a stuck process
_CLEANUP_OUTPUT_BYTES = 4 << 10


def result(report: AttemptReport) -> Attempt:
    """Returns the result of an attempt whose command has ended, with that of its clean-up if that has ended too."""
    attempt = _result_of_command(report)
    if report.files:
        found = zip(report.note["files"], (FoundFile(*fields) for fields in report.files), strict=True)
        attempt.files = {wanted["key"]: file.size for wanted, file in found if file.size is not None} or None
    if report.cleanup and report.cleanup.ended:
        attempt.cleanup = result_of_cleanup(report.cleanup)
    return attempt


def _result_of_command(report: AttemptReport) -> Attempt:
    note, status = report.note, report.status
    if report.ended_by == "memory":
        return Attempt("memory", detail=reasons.OutOfMemory(note["max_memory"]))
    if report.ended_by:
        return ended_early(report.ended_by, note["timeout_seconds"])
    if status is None:
        subject = note[report.error_in] if report.error_in else None
        return Attempt("spawn", detail=reasons.CouldNotStart(report.error or "error", subject))
    if status < 0:
        return Attempt("signal", detail=reasons.KilledBy(-status), signal=-status)

    outcome, fault = verdict.judge(report)
    has_warned = status in note.get("warning_codes", ())
    attempt = Attempt(cast(Outcome, outcome), None if note.get("role") == "accept" else status)
    if isinstance(fault, StepFailure):
        attempt.exit_code, attempt.detail = fault.code, _failed_step(report, fault)
    elif isinstance(fault, OutputFault):
        attempt.detail = reasons.OutputRejected(fault.text) if fault.is_rejected else reasons.OutputMissing(fault.text)
    elif isinstance(fault, FileFault):
        file, warning_code = fault.file, status if has_warned else None
        attempt.detail = reasons.BadFile(
            file.path, fault.problem, file.size or 0, fault.limit, fault.others, warning_code
        )
    elif outcome == "too_fast":
        attempt.detail = reasons.TooFast(note["min_duration_seconds"])
    else:
        attempt.warning = int(has_warned)
    return attempt


def _failed_step(report: AttemptReport, failure: StepFailure) -> reasons.StepFailed | None:
    """Returns None where the exit code says it all."""
    line = failure.line if report.note.get("form") == "script" else None
    is_good_code = failure.has_started and failure.code in verdict.good_codes(report)
    cause = reasons.StepFailed(failure.code, line, failure.program, is_good_code)
    return None if cause == reasons.StepFailed(failure.code) else cause


def result_of_cleanup(report: AttemptReport) -> Cleanup:
    ended = _result_of_command(report)
    output = report.tail[-_CLEANUP_OUTPUT_BYTES:].decode(errors="replace")
    return Cleanup(None if ended.outcome == "success" else ended.cause, output, report.duration or 0)


def seconds_to_obey(note: dict[str, Any], kill_grace: float, *, has_result: bool) -> float:
    """Returns how long after an order to end a holder that works may take to report the end."""
    seconds = kill_grace + FROZEN_SECONDS
    if note.get("files"):
        from quzenixd.holder.expected_files import SECONDS_AFTER  # which few configs need

        seconds += SECONDS_AFTER
    if has_result or note.get("role") == "cleanup":
        seconds += note.get("cleanup_seconds", 0) + kill_grace
    return seconds


def add_facts(attempt: Attempt, report: AttemptReport, now: float) -> None:
    """The duration is the command's own, and the attempt ends with its clean-up."""
    attempt.output, attempt.output_bytes = report.tail, report.output_bytes
    attempt.output_offset = report.output_bytes - len(report.tail)
    attempt.cpu_seconds, attempt.peak_memory_bytes = report.cpu_seconds, report.peak_memory_bytes
    attempt.duration = report.duration or 0
    attempt.started_at = min(report.note.get("started_at", now), now)
    attempt.finished_at = min(attempt.started_at + (report.seconds_in_all or attempt.duration), now)


def add_output_so_far(attempt: Attempt, kept: KeptOutput) -> None:
    """Adds the kept output to an attempt whose holder died before it could report."""
    tail = kept.read_back(kept.end, TAIL_BYTES)
    attempt.output, attempt.output_offset, attempt.output_bytes = tail.data, tail.offset, tail.end
