"""Alerts as a channel gets them: one at a time or, in a storm, as a digest."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from hashlib import sha256

from quzenixd.core.model.records import INCIDENT_ENDS, Alert
from quzenixd.text.formats import duration, plural
from quzenixd.text.safety import clip, one_line

DETAILED_IN_DIGEST = 10
_TITLE_CHARACTERS = 250
_HEADING_BYTES = 30
_CALM = ("recovered", "closed", "missed", "output", "report")
_VERBS = {
    "daemon": "about quzenixd itself",
    "failed": "failed",
    "overdue": "overdue",
    "escalated": "not acknowledged",
    "reminder": "still failing",
    "rerun_failed": "failed in a rerun",
    "output": "with output",
    "missed": "about lost slots",
    "recovered": "recovered",
    "closed": "no longer scheduled",
    "report": "of the last days",
}


def _utf8_size(text: str) -> int:
    return len(text.encode())


@dataclass(frozen=True)
class Message:
    alerts: Sequence[Alert]
    include_output: bool = True
    tries: int = 0  # that have failed
    calm: bool = False  # its incidents came and went during a quiet window
    page: str | None = None  # the key under which a pager keeps it
    resolves: bool = False  # that page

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
        return not self.calm and any(alert.event not in _CALM for alert in self.alerts)

    @property
    def title(self) -> str:
        if self.single:
            return one_line(self.single.title, _TITLE_CHARACTERS)
        if self.calm:
            count = plural(len({alert.incident for alert in self.alerts}), "incident")
            return one_line(
                f"quzenixd on {self.alerts[0].node}: {count} came and went in quiet hours", _TITLE_CHARACTERS
            )
        parts = []
        for event, verb in _VERBS.items():
            names = list(dict.fromkeys(alert.job or alert.id for alert in self.alerts if alert.event == event))
            if not names:
                continue
            if event in ("daemon", "missed", "report"):
                who = plural(len(names), "report" if event == "report" else "alert")
            elif len(names) > 3:
                who = plural(len(names), "job")
            else:
                who = ", ".join(names)
            parts.append(f"{who} {verb}")
        return one_line(f"quzenixd on {self.alerts[0].node}: {'; '.join(parts)}", _TITLE_CHARACTERS)

    def text(self) -> str:
        """Returns the full text. A digest names every job, then tells the first few stories."""
        if self.single:
            return self._story(self.single)
        if self.calm:
            return self._calm_summary()
        told = (alert for alert in self.alerts[:DETAILED_IN_DIGEST] if alert.text)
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
        for_output = max(room - _utf8_size(alert.text) - _HEADING_BYTES, room // 4)
        for_text = room - for_output - _HEADING_BYTES if alert.output else room
        return clip(self._story(alert, for_output, for_text), room)

    def _story(self, alert: Alert, output_bytes: int = 1 << 20, text_bytes: int = 1 << 20) -> str:
        text = clip(alert.text, text_bytes)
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
                lines.append(f"  {alert.job}: {first.cause}; {_VERBS[alert.event]} after {lasted}")
        return "\n".join([*lines, "For more: quzenixd history --failed"])

    def _summary(self, room: int | None) -> str:
        groups: dict[str, dict[str, None]] = defaultdict(dict)
        latest = {alert.job: alert.event for alert in self.alerts if alert.incident}
        for alert in self.alerts:
            heading = _VERBS[alert.event].capitalize()
            if alert.job is None:
                groups[heading][alert.cause] = None
                continue
            # Grouping loses the order, so a job that went both ways says where it ended.
            both_ways = alert.incident and (latest[alert.job] in INCIDENT_ENDS) != alert.ends_incident
            name = f"{alert.job} (since {_VERBS[latest[alert.job]]})" if both_ways else alert.job
            groups[f"{heading}, {alert.cause}" if alert.cause else heading][name] = None
        share = room and room // len(groups)
        lines = [
            f"{heading} ({len(names)}): {_names(list(names), share, heading)}" for heading, names in groups.items()
        ]
        return "\n".join([*lines, "Next: quzenixd status"])


def _names(names: list[str], room: int | None, heading: str) -> str:
    if room is None:
        return "".join(f"\n  {name}" for name in names)
    room -= _utf8_size(heading) + 55
    for count, name in enumerate(names):
        room -= _utf8_size(name) + 2
        if room < 0:
            return f"{', '.join(names[:count])} and {len(names) - count} more".strip()
    return ", ".join(names)
