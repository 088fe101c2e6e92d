"""Which values a job's parameters may take."""

import re
from collections.abc import Mapping

from quzenixd.core.calendar.parsing import suggestion
from quzenixd.core.model.job import Param

MOST_CHARACTERS = 1000

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,99}")
# Whoever may start a job could choose with these which code it runs.
_RESERVED = re.compile(r"(QUZENIXD|LD|BASH)_\w*|PATH|HOME|SHELL|IFS|CDPATH|PS4|SHELLOPTS|BASHOPTS")
# Control characters other than a tab or a newline, and halves of a surrogate pair.
_NOT_TEXT = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")
# Servers such as nginx decode a path before they route it, so percent-encoding does not make these plain text.
# An empty value drops a level, which turns a request for one tenant into one for all.
_LEADS_TO_ANOTHER_ROUTE = re.compile(r"[/\\]|\A\.+(;|\Z)|\A\Z")


def problem_with(declared: Mapping[str, Param], values: Mapping[str, object]) -> str | None:
    """Returns why a run cannot have these values, or None if it can."""
    for name, value in values.items():
        if name not in declared:
            known = f"it has {', '.join(declared)}" if declared else "it has none"
            return f"the job has no parameter {name[:100]!r}{suggestion(name[:100], declared) or f': {known}'}"
        if problem := _unfit_value(declared[name], value):
            return f"the value of {name} will not do: {problem}"
    return None


def with_defaults(declared: Mapping[str, Param], values: Mapping[str, str] | None) -> dict[str, str]:
    """Returns a value for each declared parameter, and for no other."""
    return {name: (values or {}).get(name, param.default) for name, param in declared.items()}


def unfit_declaration(name: str, param: Param) -> str | None:
    if not _NAME.fullmatch(name):
        return "a parameter becomes a variable: name it with letters, digits and _, and no digit first"
    if _RESERVED.fullmatch(name):
        return "the shell, the loader or quzenixd itself goes by this variable: choose another name"
    if param.choices and param.pattern:
        return "give choices or pattern, not both"
    if problem := _unfit_value(param, param.default):
        return f"the default will not do: {problem}"
    return None


def unfit_for_places(param: Param) -> str | None:
    """Returns why the default or one of the choices could not arrive where the job puts it."""
    return next(filter(None, (_unfit_for_place(param, value) for value in (param.default, *param.choices))), None)


def unfit_text(value: str) -> str | None:
    if len(value) > MOST_CHARACTERS:
        return f"write at most {MOST_CHARACTERS:,} characters"
    if _NOT_TEXT.search(value):
        return "write UTF-8 text, with no control characters"
    return None


def _unfit_value(param: Param, value: object) -> str | None:
    if not isinstance(value, str):
        return "write it as text, in quotes"
    if problem := unfit_text(value):
        return problem
    if param.choices and value not in param.choices:
        return f"write one of {', '.join(param.choices)}"
    if param.pattern and not re.fullmatch(param.pattern, value):
        return f"write a value that matches {param.pattern}"
    return _unfit_for_place(param, value)


def _unfit_for_place(param: Param, value: str) -> str | None:
    if param.in_header and "\n" in value:
        return "it goes into a header, so write it on one line"
    if param.in_file_name and ("/" in value or (value and not value.strip("."))):
        return "it goes into a file's name, so write it with no /, and with more than dots"
    is_the_configs_choice = param.choices or param.pattern or value == param.default
    if param.in_url_path and not is_the_configs_choice and _LEADS_TO_ANOTHER_ROUTE.search(value):
        return "it goes into a URL's path, so it cannot be empty, have a / or \\, or be only dots"
    return None
