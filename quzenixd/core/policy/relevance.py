"""What is still worth saying, now that an alert is about to be sent."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from typing import Literal, NamedTuple

from quzenixd.core.model.alerts import Alert
from quzenixd.core.model.job_state import Incident, JobSummary
from quzenixd.core.policy.batching import Audience, DueAlert, Pages, Story, came_and_went, stories

WhyWithdrawn = Literal["acknowledged", "paused", "over", "overtaken", "never_told"]
FOLLOW_UPS = ("reminder", "escalated")


class Present(NamedTuple):
    """This is how the incidents of some alerts stand now."""

    jobs: Mapping[str, JobSummary] = {}
    ends: Mapping[str, Alert] = {}  # the latest, by incident
    heard: Container[str] = ()  # incidents of which some channel has accepted an alert
    never_told: Container[str] = ()  # incidents whose alerts were all dropped for this channel
    told_calmly: Container[str] = ()  # incidents of which a channel that is no pager has an alert, or will get one

    def incident(self, alert: Alert) -> Incident | None:
        """Returns the alert's incident, if it is still open."""
        state = self.jobs.get(alert.job or "")
        return state.incident if state and state.incident and state.incident.id == alert.incident else None

    def end(self, alert: Alert) -> Alert | None:
        """Returns the later alert that has ended this one's incident."""
        end = self.ends.get(alert.incident or "")
        return end if end and end.seq > alert.seq and not alert.ends_incident else None

    def relapse(self, alert: Alert) -> Incident | None:
        """Returns the incident that the job has had since this recovery."""
        state = self.jobs.get(alert.job or "")
        return state.incident if state and alert.event == "recovered" else None


def withdrawn(
    due: Sequence[DueAlert], audience: Audience, present: Present, pages: Pages, now: float
) -> dict[WhyWithdrawn, list[Alert]]:
    """Returns the alerts that are not to be sent any more. A program gets each event that happened."""
    found: dict[WhyWithdrawn, list[Alert]] = defaultdict(list)
    for incident, story in stories(due).items() if audience != "program" else ():
        if audience == "pager" and incident not in pages.key_of and _is_too_late_to_page(story, present):
            found["over"] += [each.alert for each in story]  # even a calm summary would wake somebody
            continue
        for each in story:
            if why := _why(each.alert, story, present, now):
                found[why].append(each.alert)
    return found


def _is_too_late_to_page(story: Story, present: Present) -> bool:
    """A digest's wait is not the operator's choice, as a quiet window is, so another channel must have the news."""
    first = story[0]
    waits_for_a_digest = first.digest_at is not None and first.digest is None
    is_old_news = waits_for_a_digest and story[-1].alert.ends_incident and first.alert.incident in present.told_calmly
    return is_old_news or came_and_went(story)


def _why(alert: Alert, story: Story, present: Present, now: float) -> WhyWithdrawn | None:
    if alert.ends_incident:  # one about the daemon may have begun from memory, which leaves no record
        return "never_told" if alert.job and alert.incident in present.never_told else None
    if alert.event not in FOLLOW_UPS:
        return None
    incident = present.incident(alert)
    if incident and incident.acked_until > now:
        return "acknowledged"
    if alert.event == "escalated":  # it comes only once, and may be all that a person ever hears of the incident
        return "over" if incident is None and alert.incident in present.heard else None
    if incident is None or incident.healed:
        return "over"
    if present.jobs[alert.job or ""].paused(now):
        return "paused"
    is_only_news = story[-1].alert is alert and story[0].alert.event == "reminder"
    return None if is_only_news else "overtaken"
