"""Takes the guard off the front of a line, so that it can become `only_if`."""

import re
from typing import NamedTuple

from quzenixd.config.crontab import programs
from quzenixd.config.crontab.shell import commands_of
from quzenixd.shell.names import unquoted
from quzenixd.shell.programs import GREPS, flock_parts
from quzenixd.shell.syntax import AndOrList, Body, Pipeline, ShellCommand, commands_in

_ASK_FOR_A_PLACE = {"mountpoint", "findmnt", "mount", "df", "ping", "ping6", "nc"}
_NAME_A_PLACE = {"/proc/mounts", "/proc/self/mounts", "/etc/mtab"}
_TESTS = ("test", "[", "[[")
_TESTS_OF_A_FILE = ("-e", "-f", "-r", "-w", "-s", "-x")
# A file that is where disks are mounted, or is named as a marker, says whether its disk is there.
_ON_A_DISK = re.compile(
    r"^/(mnt|media|run/media|net|nfs|dev)/|^/backups?(/|$)|/$|(?<![a-z])mounted[^/]*$", re.IGNORECASE
)
_LOOK_FOR_A_PROGRAM = ("command", "type", "which")
_COMPARISONS = {"=", "==", "!=", "-eq", "-ne", "-lt", "-le", "-gt", "-ge"}
_ASSIGNS = re.compile(r"\$\{\w+:?=")
_HIDES_ERRORS = re.compile(r"-[a-zA-Z]*s[a-zA-Z]*|--no-messages")
# To only_if, an error would be a plain no. Exit codes cannot tell the two apart, since test hides that of a $(…).
_AN_ERROR_BREAKS_IT = (
    'error=$({{ {}; }} 2>&1 >/dev/null) || {{ code=$?; [ "$error" ] && code=126; echo "$error"; exit $code; }}'
)


class Guarded(NamedTuple):
    condition: str
    command: str
    may_mean_trouble: bool  # if it stays false: it asks for a disk, a folder, a host or a lock, or hides its errors
    reads_the_date: bool
    is_only_a_lock: bool = False  # which a server holds for ever


class _Split(NamedTuple):
    guards: list[Pipeline]  # all must hold
    rest: str
    is_inverted: bool = False  # there is one guard, and it must not hold


def split_guard(line: str, body: Body) -> Guarded | None:
    """Returns None unless one guard decides about all of the line's work."""
    first, *others = body
    if first.ampersand is not None:
        return None
    change_of_folder = ""
    if not others and _changes_folder_first(first):
        change_of_folder = _text(line, first.pipelines[0])
        first = AndOrList(first.pipelines[1:], first.operators[1:], None)

    split = _early_exit(line, first, others) if others else _whole_list(line, first)
    if split is None or not all(map(programs.is_guard, split.guards)):
        return None
    if any(_ASSIGNS.search(line, guard.start, guard.end) for guard in split.guards):
        return None  # the work may read that variable
    commands = list(commands_of(*split.guards))
    holding = [guard for guard in split.guards if guard.negated == split.is_inverted]
    failing = [guard for guard in split.guards if guard.negated != split.is_inverted]
    needs_a_place = any(map(asks_for_a_place, holding)) or any(map(_asks_whether_a_place_is_away, failing))
    condition, command = _condition(line, split, commands), split.rest
    if not needs_a_place and any(map(may_print_an_error, split.guards)):  # the lack of a place is told if it lasts
        condition = _AN_ERROR_BREAKS_IT.format(condition)
    if change_of_folder:
        condition = _in_folder(change_of_folder, condition)
        command = (
            f"{change_of_folder} && {command}" if _is_a_chain(first) else f"{change_of_folder} && {{ {command}; }}"
        )
    may_mean_trouble = needs_a_place or any(map(hides_an_error, split.guards))
    return Guarded(condition, command, may_mean_trouble, any(each.program == "date" for each in commands))


def with_free_lock(guard: Guarded | None, line: str, body: Body) -> Guarded | None:
    """Adds the question whether the lock is free, if all of the line's work is behind a `flock -n`.

    A busy lock is then a skip, which is told if it lasts, and no success. Any other trouble is left to the command.
    """
    first, *others = body
    changes_folder = _changes_folder_first(first)
    pipeline = first.pipelines[changes_folder]
    command = pipeline.commands[0]
    if others or first.after_last_or or pipeline.negated:
        return guard
    if guard and not guard.may_mean_trouble:
        return guard  # its skips are never told, so a busy lock has to be a failure
    parts = flock_parts(command)
    if not (parts and parts[2] and programs.gives_up_on_a_busy_lock(command)):
        return guard
    lock = command.words[-len(parts[2]) - 1]
    needs_the_folder = changes_folder and not unquoted(lock.text).startswith("/")
    if lock.substitutions or (needs_the_folder and guard):  # a guard may have changed the folder already
        return guard
    is_free = f"{line[parts[0].start : lock.end]} true; [ $? != 1 ]"
    if needs_the_folder:
        is_free = _in_folder(_text(line, first.pipelines[0]), is_free)
    if guard:
        return guard._replace(condition=f"{{ {guard.condition}; }} && {{ {is_free}; }}")
    return Guarded(is_free, line, may_mean_trouble=True, reads_the_date=False, is_only_a_lock=True)


def _in_folder(change_of_folder: str, condition: str) -> str:
    return f"{change_of_folder} || exit 126; {condition}"  # a missing folder is still a failure


