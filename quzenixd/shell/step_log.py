"""Reads what the helpers of a script have noted, to say where it failed."""

import re
from collections.abc import Container, Iterator
from typing import NamedTuple

_RECORD = re.compile(r"^([a-z]+) ([0-9]{1,9}) ([0-9]{1,3}) ([0-9]{1,9}) (\w[\w.+-]{0,59}|-?)$", re.MULTILINE | re.ASCII)

# The shell could not run or find the program, or says so that a signal has ended it.
_BROKEN_CODES = (126, 127, *range(129, 160))


class StepFailure(NamedTuple):
    code: int
    line: int | None = None
    program: str | None = None
    has_started: bool = True  # false if one of its redirections failed


class _Record(NamedTuple):
    kind: str
    line: int
    code: int
    depth: int  # of subshells
    detail: str  # a program, or for `failed` the number of stages

    @property
    def failure(self) -> StepFailure:
        return StepFailure(self.code, self.line, self.detail.strip("-") or None)


def failure(log: str, status: int, success_codes: Container[int]) -> StepFailure | None:
    """Returns the step that failed, or None for a success.

    `success_codes` judge only an `exit`, the last stage of the last step, or a busy lock anywhere in that step.
    """
    return _failed_step(log, status, success_codes) or _left_output(log) or _stage_that_cut(log)


def _stage_that_cut(log: str) -> StepFailure | None:
    """Returns an early stage whose failure made a line leave out steps, after which the line went on."""
    records = list(_records(log))
    busy_codes = {record.code for record in records if record.kind == "busy"}
    stage = None
    for record in records:
        if record.kind == "stage":
            stage = record
        elif record.kind == "cut" and stage and stage.code == record.code and record.code not in busy_codes:
            return stage.failure
    return None


def _left_output(log: str) -> StepFailure | None:
    """Returns a failed >(…) whose command the script had left, so that it was judged only after the end."""
    return next((record.failure for record in _records(log) if record.kind == "left"), None)


def _failed_step(log: str, status: int, success_codes: Container[int]) -> StepFailure | None:
    records = _up_to_the_end(log)
    end = records[-1] if records and _is_the_end(records[-1]) else None
    if end and end.kind == "exit":
        return None if status in success_codes else StepFailure(status, end.line)
    stopped = end is not None and end.kind == "failed"
    if status == 0 and not stopped:
        return None if status in success_codes else StepFailure(status)

    step = _last_step(records)
    earlier = [record for record in step if record.kind in ("stage", "skipped", "background")]
    if not stopped and status in success_codes and any(each.kind == "busy" and each.code == status for each in step):
        earlier = [record for record in earlier if record.code != status]
    got_to_the_end = any(record.kind in ("last", "end") for record in step)
    if end and stopped and status == 0:
        status = end.code  # a trap has hidden it
    kinds = {record.kind for record in step}
    if "opening" in kinds and "last" not in kinds:
        return StepFailure(status, end.line if end and stopped else None, has_started=False)
    if status in success_codes and got_to_the_end and not earlier:
        return None

    if status in success_codes and got_to_the_end:
        return earlier[0].failure

    trail = _trail(records) if stopped else []
    if stopped and all(record.detail == "1" for record in trail):
        # No pipeline failed, so a stage that is on record belongs to an earlier question.
        earlier = [record for record in records[-2:] if record.kind == "background"]
    same = [record for record in earlier if record.code == status]
    if outputs := [record for record in same if record.kind == "background" and record.detail]:
        return outputs[0].failure  # the command that wrote to it is not to blame
    if same:
        return next((record for record in reversed(same) if record.kind == "stage"), same[-1]).failure
    if status in success_codes and earlier:
        return earlier[0].failure
    return StepFailure(status, trail[-1].line if trail else None)


def broken_part(log: str) -> StepFailure | None:
    """Returns a stage or a substitution that could not run, or was killed. A question with one has no answer."""
    parts = (record for record in _up_to_the_end(log) if record.kind == "stage")
    return next((record.failure for record in parts if record.code in _BROKEN_CODES), None)


def _up_to_the_end(log: str) -> list[_Record]:
    """Returns the records up to the script's end. What a trap does after that is no step."""
    records = []
    for record in _records(log):
        records.append(record)
        if _is_the_end(record):
            break
    return records


def _records(log: str) -> Iterator[_Record]:
    for kind, line, code, depth, detail in _RECORD.findall(log):
        yield _Record(kind, int(line), int(code), int(depth), detail)


def _is_the_end(record: _Record) -> bool:
    return record.kind in ("exit", "end") or (record.kind == "failed" and record.depth == 0)


def _last_step(records: list[_Record]) -> list[_Record]:
    starts = [index for index, record in enumerate(records) if record.kind == "step"]
    return records[starts[-1] :] if starts else records


def _trail(records: list[_Record]) -> list[_Record]:
    """Traces the failure that ended the script back to its origin: each shell around a subshell notes it again."""
    trail = [records[-1]]
    for record in reversed(records[:-1]):
        if record.kind != "failed" or record.code != trail[-1].code or record.depth <= trail[-1].depth:
            break
        trail.append(record)
    return trail
