"""Each `${…}` in a value, such as `${env:NAME}` and `${file:PATH}`, and the list of secrets to mask."""

import os
import re
from pathlib import Path
from typing import Literal

from quzenixd.config import watched_files
from quzenixd.config.items import ITEM_PATTERN, Item, for_url
from quzenixd.config.watched_files import WatchedFile
from quzenixd.core import credentials, placeholders, secret_names
from quzenixd.core.secrets import Secret, shown
from quzenixd.errors import OutOfReach

_NO_SHELL_FORM = "(?!:[-=+?0-9])"  # such as ${param:-x}, in a script that is sent as text
_REFERENCE = re.compile(
    rf"\$\$\{{|(?P<item>{ITEM_PATTERN})"
    rf"|\$\{{(?P<source>env|file|(?:param|slot){_NO_SHELL_FORM}):(?P<name>(?:{ITEM_PATTERN}|[^}}])*+)(?P<end>\}}?)"
)
_NOT_PER_RUN = (
    "${param:…} and ${slot:…} work only in a job's url, headers, body, json, expect_json and expect_file. "
    "A command gets $NAME and $QUZENIXD_SCHEDULED_AT. For a plain ${, write $${"
)
# Not the shell's own forms for a variable named env or file, such as ${env:-dev} and ${file:0:3}.
REFERENCE_IN_COMMAND = re.compile(r"(?<!\$)\$\{(env|file):[A-Za-z_./][^}]{0,500}\}")
_HOST_BEFORE_PORT = re.compile(r"\s*\w+://[^/?#]*:")

Use = Literal["text", "required", "path", "url"]  # what a value is for. Only a text may come out empty


