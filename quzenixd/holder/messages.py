"""What a daemon and a holder say to each other."""

import marshal
import signal
import socket
import struct
from typing import Any, Literal, NamedTuple

EndedBy = Literal["timeout", "cancel", "stop", "wrap_stop", "lease", "takeover", "memory"]
CommandRole = Literal["command", "condition", "cleanup"]
Frame = tuple[Any, ...]  # its kind, and then its facts

PROTOCOL = 3  # an upgrade in place can give a running daemon a later release's holder

STEP_LOG_VARIABLE = "QUZENIXD_STEP_LOG"  # has the number of the descriptor
OUTCOME_VARIABLE = "QUZENIXD_OUTCOME"

_LENGTH = struct.Struct("I")
_READ_BYTES = 1 << 18


class Launch(NamedTuple):
    """A launch describes one command to start, and what goes with it.

    Text for the system is in bytes, so that the holder's locale does not matter.
    """

    name: str
    arguments: list[bytes]  # with none, the expected files are only measured
    env: dict[bytes, bytes]
    cwd: bytes | None
    umask: int  # -1: the holder's own
    user: tuple[int, int, list[int]] | None  # with its group and its other groups
    stdin: bytes | None  # None: the holder's own
    timeout: float
    kill_grace: float
    max_output: int
    secrets: list[str]  # besides the config's
    sought: list[bytes]  # texts to look for in the output
    awaited: bool  # somebody will want all of its output as it comes
    note: dict[str, Any]  # for whoever reads the report
    logs_steps: bool = False  # the shell gets a file in memory, in which it says where the script failed
    role: CommandRole = "command"
    stop_signal: int = int(signal.SIGTERM)
    nice: int | None = None
    io_class: str | None = None
    max_memory: int | None = None
    expected: tuple[tuple[bytes, bytes], ...] = ()  # for each file a glob pattern, and the path as it reads
    cleanup: tuple[Any, ...] | None = None  # the fields of another launch
    inputs: tuple[tuple[Any, ...], ...] = ()  # the fields of each InputFile
    shares_stdout: bool = False  # it writes to the holder's own, and only its errors are kept


class InputFile(NamedTuple):
    """An input is an earlier job's expected file. The command does not start if that has been lost."""

    pattern: bytes
    path: bytes
    job: str
    must_exist: bool
    least_size: int


class FoundFile(NamedTuple):
    """This is what became of one expected file. A report has it as a plain list."""

    path: str
    size: int | None  # None if it was not found
    is_written: bool
    is_unreadable: bool
    is_other_kind: bool = False  # such as a device


class AttemptReport(NamedTuple):
    """A report says how an attempt stands.

    Later releases read it from a file, so a field keeps its name and its meaning.
    """

    name: str
    note: dict[str, Any]
    process: str | None = None
    times_out_at: float = 0  # by CLOCK_MONOTONIC
    kill_grace: float = 0
    stuck: list[int] | None = None  # processes that have outlasted a KILL
    # How much of the output the holder's own daemon was sent, in whole lines.
    sent_bytes: int = 0
    sent_lines: int = 0
    # Once the command has ended.
    duration: float | None = None
    ended_by: EndedBy | None = None  # unless it ended by itself
    status: int | None = None  # the exit code, or minus the signal
    error: str | None = None  # why it could not start
    error_in: Literal["program", "cwd", None] = None
    cpu_seconds: float | None = None
    peak_memory_bytes: int | None = None
    output_bytes: int = 0
    output_lines: int = 0
    tail: bytes = b""
    found: list[int] | None = None  # positions in the launch's `sought`
    step_log: str = ""  # its end
    job: str = ""  # for a database that has been restored, and so has not heard of the attempt
    stop_signal: int = int(signal.SIGTERM)
    files: list[Any] | None = None  # the fields of each FoundFile
    cleanup: Any = None  # a report of its own, from when the clean-up starts
    seconds_in_all: float | None = None  # if the attempt was more than its command

    @property
    def has_result(self) -> bool:
        """Returns whether the command has ended. Its clean-up may still be running."""
        return self.duration is not None

    @property
    def current(self) -> "AttemptReport":
        """Returns the report of the latest command to start, which is this one's or its clean-up's."""
        report: AttemptReport = self.cleanup or self
        return report

    @property
    def ended(self) -> bool:
        return self.current.has_result

    def packed(self) -> tuple[Any, ...]:
        """Returns plain tuples, which a link can carry."""
        return tuple(self._replace(cleanup=tuple(self.cleanup)) if self.cleanup else self)

    @classmethod
    def unpacked(cls, fields: tuple[Any, ...]) -> "AttemptReport":
        report = cls(*fields)
        return report._replace(cleanup=cls(*report.cleanup)) if report.cleanup else report


class Link:
    """A link is one end of the socket between a holder and the daemon that started it. It never blocks."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        self.socket = connection
        self.unsent = bytearray()
        self._received = bytearray()

    def add(self, *message: object) -> None:
        data = marshal.dumps(message)  # type: ignore[arg-type]
        self.unsent += _LENGTH.pack(len(data)) + data

    def flush(self) -> None:
        try:
            if self.unsent:
                del self.unsent[: self.socket.send(self.unsent)]
        except BlockingIOError:
            pass
        except OSError:
            self.unsent.clear()  # the other end is gone, as `receive` will find

    def receive(self) -> list[Frame] | None:
        """Returns the new messages, or None once the other end has gone and all that it sent has been read."""
        try:
            data = self.socket.recv(_READ_BYTES)
        except BlockingIOError:
            return []
        except OSError:
            return None
        if not data:
            return None
        self._received += data
        messages = []
        while len(self._received) >= _LENGTH.size:
            end = _LENGTH.size + _LENGTH.unpack_from(self._received)[0]
            if len(self._received) < end:
                break
            messages.append(marshal.loads(self._received[_LENGTH.size : end]))
            del self._received[:end]
        return messages
