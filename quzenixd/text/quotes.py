"""Keeps what a job or its server said out of an alert's own words.

Those words become a subject, and go to channels that take no output.
"""

import re
from collections.abc import Iterator
from typing import Any, TypeVar

from msgspec.structs import replace

from quzenixd.core.model.reasons import Coded, JsonMismatch, NotNow
from quzenixd.text import reasons
from quzenixd.text.safety import one_line

_Told = TypeVar("_Told", bound=Coded)

# A flag, a small number or a word of state tells no more than an exit code does.
_LIKE_A_CODE = re.compile(r'true|false|null|\[\]|\{\}|-?[0-9.]{1,6}( \w+)?|"([a-z_]{0,20}|[A-Z_]{0,20})"')


def without(told: _Told) -> _Told:
    """Returns the trouble, cause or reason with no quotation in it."""
    if isinstance(told, JsonMismatch | NotNow):
        unquoted = {"found": "something else"} if isinstance(told, JsonMismatch) else {"line": ""}
        return replace(told, **unquoted) if _quotation(told) else told
    return replace(told, **{name: _part_without(getattr(told, name)) for name in told.__struct_fields__})


def added_to(output: str, told: Coded) -> str:
    """Returns the output with what `without` takes from the latest attempt or answer."""
    return "\n".join(filter(None, [output, next(_quotations(told), "")]))


def _part_without(part: Any) -> Any:
    if isinstance(part, tuple):
        return tuple(map(_part_without, part))
    return without(part) if isinstance(part, Coded) else part


def _quotations(told: Coded) -> Iterator[str]:
    if quotation := _quotation(told):
        yield quotation
    for name in told.__struct_fields__:
        if isinstance(part := getattr(told, name), Coded):
            yield from _quotations(part)


def _quotation(told: Coded) -> str:
    if isinstance(told, JsonMismatch) and told.found and not _LIKE_A_CODE.fullmatch(told.found):
        return f"({reasons.cause(told)})"
    return one_line(told.line) if isinstance(told, NotNow) else ""
