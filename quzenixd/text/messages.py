"""Alerts as a channel gets them: one at a time or, in a storm, as a digest."""

from collections import defaultdict
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import NamedTuple

from quzenixd.core.model.alerts import Alert
from quzenixd.text.formats import duration, listed, plural
from quzenixd.text.safety import clip, one_line

_STORIES_IN_DIGEST = 10
_SAMPLES_IN_DIGEST = 50
_MOST_LEFT_UNDONE = 10  # a push has little room, and `status` shows them all
_SAMPLE_LINES = 3
_SAMPLE_CHARACTERS = 300
_TITLE_CHARACTERS = 250
_HEADING_BYTES = 30
_CALM = ("recovered", "closed", "missed", "output", "warning", "report")
_VERBS = {
    "daemon": "about quzenixd itself",
    "failed": "failed",
    "overdue": "overdue",
    "escalated": "escalated",
    "reminder": "still failing",
    "rerun_failed": "failed in a rerun",
    "warning": "with a warning",
    "output": "with output",
    "missed": "about lost slots",
    "recovered": "recovered",
    "closed": "with a closed incident",
    "all_clear": "with an all-clear",
    "report": "of the last days",
}


class GroupCount(NamedTuple):
    group: str
    so_far: int
    still_open: int

    def __str__(self) -> str:
        start = f"In {self.group}: {plural(self.so_far, 'incident')}"
        if not self.still_open:
            return f"{start}, and all are over."
        return f"{start} so far, {self.still_open:,} still open. Further news of them comes in digests."


class Updates(NamedTuple):
    """Updates are what a message knows beyond its alerts."""

    over: Mapping[str, str] = {}  # by an alert's id, the event that has ended its incident
    relapsed: Container[str] = ()  # the ids of recoveries whose jobs have a new incident
    tallies: Sequence[GroupCount] = ()
    left_undone: Sequence[str] = ()  # the jobs that have skipped a slot since they need one of those that recovered


def featured(alerts: Sequence[Alert]) -> list[Alert]:
    """Returns the alerts whose details a message may show: the first of each cause, and then the earliest."""
    samples = {(alert.event, alert.cause): alert for alert in reversed(alerts)}
    ordered = [alert for alert in alerts if samples[alert.event, alert.cause] is alert][:_SAMPLES_IN_DIGEST]
    return list({alert.id: alert for alert in (*ordered, *alerts[:_STORIES_IN_DIGEST])}.values())


def _utf8_size(text: str) -> int:
    return len(text.encode())


def _kind(alert: Alert) -> str:
    return "all_clear" if alert.job is None and alert.ends_incident else alert.event


