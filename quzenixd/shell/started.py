"""Which files a command starts, as far as its text says. Nothing is run for this."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from quzenixd.shell.forms import form_of
from quzenixd.shell.parser import parse
from quzenixd.shell.programs import WRAPPERS, WRAPPERS_ARGUMENT, WRAPPERS_OPTIONS_WITH_A_VALUE
from quzenixd.shell.syntax import Unreadable, commands_in

_MOST_FILES = 16
_OF_THE_SHELL = frozenset(
    (
        *(":", "[", "test", "true", "false", "echo", "printf", "pwd", "kill", "read", "wait", "eval", "exec", "trap"),
        *("set", "unset", "shift", "exit", "return", "break", "continue", "local", "umask", "ulimit", "command"),
    )
)
_SHELL = re.compile(r"(?:ba|da|z|k)?sh")
_INTERPRETER = re.compile(r"(?:python|pypy|perl|ruby|php|lua)[0-9.]*|node(?:js)?|deno|bun|Rscript|pwsh|java")
_NO_SCRIPT = ("-c", "-m", "-e", "-E", "-r", "-cp", "--eval", "-")
_INTERPRETERS_WITH_A_VALUE = ("-W", "-X", "-d", "-I", "-o")
_PART = re.compile(r"""'([^']*)'|"([^"\\`]*)"|\\(.)|([^'"\\`*?]+)""", re.DOTALL)
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)\})?")
_UNKNOWN = "\0"  # stands for a word that only a shell could work out


class StartedFile(NamedTuple):
    word: str  # with its variables replaced
    folder: str
    search: str | None  # the PATH in which it is looked for, if it has no slash


def started(command: str | Sequence[str], variables: Mapping[str, str], folder: str) -> list[StartedFile]:
    walk = _Walk(dict(variables), folder)
    found = walk.text(command) if isinstance(command, str) else walk.words(list(command))
    is_known = (each for each in found if each.word and _UNKNOWN not in each.word + (each.search or ""))
    certain = (each for each in is_known if _UNKNOWN not in each.folder or each.search or each.word.startswith("/"))
    return list(dict.fromkeys(certain))[:_MOST_FILES]


@lru_cache(maxsize=1024)
def _commands(text: str) -> tuple[tuple[tuple[str, ...], tuple[str, ...]], ...]:
    """Returns the assignments and the words of each simple command."""
    try:
        commands = list(commands_in(parse(text)))
    except Unreadable:
        return ()
    return tuple(
        (tuple(word.text for word in each.assignments), tuple(word.text for word in each.words)) for each in commands
    )


class _Walk:
    """A walk goes through a script in order, and follows its `cd` and its plain assignments."""

    def __init__(self, variables: dict[str, str], folder: str) -> None:
        self._variables, self._folder = variables, folder

    def text(self, text: str) -> Iterator[StartedFile]:
        form = form_of(text)
        if form.kind == "program":
            yield from self.words(list(form.interpreter))
            return
        for assignments, typed in _commands(text):
            words = [self._expanded(word) for word in typed]
            if not words or words[0] == "export":
                self._assign([*assignments, *typed[1:]])
            elif words[0] == "cd":
                self._folder = posixpath.join(self._folder, words[-1] if words[1:] else self._expanded("~"))
            elif words[0] in (".", "source"):
                yield from (StartedFile(word, self._folder, None) for word in words[1:2])
            elif words[0] not in _OF_THE_SHELL or words[0] == "exec":
                own = _Walk(dict(self._variables), self._folder)
                own._assign(assignments)
                yield from own.words(words)

    def words(self, words: list[str]) -> Iterator[StartedFile]:
        words = self._unwrapped(words)
        if not words:
            return
        if words[0] == "-c":  # after flock's lock file
            yield from self.text(" ".join(words[1:2]))
            return
        program, name = words[0], posixpath.basename(words[0])
        yield StartedFile(program, self._folder, None if "/" in program else self._variables.get("PATH", ""))
        if _SHELL.fullmatch(name) or _INTERPRETER.fullmatch(name):
            yield from self._script(words[1:], is_shell=bool(_SHELL.fullmatch(name)))

    def _script(self, arguments: list[str], *, is_shell: bool) -> Iterator[StartedFile]:
        left = iter(arguments)
        for word in left:
            if is_shell and re.fullmatch(r"-[a-z]*c", word):
                yield from self.text(next(left, ""))
                return
            if word in _NO_SCRIPT and not is_shell:
                return
            if word in _INTERPRETERS_WITH_A_VALUE or (is_shell and re.fullmatch(r"-[a-z]+o", word)):
                next(left, None)
            elif not word.startswith("-") and word != "run":
                yield StartedFile(word, self._folder, None)
                return

    def _unwrapped(self, words: list[str]) -> list[str]:
        """Leaves out programs such as nice and flock, which only run the rest."""
        at = 0
        while at < len(words) and (name := posixpath.basename(words[at])) in (*WRAPPERS, "flock"):
            at += 1
            while at < len(words) and WRAPPERS_ARGUMENT.fullmatch(words[at]):
                if words[at].startswith("PATH="):
                    self._variables["PATH"] = words[at].removeprefix("PATH=")
                at += 2 if words[at] in WRAPPERS_OPTIONS_WITH_A_VALUE and name != "flock" else 1
            at += name == "flock"
        return words[at:]

    def _assign(self, assignments: Sequence[str]) -> None:
        for name, is_assigned, value in (each.partition("=") for each in assignments):
            if is_assigned:
                self._variables[name] = self._expanded(value)

    def _expanded(self, word: str) -> str:
        if word == "~" or word.startswith("~/"):
            word = "${HOME}" + word[1:]
        parts = list(_PART.finditer(word))
        if sum(len(part[0]) for part in parts) != len(word):
            return _UNKNOWN
        return "".join(part[1] or part[3] or _VARIABLE.sub(self._value, part[2] or part[4] or "") for part in parts)

    def _value(self, mention: re.Match[str]) -> str:
        return self._variables.get(mention[1] or mention[2] or "", _UNKNOWN)
