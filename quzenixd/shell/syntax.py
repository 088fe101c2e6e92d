"""The structure of a script. Each part knows where it starts and ends in the text."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from quzenixd.shell.names import program_name


class Unreadable(Exception):
    def __init__(self, at: int, problem: str) -> None:
        self.at, self.problem = at, problem


class Substitution(NamedTuple):
    start: int
    end: int
    opener: str  # $(, `, <( or >(
    body: "Body"  # empty where backticks hold escapes, since their text is then not what runs
    can_be_moved: bool  # unlike one in ${NAME:-…}, which does not always run


class Word(NamedTuple):
    start: int
    end: int
    text: str
    substitutions: list[Substitution]


class Redirection(NamedTuple):
    operator: str
    target: Word


@dataclass(slots=True, eq=False)
class ShellCommand:
    start: int
    end: int = 0
    keyword: str | None = None  # that begins a compound command, or `function`
    assignments: list[Word] = field(default_factory=list)
    words: list[Word] = field(default_factory=list)  # of a simple command
    operands: list[Word] = field(default_factory=list)  # of for, case, [[ and ((, or a function's name
    redirections: list[Redirection] = field(default_factory=list)
    documents: list[Word] = field(default_factory=list)  # here-documents that are expanded, which stand after its end
    conditions: list["Body"] = field(default_factory=list)
    bodies: list["Body"] = field(default_factory=list)  # whose status can become the command's

    @property
    def program(self) -> str:
        return program_name(self.words[0].text) if self.words else ""

    @property
    def all_words(self) -> list[Word]:
        targets = (each.target for each in self.redirections)
        return [*self.assignments, *self.words, *self.operands, *targets, *self.documents]


class Pipeline(NamedTuple):
    start: int
    end: int
    commands: list[ShellCommand]
    negated: bool


class Operator(NamedTuple):
    start: int
    text: str


class AndOrList(NamedTuple):
    """An and-or list is a series of pipelines with && or || between them."""

    pipelines: list[Pipeline]
    operators: list[Operator]
    ampersand: int | None  # where the & stands that sends it to the background

    @property
    def start(self) -> int:
        return self.pipelines[0].start

    @property
    def end(self) -> int:
        return self.pipelines[-1].end

    @property
    def after_last_or(self) -> int:
        """Returns the index of the first pipeline whose failure no || takes care of."""
        return max((index + 1 for index, each in enumerate(self.operators) if each.text == "||"), default=0)


Body = list[AndOrList]


def chains_in(body: Body) -> Iterator[AndOrList]:
    """Yields the body's and-or lists at any depth."""
    for and_or in body:
        yield and_or
        for command in (command for pipeline in and_or.pipelines for command in pipeline.commands):
            substituted = [each.body for word in command.all_words for each in word.substitutions]
            for inner in (*command.conditions, *command.bodies, *substituted):
                yield from chains_in(inner)


def commands_in(body: Body) -> Iterator[ShellCommand]:
    """Yields the body's commands at any depth."""
    return (command for and_or in chains_in(body) for pipeline in and_or.pipelines for command in pipeline.commands)
