"""Every error of our own. One that can reach a user knows its exit code and its HTTP status."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar, NamedTuple

from quzenixd.text.safety import one_line

_MOST_PROBLEMS_SHOWN = 100
_MOST_ALIKE = 3


class Error(Exception):
    """An error's text is for the user, and holds no secret."""

    exit_code: ClassVar[int] = 1
    http_status: ClassVar[int]


class UsageError(Error):
    exit_code = 2
    http_status = 400


class Refused(Error):
    """The request does not apply, and nothing was changed."""

    http_status = 409


class Busy(Refused):
    exit_code = os.EX_TEMPFAIL


class NotFound(Refused):
    http_status = 404


class Throttled(Error):
    http_status = 429


class Unavailable(Error):
    """The database did not do what was asked. Whether a commit took effect is unknown."""

    http_status = 503


class Misconfigured(Unavailable):
    """Waiting will not help: the password is wrong, say, or the schema is from a later release."""

    exit_code = os.EX_CONFIG


class StateLost(Unavailable):
    """The database's file was replaced, removed or damaged, so this process can never write to it again."""


class NoAnswer(Unavailable):
    """The daemon did not answer."""


class Problem(NamedTuple):
    """A problem says what is wrong with a config, and where."""

    file: str
    line: int
    key: str
    message: str

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.file and self.line else self.file
        return one_line(": ".join(part for part in (place, self.key, self.message) if part), 1000)


class BadConfig(Error):
    exit_code = os.EX_CONFIG
    http_status = 422

    def __init__(self, *problems: Problem) -> None:
        self.problems = sorted(set(problems))
        lines = _grouped(self.problems)
        if len(lines) > _MOST_PROBLEMS_SHOWN:
            lines[_MOST_PROBLEMS_SHOWN:] = [f"… and {len(lines) - _MOST_PROBLEMS_SHOWN} more"]
        super().__init__("\n".join(lines))


class Exposed(BadConfig):
    """The config is valid, but root must not act on it: another user can write it."""


class OutOfReach(Exception):
    """A secret, file or user is not here. It may well be there for the service."""

    def __init__(self, why: str, value: str | None = None) -> None:
        super().__init__(why)
        self.value = value  # if it is known all the same


class Undelivered(Exception):
    """A channel did not take a message. With `for_good` it would refuse this one again, but might take others."""

    def __init__(self, reason: str, *, for_good: bool = False, wait: float = 0) -> None:
        super().__init__(reason)
        self.for_good = for_good
        self.wait = wait  # that the receiver asked for


@contextmanager
def reading_input() -> Iterator[None]:
    """A parser's ValueError is the user's mistake here. Anywhere else it is ours."""
    try:
        yield
    except ValueError as error:
        raise UsageError(str(error)) from None


def from_answer(kind: str, text: str) -> Error:
    """Returns the error that the daemon has answered with."""
    if kind == BadConfig.__name__:
        error = BadConfig()
        error.args = (text,)
        return error
    known = {error.__name__: error for error in (UsageError, Busy, NotFound, Unavailable, Misconfigured)}
    return known.get(kind, Refused)(text)


def _grouped(problems: list[Problem]) -> list[str]:
    """One line of a file that many jobs use, through an anchor, is one mistake."""
    alike: dict[tuple[str, int, str, str], list[Problem]] = {}
    for problem in problems:
        last_key = problem.key.rpartition(".")[2]
        alike.setdefault((problem.file, problem.line, last_key, problem.message), []).append(problem)
    lines = []
    for group in alike.values():
        if len(group) > _MOST_ALIKE:
            lines.append(f"{group[0]} (and the same in {len(group) - 1:,} more places)")
        else:
            lines += map(str, group)
    return lines
