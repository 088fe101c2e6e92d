"""Tells a single line from a script, and a script from a program for another interpreter."""

import re
from typing import Literal, NamedTuple

from quzenixd.shell.names import program_name

SH = "/bin/sh"
_MAY_HIDE_A_FAILURE = re.compile(r"\||&>|&&|\bdo\s|[;&]\s*wait\b")


class Form(NamedTuple):
    kind: Literal["line", "script", "program"]
    interpreter: tuple[str, ...] = ()  # the words after #!
    is_for_sh: bool = False


def form_of(text: str) -> Form:
    if text.startswith("#!") and (words := tuple(text[2:].partition("\n")[0].split())):
        shell = program_name(without_env(words)[0])
        if shell not in ("sh", "dash", "bash"):
            return Form("program", words)
        return Form("script", words, is_for_sh=shell != "bash")
    return Form("script") if "\n" in text.strip() else Form("line", is_for_sh=True)


def is_plain_line(text: str, *, is_question: bool = False) -> bool:
    """Returns whether sh notices each failure in the text.

    This is known without the parser, which most commands should not pay for.
    """
    if is_question and ("$(" in text or "`" in text):
        return False
    return not _MAY_HIDE_A_FAILURE.search(text) and form_of(text).kind == "line"


def without_env(interpreter: tuple[str, ...]) -> tuple[str, ...]:
    if program_name(interpreter[0]) != "env":
        return interpreter
    return interpreter[2 if interpreter[1:2] == ("-S",) else 1 :] or interpreter
