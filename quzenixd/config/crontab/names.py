"""Names for imported jobs, as a person would give them. They do not depend on the order of the lines."""

import re
import shlex
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from quzenixd.config.crontab import programs
from quzenixd.config.crontab.shell import read_line
from quzenixd.core.calendar.parsing import slug
from quzenixd.shell.names import program_name
from quzenixd.shell.programs import GREPS, flock_parts, unwrapped
from quzenixd.shell.syntax import Body, ShellCommand

_LONGEST = 40
_MOST_NESTED_SCRIPTS = 3
_SCRIPT_ENDING = re.compile(r"\.(sh|bash|py|php|phar|pl|rb|js|jar)$")
_TASK = re.compile(r"[a-z][a-z:_-]{0,39}")  # with no digit or capital, which a password would have
_PLAIN_WORD = re.compile(r"[a-z]{1,12}(?:[-_][a-z]{1,12})?[-_]?[0-9]{0,4}")
_PLAIN_FILE = re.compile(rf"{_PLAIN_WORD.pattern}(?:\.[a-z0-9]{{1,5}})*")
_RUNNERS = (*programs.RUNNERS, "exec", "run", "compose", "runner", "artisan", "manage", "console")
_OPTIONS_WITH_A_VALUE = re.compile(r"-[a-z]*o|-[euwd]|--(user|environment|workdir)")
_SAYS_LITTLE = ("cron", "index", "main", "run", "start", "job", "script", "update", "daily", "gc")
_PLAIN_FOLDERS = ("bin", "sbin", "usr", "local", "opt", "srv", "var", "www", "share", "scripts", "tools", "current")
# A line is named after one of these only if it has nothing better. The first is the best.
_HELPERS = ("curl", "wget", "mkdir", "flock", "date", "logger", "mail", "echo", "printf", "true", "exit", ":")
_WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat", "sun")


class Line(NamedTuple):
    command: str
    schedule: str
    user: str


def names_for(lines: Sequence[Line]) -> list[str]:
    """Names each line. Where lines share a name, each further detail is added in turn if it tells them apart."""
    words = [_main_words(line.command) for line in lines]
    names = [_name(each) for each in words]
    details: list[Callable[[int], str]] = [
        lambda index: _nth(words[index], 2),
        lambda index: _folder_in_url(lines[index].command),
        lambda index: _folder(lines[index].command),
        lambda index: lines[index].user,
        lambda index: _when(lines[index].schedule),
        lambda index: _checksum(lines[index]),
    ]
    for detail in details:
        for group in _sharing(names):
            added = [slug(detail(index))[:_LONGEST] for index in group]
            if len(set(added)) > 1:
                for index, text in zip(group, added, strict=True):
                    names[index] = f"{names[index][:50]}-{text}".strip("-")
    while groups := _sharing(names):
        for group in groups:
            for number, index in enumerate(sorted(group, key=lambda index: lines[index])[1:], 2):
                names[index] = f"{names[index][:90]}-{number}"
    return names


def _sharing(names: list[str]) -> list[list[int]]:
    groups = defaultdict(list)
    for index, name in enumerate(names):
        groups[name].append(index)
    return [group for group in groups.values() if len(group) > 1]


def _name(words: list[str]) -> str:
    return re.sub("-+", "-", slug("-".join(words[:2])))[:_LONGEST].strip("-") or "job"


def _nth(words: list[str], index: int) -> str:
    return words[index] if index < len(words) else ""


def _main_words(line: str, depth: int = 0) -> list[str]:
    """Returns the program that does the work, then arguments that say what on and are unlikely to be a credential."""
    if body := read_line(line):
        commands = [_words(command) for command in _working(body)]
    else:
        commands = [[word for word in line[:500].split() if "=" not in word][:1]]
    words = min(filter(None, commands), key=_rank_as_helper, default=[])
    if words and (words[0].startswith("-") or program_name(words[0]) in (*programs.SHELLS, "su")):
        for option, script in pairwise(words):
            if programs.SCRIPT_OPTION.fullmatch(option) and depth < _MOST_NESTED_SCRIPTS:
                return _main_words(script, depth + 1)
    return _telling(_without_runners(words))


def _words(command: ShellCommand) -> list[str]:
    """Returns the command's words without quotes, and without what only wraps it."""
    flock = flock_parts(command)
    words = [word.text for word in unwrapped(flock[2] if flock else command.words)]
    try:
        return shlex.split(" ".join(words))
    except ValueError:
        return words


