"""`${env:NAME}` and `${file:PATH}`, and the list of secrets to mask."""

import os
import re
from pathlib import Path

from quzenixd.config import watched_files
from quzenixd.config.watched_files import WatchedFile
from quzenixd.core import credentials, secret_names
from quzenixd.core.secrets import MASK, Secret
from quzenixd.errors import OutOfReach

_REFERENCE = re.compile(r"\$\$\{|\$\{(env|file):([^}]*)(\}?)")
# Not the shell's own forms for a variable named env or file, such as ${env:-dev} and ${file:0:3}.
REFERENCE_IN_COMMAND = re.compile(r"(?<!\$)\$\{(env|file):[A-Za-z_./][^}]{0,500}\}")


class References:
    def __init__(self) -> None:
        self.masked: set[str] = set()
        self.variables: set[str] = set()  # of this process, that the config uses. A name may have wildcards
        self.watched: dict[Path, WatchedFile] = {}
        self.just_read: list[Path] = []  # files whose place in the config has not been noted yet
        self.just_used = False  # by the value that is being read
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

    def resolve(self, text: str, folder: Path, *, public: bool = False) -> str:
        """A `public` value is not masked, since `check` and `status` show it."""
        if "${" not in text:
            return text

        def substitute(match: re.Match[str]) -> str:
            if not match[1]:
                return "${"
            self.just_used = True
            found = self._look_up(match, folder)
            if not public:
                # A short variable with another name is more likely a stage or a port.
                even_if_short = match[1] == "file" or secret_names.meaning(match[2]) != "plain"
                for form in (found, credentials.on_the_wire(found)):
                    self.masked |= credentials.forms(form, even_if_short=even_if_short)
            return found

        value = _REFERENCE.sub(substitute, text)
        shown = _REFERENCE.sub(lambda match: MASK if match[1] else "${", text)
        return value if value == shown else Secret(value, shown)

    def _look_up(self, match: re.Match[str], folder: Path) -> str:
        source, name = match[1], match[2].strip()
        if not (name and match[3]) or "\0" in name:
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
