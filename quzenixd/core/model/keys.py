"""A config key is a dataclass field: its name, default, kind of value and meaning stand in one place."""

from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, field, fields
from functools import cache
from keyword import iskeyword
from typing import Any, NamedTuple, TypeVar, dataclass_transform

T = TypeVar("T")


class Key(NamedTuple):
    kind: str | tuple[str, ...]  # a kind that the config reader knows, or the words to choose from
    meaning: str
    default: Any
    per_run: bool = False  # it takes ${param:NAME} and ${slot:FORMAT}

    @property
    def required(self) -> bool:
        return self.default is MISSING


def key(kind: str | tuple[str, ...], meaning: str, default: Any = MISSING, *, per_run: bool = False) -> Any:
    metadata = {"key": Key(kind, meaning, default, per_run)}
    if isinstance(default, dict):
        return field(default_factory=lambda: default, metadata=metadata)
    return field(default=default, metadata=metadata)


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
def read_only(section: type[T]) -> type[T]:
    """Makes a dataclass that only mypy keeps frozen, since one that guards itself is slow to make for many jobs."""
    return dataclass(slots=True, kw_only=True)(section)


def bears_on(place: str, job: str) -> bool:
    """Returns whether a place in a config, such as `jobs.backup.env` or `defaults.env`, can matter to that job."""
    return f"{place}.".startswith(f"jobs.{job}.") or not place.startswith(("jobs.", "web."))


def values_of(section: object) -> dict[str, Any]:
    """Returns the value of each key, by its name in the file."""
    return {name: getattr(section, attribute) for name, attribute in _field_names(type(section)).items()}


def value_of(section: object, name: str) -> Any:
    """Returns the value of a key, by its name in the file."""
    return getattr(section, field_name(name))


def field_name(name: str) -> str:
    return f"{name}_" if iskeyword(name) else name


def _field_names_of(section: type) -> Mapping[str, str]:
    return {name: field_name(name) for name in keys_of(section)}


def _keys_of(section: type) -> Mapping[str, Key]:
    """Returns the keys by their names in the file: a field that would be a Python keyword ends in `_`."""
    return {f.name.rstrip("_"): f.metadata["key"] for f in fields(section) if "key" in f.metadata}


keys_of: Callable[[type], Mapping[str, Key]] = cache(_keys_of)
_field_names: Callable[[type], Mapping[str, str]] = cache(_field_names_of)
