"""The structure of a crontab's line, where the importer can be sure of what it does."""

from collections.abc import Iterable, Iterator

from quzenixd.shell.parser import parse
from quzenixd.shell.programs import opens_a_file
from quzenixd.shell.syntax import AndOrList, Body, Pipeline, ShellCommand, Unreadable, chains_in, commands_in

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


def commands_of(*pipelines: Pipeline) -> Iterator[ShellCommand]:
    """Yields their commands at any depth."""
    return commands_in([AndOrList(list(pipelines), [], None)])


def inserted(line: str, insertions: Iterable[Insertion]) -> str:
    return replaced(line, ((place, place, text) for place, text in insertions))


def replaced(line: str, replacements: Iterable[Replacement]) -> str:
    for start, end, text in sorted(replacements, reverse=True):
        line = line[:start] + text + line[end:]
    return line


def allowing(command: ShellCommand, codes: Iterable[int]) -> list[Insertion]:
    """A redirection that can fail stays outside the braces, since bash gives 1 for that too."""
    words = command.words
    has_them_last = words and opens_a_file(command) and command.redirections[0].target.start > words[-1].end
    test = " -o ".join(f"$? = {code}" for code in codes)
    return [(command.start, "{ "), (words[-1].end if has_them_last else command.end, f" || [ {test} ]; }}")]


def always_true(stage: ShellCommand) -> list[Insertion]:
    return [(stage.start, "{ "), (stage.end, " || true; }")]


def questions_in(body: Body) -> Iterator[Pipeline]:
    """Yields the pipelines whose status only chooses what runs next."""
    for and_or in chains_in(body):
        for index, pipeline in enumerate(and_or.pipelines):
            if index < and_or.after_last_or or pipeline.negated:
                yield pipeline
    conditions = (condition for command in commands_in(body) for condition in command.conditions)
    yield from (pipeline for condition in conditions for and_or in condition for pipeline in and_or.pipelines)
