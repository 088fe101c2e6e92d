"""`${env:NAME}` and `${file:PATH}`, and the list of secrets to mask."""

import os
import re
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote, unquote, unquote_plus, urlsplit

from quzenixd.core.secrets import MASK, SECRET_NAME, Secret
from quzenixd.core.words import URL_CHARACTERS

_REFERENCE = re.compile(r"\$\$\{|\$\{(env|file):([^}]*)(\}?)")
# Not the shell's own forms for a variable named env or file, such as ${env:-dev} and ${file:0:3}.
REFERENCE_IN_COMMAND = re.compile(r"(?<!\$)\$\{(env|file):[A-Za-z_./][^}]{0,500}\}")
_MOST_BYTES = 1 << 20


class OutOfReach(Exception):
    """A secret, file or user that is not here. It may well be there for the service."""

    def __init__(self, why: str, value: str | None = None) -> None:
        super().__init__(why)
        self.value = value  # if it is known all the same


class References:
    def __init__(self) -> None:
        self.masked: set[str] = set()
        self._files: dict[Path, str] = {}

    def resolve(self, text: str, folder: Path) -> str:
        if "${" not in text:
            return text
        value = _REFERENCE.sub(lambda match: self._look_up(match, folder) if match[1] else "${", text)
        shown = _REFERENCE.sub(lambda match: MASK if match[1] else "${", text)
        return value if value == shown else Secret(value, shown)

    def note(self, name: str, value: str) -> None:
        """Mask a value whose name gives it away, and the credential in `Bearer …`."""
        if SECRET_NAME.search(name):
            self.masked.add(str(value))
            if credential := re.fullmatch(r"(?:bearer|basic|token)\s+(\S+)", value, re.IGNORECASE):
                self.masked.add(credential[1])

    def note_url(self, url: str) -> None:
        if "?" in url or "@" in url:
            parts = urlsplit(url)
            self.masked |= {parts.password or "", unquote(parts.password or "")}
            self.note_form(parts.query)

    def note_form(self, text: str) -> None:
        """As typed, as it goes on the wire, and as the server decodes it."""
        for name, value in re.findall(r"(?:^|&)([\w.%-]+)=([^&]*)", text):
            for form in (value, _on_the_wire(value), unquote_plus(value)):
                self.note(name, form)

    def _look_up(self, match: re.Match[str], folder: Path) -> str:
        source, name = match[1], match[2].strip()
        if not (name and match[3]) or "\0" in name:
            raise ValueError("write a reference as ${env:NAME} or ${file:PATH}, or $${ for a literal ${")
        value = os.environ.get(name) if source == "env" else self._file(name, folder)
        if value is None:
            raise OutOfReach(f"the environment variable {name} is not set")
        self.masked |= {value, _on_the_wire(value)}
        return value

    def _file(self, name: str, folder: Path) -> str:
        credentials = os.environ.get("CREDENTIALS_DIRECTORY")
        path = folder / name
        try:
            if credentials and Path(credentials, name).exists():
                path = Path(credentials, name)
            if path not in self._files:
                with open_without_waiting(path) as file:
                    data = file.read(_MOST_BYTES + 1)
                if len(data) > _MOST_BYTES:
                    raise ValueError(f"{path} is larger than 1 MiB")
                self._files[path] = data.decode("utf-8-sig").removesuffix("\n").removesuffix("\r")
        except OSError as error:
            raise OutOfReach(f"cannot read {path}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise ValueError(f"{path} is not UTF-8 text") from None
        return self._files[path]


def _on_the_wire(text: str) -> str:
    return quote(text, safe=URL_CHARACTERS, errors="replace")


def open_without_waiting(path: Path) -> BinaryIO:
    """A named pipe with no writer must not hang a reload."""
    file = open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK))  # noqa: SIM115
    os.set_blocking(file.fileno(), True)
    return file
