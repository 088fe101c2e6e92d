"""Remembers the clean-ups that holders have run, in case the record has closed their attempts without them."""

from quzenixd.core.model.runs import Cleanup
from quzenixd.execution import reports
from quzenixd.holder import handover
from quzenixd.holder.messages import AttemptReport

AttemptId = tuple[str, int]  # the run's id and the attempt's number

_MOST_KEPT = 1000


class FinishedCleanups:
    def __init__(self) -> None:
        self._by_attempt: dict[AttemptId | None, Cleanup] = {}  # oldest first

    def note(self, report: AttemptReport) -> None:
        if report.cleanup and report.ended:
            self._by_attempt[attempt_id(report.name)] = reports.result_of_cleanup(report.cleanup)
            if len(self._by_attempt) > _MOST_KEPT:
                del self._by_attempt[next(iter(self._by_attempt))]

    def of(self, attempt: AttemptId) -> Cleanup | None:
        return self._by_attempt.get(attempt)


def attempt_id(name: str) -> AttemptId | None:
    """Returns None for the name of a step."""
    parts = handover.parse_attempt_name(name)
    return (parts[2], parts[1]) if parts and not handover.is_step(name) else None
