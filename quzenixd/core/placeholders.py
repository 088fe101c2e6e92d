"""`${param:NAME}` and `${slot:FORMAT}`, which each run fills in.

The config reader puts each one between two NULs. No typed text, secret or value can hold a NUL, so nothing else is
ever taken for a placeholder.
"""

import glob
import json
import re
from collections.abc import Callable, Mapping
from datetime import datetime
from urllib.parse import quote

MARK = "\0"

Encoder = Callable[[str], str]
_XML_ESCAPES = {ord(character): f"&#{ord(character)};" for character in "&<>\"'\t\n"}
_DIRECTIVE = re.compile(r"%(?::z|[-_0^]?.?)", re.DOTALL)
_KNOWN_DIRECTIVE = re.compile(r"%(?::z|[-_0^]?[aAbBCdDeFgGhHIjklmMpRSTuUVwWyYzZ]|[s%])")


def marked(source: str, argument: str) -> str:
    """Returns the form in which a config keeps a placeholder, or raises ValueError."""
    if source == "slot":
        directives = _DIRECTIVE.findall(argument)
        if not directives or not argument.isprintable() or not all(map(_KNOWN_DIRECTIVE.fullmatch, directives)):
            raise ValueError(
                "write the slot's format as for `date`, such as ${slot:%F} or ${slot:%Y%m%d-%H%M}, or $${ for plain ${"
            )
    return f"{MARK}{source}:{argument}{MARK}"


def param_names(text: str) -> list[str]:
    return [each.removeprefix("param:") for each in text.split(MARK)[1::2] if each.startswith("param:")]


def has_slot(text: str) -> bool:
    return any(each.startswith("slot:") for each in text.split(MARK)[1::2])


def around(text: str, change: Encoder) -> str:
    """Changes the text around the placeholders."""
    return MARK.join(part if index % 2 else change(part) for index, part in enumerate(text.split(MARK)))


def filled(text: str, slot: datetime, values: Mapping[str, str], encode: Encoder = str) -> str:
    """Fills in the placeholders. `slot` is in the job's zone, and `values` has each parameter."""
    parts = text.split(MARK)
    parts[1::2] = [encode(_value(placeholder, slot, values)) for placeholder in parts[1::2]]
    return "".join(parts)


def in_json_string(value: str) -> str:
    return json.dumps(value)[1:-1]


def _percent_encoded(value: str) -> str:
    return quote(value, safe="", errors="replace")


def url(text: str, slot: datetime, values: Mapping[str, str]) -> str:
    """The config reader has seen to it that the host is complete before the first placeholder."""
    address, in_query = "", False
    for index, part in enumerate(text.split(MARK)):
        if index % 2 == 0:
            address += part
            in_query = in_query or "?" in part
        elif in_query:
            address += _percent_encoded(_value(part, slot, values))
        else:
            address += _in_path(part, slot, values, quote)
    return address


def header(text: str, slot: datetime, values: Mapping[str, str]) -> str:
    return filled(text, slot, values, lambda value: value.replace("\n", "%0A"))


def body(text: str, slot: datetime, values: Mapping[str, str], content_type: str) -> str:
    return filled(text, slot, values, encoder_for_body(content_type))


def encoder_for_body(content_type: str) -> Encoder:
    kind = content_type.partition(";")[0].strip().lower()
    if kind.endswith("json"):
        return in_json_string
    if kind.endswith(("xml", "html")):
        return lambda value: value.translate(_XML_ESCAPES)
    return _percent_encoded if kind.endswith("urlencoded") else str


def file_pattern(path: str, slot: datetime, values: Mapping[str, str]) -> str:
    """Returns a pattern for `glob`, in which only a `*` of the config's is special."""
    parts = path.split(MARK)
    parts[0::2] = ["*".join(map(glob.escape, text.split("*"))) for text in parts[0::2]]
    parts[1::2] = [_in_path(placeholder, slot, values, glob.escape) for placeholder in parts[1::2]]
    return "".join(parts)


def _in_path(placeholder: str, slot: datetime, values: Mapping[str, str], encode: Encoder) -> str:
    """A slot's format may name folders, as in %Y/%m. A parameter stays within one name, and neither leads upwards."""
    value = _value(placeholder, slot, values)
    names = value.split("/") if placeholder.startswith("slot:") else [value]
    return "/".join(encode(name).replace("/", "%2F") if name.strip(".") else "%2E" * len(name) for name in names)


def _value(placeholder: str, slot: datetime, values: Mapping[str, str]) -> str:
    source, _, argument = placeholder.partition(":")
    if source == "param":
        return values[argument]
    return _DIRECTIVE.sub(lambda directive: _formatted(slot, directive[0]), argument)


def _formatted(slot: datetime, directive: str) -> str:
    if directive == "%s":  # strftime would take the time for one of the machine's zone
        return str(int(slot.timestamp()))
    if directive == "%:z":  # strftime has it only from Python 3.12
        return f"{slot:%z}"[:3] + ":" + f"{slot:%z}"[3:5]
    return slot.strftime(directive)
