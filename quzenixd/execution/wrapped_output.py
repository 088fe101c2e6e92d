"""Gives a wrapped command the file or the program to which its line sends the standard output."""

import fcntl
import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from zlib import crc32

from quzenixd.execution import calling_line
from quzenixd.execution.environment import CannotStart
from quzenixd.host.state_folder import StateFolder
from quzenixd.shell.forms import SH

# sh has no pipefail, so the command's exit code comes back through descriptor 4, and then that of a tee that failed.
_TEE = (
    'exec 3>&1; set -- $({ { (exec "$@" 3>&- 4>&-); echo $? >&4; } | tee /dev/stderr >&3 || echo $? >&4; } 4>&1); '
    "exit $((${1:-1} ? ${1:-1} : ${2:-0}))"
)


class WrappedOutput:
    def __init__(self) -> None:
        self.is_passed_on = False
        self._has_had_an_attempt = False
        self._start = 0
        self._folder: StateFolder | None = None
        self._marker = ""  # the name of a file that says which call has last emptied which output
        self._file = self._mark_at_start = b""

    def pass_on_if_redirected(self) -> None:
        """Output that goes to the same place as the errors is a log or cron's mail, where a success is silent."""
        with suppress(OSError):
            output = os.fstat(1)
            if os.path.samestat(output, os.fstat(2)):
                return
            if stat.S_ISREG(output.st_mode):
                self.is_passed_on = output.st_nlink > 0  # cron may collect the output in a file that has no name
            elif stat.S_ISFIFO(output.st_mode):
                self.is_passed_on = _is_named() or calling_line.has_made(output)
            elif stat.S_ISCHR(output.st_mode) or stat.S_ISBLK(output.st_mode):
                self.is_passed_on = output.st_rdev != Path(os.devnull).stat().st_rdev and not os.isatty(1)

    @property
    def is_the_result(self) -> bool:
        """Returns whether a reader would take the output for all of this call's work, even if it is empty."""
        return self.is_passed_on and not fcntl.fcntl(1, fcntl.F_GETFL) & os.O_APPEND

    def mark_as_emptied(self, folder: StateFolder, job: str) -> None:
        """The shell empties the file before this call can learn that an earlier one is still writing to it."""
        if self.is_passed_on and (file := calling_line.emptied_file()):
            self._folder, self._marker = folder, f"wrap-{crc32(job.encode()):08x}.output"
            self._file = b"%d %d " % (file.st_dev, file.st_ino)
            with suppress(OSError):
                folder.write(self._marker, self._file + b"%d" % os.getpid())

    def was_emptied_meanwhile(self) -> bool:
        mark = self._mark()
        return mark != self._mark_at_start and mark.startswith(self._file)

    def prepare(self) -> None:
        """Takes back what an earlier attempt has written to a new file. Raises CannotStart for a pipe or a device."""
        self._mark_at_start = self._mark()
        is_first, self._has_had_an_attempt = not self._has_had_an_attempt, True
        if not _is_a_file():
            if not is_first:
                raise CannotStart(
                    "its output is no file, and cannot be taken back", "wrap the whole pipeline in bash -o pipefail -c"
                )
        elif is_first:
            self._start = os.lseek(1, 0, os.SEEK_CUR)
        elif self.is_the_result:  # others may have added to a file that is appended to
            os.ftruncate(1, self._start)
            os.lseek(1, self._start, os.SEEK_SET)

    def _mark(self) -> bytes:
        with suppress(OSError):
            return (self._folder and self._folder.read(self._marker)) or b""
        return b""


def with_a_copy_for_checks(words: Sequence[str]) -> tuple[str, ...]:
    """Returns a command that also prints its output where the holder searches it."""
    return SH, "-c", _TEE, SH, *words


def _is_a_file() -> bool:
    return stat.S_ISREG(os.fstat(1).st_mode)


def _is_named() -> bool:
    return Path("/proc/self/fd/1").readlink().is_absolute()


ours = WrappedOutput()
