"""`$NAME` and `${NAME}` in the value of a variable."""

import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from typing import NamedTuple, Self

from quzenixd.core import secret_names
from quzenixd.core.secrets import MASK, Secret

MOST_CHARACTERS = 8 << 20  # of all values together, since a few lines can double a value again and again
# The first two alternatives step over what belongs to a config's references.
_MENTION = re.compile(
    r"\$\$\{(?:env|file):|\$\{(?:env|file):[^}$]*\}|(?P<escape>\$?)\$(?:(?P<bare>[^\W\d]\w*)|\{(?P<braced>[^\W\d]\w*)\})",
    re.ASCII,
)


class Mention(NamedTuple):
    """A mention is a name that stands behind `$` in a value."""

    name: str
    typed: str

    @property
    def is_escaped(self) -> bool:
        return self.typed.startswith("$$")

    @property
    def is_required(self) -> bool:
        return self.typed.startswith("${")


Parts = tuple[str | Mention, ...]


class Assignment(NamedTuple):
    name: str
    parts: Parts
    line: int = 0
    follows_sh: bool = False  # it has a form that 2.0.0 read in another way

    @property
    def mentions(self) -> list[Mention]:
        return [part for part in self.parts if isinstance(part, Mention)]


class BadLine(ValueError):
    """A line cannot be used. The problem never quotes a value."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}" if line else problem)
        self.line, self.problem = line, problem


class Template(Secret):
    """A template is a value of `env` that mentions names."""

    parts: Parts

    def __new__(cls, parts: Parts) -> Self:
        template = super().__new__(cls, "".join(part if isinstance(part, str) else part.typed for part in parts), MASK)
        template.parts = parts
        return template


def split(text: str) -> Iterator[str | Mention]:
    start = 0
    for found in _MENTION.finditer(text):
        if name := found["bare"] or found["braced"]:
            yield text[start : found.start()]
            yield Mention(name, found[0])
            start = found.end()
    yield text[start:]


def read(typed: str, resolve: Callable[[str], str]) -> Secret:
    """Reads a value of `env`. What `resolve` puts in for a reference is plain text."""
    parts = tuple(resolve(part) if isinstance(part, str) else part for part in split(typed))
    return Secret(parts[0]) if len(parts) == 1 and isinstance(parts[0], str) else Template(parts)


def assignment(name: str, value: str) -> Assignment:
    return Assignment(name, value.parts if isinstance(value, Template) else (value,))


def escaped(text: str, names: Container[str]) -> str:
    """Returns how to write this text under `env` so that it arrives as it is, where `names` are set."""
    text = re.sub(r"\$(\w+)", lambda found: "$" + found[0] if found[1] in names else found[0], text, flags=re.ASCII)
    return text.replace("${", "$${")


def assign(
    assignments: Iterable[Assignment], known: Mapping[str, str], *, unset_is_text: bool = False
) -> dict[str, str]:
    """Returns the new variables. Each value sees `known` and those before it. Raises BadLine."""
    visible, new = dict(known), {}
    characters = 0
    for each in assignments:
        if not unset_is_text:
            _check_required(each, visible)
        pieces = [part if isinstance(part, str) else _replaced(part, visible) for part in each.parts]
        characters += sum(map(len, pieces))
        if characters > MOST_CHARACTERS:
            raise BadLine(each.line, "the values grow to more than 8 MiB in all")
        visible[each.name] = new[each.name] = "".join(pieces)
    return new


def _check_required(assignment: Assignment, visible: Container[str]) -> None:
    for mention in assignment.mentions:
        if mention.is_required and mention.name not in visible:
            is_secret = secret_names.meaning(assignment.name) in ("password", "secret")
            typed = "${…}" if is_secret else mention.typed  # it may be a part of the password
            raise BadLine(assignment.line, f"{typed} is not set: set it earlier, or write ${typed} for the plain text")


def _replaced(mention: Mention, visible: Mapping[str, str]) -> str:
    if not mention.is_escaped:
        return visible.get(mention.name, mention.typed)
    # Many passwords have `$$`, so it is left alone where there is nothing to escape.
    return mention.typed[1:] if mention.name in visible or mention.typed.endswith("}") else mention.typed
