"""One outage is one story: which of a group's alerts a channel gets now, and which wait for a digest."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from quzenixd.core.policy.batching import Audience, DueAlert, Story, came_and_went, stories

TOLD_AT_ONCE = 3
LONGEST_GAP_SECONDS = 3600
_FIRST_GAP_SECONDS = 60
_AFRESH_SECONDS = 3600

_Kind = Literal["incidents", "recoveries", "reminders"]


class Count(Struct, frozen=True):
    """This counts a group's messages of one kind."""

    at_once: int = 0
    digests: int = 0
    told_at: float = 0
    news_at: float = 0  # when the latest alert of this kind came


class GroupState(Struct, frozen=True):
    """This is what one channel has lately been told of one group."""

    counts: dict[_Kind, Count] = {}
    incidents: int = 0  # since the group started afresh
    all_clear: bool = True  # no incident was open at the latest message


class GroupDecision(NamedTuple):
    state: GroupState
    messages: list[Story]  # that may go now, each as one
    gathered: dict[float, list[DueAlert]]  # by the time of their digest, unless they have that time already


def judge(due: Sequence[DueAlert], state: GroupState, audience: Audience, still_open: int, now: float) -> GroupDecision:
    """Judges the alerts of one group that have not been let through yet. An incident's alerts stay together."""
    messages: list[Story] = []
    by_kind: dict[_Kind, list[Story]] = defaultdict(list)
    for story in stories(due).values():
        if _never_waits(story, audience):
            messages.append(story)
        else:
            by_kind[_kind(story)].append(story)

    if opened := len(_new(by_kind.get("incidents", []))):
        if _is_stale(state.counts.get("incidents", Count()), now):
            state = GroupState(all_clear=state.all_clear)
        state = replace(state, incidents=state.incidents + opened)

    counts = dict(state.counts)
    gathered: dict[float, Story] = defaultdict(list)
    for kind, of_kind in by_kind.items():
        counts[kind], told, rest, digest_at = _take_turns(of_kind, counts.get(kind, Count()), now)
        messages += told
        gathered[digest_at] += rest

    is_last_recovery = not still_open and any(each.alert.ends_incident for each in due)
    if is_last_recovery and not state.all_clear and any(gathered.values()):
        messages, gathered = [_joined([*messages, *gathered.values()])], defaultdict(list)
    state = replace(state, counts=counts, all_clear=not still_open if messages else state.all_clear)
    changed = {at: [each for each in rest if each.digest_at != at] for at, rest in gathered.items()}
    return GroupDecision(state, messages, {at: rest for at, rest in changed.items() if rest})


def _take_turns(waiting: list[Story], count: Count, now: float) -> tuple[Count, list[Story], Story, float]:
    """Returns the new count, the messages for now, the alerts that have to wait, and until when."""
    new = _new(waiting)
    if new:
        count = replace(Count() if _is_stale(count, now) else count, news_at=now)
    told = new[: TOLD_AT_ONCE - count.at_once]
    if told:
        count = replace(count, at_once=count.at_once + len(told), told_at=now)

    rest = _joined(story for story in waiting if not any(story is each for each in told))
    gap = min(_FIRST_GAP_SECONDS << min(count.digests, 10), LONGEST_GAP_SECONDS)
    promised = [each.digest_at for each in rest if each.digest_at is not None]
    digest_at = min([min(count.told_at, now) + gap, *promised])  # the clock may have been set back
    if rest and digest_at <= now:
        return replace(count, digests=count.digests + 1, told_at=now), [*told, rest], [], now
    return count, told, rest, digest_at


def _never_waits(story: Story, audience: Audience) -> bool:
    if came_and_went(story) or any(each.alert.event == "escalated" for each in story):
        return True
    return audience == "pager" and _kind(story) != "incidents"  # news of an open page wakes nobody


def _kind(story: Story) -> _Kind:
    if story[0].alert.id == story[0].alert.incident:
        return "incidents"
    return "recoveries" if story[-1].alert.ends_incident else "reminders"


def _new(waiting: list[Story]) -> list[Story]:
    return [story for story in waiting if story[0].digest_at is None]


def _is_stale(count: Count, now: float) -> bool:
    return abs(now - count.news_at) >= _AFRESH_SECONDS


def _joined(parts: Iterable[Story]) -> Story:
    return sorted((each for part in parts for each in part), key=lambda each: each.alert.seq)
