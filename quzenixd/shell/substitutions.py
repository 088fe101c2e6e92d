"""Chooses the substitutions outside assignments whose failure is the script's. bash itself drops their status."""

import re
from collections.abc import Container

from quzenixd.shell import programs
from quzenixd.shell.syntax import AndOrList, Body, Pipeline, ShellCommand, Substitution, commands_in

_PRINT = ("echo", "printf", "logger")
_SEES_THE_STEP_BEFORE = re.compile(r"PIPESTATUS|\$\?|\$\{?_\b")
_HARDLY_FAIL = ("date", "hostname", "basename", "dirname", "pwd", "whoami", "uname", "nproc")


def judged(
    command: ShellCommand, answering: Container[str], *, output_is_kept: bool, is_nested: bool
) -> list[Substitution]:
    """Leaves out those of a question or a mere message, and those whose errors the script throws away."""
    alone = Pipeline(command.start, command.end, [command], negated=False)
    is_question = not command.bodies and programs.answers(alone, answering)
    is_message = command.program in _PRINT and not (output_is_kept or writes_a_file(command))
    if is_question or is_message or command.keyword == "function":
        return []
    if is_nested and has_a_here_document([AndOrList([alone], [], None)]):
        return []
    if any(_SEES_THE_STEP_BEFORE.search(word.text) for word in command.all_words):
        return []
    operands = command.operands[:1] if command.keyword == "case" else command.operands  # patterns are tried in turn
    words = [*command.words, *operands, *(each.target for each in command.redirections)]
    found = [each for word in words for each in word.substitutions if each.always_runs and each.opener != ">("]
    found = [each for each in found if runs_something(each) and not _may_fail(each, answering)]
    return [each for each in found if not (_needs_steps_inside(each) and has_a_here_document(each.body))]


def has_a_here_document(body: Body) -> bool:
    """Inside a substitution, bash 5.2 garbles a step that is added behind one."""
    return any(each.operator in ("<<", "<<-") for command in commands_in(body) for each in command.redirections)


def writes_a_file(command: ShellCommand) -> bool:
    return any(each.operator in (">", "1>", ">|", "&>") for each in command.redirections)


def runs_something(substitution: Substitution) -> bool:
    """Returns whether the substitution runs a command. `$(<file)` does not, and must stay as it is."""
    if not substitution.body:
        return False
    first = substitution.body[0].pipelines[0].commands[0]
    return bool(first.keyword or first.words or first.assignments)


def last_command(substitution: Substitution) -> ShellCommand:
    return substitution.body[-1].pipelines[-1].commands[-1]


def hardly_fails(substitution: Substitution) -> bool:
    return all(command.program in _HARDLY_FAIL for command in commands_in(substitution.body))


def _needs_steps_inside(substitution: Substitution) -> bool:
    return substitution.opener == "<(" or programs.may_say_no(last_command(substitution))


def _may_fail(substitution: Substitution, answering: Container[str]) -> bool:
    redirections = (each for command in commands_in(substitution.body) for each in command.redirections)
    drops_errors = any(each.operator == "2>" and each.target.text == "/dev/null" for each in redirections)
    return drops_errors or programs.answers(substitution.body[-1].pipelines[-1], answering)
