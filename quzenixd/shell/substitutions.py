"""Chooses the substitutions whose failure is the script's, although bash drops their status."""

import re
from collections.abc import Iterator

from quzenixd.shell import programs
from quzenixd.shell.names import unquoted
from quzenixd.shell.survey import ScriptSurvey
from quzenixd.shell.syntax import AndOrList, Body, Pipeline, ShellCommand, Substitution, commands_in

_SEES_THE_STEP_BEFORE = re.compile(r"PIPESTATUS|\$\?|\$\{?_\b")
_HARDLY_FAIL = ("date", "hostname", "basename", "dirname", "pwd", "whoami", "uname", "nproc", "tput")


def judged(command: ShellCommand, survey: ScriptSurvey, *, output_is_kept: bool, is_nested: bool) -> list[Substitution]:
    """Leaves out those of a question or a mere message, and those whose errors the script throws away."""
    alone = Pipeline(command.start, command.end, [command], negated=False)
    is_question = not command.bodies and programs.answers(alone, survey.answering)
    is_message = programs.prints(command, survey.printing) and not output_is_kept
    if is_question or is_message or _drops_errors(command) or command.keyword == "function":
        return []
    if is_nested and has_a_here_document([AndOrList([alone], [], None)]):
        return []
    if any(_SEES_THE_STEP_BEFORE.search(word.text) for word in command.all_words):
        return []
    patterns = command.operands[1:] if command.keyword == "case" else []
    found = [each for word in command.all_words if word not in patterns for each in word.substitutions]
    found = [each for each in found if runs_something(each) and not _may_fail(each, survey)]
    found = [each for each in found if each.opener != ">(" or _can_be_awaited(each, command, survey)]
    return [each for each in found if not (has_a_here_document(each.body) and _gets_steps(each, command, survey))]


def outputs_of(command: ShellCommand) -> list[Substitution]:
    return [each for word in command.all_words for each in word.substitutions if each.opener == ">("]


def can_run_first(substitution: Substitution, command: ShellCommand) -> bool:
    """Returns whether it can be a step before its command, which then does not start after a failure."""
    # The words of `for` and `case` are expanded behind the redirections.
    is_redirected = command.redirections and any(substitution in word.substitutions for word in command.operands)
    return substitution.can_be_moved and substitution.opener not in ("<(", ">(") and not is_redirected


def saying_no(body: Body, survey: ScriptSurvey) -> Iterator[tuple[ShellCommand, set[int]]]:
    """Yields the steps that can end with a code that is a result, such as "nothing found", and those codes."""
    for command in _steps(body):
        function = survey.functions.get(command.program)
        steps = _steps(function) if function else [command]
        if codes := {code for step in steps for code in programs.codes_for_no(step)}:
            yield command, codes


def has_a_here_document(body: Body) -> bool:
    """Inside a substitution, bash 5.2 garbles a step that is added behind one."""
    return any(each.operator in ("<<", "<<-") for command in commands_in(body) for each in command.redirections)


def runs_something(substitution: Substitution) -> bool:
    """Returns whether the substitution runs a command. `$(<file)` does not, and must stay as it is."""
    if not substitution.body:
        return False
    first = substitution.body[0].pipelines[0].commands[0]
    return bool(first.keyword or first.words or first.assignments)


def last_command(substitution: Substitution) -> ShellCommand:
    return substitution.body[-1].pipelines[-1].commands[-1]


def _steps(body: Body) -> Iterator[ShellCommand]:
    """Yields the commands whose status nothing in the body asks for."""
    for pipeline in (and_or.pipelines[-1] for and_or in body if not and_or.pipelines[-1].negated):
        for command in pipeline.commands:
            yield command
            for inner in command.bodies if command.keyword != "function" else ():
                yield from _steps(inner)


def _gets_steps(substitution: Substitution, command: ShellCommand, survey: ScriptSurvey) -> bool:
    return not can_run_first(substitution, command) or any(saying_no(substitution.body, survey))


def _can_be_awaited(output: Substitution, command: ShellCommand, survey: ScriptSurvey) -> bool:
    """One that `exec` opens outlasts its command, and one that only adds to a log is a mere message."""
    return command.program != "exec" and not programs.only_prints(output.body, survey.printing)


def _may_fail(substitution: Substitution, survey: ScriptSurvey) -> bool:
    commands, last = list(commands_in(substitution.body)), substitution.body[-1]
    picks_a_word = len(last.pipelines) > 1 and last_command(substitution).program in ("echo", "printf")
    if picks_a_word or programs.answers(last.pipelines[-1], survey.answering):
        return True
    return any(map(_drops_errors, commands)) or all(map(_hardly_fails, commands))


def _drops_errors(command: ShellCommand) -> bool:
    redirections = ((each.operator, unquoted(each.target.text)) for each in command.redirections)
    return any(each in (("2>", "/dev/null"), ("2>&", "-")) for each in redirections)


def _hardly_fails(command: ShellCommand) -> bool:
    reads_a_date = command.program == "date" and any("$" in word.text for word in command.words)
    return command.program in _HARDLY_FAIL and not reads_a_date
