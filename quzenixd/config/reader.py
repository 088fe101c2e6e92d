"""Reads the keys of one section of one file, and goes on after an error so that all come at once."""

import os
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

from quzenixd.config import json_values, misplaced_keys, values
from quzenixd.config.items import Item, variable_of
from quzenixd.config.references import REFERENCE_IN_COMMAND, References, Use
from quzenixd.config.tree import Node
from quzenixd.core import credentials, placeholders, variables
from quzenixd.core.calendar.parsing import parse_name, suggestion
from quzenixd.core.model.job import Escalation, ExpectedFile, Param
from quzenixd.core.model.keys import Key, field_name, keys_of
from quzenixd.core.policy import params
from quzenixd.core.secrets import Secret, shown
from quzenixd.errors import OutOfReach, Problem
from quzenixd.host import accounts
from quzenixd.text.safety import one_line

_ENTRY_NAMES = {"env": re.compile(r"[^=\0\s]+"), "headers": re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")}
_VERBATIM = ("text", "phrase", "phrases", "command", "secret", "param_value")  # in these, `null` is a plain word
_OPTIONAL = ("only_if", "finally")  # nobody means a program named null by these
_SHELL_IN_PATH = re.compile(r"^~|\$\(|`\w|(?<!\$)\$\{?[A-Z]")
_BARE_ITEM = re.compile(r"(?<!\$)\$\{item\}")
_COMMA_LISTS = (
    *("names", "variables", "statuses", "exit_codes", "warning_codes", "retry_on"),
    *("weekdays", "dates", "regions"),
)
_NEVER_EMPTY = ("mailboxes", "statuses", "exit_codes", "schedules", "weekdays", "dates", "regions", "param_values")
_USES: Mapping[object, Use] = {
    **dict.fromkeys(("url", "secret_url"), "url"),
    **dict.fromkeys(("path", "env_file", "expected_path"), "path"),
    "names": "required",  # with none, nobody is told, or nothing holds a job back
}
_AFTER_SECONDS = attrgetter("after_seconds")
_MOST_IN_LIST = {"schedules": 100, "phrases": 100}
_OTHER_NAMES = {
    "depends_on": "after",
    "requires": "needs",
    "condition": "only_if",
    "if": "only_if",
    "cleanup": "finally",
    "ionice": "io_class",
    "parameters": "params",
    "matrix": "for_each",
    "cron": "schedule",
    "cmd": "command",
    "retries": "max_retries",
    "environment": "env",
    "tz": "timezone",
    "working_dir": "cwd",
}

Built = TypeVar("Built")
Place = tuple[str, str]  # a file, and the path of a key in it


@dataclass(frozen=True)
class Unknown:
    """An Unknown stands for a value that could not be read. `why` is set if it is only out of reach."""

    why: str | None = None
    value: str | None = None


@dataclass
class Findings:
    """The findings are shared by all the files of one config."""

    references: References = field(default_factory=References)
    errors: list[Problem] = field(default_factory=list)
    out_of_reach: list[Problem] = field(default_factory=list)
    changed: list[Problem] = field(default_factory=list)  # places that mean something else than they did in 2.0.0
    wants_changes: bool = False
    has_old_rules: bool = False
    refused: list[Problem] = field(default_factory=list)  # errors that a config can run with
    with_references: list[Place] = field(default_factory=list)
    items: dict[str, Item] = field(default_factory=dict)  # by the place of each job that comes from a template
    unfit: Mapping[Place, str] = field(default_factory=dict)  # why a value from a reference counts as out of reach


class Reader:
    def __init__(self, path: Path, findings: Findings) -> None:
        self.file, self.folder = str(path), path.absolute().parent
        self._findings, self._references = findings, findings.references
        self.wants_changes = findings.wants_changes  # if not, nobody reads what `changed` is told
        self.has_old_rules = findings.has_old_rules  # it is a last good config that an earlier release accepted
        self._references.has_old_rules = findings.has_old_rules
        self._plain_values: dict[str, dict[str, Any]] = {}  # by template

    @property
    def has_met_placeholders(self) -> bool:
        """Returns whether any file has had one so far. If not, no job needs to be searched for them."""
        return self._references.has_met_placeholders

    def error(self, line: int, where: str, message: str) -> None:
        self._findings.errors.append(Problem(self.file, line, where, message))

    def refuse(self, line: int, where: str, message: str) -> None:
        """Notes an error that a last good config can have, since the rules or the machine have changed.

        That config runs on.
        """
        self._findings.refused.append(Problem(self.file, line, where, message))

    def changed(self, line: int, where: str, message: str) -> None:
        self._findings.changed.append(Problem(self.file, line, where, message))

    def out_of_reach(self, line: int, where: str, message: str) -> None:
        self._findings.out_of_reach.append(Problem(self.file, line, where, message))

    def section_of_item(
        self, item: Item, entries: Mapping[str, Node], keys: Mapping[str, Key], where: str
    ) -> dict[str, Any]:
        """Reads a template's keys for one of its items. Those that are the same for all are read only for the first."""
        self._references.item = self._findings.items[where] = item
        for name, value in item.fields.items():
            if name != "name":
                self._references.masked |= credentials.in_value(name, value)
        try:
            if item.template not in self._plain_values:
                plain = {name: node for name, node in entries.items() if name in item.plain_keys}
                self._plain_values[item.template] = self.section(plain, keys, where)
            others = {name: node for name, node in entries.items() if name not in item.plain_keys}
            return self._plain_values[item.template] | self.section(others, keys, where)
        finally:
            self._references.item = None

    def item_variables(self, item: Item, line: int, where: str) -> dict[str, str | Unknown]:
        """Reads an item's fields, and returns the variables that its commands get."""
        entries = {name: Node(value, line) for name, value in item.fields.items()}
        found = self.section(entries, dict.fromkeys(entries, Key("text", "", "")), f"{where}.for_each")
        return {"QUZENIXD_ITEM": found["name"]} | {variable_of(name): value for name, value in found.items()}

    def name(self, typed: str, node: Node, where: str) -> str:
        """Returns the name of a section's entry, or for a bad one what can stand for it."""
        try:
            return parse_name(typed)
        except ValueError as error:
            self.error(node.line, f"{where}.{typed[:100]}", str(error))
            return typed[:100].encode(errors="replace").decode() or "?"

    def entries(self, node: Node | None, where: str) -> Mapping[str, Node]:
        """Returns a section's entries. An empty section has none."""
        if node and isinstance(node.value, dict):
            return node.value
        if node and not node.null:
            self.error(node.line, where, "write `key: value` lines here, indented, with no dash before them")
        return {}

    def section(self, entries: Mapping[str, Node], keys: Mapping[str, Key], where: str) -> dict[str, Any]:
        """A key that is given but empty reads as None, which takes back a default."""
        found: dict[str, Any] = {}
        for name, node in entries.items():
            key = keys.get(name)
            if key is None:
                self.error(node.line, _within(where, name), self._unknown(name, keys, where))
            elif node.plain and node.null and (node.value == "" or key.kind not in _VERBATIM or name in _OPTIONAL):
                found[name] = None
            elif key.kind != "section":
                self._references.per_run = key.per_run
                try:
                    found[name] = self._value(node, name, key.kind, where)
                except ValueError as error:
                    if (self.file, _within(where, name)) not in self._findings.unfit:
                        self.error(node.line, _within(where, name), str(error))
                    found[name] = Unknown()
                except OutOfReach as missing:
                    self.out_of_reach(node.line, _within(where, name), str(missing))
                    found[name] = Unknown(f"{name}: {missing}", missing.value)
                if self._references.just_read:
                    self._references.note_place(_within(where, name))
                if self._references.just_used and (why := self._note_reference(_within(where, name))):
                    found[name] = Unknown(f"{name}: the value of its reference was refused: {why}")
        return found

    def _note_reference(self, where: str) -> str | None:
        """Notes a reference at this key, and returns why its value must not be used, if it must not."""
        self._references.just_used = False
        self._findings.with_references.append((self.file, where))
        return self._findings.unfit.get((self.file, where))

    def _unknown(self, name: str, keys: Mapping[str, Key], where: str) -> str:
        if misplaced := misplaced_keys.explain(name, where):
            return misplaced
        if _OTHER_NAMES.get(name, "") in keys:
            return f"unknown key; did you mean {_OTHER_NAMES[name]}?"
        # Past a screenful of errors, nobody reads the hints.
        return "unknown key" + (_nearest(name, tuple(keys)) if len(self._findings.errors) < 200 else "")

    def _value(self, node: Node, name: str, kind: str | tuple[str, ...], where: str) -> object:
        if kind == "command":
            command = _command(node)
            text = command if isinstance(command, str) else " ".join(command)
            self._references.masked |= credentials.in_command(text)
            return command
        if kind == "json_object" and not (isinstance(node.value, dict) and node.value):
            raise ValueError("write a mapping with no quotes around it, such as {ok: true}")
        if kind in ("json", "json_object"):
            if isinstance(node.value, str) and node.value.lstrip().startswith(("{", "[")):
                raise ValueError("this would be sent as one JSON string: remove the quotes or the |, or use body")
            return json_values.read(node, name, self._references, self.folder)
        if kind == "variable_value":
            # In its long form, an item is not taken for a variable.
            text = _BARE_ITEM.sub("${item:name}", _text(node)) if self._references.item else _text(node)
            return variables.read(text, lambda piece: self._references.resolve(piece, self.folder))
        if kind in ("env", "headers"):
            return self._pairs(node, str(kind), _within(where, name))
        if kind == "escalations":
            steps = node.value if isinstance(node.value, list) else [node]
            return tuple(sorted((self._escalation(step, _within(where, name)) for step in steps), key=_AFTER_SECONDS))
        if kind == "expected_files":
            listed = node.value if isinstance(node.value, list) else [node]
            files = [self._record(file, ExpectedFile, _within(where, name)) for file in listed]
            return next((file for file in files if isinstance(file, Unknown)), tuple(files))
        if kind == "params":
            return self._params(node, _within(where, name))
        if kind == "schedules" and isinstance(node.value, str):
            return self._single(node, "schedule")
        if name == "after" and isinstance(node.value, list):
            raise ValueError("a job follows one parent: name one job, without [ ], and the others in needs")
        if kind in values.LISTS:
            items = self._list(node, str(kind))
            if kind == "variables":
                self._references.variables.update(map(str, items))
            return items
        if kind == "expected_path" and _SHELL_IN_PATH.search(_text(node)):
            raise ValueError("no shell reads this: write the whole path, with ${slot:%F} for a date, or with *")
        is_required = name == "expect_body" or name.lower() == "host"
        value = self._single(node, kind, "required" if is_required else "text")
        if kind == "file" and where == "web":  # a job or a channel reads its certificates anew by itself
            with suppress(OSError):
                self._references.watch(Path(value))
                self._references.just_read.append(Path(value))
        if name == "body":
            self._references.masked |= credentials.in_form(value)
        return value

    def _escalation(self, node: Node, where: str) -> Escalation:
        mistake = ValueError("write {after_seconds: 30m, notify: CHANNEL}, or a list of those")
        if not isinstance(node.value, dict):
            raise mistake
        found = self.section(node.value, keys_of(Escalation), where)
        if len(found) < len(node.value) or any(isinstance(value, Unknown) for value in found.values()):
            return Escalation(after_seconds=0, notify=())  # what is wrong has been said
        if found.get("after_seconds") is None or not found.get("notify"):
            raise mistake
        return Escalation(**found)

    def _params(self, node: Node, where: str) -> dict[str, Param]:
        declared = {}
        for name, entry in self.entries(node, where).items():
            param = self._record(entry, Param, _within(where, name))
            if isinstance(param, Unknown):
                param = Param(default="")  # what is wrong has been said
            elif problem := params.unfit_declaration(name, param):
                self.error(entry.line, _within(where, name), problem)
            declared[name] = param
        return declared

    def _record(self, node: Node, section: type[Built], where: str) -> Built | Unknown:
        """Reads a few keys that make one value. A single value stands for the first key, which is required."""
        keys = keys_of(section)
        first = next(iter(keys))
        entries = node.value if isinstance(node.value, dict) else {first: node}
        found = self.section(entries, keys, where)
        if len(found) < len(entries):
            return Unknown()
        if found.get(first) is None:
            self.error(node.line, where, f"add {first}: write a value, or {{{', '.join(keys)}}}")
            return Unknown()
        unknown = next((value for value in found.values() if isinstance(value, Unknown)), None)
        return unknown or section(**settle(found, keys)[0])

    def _single(self, node: Node, kind: str | tuple[str, ...], use: Use = "text") -> Any:
        reader = None if isinstance(kind, tuple) else values.SINGLE[kind]
        public = reader is None or reader.public
        text = self._references.resolve(_text(node), self.folder, public=public, use=_USES.get(kind, use))
        return self._parsed(text, kind)

    def _parsed(self, text: str, kind: str | tuple[str, ...]) -> Any:
        reader = None if isinstance(kind, tuple) else values.SINGLE[kind]
        self._references.masked |= credentials.in_text(text)
        try:
            value = reader.read(text) if reader else values.choose(text, tuple(kind))
        except ValueError as error:
            quotable = (reader is None or reader.public) and not isinstance(text, Secret)
            raise ValueError(f"{one_line(text, 60)!r} will not do: {error}" if quotable else str(error)) from None
        if kind in ("url", "secret_url", "database") and "?" in value:
            self._references.masked |= credentials.in_form(value.partition("?")[2].partition("#")[0])
        if kind in ("url", "secret_url") and (login := credentials.basic_login(value)):
            self._references.masked |= credentials.forms(login)
        if kind in ("secret", "secret_url", "token", "ping_key", "database"):
            self._references.masked |= credentials.forms(value, even_if_short=True)
        elif kind in ("path", "file", "program"):
            return self._path(value, str(kind))
        elif kind == "env_file":
            optional = "-" if value.startswith("-") else ""
            path = optional + self._path(value.removeprefix("-"), "path")
            return Secret(path) if isinstance(value, Secret) else path
        elif kind == "shell":
            program, *options = _shell_words(value, self.folder)
            line = shlex.join([self._path(program, "program"), *options])
            return Secret(line) if isinstance(value, Secret) else line
        elif kind == "user":
            _check_user(value)
        return value

    def _list(self, node: Node, kind: str) -> tuple[object, ...]:
        if kind in _COMMA_LISTS and isinstance(node.value, str):
            text = self._references.resolve(_text(node), self.folder, public=True, use=_USES.get(kind, "text"))
            parts = [Secret(part) if isinstance(text, Secret) else part for part in text.split(",") if part.strip()]
            read = [self._parsed(part, values.LISTS[kind]) for part in parts]
        else:
            items = node.value if isinstance(node.value, list) else [node]
            read = [self._single(item, values.LISTS[kind]) for item in items]
        if kind == "bounds" and (len(read) != 2 or read[0] > read[1]):
            raise ValueError("write [min, max]")
        if not read and kind in _NEVER_EMPTY:
            raise ValueError("the list is empty")
        if len(read) > _MOST_IN_LIST.get(kind, len(read)):
            raise ValueError(f"the list takes at most {_MOST_IN_LIST[kind]} items")
        if kind == "mailboxes":
            read = [address for addresses in read for address in addresses]
        return tuple(read if kind == "bounds" else dict.fromkeys(read))

    def _pairs(self, node: Node, kind: str, where: str) -> dict[str, str | Unknown]:
        pairs: dict[str, str | Unknown] = {}
        key = Key("variable_value" if kind == "env" else "text", "", "", self._references.per_run)
        for typed, item in self.entries(node, where).items():
            name = self._references.with_item(typed)
            pairs |= self.section({name: item._replace(plain=False)}, {name: key}, where)
            value = pairs[name]
            if not _ENTRY_NAMES[kind].fullmatch(name):
                self.error(
                    item.line,
                    where,
                    "a name here holds a space, = or another character that names cannot have: write NAME: value",
                )
            elif isinstance(value, variables.Template):  # each attempt masks what it comes to
                for part in value.parts:
                    self._references.masked |= credentials.in_text(part) if isinstance(part, str) else set()
            elif isinstance(value, str):
                if kind == "headers" and (problem := _unfit_header(name, value := value.strip())):
                    self.error(item.line, _within(where, name), problem)
                self._references.masked |= credentials.in_value(name, value)
                pairs[name] = Secret(value)
        return pairs

    def _path(self, text: str, kind: str) -> str:
        if text.startswith("~") or (kind == "program" and " -" in text):
            raise ValueError("no shell reads this: write the whole path, with no ~ and no options")
        if kind == "program" and "/" not in text:
            return text
        path = self.folder / text
        if kind == "file" and not (os.access(path, os.R_OK) and path.is_file()):
            raise OutOfReach(f"cannot read the file {self.folder / shown(text)}")
        return Secret(str(path)) if isinstance(text, Secret) else str(path)


def _text(node: Node) -> str:
    if not isinstance(node.value, str):
        raise ValueError("write a single value here, in quotes if it starts with [ or { or holds ': '")
    if "\0" in node.value:
        raise ValueError("text cannot hold a NUL character")
    return node.value


def _unfit_header(name: str, value: str) -> str | None:
    if re.search(r"[\x01-\x08\x0a-\x1f\x7f]", value):
        return "a header cannot hold a line break"
    if name.lower() in ("host", "content-length", "transfer-encoding") and placeholders.MARK in value:
        return "a run's values must not decide where a request goes or ends: write this header out"
    return None


def _command(node: Node) -> str | tuple[str, ...]:
    words = tuple(_text(item) for item in node.value) if isinstance(node.value, list) else (_text(node),)
    if not words or not words[0].strip():
        raise ValueError("the command is empty")
    if any("${" in word and REFERENCE_IN_COMMAND.search(word) for word in words):
        raise ValueError("`ps` shows command lines, so a secret cannot go here: set it under env, and use $NAME")
    return words if isinstance(node.value, list) else words[0]


def _shell_words(text: str, folder: Path) -> list[str]:
    """A path with a space in it needs no quotes, if the file is there."""
    if os.path.isfile(folder / text):  # noqa: PTH113 (never raises)
        return [text]
    try:
        return shlex.split(text)
    except ValueError:
        raise ValueError("a quote is not closed") from None


def _check_user(name: str) -> None:
    try:
        user = accounts.find(name)
    except KeyError:
        raise OutOfReach(f"there is no user {shown(name)} on this machine", name) from None
    if os.geteuid() not in (0, user.pw_uid):
        raise OutOfReach(f"only a daemon that runs as root can run a job as {shown(name)}", name)


def _within(where: str, name: str) -> str:
    return f"{where}.{name[:100]}" if where else name[:100]


@lru_cache(maxsize=256)
def _nearest(name: str, known: tuple[str, ...]) -> str:
    return suggestion(name.replace("-", "_"), known) or ": remove it, or check its indentation"


def settle(found: Mapping[str, Any], keys: Mapping[str, Key]) -> tuple[dict[str, Any], str | None]:
    """Returns arguments for a section's class, and why it cannot work here if something is out of reach."""
    arguments: dict[str, Any] = {}
    fault = None
    for name, value in found.items():
        if type(value) is Unknown:
            fault, value = fault or value.why, Secret("") if keys[name].required else value.value
        elif type(value) is dict:
            fault = fault or next((item.why for item in value.values() if type(item) is Unknown), None)
            value = {entry: Secret("") if type(item) is Unknown else item for entry, item in value.items()}
        if value is not None:
            arguments[field_name(name)] = value
    return arguments, fault
