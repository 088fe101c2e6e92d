"""Makes a failed stage count in a shell that the line itself starts, as with `flock FILE -c '… | …'`."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from quzenixd.config.crontab import launchers, programs
from quzenixd.config.crontab.shell import Insertion, Replacement, read_line
from quzenixd.shell.invocation import sh_is_dash
from quzenixd.shell.programs import answers, codes_of_a_healthy_stage
from quzenixd.shell.syntax import Body, Pipeline, ShellCommand, Word, chains_in, commands_in

_ECHO_OPTION = re.compile(r"""["']?-[neE]+["']?""")


class _InnerScript(NamedTuple):
    start: launchers.ShellStart
    body: Body
    is_as_typed: bool  # so that a place in the body is one in the word
    pipelines: list[Pipeline]  # those with several stages


def with_stages_that_count(line: str, body: Body) -> str:
    replacements = [each for command in commands_in(body) for each in _replacements(command)]
    for start, end, text in sorted(replacements, reverse=True):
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
    for start in launchers.find(command):
        word = start.script
        try:
            (text,) = shlex.split(word.text)
        except ValueError:
            continue
        if body := read_line(text):
            is_as_typed = text == word.text[1:-1]
            pipelines = [each for and_or in chains_in(body) for each in and_or.pipelines if each.commands[1:]]
            own = [each for each in pipelines if not (is_as_typed and _runs_in_the_outer_shell(each, word))]
            if own or any(map(hides_a_stage, commands_in(body))):
                return _InnerScript(start, body, is_as_typed, own)
    return None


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
    if to_bash is None or options is None:
        return []

    word = script.start.script
    status = "\\$?" if word.text[0] == '"' else "$?"
    texts = defaultdict(str, {0: options})
    for at, text in (each for pipeline in script.pipelines for each in _allowances(pipeline)):
        texts[at] += text.replace("$?", status)
    return [*to_bash, *((word.start + 1 + at, word.start + 1 + at, text) for at, text in texts.items())]


def _options_of_sh(body: Body) -> str | None:
    """Returns the step after which bash runs the script as sh did, or None if it cannot give sh's echo."""
    options = "set +B -o posix -o pipefail; "
    echos = [command for command in commands_in(body) if command.program == "echo"] if sh_is_dash() else []
    if any(_ECHO_OPTION.fullmatch(word.text) for command in echos for word in command.words[1:2]):
        return None
    return f"{options}shopt -s xpg_echo; " if echos else options


def _allowances(pipeline: Pipeline) -> Iterator[Insertion]:
    """Under pipefail, an early stage needs leave for each code that is no failure. Only the last stage answers."""
    is_question = answers(pipeline._replace(negated=False))
    for index, stage in enumerate(pipeline.commands[:-1]):
        test = " -o ".join(f"$? = {code}" for code in codes_of_a_healthy_stage(stage, pipeline.commands[index + 1 :]))
        yield stage.start, "{ "
        yield stage.end, " || true; }" if is_question else f" || [ {test} ]; }}"
