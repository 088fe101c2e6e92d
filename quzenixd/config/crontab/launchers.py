"""Finds the script that a command gives to a shell with -c, and which shell that is."""

import pwd
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from quzenixd.config.crontab.programs import SCRIPT_OPTION, SHELLS
from quzenixd.config.crontab.shell import Replacement
from quzenixd.shell.names import program_name, unquoted
from quzenixd.shell.programs import flock_parts, unwrapped
from quzenixd.shell.syntax import ShellCommand, Word

_CHANGE_THE_USER = ("su", "runuser")
_START_A_SHELL = {*SHELLS, *_CHANGE_THE_USER, "flock"}
_HAVE_PIPEFAIL = ("bash", "ksh", "zsh")
_BASH = "/bin/bash"
_JOINED_SCRIPT = re.compile(r"""(?:-[a-z]*c|--command=)(?=['"])""")
_JOINED_SHELL = re.compile(r"--shell=|-s(?=/)")
_WITH_A_VALUE = ("-g", "-G", "-w", "--group", "--supp-group", "--whitelist-environment")


class ShellStart(NamedTuple):
    option: Word  # the -c
    script: Word


def find(command: ShellCommand) -> Iterator[ShellStart]:
    if _START_A_SHELL.isdisjoint(program_name(word.text) for word in command.words):
        return
    words = [word for word in command.words if word.text != "--"]
    yield from (
        ShellStart(option, script) for option, script in pairwise(words) if SCRIPT_OPTION.fullmatch(option.text)
    )
    yield from (ShellStart(word, script) for word in words if (script := _after(_JOINED_SCRIPT, word)))


def to_bash(command: ShellCommand, start: ShellStart) -> list[Replacement] | None:
    """Returns what puts bash in the place of sh, or nothing for a shell that has pipefail.

    Returns None if the shell is unknown, as in a container.
    """
    flock, option = flock_parts(command), start.option
    words = unwrapped(flock[2] if flock else command.words)
    texts = [word.text for word in words]
    if option not in words:
        return None
    if words[0] == option:
        return [(option.start, option.end, f"{_BASH} -c")] if flock and start.script in words else None
    if program_name(texts[0]) in _CHANGE_THE_USER:
        if "--" not in texts:
            return None if "-u" in texts else _as_login_shell([word for word in words if word not in start])
        words = words[texts.index("--") + 1 :]
    between = [word.text for word in words[1:] if word.start < option.start]
    if option not in words or not all(text.startswith("-") for text in between):
        return None
    return _if_sh(words[0].text, (words[0].start, words[0].end, _BASH))


def _as_login_shell(words: list[Word]) -> list[Replacement] | None:
    """Takes the other words of `su`."""
    for before, word in pairwise(words):
        if shell := word if before.text in ("-s", "--shell") else _after(_JOINED_SHELL, word):
            return _if_sh(shell.text, (shell.start, shell.end, _BASH))
    operands = (word.text for before, word in pairwise(words) if before.text not in _WITH_A_VALUE)
    user = next((text for text in operands if not text.startswith("-")), "root")
    try:
        login_shell = pwd.getpwnam(unquoted(user)).pw_shell
    except (KeyError, ValueError):
        return None
    return _if_sh(login_shell, (words[0].end, words[0].end, f" -s {_BASH}"))


def _if_sh(shell: str, replacement: Replacement) -> list[Replacement] | None:
    name = program_name(shell)
    if name in _HAVE_PIPEFAIL:
        return []
    return [replacement] if name in ("sh", "dash") else None


def _after(prefix: re.Pattern[str], word: Word) -> Word | None:
    found = prefix.match(word.text)
    return word._replace(start=word.start + found.end(), text=word.text[found.end() :]) if found else None
