"""Judges how a command ended. The holder needs that for the clean-up, and the daemon for the record.

It goes by the report alone, whose note has what the config asked for when the command started.
"""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from quzenixd.holder.messages import AttemptReport, FoundFile
from quzenixd.shell import step_log
from quzenixd.shell.step_log import StepFailure

_OUTCOMES_OF_ENDINGS = {"timeout": "timeout", "cancel": "cancelled", "memory": "memory"}
_LAST_NAMED = {"too_small": 1, "shrunk": 2}


class OutputFault(NamedTuple):
    text: str
    is_rejected: bool  # or else it was expected, and is missing


class FileFault(NamedTuple):
    problem: Literal["unreadable", "missing", "not_a_file", "not_written", "empty", "too_small", "shrunk"]
    file: FoundFile
    limit: int = 0  # the least size, or the size at the last success
    others: tuple[str, ...] = ()  # the paths of further files with a fault


class Verdict(NamedTuple):
    outcome: str
    fault: StepFailure | OutputFault | FileFault | None = None


def judge(report: AttemptReport) -> Verdict:
    if report.ended_by:
        return Verdict(_OUTCOMES_OF_ENDINGS.get(report.ended_by, "interrupted"))
    if report.status is None:
        return Verdict("spawn")
    if report.status < 0:
        return Verdict("signal")
    if step := _failed_step(report, report.status):
        return Verdict("exit_code", step)
    if output := _fault_in_output(report):
        return Verdict("output", output)
    if (report.duration or 0) < report.note.get("min_duration_seconds", 0):
        return Verdict("too_fast")
    if file := _fault_in_files(report):
        return Verdict("file", file)
    return Verdict("success")


def good_codes(report: AttemptReport) -> list[int]:
    return [*report.note["success_codes"], *report.note.get("warning_codes", ())]


def _failed_step(report: AttemptReport, status: int) -> StepFailure | None:
    if report.note.get("logs_steps"):
        return step_log.failure(report.step_log, status, good_codes(report))
    if report.note.get("role") == "condition" and (broken := step_log.broken_part(report.step_log)):
        return broken
    return None if status in good_codes(report) else StepFailure(status)


def _fault_in_output(report: AttemptReport) -> OutputFault | None:
    for position, text in enumerate(report.note["sought"]):
        is_found, is_rejected = position in (report.found or ()), position < report.note["rejected"]
        if is_found == is_rejected:
            return OutputFault(text, is_rejected)
    return None


def _fault_in_files(report: AttemptReport) -> FileFault | None:
    """`retry --accept` takes files that are only small, so such a one must not hide another's fault."""
    files = zip(report.note.get("files", ()), report.files or (), strict=False)
    faults = [fault for wanted, fields in files if (fault := _fault_in_file(FoundFile(*fields), wanted))]
    if not faults:
        return None
    first, *others = sorted(faults, key=lambda fault: _LAST_NAMED.get(fault.problem, 0))
    return first._replace(others=tuple(fault.file.path for fault in others))


def _fault_in_file(file: FoundFile, wanted: Mapping[str, Any]) -> FileFault | None:
    if file.is_other_kind:
        return FileFault("not_a_file", file)
    if file.size is None:
        return FileFault("unreadable" if file.is_unreadable else "missing", file)
    if not file.is_written:
        return FileFault("not_written", file)
    if file.size < wanted["min_size"]:
        return FileFault("too_small" if file.size else "empty", file, wanted["min_size"])
    last_size = wanted["last_size"]
    if last_size and (last_size - file.size) / last_size > wanted["max_shrink"]:
        return FileFault("shrunk", file, last_size)
    return None
