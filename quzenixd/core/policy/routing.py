"""Who gets an alert, and not before when."""

from collections.abc import Iterable
from math import inf

from quzenixd.core.calendar.windows import MOST_STEPS, Windows
from quzenixd.core.model.happenings import IncidentNews, News
from quzenixd.core.model.job import Job
from quzenixd.core.model.records import FOREVER, Alert


def channels(job: Job, news: News, told: Iterable[str] = ()) -> tuple[str, ...]:
    """`told` has the channels that got an earlier alert of the incident, or for which one still waits."""
    if not isinstance(news, IncidentNews):
        return job.notify
    reached = job.escalate[: news.incident.escalations]
    if news.news == "escalated":
        return _each_once(name for step in reached[news.earlier_escalations :] for name in step.notify)
    names = [*job.notify, *(name for step in reached for name in step.notify)]
    return _each_once([*names, *told] if news.news == "recovered" else names)


def quiet_until(alert: Alert, of_job: Windows | None, of_channel: Windows | None, now: float) -> float | None:
    """When neither the job nor the channel is quiet any more, if one of them is now."""
    calendars = [windows for windows in (of_job, of_channel) if windows]
    if alert.event == "daemon" or not any(windows.at(now) for windows in calendars):
        return None
    until = now
    for _ in range(MOST_STEPS):
        later = max(windows.end(until) for windows in calendars)
        if later in (until, inf):
            return min(later, FOREVER)
        until = later
    return FOREVER


def _each_once(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))