class References:
    def __init__(self) -> None:
        self.masked: set[str] = set()
        self.variables: set[str] = set()  # of this process, that the config uses. A name may have wildcards
        self.watched: dict[Path, WatchedFile] = {}
        self.just_read: list[Path] = []  # files whose place in the config has not been noted yet
        self.just_used = False  # by the value that is being read
        self.per_run = False  # that value's key takes placeholders
        self.has_met_placeholders = False
        self.item: Item | None = None  # of the job that is being read
        self.has_old_rules = False  # a placeholder was plain text then, and any reference could be empty
        self._files: dict[Path, str] = {}

    def note_place(self, place: str) -> None:
        for path in self.just_read:
            self.watched[path].places.append(place)
        self.just_read.clear()

    def watch(self, path: Path) -> bytes:
        """Reads a file and notes it for watching, or raises OSError."""
        data, watched = watched_files.read(path)
        self.watched.setdefault(path, watched)
        return data

    def resolve(self, text: str, folder: Path, *, public: bool = False, use: Use = "text") -> str:
        """Replaces each `${…}` in one pass, so that no value is looked at again.

        A `public` value is not masked, since `check` and `status` show it.
        """
        if "${" not in text:
            return text
        value = visible = ""
        start = 0
        empty: dict[int, str] = {}  # by their offsets in the value
        for match in _REFERENCE.finditer(text):
            value += text[start : match.start()]
            visible += text[start : match.start()]
            start = match.end()
            found = self._replacement(match, folder, public)
            if match["item"] and self.item:
                if use == "url":
                    found = self._encoded(found, for_url(found, visible))
                elif self.item.content_type and match[0] != text.strip():  # a field may be the whole body
                    found = self._encoded(found, placeholders.encoder_for_body(self.item.content_type)(found))
            if not found.strip():
                empty[len(value)] = match[0]
            value += found
            visible += shown(found)
        value, visible = value + text[start:], visible + text[start:]
        if empty and use != "text" and not self.has_old_rules:
            self._refuse_empty(value, empty, use)
        return value if value == visible else Secret(value, visible)

    def with_item(self, name: str) -> str:
        return self.item.put_into(name) if self.item else name

    def _refuse_empty(self, value: str, empty: dict[int, str], use: Use) -> None:
        """Raises ValueError if what came out empty turns a key off, or makes it name another place."""
        for at, mention in empty.items():
            if not value.strip():
                raise ValueError(f"{mention[:100]} is empty, and this key cannot do without it: give it a value")
            if use != "required" and _drops_a_level(value[:at], value[at:], use):
                raise ValueError(f"{mention[:100]} is empty, so this would lead somewhere else: give it a value")

    def _replacement(self, match: re.Match[str], folder: Path, public: bool) -> str:
        if match["item"]:
            return self._field(self.item, match[0], folder, public) if self.item else match[0]
        if match["source"] in ("param", "slot"):
            return self._placeholder(match)
        if not match["source"]:
            return "${"
        self.just_used = True
        name = self.with_item(match["name"])
        found = self._look_up(match["source"], name.strip() if match["end"] else "", folder)
        if not public:
            # A short variable with another name is more likely a stage or a port.
            even_if_short = match["source"] == "file" or secret_names.meaning(name) != "plain"
            for form in (found, credentials.on_the_wire(found)):
                self.masked |= credentials.forms(form, even_if_short=even_if_short)
        return Secret(found)

    def _field(self, item: Item, mention: str, folder: Path, public: bool) -> str:
        """A field is read like any value, so it can have a reference of its own."""
        per_run, self.per_run, self.item = self.per_run, False, None
        try:
            return self.resolve(item.value(mention), folder, public=public)
        finally:
            self.per_run, self.item = per_run, item

    def _encoded(self, value: str, encoded: str) -> str:
        """A secret stays one in its encoded form."""
        if encoded == value:
            return value
        if not isinstance(value, Secret) and value not in self.masked:
            return encoded
        self.masked |= credentials.forms(encoded)
        return Secret(encoded)

    def _placeholder(self, match: re.Match[str]) -> str:
        if self.has_old_rules:
            return match[0]
        if not self.per_run:
            raise ValueError(_NOT_PER_RUN)
        if not match["end"]:
            raise ValueError("write ${param:NAME} or ${slot:FORMAT}, or $${ for a literal ${")
        self.has_met_placeholders = True
        argument = self.with_item(match["name"])
        return Secret(placeholders.marked(match["source"], argument.strip()), match[0])

    def _look_up(self, source: str, name: str, folder: Path) -> str:
        if not name or "\0" in name or "${" in name:
            raise ValueError("write a reference as ${env:NAME} or ${file:PATH}, or $${ for a literal ${")
        if source == "env":
            self.variables.add(name)
        value = os.environ.get(name) if source == "env" else self._file(name, folder)
        if value is None:
            raise OutOfReach(f"the environment variable {name} is not set")
        if "\0" in value:
            raise ValueError(f"{name} holds a NUL character: save it as UTF-8 text")
        return value

    def _file(self, name: str, folder: Path) -> str:
        from_systemd = os.environ.get("CREDENTIALS_DIRECTORY")
        path = folder / name
        try:
            if from_systemd and Path(from_systemd, name).exists():
                path = Path(from_systemd, name)
            if path not in self._files:
                data = self.watch(path)
                if len(data) > watched_files.MOST_BYTES:
                    raise ValueError(f"{path} is larger than 1 MiB")
                self._files[path] = data.decode("utf-8-sig").removesuffix("\n").removesuffix("\r")
        except OSError as error:
            raise OutOfReach(f"cannot read {path}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise ValueError(f"{path} is not UTF-8 text") from None
        self.just_read.append(path)
        return self._files[path]


def _drops_a_level(before: str, after: str, use: Use) -> bool:
    """Returns whether a whole name of a path is missing between the two, or a URL's port."""
    following = after.lstrip()[:1]
    if use == "path":
        return before[-1:] in ("", "/") and following in ("", "/")
    begins_a_name = before.endswith("/") or _HOST_BEFORE_PORT.fullmatch(before) is not None
    return begins_a_name and "?" not in before and following in ("", "/", "?", "#")
