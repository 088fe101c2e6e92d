"""What a command gets from the daemon's variables and from its env files."""

import io
import os
import subprocess
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from quzenixd.core.reasons import CouldNotStart
from quzenixd.core.secrets import shown
from quzenixd.host import files

User = tuple[int, int, list[int]]

_MOST_BYTES = 1 << 20
_READ_SECONDS = 10
# They describe the daemon's own service. With NOTIFY_SOCKET, for one, a job could speak for the daemon.
_SYSTEMDS_OWN = (
    *("NOTIFY_SOCKET", "WATCHDOG_*", "LISTEN_FD*", "LISTEN_PID*", "FDSTORE", "JOURNAL_STREAM", "INVOCATION_ID"),
    *("MAINPID*", "MANAGERPID*", "SYSTEMD_EXEC_PID", "MEMORY_PRESSURE_*", "TRIGGER_*"),
    *(f"{kind}_DIRECTORY" for kind in ("CREDENTIALS", "STATE", "RUNTIME", "CACHE", "LOGS", "CONFIGURATION")),
)


class CannotStart(Exception):
    def __init__(self, problem: str, subject: str) -> None:
        self.cause = CouldNotStart(problem, shown(subject))


def passed(patterns: Sequence[str]) -> dict[str, str]:
    found = {}
    for name, value in os.environ.items():
        matches = _matches(name, patterns) and not _matches(name, _SYSTEMDS_OWN)
        if matches or name in patterns:
            found[name] = value
    return found


def from_files(names: Sequence[str], user: User | None) -> dict[str, str]:
    """Blocks. `user` is the job's, if that is another than this process's. Raises CannotStart."""
    variables: dict[str, str] = {}
    for name in names:
        path = Path(name.removeprefix("-"))
        try:
            variables |= _parsed(_read(path, user))
        except OSError as error:
            if not (name.startswith("-") and isinstance(error, FileNotFoundError | NotADirectoryError)):
                raise CannotStart(f"env_file: {(error.strerror or 'error').lower()}", name) from None
        except ValueError as error:
            raise CannotStart(f"env_file: {error}", name) from None
    return variables


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _read(path: Path, user: User | None) -> bytes:
    if os.geteuid() != 0 or not files.replaceable_by_others(path):
        return files.read(path, _MOST_BYTES + 1)
    path.stat()
    if user is None:
        raise ValueError("another user can replace it, so it is not read for a job that runs as root")
    uid, gid, groups = user
    command = ["head", "-c", str(_MOST_BYTES + 1), str(path)]
    try:
        read = subprocess.run(
            command, user=uid, group=gid, extra_groups=groups, env={}, capture_output=True, timeout=_READ_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise ValueError(f"it did not end within {_READ_SECONDS} s") from None
    if read.returncode:
        raise ValueError("another user can replace it, so it is read as the job's user, who may not")
    return read.stdout


def _parsed(data: bytes) -> dict[str, str]:
    from dotenv.parser import parse_stream

    if len(data) > _MOST_BYTES:
        raise ValueError("it is larger than 1 MiB")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text") from None
    variables = {}
    for entry in parse_stream(io.StringIO(text)):
        if entry.key is None and not entry.error:
            continue
        written = entry.original.string
        if entry.key is None or entry.value is None or "=" in entry.key or "\0" in written:
            blank_lines = written[: len(written) - len(written.lstrip())].count("\n")
            raise ValueError(f"line {entry.original.line + blank_lines} is not NAME=value")
        variables[entry.key] = entry.value
    return variables
