"""What is wrong with a configuration, and where."""

from typing import NamedTuple

from quzenixd.core.words import one_line

_MOST_SHOWN = 100


class Problem(NamedTuple):
    file: str
    line: int
    key: str
    message: str

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.file and self.line else self.file
        return one_line(": ".join(part for part in (place, self.key, self.message) if part), 1000)


class BadConfig(Exception):
    def __init__(self, *problems: Problem) -> None:
        self.problems = sorted(set(problems))
        lines = [str(problem) for problem in self.problems[:_MOST_SHOWN]]
        if len(self.problems) > _MOST_SHOWN:
            lines.append(f"… and {len(self.problems) - _MOST_SHOWN} more")
        super().__init__("\n".join(lines))


class Exposed(BadConfig):
    """The config is valid, but root must not act on it: another user can write it."""