def _changes_folder_first(and_or: AndOrList) -> bool:
    first = and_or.pipelines[0]
    return _is_a_chain(and_or) and programs.prepares(first) and not first.negated and first.commands[0].program == "cd"


def _is_a_chain(and_or: AndOrList) -> bool:
    return bool(and_or.operators) and not and_or.after_last_or


def _whole_list(line: str, and_or: AndOrList) -> _Split | None:
    """Splits `guard && work`, `guard || work` and `if guard; then work; fi`."""
    pipelines = and_or.pipelines
    if len(pipelines) == 1:
        return _if_then(line, pipelines[0])
    if _is_a_chain(and_or):
        count = next((index for index, each in enumerate(pipelines) if not programs.is_guard(each)), 0)
        return _Split(pipelines[:count], line[pipelines[count].start : and_or.end]) if count else None
    # After pgrep or ping, the question is the job's work, and what follows is for when the answer is bad.
    if len(pipelines) == 2 and _name(pipelines[0].commands[-1]) in (*_TESTS, *_LOOK_FOR_A_PROGRAM):
        return _Split(pipelines[:1], _text(line, pipelines[1]), is_inverted=True)
    return None


def _if_then(line: str, pipeline: Pipeline) -> _Split | None:
    command, *later_stages = pipeline.commands
    if command.keyword != "if" or later_stages or pipeline.negated or command.redirections or len(command.bodies) > 1:
        return None
    (asked, *more_asked), work = command.conditions[0], command.bodies[0]
    if more_asked or asked.after_last_or or asked.ampersand is not None or work[-1].ampersand is not None:
        return None
    return _Split(asked.pipelines, line[work[0].start : work[-1].end])


def _early_exit(line: str, first: AndOrList, rest: Body) -> _Split | None:
    """Splits `guard || exit 0; work` and `guard && exit 0; work`."""
    if len(first.pipelines) != 2 or _text(line, first.pipelines[1]).split() not in (["exit"], ["exit", "0"]):
        return None
    return _Split(first.pipelines[:1], line[rest[0].start :], is_inverted=first.operators[0].text == "&&")


def _condition(line: str, split: _Split, commands: list[ShellCommand]) -> str:
    first, last = split.guards[0], split.guards[-1]
    text = line[first.start : last.end]
    if split.is_inverted and not first.negated:
        return f"! {text}"
    if split.is_inverted:
        text = line[first.commands[0].start : last.end]
    # Under dash these say no with 127, which would mean that the condition is broken.
    return f"{text} || exit 1" if any(each.program in ("command", "type") for each in commands) else text


def may_print_an_error(guard: Pipeline) -> bool:
    """Returns whether the guard reads a file or a value that may be missing. Cron mailed that error."""
    command = guard.commands[-1]
    if any(programs.may_break(each) for each in commands_of(guard) if each is not command):
        return True
    if _is_muted(command):
        return False
    words = [word.text for word in command.words]
    if command.program in GREPS:
        return len(guard.commands) == 1
    if command.program not in _TESTS or _COMPARISONS.isdisjoint(words):
        return False
    asked = {each.program for word in command.words for part in word.substitutions for each in commands_in(part.body)}
    return asked != {"date"}


def hides_an_error(guard: Pipeline) -> bool:
    """Returns whether the guard reads a file or a value that may be missing, and would not say so."""
    filters = guard.commands[1:]
    return any(programs.may_break(each) and _is_muted(each) for each in commands_of(guard) if each not in filters)


def _is_muted(command: ShellCommand) -> bool:
    if command.program in GREPS and any(_HIDES_ERRORS.fullmatch(word.text) for word in command.words):
        return True
    return any(each.operator.startswith(("2>", "&>")) for each in command.redirections)


def asks_for_a_place(guard: Pipeline) -> bool:
    return any(map(_looks_at_a_place, commands_of(guard)))


def asks_for_a_disk(guard: Pipeline) -> bool:
    """Like `asks_for_a_place`, but without a test of a folder that the line itself may make or remove."""
    for command in filter(_looks_at_a_place, commands_of(guard)):
        if _name(command) not in _TESTS or any(_ON_A_DISK.search(unquoted(word.text)) for word in command.all_words):
            return True
    return False


def _asks_whether_a_place_is_away(guard: Pipeline) -> bool:
    return "!" in _words_before_tests_of_places(guard.commands[-1])


def _looks_at_a_place(command: ShellCommand) -> bool:
    if _name(command) not in _TESTS:
        return command.program in _ASK_FOR_A_PLACE or not _NAME_A_PLACE.isdisjoint(_plain_words(command))
    return any(before != "!" for before in _words_before_tests_of_places(command))


def _words_before_tests_of_places(command: ShellCommand) -> list[str]:
    words = _plain_words(command)
    tests = zip(["", *words], words, words[1:], strict=False)
    return [before for before, test, path in tests if _is_a_test_of_a_place(test, path)]


def _plain_words(command: ShellCommand) -> list[str]:
    return [unquoted(word.text).lstrip("\\") for word in (*command.words, *command.operands)]


def _is_a_test_of_a_place(test: str, path: str) -> bool:
    if test in ("-d", "-b"):
        return not path.startswith("/run/systemd")  # that folder only says how the machine was booted
    return test in _TESTS_OF_A_FILE and bool(_ON_A_DISK.search(path))


def _name(command: ShellCommand) -> str:
    return command.keyword or command.program


def _text(line: str, pipeline: Pipeline) -> str:
    return line[pipeline.start : pipeline.end]
