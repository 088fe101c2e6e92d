"""Whether the daemon can vouch for its promises."""

import math
from collections.abc import Callable
from typing import Literal

from quzenixd.host.clock import Clock
from quzenixd.host.logs import Log
from quzenixd.text import concerns

LoopName = Literal["loop", "monitor"]

_UNHEARD_SECONDS = 15 * 60
_STALLED_SECONDS = 20
_ALARM_SECONDS = 8  # a shorter outage is not worth a person's sleep
_CALM_SECONDS = 5
_CALM_AFTER_RELAPSE_SECONDS = 600  # so that a database which comes and goes is one more story, and not many


class Health:
    def __init__(
        self,
        clock: Clock,
        log: Log,
        on_failure: Callable[[], None],
        alarm: Callable[[str], None],
        all_clear: Callable[[], None],
    ) -> None:
        """`alarm` gets the error of an outage that has lasted, and `all_clear` is called at its end."""
        self._clock, self._log = clock, log
        self._on_failure, self._alarm, self._all_clear = on_failure, alarm, all_clear
        self.stopping = False
        self._oldest_unheard: float | None = None
        self._unheard_incident: tuple[float, str] | None = None
        self._turned_at = -math.inf
        self._failing: dict[LoopName, tuple[float, str]] = {}  # since when, and why
        self._calm_needed: float | None = None  # for the all-clear, while the alarm is raised
        self._failed_at = self._cleared_at = -math.inf

    @property
    def database_is_away(self) -> bool:
        return bool(self._failing)

    def problem(self) -> str | None:
        if self.stopping:
            return concerns.STOPPING
        for _, error in self._failing.values():
            return concerns.no_database(error)
        if self._clock.steady() - self._turned_at > _STALLED_SECONDS:
            return concerns.STALLED
        if self._oldest_unheard is not None:
            waited = self._clock.now() - self._oldest_unheard
            if waited >= _UNHEARD_SECONDS:
                return concerns.alert_unheard(waited)
        if self._unheard_incident:
            since, job = self._unheard_incident
            if self._clock.now() - since >= _UNHEARD_SECONDS:
                return concerns.incident_unheard(job)
        return None

    def begin_stopping(self) -> None:
        self.stopping = True

    def turned(self) -> None:
        self._turned_at = self._clock.steady()

    def note_unheard(self, alert: float | None, incident: tuple[float, str] | None) -> None:
        """Takes the oldest alert that no channel has accepted, and the oldest incident that has no channel.

        Each is given as the time since when it has been due, and the incident also has its job.
        """
        self._oldest_unheard, self._unheard_incident = alert, incident

    def failed(self, part: LoopName, error: str, began: float) -> None:
        if not self._failing:
            self._log.error("database_failed", error=error)
        self._on_failure()
        since = self._failing[part][0] if part in self._failing else began
        self._failing[part] = since, error
        now = self._failed_at = self._clock.steady()
        if now - since >= _ALARM_SECONDS and self._calm_needed is None:
            is_relapse = now - self._cleared_at < _CALM_AFTER_RELAPSE_SECONDS
            self._calm_needed = _CALM_AFTER_RELAPSE_SECONDS if is_relapse else _CALM_SECONDS
            self._alarm(error)

    def worked(self, part: LoopName) -> None:
        if self._failing.pop(part, None) and not self._failing:
            self._log.info("database_recovered")
        if self._calm_needed is None or self._failing:
            return
        if self._clock.steady() - self._failed_at >= self._calm_needed:
            self._calm_needed, self._cleared_at = None, self._clock.steady()
            self._all_clear()
