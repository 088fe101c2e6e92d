"""YAML as a tree of the text that was typed, with line numbers. Nothing is guessed to be a number here."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import yaml

from quzenixd.config import nul_characters
from quzenixd.errors import BadConfig, Problem

MOST_DEPTH = 32
MOST_VALUES = 5_000_000
_TOO_MANY = f"more than {MOST_VALUES:,} values once aliases are expanded"
_TOO_DEEP = f"nested more than {MOST_DEPTH} levels deep"
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # PyYAML can be built without its C parser
_UNQUOTED_SCHEDULE = re.compile(rb"(\bschedule:[ \t]+)(\*[ \t/,][^#}\r\n]*|@[^#},\r\n]*)")
_NO_BREAK_SPACE = re.compile(rb"^ *(?:[\w.-]+: *)?\xc2\xa0", re.MULTILINE)
_ODD_SPACES = "\xa0\u2002\u2003\u2007\u2009\u202f\u3000"
_ODD_SPACE = re.compile(b"|".join(space.encode() for space in _ODD_SPACES))
_ODD_SPACE_IN_SYNTAX = re.compile(rb"(?:^ *-?|:) *(?:%s)" % _ODD_SPACE.pattern)
_NO_SPACE = "a no-break space, as text pasted from a web page has, is no space to YAML: type a plain one"
_HINTS = {
    "found character that cannot start any token": "put a value that starts with @, % or ` in quotes",
    "did not find expected alphabetic or numeric character": "put a value that starts with * or & in quotes",
    "mapping values are not allowed": "check the indentation, or put a value that holds ': ' in quotes",
    "unknown escape character": "a backslash is plain only in 'single quotes'",
    "did not find expected key": "check the indentation, and that quotes or brackets enclose the whole value",
}


class Node(NamedTuple):
    value: "str | list[Node] | dict[str, Node]"
    line: int
    plain: bool = False  # a scalar without quotes

    @property
    def null(self) -> bool:
        return self.plain and self.value in ("", "~", "null", "Null", "NULL")


@dataclass
class ParseBudget:
    """One budget is shared by all the files of a config."""

    values: int = 0
    anchors: dict[str, str] = field(default_factory=dict)  # the file of each, for messages


def parse(data: bytes, file: str, problems: list[Problem], budget: ParseBudget) -> Node | None:
    """Returns the file's tree, or None if there is nothing in it. Raises BadConfig if there is no reading on."""
    found: list[Problem] = []
    if b"\xc2\xa0" in data and (pasted := _NO_BREAK_SPACE.search(data)):
        found.append(Problem(file, data.count(b"\n", 0, pasted.start()) + 1, "", _NO_SPACE))
    try:
        _count_first(data, file)
        tree = _Composer(data, file, found, budget).document()
    except yaml.MarkedYAMLError as error:
        # The commonest slips end the parse, so mend them for now in order to report the other errors too.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        mended, slips = _with_plain_spaces(data, file)
        if slips and slips[0].line <= line:
            problems += slips
            return parse(mended, file, problems, budget)
        mended, slips = _quote_schedules(data, file)
        if any(slip.line == line for slip in slips):
            problems += slips
            return parse(mended, file, problems, budget)
        raise BadConfig(*problems, *found, Problem(file, line, "", _syntax_message(error, data, line))) from None
    except yaml.reader.ReaderError as error:
        raise BadConfig(*problems, _bad_character(error, data, file)) from None
    problems += found
    return tree


def _bad_character(error: yaml.reader.ReaderError, data: bytes, file: str) -> Problem:
    line = data.count(b"\n", 0, error.position) + 1
    if "control characters" not in error.reason and "special characters" not in error.reason:
        return Problem(file, line, "", f"{error.reason}: save the file as UTF-8 text")
    if error.character == 0:
        line, problem = nul_characters.explain(data)
        return Problem(file, line, "", problem)
    return Problem(file, line, "", f"it holds the invisible control character U+{error.character:04X}: remove it")


def _count_first(data: bytes, file: str) -> None:
    """Where there might be too many values, this counts them before they are built."""
    if sum(map(data.count, (b",", b":", b"\n"))) >= MOST_VALUES:
        scalars = (event for event in iter(_Loader(data).get_event, None) if type(event) is yaml.ScalarEvent)
        if next(islice(scalars, MOST_VALUES, None), None):
            raise BadConfig(Problem(file, 0, "", _TOO_MANY))


def _with_plain_spaces(data: bytes, file: str) -> tuple[bytes, list[Problem]]:
    lines, slips = data.split(b"\n"), []
    for index, line in enumerate(lines):
        if _ODD_SPACE_IN_SYNTAX.search(line) and not line.lstrip().startswith(b"#"):
            lines[index] = _ODD_SPACE.sub(b" ", line)
            slips.append(Problem(file, index + 1, "", _NO_SPACE))
    return b"\n".join(lines), slips


def _quote_schedules(data: bytes, file: str) -> tuple[bytes, list[Problem]]:
    lines, slips = data.split(b"\n"), []
    for index, line in enumerate(lines):
        if (match := _UNQUOTED_SCHEDULE.search(line)) and not re.search(rb"[#\"'\\]", line[: match.end()]):
            # In {braces} the schedule ends where the next key begins.
            schedule = re.split(rb",\s*\w+:", match[2])[0].rstrip()
            lines[index] = b'%s"%s"%s' % (line[: match.end(1)], schedule, line[match.end(1) + len(schedule) :])
            hint = f'YAML cannot start a value with * or @: quote it, as in "{schedule.decode(errors="replace")}"'
            slips.append(Problem(file, index + 1, "schedule", hint))
    return b"\n".join(lines), slips


