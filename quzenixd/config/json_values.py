"""Writes a part of the config as JSON."""

import json
import re
from collections.abc import Callable
from pathlib import Path

from quzenixd.config.references import References
from quzenixd.config.tree import Node
from quzenixd.core import credentials, placeholders
from quzenixd.core.secrets import MASK, Secret, shown

_LITERAL = re.compile(r"true|false|null|-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_PLACEHOLDER = re.compile(r"(?<!\$)\$\{(param|slot):")

_TextForm = Callable[[str], str]  # gives a text as it is used, or as it is shown


def read(node: Node, key: str, references: References, folder: Path) -> Secret:
    """Numbers go out as typed, and what JSON would not read as a number stays text."""

    def written(node: Node, name: str, view: _TextForm) -> str:
        if isinstance(node.value, dict):
            values = {_field_name(key, references): written(item, key, view) for key, item in node.value.items()}
            return "{" + ", ".join(f"{json.dumps(key)}: {value}" for key, value in values.items()) + "}"
        if isinstance(node.value, list):
            return "[" + ", ".join(written(item, name, view) for item in node.value) + "]"
        if node.null or (node.plain and _LITERAL.fullmatch(node.value.lower())):
            return "null" if node.null else node.value.lower()
        # JSON can hold a NUL, which must not pass for a placeholder's mark.
        pieces = (view(_resolved(piece, name, references, folder)) for piece in node.value.split("\0"))
        return '"' + "\\u0000".join(placeholders.around(piece, placeholders.in_json_string) for piece in pieces) + '"'

    visible = written(node, key, shown)
    return Secret(written(node, key, str), MASK if MASK in visible else visible)


def _field_name(typed: str, references: References) -> str:
    """A run's value must not choose a field, since it could replace another."""
    if _PLACEHOLDER.search(typed) and not references.has_old_rules:
        raise ValueError("${param:…} and ${slot:…} are replaced only in a value, and not in a field's name")
    return references.with_item(typed)


def _resolved(typed: str, name: str, references: References, folder: Path) -> str:
    text = references.resolve(typed, folder)
    references.masked |= credentials.in_value(name, text)
    if isinstance(text, Secret):
        references.masked |= credentials.forms(placeholders.in_json_string(text))
    return text
