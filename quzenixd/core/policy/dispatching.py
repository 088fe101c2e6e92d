"""What happens next to the alerts that are due on one channel: withdraw, then group, then batch and pace.

The outbox carries out each step and asks again. It needs no I/O, so a rehearsal can do the same in memory.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from quzenixd.core.model.alerts import Alert
from quzenixd.core.policy import batching, grouping, relevance
from quzenixd.core.policy.batching import AlertBatch, Audience, DueAlert, Pages
from quzenixd.core.policy.grouping import GroupDecision, GroupState
from quzenixd.core.policy.relevance import Present, WhyWithdrawn


class Group(NamedTuple):
    state: GroupState = GroupState()
    still_open: int = 0  # its incidents that go to this channel


class Situation(NamedTuple):
    audience: Audience
    rested_at: float | None  # None lets all go out at once
    present: Present = Present()
    pages: Pages = Pages()
    groups: Mapping[str, Group] = {}  # all those of the due alerts


class Withdraw(NamedTuple):
    alerts: Mapping[WhyWithdrawn, list[Alert]]


class Regroup(NamedTuple):
    verdicts: Mapping[str, GroupDecision]  # by group


def next_step(
    due: Sequence[DueAlert], situation: Situation, now: float
) -> Withdraw | Regroup | AlertBatch | float | None:
    """Returns a step, or the seconds until the pace allows a message, or None if all wait for a digest.

    `due` has the alerts in their order. With one alert of a group, it has all of that group's which wait for a digest.
    """
    audience = situation.audience
    if withdrawn := relevance.withdrawn(due, audience, situation.present, situation.pages, now):
        return Withdraw(withdrawn)

    ready, by_group = [], defaultdict(list)
    for each in due:
        if each.alert.alert_group and each.digest is None and audience != "program":
            by_group[each.alert.alert_group].append(each)
        else:
            ready.append(each)
    verdicts = {}
    for name, of_group in by_group.items():
        state, still_open = situation.groups[name]
        verdict = grouping.judge(of_group, state, audience, still_open, now)
        if verdict.messages or verdict.gathered:
            verdicts[name] = verdict
    if verdicts:
        return Regroup(verdicts)
    return batching.next_batch(ready, audience, situation.pages, situation.rested_at, now) if ready else None
