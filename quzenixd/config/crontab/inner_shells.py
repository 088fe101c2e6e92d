"""Makes a failed stage count in a shell that the line itself starts, as with `flock FILE -c '… | …'`."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from quzenixd.config.crontab import programs
from quzenixd.config.crontab.shell import Insertion, read_line
from quzenixd.shell.names import program_name
from quzenixd.shell.programs import answers, codes_of_a_healthy_stage, flock_parts, unwrapped
from quzenixd.shell.syntax import Body, Pipeline, ShellCommand, Word, chains_in, commands_in

_CHANGE_THE_USER = ("su", "runuser")
_START_A_SHELL = {*programs.SHELLS, *_CHANGE_THE_USER, "flock"}
_HAVE_PIPEFAIL = ("bash", "ksh", "zsh")
_BASH = "/bin/bash"


class _Change(NamedTuple):
    start: int
    end: int
    text: str


class _InnerScript(NamedTuple):
    option: Word  # the -c before it
    word: Word
    body: Body
    is_as_typed: bool  # so that a place in the body is one in the word
    pipelines: list[Pipeline]  # those with several stages


def with_stages_that_count(line: str, body: Body) -> str:
    edits = [edit for command in commands_in(body) for edit in _edits(command)]
    for start, end, text in sorted(edits, reverse=True):
        line = line[:start] + text + line[end:]
    return line


def hides_a_stage(command: ShellCommand) -> bool:
    """Returns whether the command gives a pipeline to a shell that reports only the last stage."""
    script = _inner_script(command)
    if script is None:
        return False
    is_hidden_here = bool(script.pipelines) and not _sets_pipefail(command)
    return is_hidden_here or any(map(hides_a_stage, commands_in(script.body)))


def may_fail_in_good_health(command: ShellCommand) -> bool:
    script = _inner_script(command)
    return script is not None and any(map(programs.may_fail_in_good_health, script.pipelines))


def _inner_script(command: ShellCommand) -> _InnerScript | None:
    if _START_A_SHELL.isdisjoint(program_name(word.text) for word in command.words):
        return None
    given = (pair for pair in pairwise(command.words) if programs.SCRIPT_OPTION.fullmatch(pair[0].text))
    for option, word in given:
        try:
            (text,) = shlex.split(word.text)
        except ValueError:
            continue
        if body := read_line(text):
            is_as_typed = text == word.text[1:-1]
            pipelines = [each for and_or in chains_in(body) for each in and_or.pipelines if each.commands[1:]]
            own = [each for each in pipelines if not (is_as_typed and _runs_in_the_outer_shell(each, word))]
            if own or any(map(hides_a_stage, commands_in(body))):
                return _InnerScript(option, word, body, is_as_typed, own)
    return None


def _runs_in_the_outer_shell(pipeline: Pipeline, word: Word) -> bool:
    return any(each.start <= word.start + 1 + pipeline.start < each.end for each in word.substitutions)


def _sets_pipefail(command: ShellCommand) -> bool:
    return any("pipefail" in word.text for word in command.words)


def _edits(command: ShellCommand) -> list[_Change]:
    """Returns none where the change could alter what the script does."""
    script = _inner_script(command)
    if script is None or not script.pipelines or _sets_pipefail(command):
        return []
    quote, first = script.word.text[0], script.word.start + 1
    to_bash = _to_bash(command, script.option)
    allowances = [each for pipeline in script.pipelines for each in _allowances(pipeline)]
    if to_bash is None or quote not in "'\"" or (allowances and not script.is_as_typed):
        return []
    if to_bash and any(map(_relies_on_the_echo_of_sh, commands_in(script.body))):
        return []

    status = "\\$?" if quote == '"' else "$?"
    texts = defaultdict(str, {0: "set -o pipefail; "})
    for at, text in allowances:
        texts[at] += text.replace("$?", status)
    return [*to_bash, *(_Change(first + at, first + at, text) for at, text in texts.items())]


def _allowances(pipeline: Pipeline) -> Iterator[Insertion]:
    """Under pipefail, an early stage needs leave for each code that is no failure. Only the last stage answers."""
    is_question = answers(pipeline._replace(negated=False))
    for index, stage in enumerate(pipeline.commands[:-1]):
        codes = codes_of_a_healthy_stage(stage, pipeline.commands[index + 1 :])
        if is_question or codes:
            test = " -o ".join(f"$? = {code}" for code in codes)
            yield stage.start, "{ "
            yield stage.end, " || true; }" if is_question else f" || [ {test} ]; }}"


def _to_bash(command: ShellCommand, option: Word) -> list[_Change] | None:
    """Returns the edits after which the shell has pipefail, or None if that shell is unknown, as in a container."""
    flock = flock_parts(command)
    words = unwrapped(flock[2] if flock else command.words)
    texts = [word.text for word in words]
    if option not in words:
        return None
    if words[0] == option:
        return [_Change(option.start, option.end, f"{_BASH} -c")] if flock else None
    if program_name(texts[0]) in _CHANGE_THE_USER:
        if "--" not in texts:
            return None if "-u" in texts else _with_bash_as_login_shell(words)
        words = words[texts.index("--") + 1 :]
    between = [word.text for word in words[1:] if word.start < option.start]
    is_the_shells_option = option in words and all(text.startswith("-") for text in between)
    return _in_place_of(words[0], _BASH) if is_the_shells_option else None


def _with_bash_as_login_shell(words: list[Word]) -> list[_Change] | None:
    for before, word in pairwise(words):
        if before.text in ("-s", "--shell"):
            return _in_place_of(word, _BASH)
        if word.text.startswith(("--shell=", "-s/")):
            return _in_place_of(word, f"--shell={_BASH}")
    return [_Change(words[0].end, words[0].end, f" -s {_BASH}")]


def _in_place_of(shell: Word, bash: str) -> list[_Change] | None:
    name = program_name(shell.text)
    if name in _HAVE_PIPEFAIL:
        return []
    return [_Change(shell.start, shell.end, bash)] if name in ("sh", "dash") else None


def _relies_on_the_echo_of_sh(command: ShellCommand) -> bool:
    return command.program == "echo" and any("\\" in word.text for word in command.words)
