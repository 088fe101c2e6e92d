"""A job's keys come in layers: the main file's defaults, its own file's defaults, and its own."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from quzenixd.config.reader import Reader
from quzenixd.config.tree import Node


class Layer(NamedTuple):
    reader: Reader
    where: str
    line: int
    entries: Mapping[str, Node]
    found: Mapping[str, Any]

    @property
    def has_unknown_key(self) -> bool:
        return len(self.found) < len(self.entries)


class Origin(NamedTuple):
    reader: Reader
    line: int
    where: str


def origin(layers: Sequence[Layer], key: str) -> Origin:
    """Returns the line that the key's value came from."""
    layer = next((layer for layer in reversed(layers) if key in layer.entries), layers[-1])
    line = layer.entries[key].line if key in layer.entries else layer.line
    return Origin(layer.reader, line, f"{layer.where}.{key}")


def blame(layers: Sequence[Layer], key: str, message: str) -> None:
    reader, line, where = origin(layers, key)
    reader.error(line, where, message)
