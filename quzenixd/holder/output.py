"""One command's output in the holder: masked, counted, kept, and passed on for as long as the daemon has use for it."""

from quzenixd.core.secrets import Masker
from quzenixd.holder.output_files import TAIL_BYTES, OutputFiles

LOGGED_LINES = 1000
LOGGED_BYTES = 4 << 20  # no line after these is logged
_READER_MAY_LAG_BYTES = 2 << 20


class Output:
    def __init__(self, masker: Masker, files: OutputFiles, *, awaited: bool) -> None:
        self.size = self.lines = 0
        self.tail = b""
        self.passing_on = True
        self.sent_bytes = self.sent_lines = 0  # up to the end of the last whole line
        self.read_to: int | None = 0 if awaited else None  # by whoever wants all of it
        self.has_reader = False
        self._masker, self._files = masker, files
        self._unmasked = b""  # it may be the start of a secret
        self._in_files = False

    @property
    def reader_lags(self) -> bool:
        return self.read_to is not None and self.size - self.read_to > _READER_MAY_LAG_BYTES

    def write(self, data: bytes, *, final: bool = False) -> bytes:
        """Masks and keeps the data, and returns what to pass on."""
        masked, self._unmasked = self._masker.split(self._unmasked + data, final=final, after=self.tail[-1:])
        if self.size + len(masked) > TAIL_BYTES:
            self.use_files()
        if self._in_files:
            self._files.write(self.size, masked)
        logged_enough = self.lines >= LOGGED_LINES or self.size >= LOGGED_BYTES
        if logged_enough and self.size > TAIL_BYTES and self.read_to is None:
            self.passing_on = False
        lines = masked.count(b"\n")
        if self.passing_on and lines:
            self.sent_bytes, self.sent_lines = self.size + masked.rindex(b"\n") + 1, self.lines + lines
        self.size += len(masked)
        self.lines += lines
        self.tail = (self.tail + masked[-TAIL_BYTES:])[-TAIL_BYTES:]
        return masked if self.passing_on else b""

    def write_rest(self) -> bytes:
        """Writes what was held back in case it began a secret."""
        return self.write(b"", final=True) if self._unmasked else b""

    def use_files(self) -> None:
        """Starts to keep the output in files. Until then the tail is all of it."""
        if not self._in_files:
            self._in_files = True
            self._files.write(0, self.tail)

    def stop_passing_on(self) -> None:
        self.passing_on, self.read_to = False, None
