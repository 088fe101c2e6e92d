"""Which of the alerts that are due on a channel make up its next message."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from quzenixd.core.model.alerts import Alert
from quzenixd.core.policy import pacing

# People get a digest in a storm. A program gets each alert by itself. A pager is for people, and also keeps
# incidents of its own: what it was sent under one key is a page, and the last recovery in it resolves that.
Audience = Literal["people", "program", "pager"]

_OPENING = ("failed", "overdue", "escalated")


class DueAlert(NamedTuple):
    alert: Alert
    tries: int = 0
    refusals: int = 0  # tries that failed because of the message itself
    was_quiet: bool = False
    digest_at: float | None = None  # until when its group keeps it, or has kept it
    digest: int | None = None  # once its group has let it go: the `seq` of the first alert of its message


Story = list[DueAlert]  # alerts that belong together, in their order


class Pages(NamedTuple):
    key_of: Mapping[str, str] = {}  # by incident
    unresolved: Mapping[str, set[str]] = {}  # incidents, by key


class AlertBatch(NamedTuple):
    alerts: list[Alert]
    tries: int = 0
    calm: bool = False  # a summary of incidents that came and went during a quiet window
    page: str | None = None
    resolves: bool = False
    paced: bool = True


def next_batch(
    due: Sequence[DueAlert], audience: Audience, pages: Pages, rested_at: float | None, now: float
) -> AlertBatch | float:
    """Returns the next batch, or the seconds until the pace allows one. With no `rested_at`, all goes out at once."""
    first = due[0]
    if audience == "program":
        return AlertBatch([first.alert], first.tries, paced=False)
    if audience == "pager":
        if batch := _for_an_open_page(due, pages) or _on_its_own_page(due):
            return batch
        due = _first_of_each_incident(due)

    over = {incident for incident, story in stories(due).items() if came_and_went(story)}
    messages = _messages([each for each in due if each.alert.incident not in over])
    count = len(messages)
    if rested_at is not None:
        count, wait = pacing.pace(count or 1, rested_at, now)
        if not count:
            return wait
    if not messages:
        return AlertBatch([each.alert for each in due], first.tries, calm=True)

    chosen = _with_what_precedes([each for message in messages[:count] for each in message], due)
    # A digest that is refused may have one bad alert in it, so it is halved until that one is alone.
    alerts = [each.alert for each in chosen[: max(len(chosen) >> chosen[0].refusals, 1)]]
    page = (alerts[0].incident or alerts[0].id) if audience == "pager" else None
    return AlertBatch(alerts, chosen[0].tries, page=page)


def _messages(due: Sequence[DueAlert]) -> list[Story]:
    """Returns the messages that there would be with no pace to keep: a group's digest is one."""
    found = defaultdict(list)
    for each in due:
        found[each.digest or each.alert.seq].append(each)
    return list(found.values())


def _with_what_precedes(chosen: Story, due: Sequence[DueAlert]) -> Story:
    """A digest must not pass an earlier alert of one of its incidents."""
    last = {each.alert.incident or each.alert.id: each.alert.seq for each in sorted(chosen, key=_seq)}
    return [each for each in due if each.alert.seq <= last.get(each.alert.incident or each.alert.id, -1)]


def _seq(each: DueAlert) -> int:
    return each.alert.seq


def _for_an_open_page(due: Sequence[DueAlert], pages: Pages) -> AlertBatch | None:
    """Returns a batch for a page that is already open. It wakes nobody, so it is not paced."""
    keys = [pages.key_of.get(each.alert.incident or "") for each in due]
    key = next(filter(None, keys), None)
    if key is None:
        return None
    chosen = [each for each, its_key in zip(due, keys, strict=True) if its_key == key]
    recovered = {incident for incident, story in stories(chosen).items() if story[-1].alert.ends_incident}
    resolves = bool(recovered) and pages.unresolved.get(key, set()) <= recovered
    return AlertBatch([each.alert for each in chosen], chosen[0].tries, page=key, resolves=resolves, paced=False)


def _on_its_own_page(due: Sequence[DueAlert]) -> AlertBatch | None:
    """An alert about the daemon may have gone out from memory, so its page always has its incident's key.

    So has an end whose page is not on record: an earlier release sent its opening.
    """
    for each in _first_of_each_incident(due):
        alert = each.alert
        if alert.incident and (alert.job is None or alert.ends_incident):
            return AlertBatch([alert], each.tries, page=alert.incident, resolves=alert.ends_incident, paced=False)
    return None


def _first_of_each_incident(due: Sequence[DueAlert]) -> list[DueAlert]:
    first: dict[str, DueAlert] = {}
    for each in due:
        first.setdefault(each.alert.incident or each.alert.id, each)
    return list(first.values())


def stories(due: Sequence[DueAlert]) -> dict[str, Story]:
    found = defaultdict(list)
    for each in due:
        if each.alert.incident:
            found[each.alert.incident].append(each)
    return found


def came_and_went(story: Story) -> bool:
    """Returns whether the whole incident fell into a quiet window."""
    return story[0].was_quiet and story[0].alert.event in _OPENING and story[-1].alert.ends_incident
