"""Remembers the attempts whose clean-ups holders have run, in case the record has closed them without a result."""

from quzenixd.holder import handover
from quzenixd.holder.messages import AttemptReport

AttemptId = tuple[str, int]  # the run's id and the attempt's number

_MOST_KEPT = 1000
_OUTPUT_BYTES_KEPT = 4 << 10


class FinishedCleanups:
    def __init__(self) -> None:
        self._by_attempt: dict[AttemptId | None, AttemptReport] = {}  # oldest first

    def note(self, report: AttemptReport) -> None:
        if report.cleanup and report.ended:
            self._by_attempt[attempt_id(report.name)] = _with_less_output(report)
            if len(self._by_attempt) > _MOST_KEPT:
                del self._by_attempt[next(iter(self._by_attempt))]

    def of(self, attempt: AttemptId) -> AttemptReport | None:
        return self._by_attempt.get(attempt)


def _with_less_output(report: AttemptReport) -> AttemptReport:
    """An attempt that the record has closed is all but always one whose clean-up was ended."""
    cleanup = report.cleanup._replace(tail=report.cleanup.tail[-_OUTPUT_BYTES_KEPT:])
    return report._replace(cleanup=cleanup, tail=report.tail if cleanup.ended_by else report.tail[-_OUTPUT_BYTES_KEPT:])


def attempt_id(name: str) -> AttemptId | None:
    """Returns None for the name of a step."""
    parts = handover.parse_attempt_name(name)
    return (parts[2], parts[1]) if parts and not handover.is_step(name) else None
