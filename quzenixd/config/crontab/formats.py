"""Tells a crontab's lines from those of formats that look much the same."""

import pwd
import re
import shutil
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from quzenixd.config.crontab import programs

Odds = Literal["no", "perhaps", "yes"]

_ANACRON = re.compile(r"(?:[0-9]+|@\w+)\s+[0-9]+\s+(?![lLhH]\b)[A-Za-z][\w.-]*\s+\S")
_TIME_FIELD = re.compile(
    r"[*?0-9][*?0-9/,#LW-]*|(?i:(mon|tue|wed|thu|fri|sat|sun)([,#-]\S+)+)|MON|TUE|WED|THU|FRI|SAT|SUN"
)
_USER = re.compile(r"[A-Za-z_][\w.@-]*\$?")
_STARTS_A_COMMAND = re.compile(r"[/\[({$]|[.~]/|[A-Z_]+=")
_ALSO_VERBS = ("exec", "sync", "install", "test", "export", "set", "reset", "clear", "dump", "ping", "import")
_USUAL_USERS = ("root", "www-data", "nobody")
_USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def refuse_anacron(line: str) -> None:
    if _ANACRON.match(line):
        raise ValueError(
            "this is a line of an anacrontab (days, delay, name, command). "
            "Write it as a job with @daily, @weekly or @monthly, and a long catch_up_seconds"
        )


def refuse_sixth_field(after_the_fifth: str) -> None:
    if _TIME_FIELD.fullmatch(after_the_fifth.split()[0]):
        raise ValueError(
            "it has six time fields, as Quartz and Spring write them, and cron has five. "
            "Leave out the seconds, or write it as a job with @every"
        )


def split_user(rest: str) -> tuple[str, str]:
    """Splits what follows the times in a system crontab's line into the user and the command."""
    user, *command = rest.split(maxsplit=1)
    if not command or not _USER.fullmatch(user) or (programs.is_well_known(user) and not _is_user(user)):
        raise ValueError("a system crontab has a user before the command. If this one has none, leave out --system")
    return user, command[0]


def _starts_with_a_user(command: str, path: str) -> Odds:
    first, *others = command.split(maxsplit=2)
    if not others or not _USER.fullmatch(first):
        return "no"
    if first in _USUAL_USERS:
        return "yes"
    second = others[0]
    a_command_follows = _STARTS_A_COMMAND.match(second) or (second not in _ALSO_VERBS and _is_program(second, path))
    if _is_program(first, path) or not a_command_follows:
        return "no"
    return "perhaps"


def odds_of_a_user(entries: Sequence[tuple[str, str]]) -> list[Odds]:
    """Judges whether each command, given with its PATH, starts with a user.

    A word that may be a user on one line may be one on the others too.
    """
    odds = [_starts_with_a_user(command, path) for command, path in entries]
    firsts = [command.split()[0] for command, _ in entries]
    suspects = {first: each for first, each in zip(firsts, odds, strict=True) if each != "no"}
    return [suspects.get(first, "no") for first in firsts]


def has_user_column(odds: Sequence[Odds]) -> bool:
    """Returns whether the crontab's lines are so alike that each `perhaps` is a user."""
    alike = sum(each != "no" for each in odds)
    return "yes" in odds or (alike > 1 and alike * 2 > len(odds))


@lru_cache(maxsize=1024)
def _is_program(word: str, path: str) -> bool:
    return programs.is_well_known(word) or shutil.which(word, path=f"{path[:1000]}:{_USUAL_PATH}") is not None


def _is_user(name: str) -> bool:
    try:
        pwd.getpwnam(name)
    except KeyError:
        return False
    return True
