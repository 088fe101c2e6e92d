"""Reads an env file, whether it was written for sh or for systemd.

No library reads both. A value that starts with a quote, or follows `export`, is read as sh reads it, if sh can.
Any other value is the rest of its line, as systemd has it, but without a comment at its end.
"""

import re
from collections.abc import Iterator

from quzenixd.core.variables import Assignment, BadLine, Mention, split

MOST_BYTES = 1 << 20
_BLANK = r"[ \t\xa0]"
_END = rf"(?:{_BLANK}++#.*|{_BLANK}*+)(?:\n|\Z)"
_SH_NAME = r"[A-Za-z_][A-Za-z0-9_]*+"
_EXPORT_OF_NAMES = rf"export(?:[ \t]++{_SH_NAME})++"

_NO_ASSIGNMENT = re.compile(rf"{_BLANK}*+(?:[#;].*|{_EXPORT_OF_NAMES};?)?{_END}")
_START = re.compile(rf"""{_BLANK}*+(export{_BLANK}++(?!=))?([^\s=#'"`$;&|<>()\\+]++){_BLANK}*+=({_BLANK}*+)""")
_LINE_END = re.compile(_END)
_SH_END = re.compile(rf"(?:[ \t]*+;[ \t]*+(?:{_EXPORT_OF_NAMES};?)?)?{_END}")
_SH_NEXT = re.compile(
    rf"(?:(?:[ \t]++(?:\\\n)?)++|(?P<semicolon>[ \t]*+;[ \t]*+))(?P<export>export[ \t]++)?({_SH_NAME})="
)
_THEN_EXPORTED = re.compile(r"[^\s;]*+[ \t]*+;[ \t]*+export[ \t]")
_QUOTED = re.compile(r"""'[^']*+'|"(?:[^"\\]|\\.)*+\"""", re.DOTALL)
_SH_PIECE = re.compile(rf"""{_QUOTED.pattern}|(?:[^ \t\n'"\\;&|<>()]|\\.)++""", re.DOTALL)
_BLANKS = re.compile(rf"{_BLANK}*+")
_REST_OF_LINE = re.compile(rf"(?:\\.?|[^ \t\xa0\n\\]++|{_BLANK}++(?=[^#\n]))*+", re.DOTALL)
# Neither sh nor systemd takes 'it\'s', and the many dotenv libraries do.
_QUOTE_IN_QUOTES = re.compile(rf"'((?:[^'\\\n]|\\.)*+)'(?={_END})")
_ESCAPED_IN_QUOTES = re.compile(r'\\(["\\$`\n])')
_ESCAPED = re.compile(r"\\(.?)", re.DOTALL)


def parse(data: bytes) -> list[Assignment]:
    """Returns an env file's assignments, or raises BadLine."""
    if len(data) > MOST_BYTES:
        raise BadLine(0, "it is larger than 1 MiB")
    data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        text = data.decode("utf-8").removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise BadLine(data.count(b"\n", 0, error.start) + 1, "it is not UTF-8 text: save it as UTF-8") from None
    if "\0" in text:
        raise BadLine(text.count("\n", 0, text.index("\0")) + 1, "it has a NUL character: save it as UTF-8 text")

    assignments: list[Assignment] = []
    at, line = 0, 1
    while at < len(text):
        found, end = _statement(text, at, line)
        assignments += found
        line += text.count("\n", at, end)
        at = end
    return assignments


def _statement(text: str, at: int, line: int) -> tuple[list[Assignment], int]:
    """Returns what the statement assigns, and where the next one starts."""
    if nothing := _NO_ASSIGNMENT.match(text, at):
        return [], nothing.end()
    start = _START.match(text, at)
    if start is None:
        raise BadLine(line, "it is not NAME=value: put # before a remark, and move a command into the job")
    exported, name, gap = start.groups()
    at = start.end()
    if gap and (comment := _LINE_END.match(text, at - len(gap))):
        return [Assignment(name, (), line)], comment.end()
    if (quoted := _QUOTE_IN_QUOTES.match(text, at)) and "'" in quoted[1]:
        return [Assignment(name, (re.sub(r"\\([\\'])", r"\1", quoted[1]),), line)], _past_end(text, quoted.end())
    is_for_sh = exported or text.startswith(("'", '"'), at) or _THEN_EXPORTED.match(text, at)
    return (is_for_sh and _as_sh(name, text, at, line)) or _as_systemd(name, text, at, line)


def _as_sh(name: str, text: str, at: int, line: int) -> tuple[list[Assignment], int] | None:
    """Reads an assignment as sh does. Returns None if sh would refuse it, or run something."""
    began, assignments = at, list[Assignment]()
    while True:
        parts: list[str | Mention] = []
        pieces = []
        while piece := _SH_PIECE.match(text, at):
            is_apostrophe = not text.startswith(("'", '"'), began) and piece[0][0] in "'\"" and "\n" in piece[0]
            if is_apostrophe:
                return None
            pieces.append(piece[0])
            parts += _unquoted(piece[0])
            at = piece.end()
        follows_sh = len(pieces) > 1 or any("\\" in piece for piece in pieces) or bool(assignments)
        if end := _SH_END.match(text, at):
            follows_sh = follows_sh or end[0].lstrip().startswith(";")
            return [*assignments, Assignment(name, tuple(parts), line, follows_sh)], end.end()
        assignments.append(Assignment(name, tuple(parts), line, follows_sh))

        following = _SH_NEXT.match(text, at)
        # In `Server=a;Database=b` the semicolon is a part of the value.
        if following is None or (
            following["semicolon"] == ";" and not following["export"] and text[at - 1] not in "'\""
        ):
            break
        name, at = following[3], following.end()
    if text.find("\n", began, at) >= 0:
        raise BadLine(line, "more follows a value of several lines: a quote may be missing here")
    return None


def _as_systemd(name: str, text: str, at: int, line: int) -> tuple[list[Assignment], int]:
    began = at
    parts: list[str | Mention] = []
    while text.startswith(("'", '"'), at):
        quoted = _QUOTED.match(text, at)
        if quoted is None:
            raise BadLine(line, "a quote is not closed")
        parts += _unquoted(quoted[0])
        at = quoted.end()
        if not _LINE_END.match(text, at):
            at = _past(_BLANKS, text, at)
    end = _past(_REST_OF_LINE, text, at)
    parts += _unescaped(text[at:end], _ESCAPED)
    return [Assignment(name, tuple(parts), line, "\\" in text[began:end])], _past_end(text, end)


def _unquoted(piece: str) -> Iterator[str | Mention]:
    if piece.startswith("'"):
        yield piece[1:-1]
    elif piece.startswith('"'):
        yield from _unescaped(piece[1:-1], _ESCAPED_IN_QUOTES)
    else:
        yield from _unescaped(piece, _ESCAPED)


def _unescaped(text: str, escape: re.Pattern[str]) -> Iterator[str | Mention]:
    """Resolves the escapes. A line may be continued in the middle of a name."""
    plain, start = [], 0
    for found in escape.finditer(text):
        plain.append(text[start : found.start()])
        start = found.end()
        if found[1] != "\n":
            yield from split("".join(plain))
            yield found[1]
            plain = []
    yield from split("".join([*plain, text[start:]]))


def _past_end(text: str, at: int) -> int:
    return _past(_LINE_END, text, at)


def _past(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    assert found
    return found.end()
