"""Words a message at the moment when it is sent, so that it is true then."""

from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from quzenixd.core.model.alerts import Alert
from quzenixd.core.policy.batching import AlertBatch
from quzenixd.core.policy.dispatching import Group
from quzenixd.core.policy.grouping import TOLD_AT_ONCE
from quzenixd.core.policy.relevance import Present, WhyWithdrawn
from quzenixd.text import incident_alerts
from quzenixd.text.formats import duration, relative
from quzenixd.text.messages import GroupCount, Message, Updates

GATHERED = "it joins the next digest of its group"
_WITHDRAWN: Mapping[WhyWithdrawn, str] = {
    "acknowledged": "the incident had been acknowledged",
    "paused": "the job had been paused",
    "over": "the incident was over",
    "overtaken": "another message had the same news",
    "never_told": "the channel had not been told of the incident",
}
_UNANSWERED = ", and nobody has acknowledged it"  # in the titles that earlier releases stored


def withdrawn(why: WhyWithdrawn) -> str:
    return f"it was withdrawn, since {_WITHDRAWN[why]}"


def message(batch: AlertBatch, present: Present, tallies: Sequence[GroupCount], now: float) -> Message:
    alerts = [_worded(alert, present, now) for alert in batch.alerts]
    over = {alert.id: end.event for alert in alerts if (end := present.end(alert))}
    relapsed = frozenset(alert.id for alert in alerts if present.relapse(alert))
    updates = Updates(over, relapsed, tallies, _left_undone(alerts))
    return Message(
        alerts, tries=batch.tries, calm=batch.calm, page=batch.page, resolves=batch.resolves, updates=updates
    )


def _worded(alert: Alert, present: Present, now: float) -> Alert:
    if alert.facts:
        return incident_alerts.worded(alert, incident_alerts.facts_of(alert), present, now)
    return _with_a_preface(alert, present, now) if alert.text else alert


def _with_a_preface(alert: Alert, present: Present, now: float) -> Alert:
    """An alert that has only words, as those about the daemon and those of earlier releases do, says their age."""
    title, lines, incident = alert.title, [], present.incident(alert)
    if end := present.end(alert):
        title = title.replace(_UNANSWERED, "") + " (now over)"
        lines.append(f"This is over: it ended {relative(end.raised_at, now)}.")
    elif incident and incident.acked_until > now:
        title = title.replace(_UNANSWERED, "")
        lines.append(f"{incident.acked_by or 'Somebody'} has acknowledged it.")
    if now - alert.raised_at >= incident_alerts.LATE_SECONDS:
        lines.append(f"What follows was written {duration(now - alert.raised_at)} ago.")
    return replace(alert, title=title, text="\n".join([*lines, "", alert.text])) if lines else alert


def _left_undone(alerts: Sequence[Alert]) -> list[str]:
    ends = [incident_alerts.facts_of(alert) for alert in alerts if alert.facts and alert.event == "recovered"]
    return sorted({name for facts in ends for name in facts.left_undone})


def tallies(alerts: Sequence[Alert], groups: Mapping[str, Group], group_of_job: Mapping[str, str]) -> list[GroupCount]:
    """A group is worth a word once its next incident would wait. One that the config no longer has goes by the name
    of the group that its jobs are in now.
    """
    current = set(group_of_job.values())
    jobs = {alert.alert_group: alert.job or "" for alert in alerts if alert.alert_group}
    so_far, still_open = Counter[str](), Counter[str]()
    for stored, job in jobs.items():
        name = stored if stored in current else group_of_job.get(job, stored)
        group = groups.get(stored, Group())
        so_far[name] += max(group.state.incidents, group.still_open)
        still_open[name] += group.still_open
    return [GroupCount(name, count, still_open[name]) for name, count in so_far.items() if count >= TOLD_AT_ONCE]