def _syntax_message(error: yaml.MarkedYAMLError, data: bytes, line: int) -> str:
    if "nesting depth" in (error.problem or ""):  # the parser looks ahead, and can meet its own limit first
        return _TOO_DEEP
    text = b"".join(data.split(b"\n", line)[line - 1 : line])
    if re.match(rb" *\t", text):
        return "YAML does not allow a tab here: indent with spaces"
    if text.lstrip(b"\xef\xbb\xbf ").startswith(b"```"):
        return "this line is Markdown's fence around the YAML: remove it"
    if re.search(rb"command: *[\[{]", text):
        return "a command for the shell that starts with [ or { needs quotes around all of it"
    hint = next((hint for start, hint in _HINTS.items() if start in (error.problem or "")), None)
    if error.context_mark and error.context_mark.line + 1 != line and not hint:
        hint = f"{error.context} that begins on line {error.context_mark.line + 1}"
    return f"this is not valid YAML ({error.problem})" + (f": {hint}" if hint else "")


class _Composer:
    def __init__(self, data: bytes, file: str, problems: list[Problem], budget: ParseBudget) -> None:
        self._next: Callable[[], Any] = _Loader(data).get_event
        self._file, self._problems, self._budget = file, problems, budget
        self._anchors: dict[str, tuple[Node, int, int]] = {}  # with its size and its height
        self._deepest = 0

    def document(self) -> Node | None:
        documents = []
        self._next()
        while isinstance(self._next(), yaml.DocumentStartEvent):
            if not (node := self._node(self._next(), 0, 0, "")).null:
                documents.append(node)
            if len(documents) > 1:
                raise self._fatal(node.line, "a second YAML document begins here: remove the --- line above")
            self._next()
        return documents[0] if documents else None

    def _node(self, event: Any, depth: int, line: int, key: str) -> Node:
        line = line or event.start_mark.line + 1
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self._alias(event.anchor, depth, line, key)
        if event.tag is not None and event.tag != "tag:yaml.org,2002:str":
            self._report(line, key, "YAML takes a leading ! for a tag and would drop it: put the value in quotes")
        before = self._budget.values
        self._grow(1, depth, line)
        outer, self._deepest = self._deepest, depth
        if kind is yaml.ScalarEvent:
            node = Node(event.value, line, not event.style and event.tag is None)
        elif kind is yaml.MappingStartEvent:
            node = Node(self._mapping(depth + 1), line)
        else:
            items = []
            while type(item := self._next()) is not yaml.SequenceEndEvent:
                items.append(self._node(item, depth + 1, 0, key))
            node = Node(items, line)
        if event.anchor and node.value == "":
            self._report(line, key, "YAML takes a leading & for an anchor and would drop it: put the value in quotes")
        if event.anchor:
            self._anchors[event.anchor] = node, self._budget.values - before, self._deepest - depth
            self._budget.anchors[event.anchor] = self._file
        self._deepest = max(outer, self._deepest)
        return node

    def _mapping(self, depth: int) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            line = event.start_mark.line + 1
            simple = type(event) is yaml.ScalarEvent and not (event.anchor or event.tag)
            key = event.value if simple else self._node(event, depth, line, "").value
            if not isinstance(key, str):
                raise self._fatal(line, "a key must be text: put a value that starts with { or [ in quotes")
            following = self._next()
            value = self._node(following, depth, line, key)
            if value.value == "" and following.end_mark.index == event.end_mark.index:
                # A key with no colon. It is not named, since it may be the rest of a password.
                hint = "in { }, put a space after each colon, and quotes around a value with a comma"
                self._report(line, "", _NO_SPACE if set(key) & set(_ODD_SPACES) else hint)
            elif key == "<<":
                self._merge(merged, value)
            elif key in entries:
                self._report(line, key, f"duplicate key, first on line {entries[key].line}: remove or rename one")
            else:
                entries[key] = value
        return merged | entries if merged else entries

    def _merge(self, merged: dict[str, Node], value: Node) -> None:
        for source in value.value if isinstance(value.value, list) else [value]:
            if isinstance(source.value, dict):
                merged.update({key: node for key, node in source.value.items() if key not in merged})
            else:
                self._report(value.line, "<<", "only a mapping can be merged")

    def _alias(self, anchor: str, depth: int, line: int, key: str) -> Node:
        if anchor not in self._anchors:
            self._report(line, key, self._why_no_anchor(anchor))
            return Node({}, line) if key == "<<" else Node("", line, True)
        node, size, height = self._anchors[anchor]
        self._grow(size, depth + height, line)
        self._deepest = max(self._deepest, depth + height)
        return node._replace(line=line)

    def _why_no_anchor(self, anchor: str) -> str:
        if other := self._budget.anchors.get(anchor):
            return f"the anchor &{anchor} is in {other}, and an anchor holds only in its own file: repeat it here"
        return "no such anchor above in this file: define it first, or put a value that starts with * in quotes"

    def _grow(self, values: int, depth: int, line: int) -> None:
        self._budget.values += values
        if depth > MOST_DEPTH:
            raise self._fatal(line, _TOO_DEEP)
        if self._budget.values > MOST_VALUES:
            raise self._fatal(line, _TOO_MANY)

    def _report(self, line: int, key: str, message: str) -> None:
        self._problems.append(Problem(self._file, line, key, message))

    def _fatal(self, line: int, message: str) -> BadConfig:
        return BadConfig(*self._problems, Problem(self._file, line, "", message))