def _rank_as_helper(words: list[str]) -> int:
    program = program_name(words[0])
    return 1 + _HELPERS.index(program) if program in _HELPERS else 0


def _working(body: Body) -> Iterator[ShellCommand]:
    for pipeline in (pipeline for chain in body for pipeline in chain.pipelines):
        for command in pipeline.commands:
            alone = pipeline._replace(commands=[command])
            asks_only = programs.is_guard(alone) and command.program not in GREPS
            if command.bodies:
                for inner in command.bodies:
                    yield from _working(inner)
            elif not (asks_only or programs.prepares(alone)):
                yield command


def _without_runners(words: list[str]) -> list[str]:
    """Drops leading runners, such as `python3 -u` or `bundle exec rake`."""
    while words and (_stem(words[0]) in _RUNNERS or programs.is_interpreter(_stem(words[0]))):
        at, is_interpreter = 1, programs.is_interpreter(_stem(words[0]))
        if is_interpreter and {"-c", "-e", "-r"} & set(words[1:2]) and _stem(words[0]) not in programs.SHELLS:
            return words[:1]  # its program is on the line
        while at < len(words) and words[at].startswith("-"):
            takes_a_value = _OPTIONS_WITH_A_VALUE.fullmatch(words[at]) and words[at + 2 :]
            at += 2 if takes_a_value and not _SCRIPT_ENDING.search(words[at + 1]) else 1
        if at >= len(words) or "=" in words[at]:
            break
        words = words[at:]
    return words


def _telling(words: list[str]) -> list[str]:
    if not words:
        return []
    program = _stem(words[0])
    if program in ("echo", "printf"):  # they may be feeding a password to another program
        return [program]
    found = [word for word in words[1:2] if _TASK.fullmatch(word)]
    for before, word in pairwise(words):
        if address := re.match(r"https?://(?:[^/]*@)?([^/:?#]+)", word):
            found.append(address[1])
        elif word.startswith(("/", "$")) and "/" in word and not before.startswith(("-p", "--pass")):
            name = program_name(word.partition("?")[0].rstrip("/*"))
            # A variable may hold the start of a URL, which may end in a key.
            found += [name] if word.startswith("/") or _PLAIN_FILE.fullmatch(name) else []
    if program in _SAYS_LITTLE:
        folders = [part for part in words[0].split("/")[:-1] if part.strip(".") and part not in _PLAIN_FOLDERS]
        program = "-".join([*folders[-1:], program])
    return [program, *found]


def _stem(word: str) -> str:
    return _SCRIPT_ENDING.sub("", program_name(word))


def _folder(command: str) -> str:
    """Returns the folder that the line changes to, or else the one that its first program is in."""
    path = re.search(r"\bcd\s+['\"]?([\w./~-]+)|(?:^|\s)(/[\w./-]+)/", command[:500])
    parts = (path[1] or path[2]).split("/") if path else []
    return next((part for part in reversed(parts) if part not in (*_PLAIN_FOLDERS, "")), "")


def _folder_in_url(command: str) -> str:
    """Returns a plain word before the path's last, which is often a tenant. The last one may be a key."""
    url = re.search(r"https?://[^\s/]*+/([^\s?#'\"]*+)", command[:500])
    folders = url[1].rstrip("/").split("/")[:-1] if url else []
    return next((each for each in reversed(folders) if _PLAIN_WORD.fullmatch(each) and each not in _SAYS_LITTLE), "")


def _checksum(line: Line) -> str:
    """A number by position would pass to another line once one is removed, and a pause with it."""
    return f"{zlib.crc32(' '.join(line).encode(errors='replace')):08x}"[:5]


def _when(schedule: str) -> str:
    if schedule.startswith("@"):
        return schedule[1:]
    minute, hour, day, _, weekday = schedule.split()
    if hour == "*":
        step = re.search(r"/([0-9]+)$", minute)
        return f"every-{step[1]}-min" if step else f"minute-{minute}".replace("minute-*", "each-minute")
    time = f"{hour:0>2}{minute:0>2}" if (hour + minute).isdigit() else f"hours-{hour}".replace("*/", "by-")
    if weekday.isascii() and weekday.isdigit():
        return f"{_WEEKDAYS[int(weekday)]}-{time}"
    return f"{weekday}-{time}" if day == "*" else f"day-{day}-{time}"