@dataclass(frozen=True)
class Message:
    alerts: Sequence[Alert]
    include_output: bool = True
    tries: int = 0  # that have failed
    calm: bool = False  # its incidents came and went during a quiet window
    page: str | None = None  # the key under which a pager keeps it
    resolves: bool = False  # that page
    updates: Updates = Updates()

    @property
    def single(self) -> Alert | None:
        return self.alerts[0] if len(self.alerts) == 1 else None

    @property
    def id(self) -> str:
        """Returns an id that is the same whenever the same alerts are sent again."""
        if self.single:
            return self.single.id
        return sha256("".join(alert.id for alert in self.alerts).encode()).hexdigest()[:32]

    @property
    def urgent(self) -> bool:
        going_on = (alert for alert in self.alerts if alert.id not in self.updates.over)
        return not self.calm and any(alert.event not in _CALM for alert in going_on)

    @property
    def title(self) -> str:
        if self.single:
            return one_line(self.single.title, _TITLE_CHARACTERS)
        if self.calm:
            count = plural(len({alert.incident for alert in self.alerts}), "incident")
            title = f"quzenixd on {self.alerts[0].node}: {count} came and went in quiet hours"
            if closed := sum(alert.event == "closed" for alert in self.alerts):
                title += f", {closed:,} with no recovery"
            return one_line(title, _TITLE_CHARACTERS)
        parts = []
        for kind, verb in _VERBS.items():
            names = list(dict.fromkeys(alert.job or alert.id for alert in self.alerts if _kind(alert) == kind))
            if not names:
                continue
            if kind in ("daemon", "all_clear", "missed", "report"):
                who = plural(len(names), "report" if kind == "report" else "alert")
            elif len(names) > 3:
                who = plural(len(names), "job")
            else:
                who = ", ".join(names)
            parts.append(f"{who} {verb}")
        title = f"quzenixd on {self.alerts[0].node}: {'; '.join(parts)}"
        if len(self.updates.tallies) == 1:
            _, so_far, still_open = self.updates.tallies[0]
            title += f" ({so_far:,} so far, {still_open:,} open)" if still_open else f" (all {so_far:,} are over)"
        return one_line(title, _TITLE_CHARACTERS)

    def text(self) -> str:
        """Returns the full text. A digest names every job, then tells a few stories."""
        if self.single:
            return self._story(self.single)
        if self.calm:
            return self._calm_summary()
        told = (alert for alert in featured(self.alerts)[:_STORIES_IN_DIGEST] if alert.text)
        return "\n\n".join([self._summary(None), *(f"--- {alert.title}\n{self._story(alert)}" for alert in told)])

    def text_within(self, most: int, size: Callable[[str], int] = _utf8_size) -> str:
        """Fits the text for a push.

        The output gives way before the facts, and a digest counts the jobs it cannot name.
        """
        room = most
        while room > 0:
            text = self._fitted(room)
            if size(text) <= most:
                return text
            room = room * 9 // 10
        return ""

    def _fitted(self, room: int) -> str:
        alert = self.single
        if self.calm:
            return clip(self._calm_summary(), room)
        if alert is None:
            return clip(self._summary(room), room)
        for_output = max(room - _utf8_size(self._text(alert)) - _HEADING_BYTES, room // 4)
        for_text = room - for_output - _HEADING_BYTES if alert.output else room
        return clip(self._story(alert, for_output, for_text), room)

    def _text(self, alert: Alert) -> str:
        return "\n".join([alert.text, *map(str, self.updates.tallies)]) if self.single else alert.text

    def _story(self, alert: Alert, output_bytes: int = 1 << 20, text_bytes: int = 1 << 20) -> str:
        text = clip(self._text(alert), text_bytes)
        if not (alert.output and self.include_output):
            return text
        heading = "Output" if alert.event == "output" else "End of the output"
        return f"{text}\n\n{heading}:\n{clip(alert.output, output_bytes, keep_end=True)}"

    def _calm_summary(self) -> str:
        opened: dict[str | None, Alert] = {}
        lines = ["These incidents are over. If one of the jobs has failed again since, that has an alert of its own."]
        for alert in self.alerts:
            first = opened.setdefault(alert.incident, alert)
            if alert.ends_incident:
                lasted = duration(alert.raised_at - first.raised_at)
                how = "closed with no success" if alert.event == "closed" else "recovered"
                lines.append(f"  {alert.job}: {first.cause}; {how} after {lasted}")
        return "\n".join([*lines, *self._left_undone(), "For more: quzenixd history --failed"])

    def _summary(self, room: int | None) -> str:
        """Lists the jobs by cause, each cause with a sample of its output."""
        names: dict[str, dict[str, None]] = defaultdict(dict)
        samples: dict[str, str] = {}
        for alert in self.alerts:
            heading = _VERBS[_kind(alert)].capitalize()
            if alert.job and alert.cause:
                heading += f", {alert.cause}"
            names[heading][(alert.job or alert.cause) + self._since(alert)] = None
            if alert.output and self.include_output:
                samples.setdefault(heading, _sample(alert))

        lines = [*map(str, self.updates.tallies), *self._left_undone()]
        share = None if room is None else max(room - _utf8_size("\n".join(lines)), 0) // len(names)
        for heading, of_cause in names.items():
            sample = samples.get(heading, "")
            if share is not None:
                sample = clip(sample, share // 3)
            for_names = None if share is None else share - _utf8_size(sample)
            lines.append(f"{heading} ({len(of_cause)}): {_names(list(of_cause), for_names, heading)}")
            lines += filter(None, [sample])
        return "\n".join([*lines, "Next: quzenixd status"])

    def _left_undone(self) -> list[str]:
        if not self.updates.left_undone:
            return []
        names = listed(self.updates.left_undone, _MOST_LEFT_UNDONE)
        return [f"Skipped meanwhile for want of them: {names}", "To make up for that: quzenixd retry JOB"]

    def _since(self, alert: Alert) -> str:
        if end := self.updates.over.get(alert.id):
            return f" (since {_VERBS[end]})"
        return " (since in trouble again)" if alert.id in self.updates.relapsed else ""


def _sample(alert: Alert) -> str:
    lines = [line for line in alert.output.split("\n") if line.strip()][-_SAMPLE_LINES:]
    return f"  From {alert.job}: {' | '.join(one_line(line, _SAMPLE_CHARACTERS) for line in lines)}"


def _names(names: list[str], room: int | None, heading: str) -> str:
    if room is None:
        return "".join(f"\n  {name}" for name in names)
    room -= _utf8_size(heading) + 55
    for count, name in enumerate(names):
        room -= _utf8_size(name) + 2
        if room < 0:
            return f"{', '.join(names[:count])} and {len(names) - count} more".strip()
    return ", ".join(names)
