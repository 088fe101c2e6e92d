"""The private folder with the database, the control socket and the last good config."""

import fcntl
import os
import pwd
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from quzenixd.holder.folder import Folder

DEFAULT_CONFIG = Path("/etc/quzenixd/config.yaml")
DEFAULT_FOLDER = Path("/var/lib/quzenixd")
_PERSONAL_CONFIG = Path(".config/quzenixd/config.yaml")  # below a home
_PERSONAL_FOLDER = Path(".local/state/quzenixd")


def default_config() -> Path:
    personal = os.path.expanduser("~") / _PERSONAL_CONFIG  # noqa: PTH111 (never raises)
    return personal if os.geteuid() != 0 and os.path.lexists(personal) else DEFAULT_CONFIG


class StateFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.database = self.path / "state.db"
        self.locked = False

    @classmethod
    def for_config(cls, config: Path) -> "StateFolder":
        if config == DEFAULT_CONFIG:
            return cls(DEFAULT_FOLDER)
        beside = config.with_name(f"{config.stem}.state")
        if config.match(str(_PERSONAL_CONFIG)) and not os.path.lexists(beside):
            return cls(config.parents[2] / _PERSONAL_FOLDER)
        return cls(beside)

    def create(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        mode = self.path.stat().st_mode
        if mode & 0o1000:
            raise NotADirectoryError(0, "it is shared with other users: give the state a folder of its own", self.path)
        if mode & 0o077:
            self.path.chmod(0o700)

    def foreign_owner(self) -> str | None:
        """Returns the name of the user whose folder it is, unless that is this process's user."""
        try:
            owner = self.path.stat().st_uid
        except OSError:
            return None
        if owner == os.geteuid():
            return None
        try:
            return pwd.getpwuid(owner).pw_name
        except KeyError:
            return f"#{owner}"  # as sudo takes a number

    def open(self, name: str, flags: int = os.O_RDWR | os.O_CREAT) -> int:
        with self._for_file(name) as folder:
            return folder.open(name, flags)

    def read(self, name: str) -> bytes | None:
        try:
            descriptor = self.open(name, os.O_RDONLY)
        except (FileNotFoundError, NotADirectoryError):
            return None
        with os.fdopen(descriptor, "rb") as file:
            return file.read()

    def write(self, name: str, data: bytes) -> None:
        """Writes all of the file or nothing, even through a power cut."""
        with self._for_file(name) as folder:
            folder.write(name, data, durable=True)

    def token(self) -> str:
        """Returns the web page's token for a config that sets none, and makes it on first use."""
        import secrets

        if not (self.read("token") or b"").strip():
            self.write("token", secrets.token_hex(20).encode() + b"\n")
        return (self.read("token") or b"").decode(errors="replace").strip()

    @contextmanager
    def socket_path(self) -> Iterator[str]:
        """Yields a short name for the control socket, since a socket's path may have only 107 bytes."""
        descriptor = os.open(self.path, os.O_PATH)
        try:
            yield f"/proc/self/fd/{descriptor}/control.sock"
        finally:
            os.close(descriptor)

    def lock_for_daemon(self) -> bool:
        """Tries to take the daemon's lock, which is then held until the process ends."""
        if self.locked:
            return True
        descriptor = self.open("daemon.lock")
        for _ in range(10):  # `daemon_running` in another process holds it for an instant
            if try_lock(descriptor, fcntl.LOCK_EX):
                self.locked = True
                return True
            time.sleep(0.02)
        os.close(descriptor)
        return False

    def daemon_running(self) -> bool:
        try:
            descriptor = self.open("daemon.lock", os.O_RDONLY)
        except (FileNotFoundError, NotADirectoryError):
            return False
        try:
            return not try_lock(descriptor, fcntl.LOCK_SH)
        finally:
            os.close(descriptor)

    @contextmanager
    def _for_file(self, name: str) -> Iterator[Folder]:
        """An error names the file by its whole path."""
        try:
            with Folder.at(self.path) as folder:
                yield folder
        except OSError as error:
            error.filename = error.filename and str(self.path / name)
            raise


def try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
