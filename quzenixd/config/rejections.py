"""The mistakes that a person has been told of since a config was last accepted, so that a restart tells none again."""

from contextlib import suppress
from zlib import crc32

from quzenixd.host.state_folder import StateFolder

_FILE_NAME = "rejected-configs"
_MOST = 100


def was_told(folder: StateFolder, errors: str) -> bool:
    return _digest(errors) in _told(folder)


def note_told(folder: StateFolder, errors: str) -> None:
    with suppress(OSError):  # then it is told again, which is better than never
        folder.write(_FILE_NAME, b"\n".join([*_told(folder), _digest(errors)][-_MOST:]))


def forget(folder: StateFolder) -> None:
    (folder.path / _FILE_NAME).unlink(missing_ok=True)


def _told(folder: StateFolder) -> list[bytes]:
    with suppress(OSError):
        return (folder.read(_FILE_NAME) or b"").split()
    return []


def _digest(errors: str) -> bytes:
    return b"%08x" % crc32(errors.encode(errors="replace"))
