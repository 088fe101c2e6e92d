"""The structure of a crontab's line, where the importer can be sure of what it does."""

from collections.abc import Iterable

from quzenixd.shell.parser import parse
from quzenixd.shell.syntax import Body, Unreadable, commands_in

_LONGEST_LINE = 4000
_MOST_COMMANDS = 200

Insertion = tuple[int, str]  # a place in a line, and the text for it
Replacement = tuple[int, int, str]  # a start, an end, and the text for what lies between


def read_line(line: str) -> Body | None:
    if len(line) > _LONGEST_LINE:
        return None
    try:
        body = parse(line)
    except Unreadable:
        return None
    keywords = [command.keyword for command in commands_in(body)]
    is_unusual = len(keywords) > _MOST_COMMANDS or "case" in keywords or "function" in keywords
    return None if is_unusual or not body else body


def inserted(line: str, insertions: Iterable[Insertion]) -> str:
    for place, text in sorted(insertions, reverse=True):
        line = line[:place] + text + line[place:]
    return line
