"""Makes a failed stage count in a shell that the line itself starts, as with `flock FILE -c '… | …'`."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from quzenixd.config.crontab import launchers, programs
from quzenixd.config.crontab.shell import (
    Insertion,
    Replacement,
    allowing,
    always_true,
    questions_in,
    read_line,
    replaced,
)
from quzenixd.shell.invocation import sh_is_dash
from quzenixd.shell.programs import answers, codes_of_a_healthy_stage
from quzenixd.shell.syntax import Body, Pipeline, ShellCommand, Word, chains_in, commands_in

_PIPE = re.compile(r"(?<!\|)\|(?!\|)")
_ECHO_OPTION = re.compile(r"""["']?-[neE]+["']?""")


class _InnerScript(NamedTuple):
    start: launchers.ShellStart
    body: Body
    is_as_typed: bool  # so that a place in the body is one in the word
    pipelines: list[Pipeline]  # those with several stages


def with_stages_that_count(line: str, body: Body) -> str:
    return replaced(line, (each for command in commands_in(body) for each in _replacements(command)))


def hides_a_stage(command: ShellCommand) -> bool:
    """Returns whether the command gives a pipeline to a shell that reports only the last stage."""
    if command.program == "eval":
        return any(_PIPE.search(word.text) for word in command.words)
    script = _inner_script(command)
    if script is None:
        return any(map(_may_hide_a_pipeline, launchers.find(command))) and not _sets_pipefail(command)
    is_hidden_here = bool(script.pipelines) and not _sets_pipefail(command)
    return is_hidden_here or any(map(hides_a_stage, commands_in(script.body)))


def may_fail_in_good_health(command: ShellCommand) -> bool:
    script = _inner_script(command)
    return script is not None and any(map(programs.may_fail_in_good_health, script.pipelines))


def _inner_script(command: ShellCommand) -> _InnerScript | None:
    for start in launchers.find(command):
        word = start.script
        text = _text_of(word)
        if body := read_line(text):
            is_as_typed = text == word.text[1:-1]
            pipelines = [each for and_or in chains_in(body) for each in and_or.pipelines if each.commands[1:]]
            own = [each for each in pipelines if not (is_as_typed and _runs_in_the_outer_shell(each, word))]
            if own or any(map(hides_a_stage, commands_in(body))):
                return _InnerScript(start, body, is_as_typed, own)
    return None


def _may_hide_a_pipeline(start: launchers.ShellStart) -> bool:
    """Returns whether a script that cannot be read has a pipe."""
    return bool(_PIPE.search(start.script.text)) and read_line(_text_of(start.script)) is None


def _text_of(word: Word) -> str:
    """Returns nothing if the word is not one that can be read."""
    with suppress(ValueError):
        (text,) = shlex.split(word.text)
        return text
    return ""


def _runs_in_the_outer_shell(pipeline: Pipeline, word: Word) -> bool:
    return any(each.start <= word.start + 1 + pipeline.start < each.end for each in word.substitutions)


def _sets_pipefail(command: ShellCommand) -> bool:
    return any("pipefail" in word.text for word in command.words)


def _replacements(command: ShellCommand) -> list[Replacement]:
    """Returns none where the change could alter what the script does."""
    script = _inner_script(command)
    if script is None or not (script.pipelines and script.is_as_typed) or _sets_pipefail(command):
        return []
    to_bash = launchers.to_bash(command, script.start)
    options = _options_of_sh(script.body) if to_bash else "set -o pipefail; "
    allowances = _allowances(script)
    if to_bash is None or options is None or allowances is None:
        return []

    word = script.start.script
    status = "\\$?" if word.text[0] == '"' else "$?"
    texts = defaultdict(str, {0: options})
    for at, text in allowances:
        texts[at] += text.replace("$?", status)
    return [*to_bash, *((word.start + 1 + at, word.start + 1 + at, text) for at, text in texts.items())]


def _options_of_sh(body: Body) -> str | None:
    """Returns the step after which bash runs the script as sh did, or None if it cannot give sh's echo."""
    options = "set +B -o posix -o pipefail; "
    echos = [command for command in commands_in(body) if command.program == "echo"] if sh_is_dash() else []
    if any(_ECHO_OPTION.fullmatch(word.text) for command in echos for word in command.words[1:2]):
        return None
    return f"{options}shopt -s xpg_echo; " if echos else options


def _allowances(script: _InnerScript) -> list[Insertion] | None:
    """Under pipefail, an early stage needs leave for each code that is no failure.

    Returns None if a failed stage would change which steps run, and the script's status might not show it.
    """
    deciding, questions = list(_deciding(script.body)), list(questions_in(script.body))
    found: list[Insertion] = []
    for pipeline in script.pipelines:
        only_asks = answers(pipeline._replace(negated=False)) and pipeline != script.body[-1].pipelines[-1]
        if not (only_asks or pipeline in deciding or _is_substituted(pipeline, script.body)):
            return None
        idle = programs.idle_stages(pipeline) if pipeline in questions else []
        for index, stage in enumerate(pipeline.commands[:-1]):
            codes = codes_of_a_healthy_stage(stage, pipeline.commands[index + 1 :])
            found += always_true(stage) if only_asks or stage in idle else allowing(stage, codes)
    return found


def _deciding(body: Body) -> Iterator[Pipeline]:
    """Yields the pipelines of the last list, which gives the script its status."""
    for pipeline in body[-1].pipelines if body else ():
        yield pipeline
        for inner in (each for command in pipeline.commands for each in command.bodies):
            yield from _deciding(inner)


def _is_substituted(pipeline: Pipeline, body: Body) -> bool:
    found = (each for command in commands_in(body) for word in command.all_words for each in word.substitutions)
    return any(each.start < pipeline.start < each.end for each in found)
