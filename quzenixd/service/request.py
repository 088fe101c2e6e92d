"""One call of a verb. Its parameters come as text, whoever calls."""

from collections.abc import Mapping
from dataclasses import dataclass

from quzenixd.core.calendar.parsing import parse_duration
from quzenixd.errors import NotFound, UsageError, reading_input
from quzenixd.text.safety import one_line


@dataclass(frozen=True)
class VerbRequest:
    job: str | None
    given: Mapping[str, str]
    by: str = "an operator"
    key: str | None = None  # a repeat of the request has the same one, and gets the first one's answer

    def named_job(self) -> str:
        if not self.job:
            raise NotFound("name a job")
        return self.job

    def text(self, name: str) -> str | None:
        return one_line(self.given.get(name, "")) or None

    def flag(self, name: str) -> bool:
        text = self.given.get(name, "false").lower()
        if text not in ("true", "1", "", "false", "0"):
            raise UsageError(f"{name} must be true or false")
        return text in ("true", "1", "")

    def number(self, name: str, default: int, low: int, high: int) -> int:
        text = self.given.get(name, str(default))
        is_number = text.isascii() and text.isdigit() and len(text) < 20
        if not is_number or not low <= int(text) <= high:
            raise UsageError(f"{name} must be a whole number from {low} to {high}")
        return int(text)

    def seconds(self, name: str, default: float) -> float:
        with reading_input():
            return parse_duration(self.given[name]) if name in self.given else default
