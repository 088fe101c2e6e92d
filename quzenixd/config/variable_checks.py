"""Finds what would keep a command from getting its variables, before any attempt does."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from quzenixd.config.layers import Layer, Origin, origin
from quzenixd.core import env_file, variables
from quzenixd.core.model.job import Command
from quzenixd.core.secrets import shown
from quzenixd.core.variables import Assignment, BadLine
from quzenixd.execution import environment
from quzenixd.host import files
from quzenixd.text import command_changes

_Variables = dict[str, str] | None  # None: a file could not be read here, so any name may be set


class VariableChecks:
    """Jobs that have the same files share the work, and each fault is said once."""

    def __init__(self) -> None:
        self._after_files: dict[tuple[object, ...], _Variables] = {}
        self._said: set[tuple[object, ...]] = set()
        self._read = cache(_read)

    def check(self, command: Command, layers: Sequence[Layer], given: tuple[str, ...], *, is_for_wrap: bool) -> None:
        """Checks a command that also gets the `given` variables, for its parameters and its item."""
        key = command.env_file, command.pass_env, given, is_for_wrap
        if key not in self._after_files:
            # `wrap` has its caller's.
            known = None if is_for_wrap else dict.fromkeys((*environment.ALWAYS_SET, *given), "")
            for name in command.env_file:
                known = self._check_file(name, command, known, origin(layers, "env_file"))
            self._after_files[key] = known
        known = self._after_files[key]
        for each in command.assignments:
            known = self._assign([each], command, known, _origin_of(each, layers), "")

    def _check_file(self, name: str, command: Command, known: _Variables, place: Origin) -> _Variables:
        path = shown(name).removeprefix("-")
        assignments = self._read(name)
        if isinstance(assignments, BadLine):
            self._refuse(place, path, assignments)
            return None
        return None if assignments is None else self._assign(assignments, command, known, place, path)

    def _assign(
        self, assignments: list[Assignment], command: Command, known: _Variables, place: Origin, path: str
    ) -> _Variables:
        mentioned = {mention.name for each in assignments for mention in each.mentions}
        may_be_set = {name: "" for name in mentioned if known is None or environment.passes(name, command.pass_env)}
        visible = may_be_set | (known or {})
        if place.reader.wants_changes:
            for message in command_changes.in_variables(assignments, visible, path):
                if self._is_new(place, message):
                    place.reader.changed(place.line, place.where, message)
        try:
            new = variables.assign(assignments, visible)
        except BadLine as error:
            self._refuse(place, path, error)
            return None
        return None if known is None else known | new

    def _refuse(self, place: Origin, path: str, error: BadLine) -> None:
        message = f"{path}{',' if error.line else ':'} {error}" if path else str(error)
        if self._is_new(None if path else place, message):
            place.reader.refuse(place.line, place.where, message)

    def _is_new(self, place: Origin | None, message: str) -> bool:
        count = len(self._said)
        self._said.add((place, message))
        return len(self._said) > count


def _read(name: str) -> list[Assignment] | BadLine | None:
    """Parses an env file. Returns None for one that may be there for the job, though not for this process."""
    path = Path(name.removeprefix("-"))
    try:
        if path.is_fifo():  # what is read here would be gone for the job
            return None
        return env_file.parse(files.read(path, env_file.MOST_BYTES + 1))
    except BadLine as error:
        return error.with_traceback(None)
    except OSError as error:
        return [] if environment.may_be_missing(name, error) else None


def _origin_of(assignment: Assignment, layers: Sequence[Layer]) -> Origin:
    for layer in reversed(layers):
        env = layer.found.get("env")
        if isinstance(env, dict) and getattr(env.get(assignment.name), "parts", None) == assignment.parts:
            line = layer.reader.entries(layer.entries["env"], "")[assignment.name].line
            return Origin(layer.reader, line, f"{layer.where}.env.{assignment.name}")
    return origin(layers, "env")
