"""What can be said about a command from its text."""

from typing import NamedTuple

from quzenixd.shell.forms import form_of, is_plain_line
from quzenixd.shell.parser import parse
from quzenixd.shell.strict import ChangedMeaning, make_strict
from quzenixd.shell.syntax import Body, Unreadable, commands_in


class ScriptReading(NamedTuple):
    needs_bash: bool
    text: str  # for the shell
    changes: list[ChangedMeaning]
    unreadable: tuple[int, str] | None = None  # a line, and what is wrong there


def read(text: str, *, has_success_codes: bool, is_question: bool = False) -> ScriptReading:
    """A line needs bash only where sh would hide a failure. `has_success_codes` means codes besides 0."""
    kind = form_of(text).kind
    if kind == "program" or is_plain_line(text, is_question=is_question):
        return ScriptReading(False, text, [])
    try:
        body = parse(text)
    except Unreadable as error:
        line = text.count("\n", 0, min(error.at, len(text.rstrip()))) + 1
        return ScriptReading(kind == "script" or "|" in text, text, [], (line, error.problem))

    strict = make_strict(text, body, is_script=kind == "script", is_question=is_question)
    changes = strict.changes
    if kind == "line":
        hidden_by_sh = ("stage", "loop", "wait", "answer") + ("and",) * has_success_codes
        changes = [change for change in changes if change.kind in hidden_by_sh]
        changes += [ChangedMeaning(1, "redirection")] * is_misread_by_dash(body)
        if not changes:
            return ScriptReading(False, text, [])
    return ScriptReading(True, strict.text, changes)


def is_misread_by_dash(body: Body) -> bool:
    """To dash, `a &>b` sends a to the background, and succeeds."""
    return any(each.operator.startswith("&>") for command in commands_in(body) for each in command.redirections)


def goes_on_after_a_failure(line: str) -> bool:
    try:
        return len(parse(line)) > 1
    except Unreadable:
        return False
