"""Who gets an alert, and not before when."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

from quzenixd.core.calendar.windows import Windows
from quzenixd.core.model.alerts import Alert
from quzenixd.core.model.domain_events import IncidentNotification
from quzenixd.core.model.job import Job

LONGEST_HOLD_SECONDS = 7 * 86400


def channels(job: Job, notification: IncidentNotification) -> tuple[str, ...]:
    reached = job.escalate[: notification.incident.escalations]
    if notification.kind == "escalated":
        return _each_once(name for step in reached[notification.earlier_escalations :] for name in step.notify)
    return _each_once([*job.notify, *(name for step in reached for name in step.notify)])


def is_about_the_daemon(alert: Alert) -> bool:
    return alert.event == "daemon" or (alert.job is None and alert.ends_incident)


def quiet_until(alert: Alert, of_job: Windows | None, of_channel: Windows | None, now: float) -> float | None:
    """Returns when the alert may go out, if it has to wait now."""
    if is_about_the_daemon(alert):
        return None
    until = hold_end(alert.raised_at, [windows for windows in (of_job, of_channel) if windows], now)
    return until if until > now else None


def hold_end(raised_at: float, calendars: Sequence[Windows], now: float) -> float:
    """Returns the first instant from `now` on at which no calendar is quiet or an alert has been held long enough."""
    return min(_first_open(tuple(calendars), now), max(raised_at + LONGEST_HOLD_SECONDS, now))


@lru_cache(maxsize=16)  # a reload asks this for thousands of held alerts at one instant
def _first_open(calendars: tuple[Windows, ...], now: float) -> float:
    until = now
    while until < now + LONGEST_HOLD_SECONDS and any(windows.at(until) for windows in calendars):
        until = max(windows.end(until) for windows in calendars)
    return until


def _each_once(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))
