"""A command's output: masked, logged line by line and kept in bounded memory, whatever its volume."""

from collections.abc import Callable

from quzenixd.core.secrets import Masker

STORED_BYTES = 16 << 10
LINE_BYTES = 4 << 10
MOST_LINES = 1000
_FOLLOWED_BYTES = 8 << 20


class Capture:
    def __init__(self, masker: Masker, log: Callable[..., object], *, followed: bool = False) -> None:
        self.followed = followed  # keeps more, for a reader who may lag
        self.size = 0
        self._masker, self._log = masker, log
        self._end = bytearray()
        self._held = b""
        self._line = b""
        self._lines = 0

    def write(self, data: bytes) -> None:
        masked, self._held = self._masker.split(self._held + data, final=False)
        self._keep(masked)

    def close(self) -> bytes:
        self._keep(self._masker.split(self._held, final=True)[0])
        self._held = b""
        if self._line:
            self._log_lines(b"\n")
        if self._lines > MOST_LINES:
            self._log(count=self._lines - MOST_LINES)
        return bytes(self._end[-STORED_BYTES:])

    def read(self, offset: int, most: int) -> tuple[int, bytes]:
        """What there is from `offset` on, and where that starts: later, if the reader has fallen behind."""
        first = self.size - len(self._end)
        start = max(offset, first)
        return start, bytes(self._end[start - first : start - first + most])

    def _keep(self, data: bytes) -> None:
        self.size += len(data)
        self._end += data
        del self._end[: -(_FOLLOWED_BYTES if self.followed else STORED_BYTES)]
        self._log_lines(data)

    def _log_lines(self, data: bytes) -> None:
        *lines, rest = data.split(b"\n", max(MOST_LINES - self._lines, 0))
        for line in lines:
            self._log(line=(self._line + line[:LINE_BYTES])[:LINE_BYTES].decode(errors="replace").removesuffix("\r"))
            self._line = b""
        self._lines += len(lines) + rest.count(b"\n")
        if rest:
            self._line = b"" if rest.endswith(b"\n") else (self._line + rest[:LINE_BYTES])[:LINE_BYTES]
