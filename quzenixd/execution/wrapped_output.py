"""Gives a wrapped command the file or the program to which its line sends the standard output."""

import fcntl
import os
import stat
from contextlib import suppress
from pathlib import Path

from quzenixd.execution.environment import CannotStart


class WrappedOutput:
    def __init__(self) -> None:
        self.is_passed_on = False
        self._has_had_an_attempt = False
        self._start = 0

    def pass_on_if_redirected(self) -> None:
        """Output that goes to the same place as the errors is a log or cron's mail, where a success is silent."""
        with suppress(OSError):
            output = os.fstat(1)
            if os.path.samestat(output, os.fstat(2)):
                return
            if stat.S_ISREG(output.st_mode):
                self.is_passed_on = output.st_nlink > 0  # cron may collect the output in a file that has no name
            elif stat.S_ISFIFO(output.st_mode):
                self.is_passed_on = _is_a_programs_input(output)

    def prepare(self) -> None:
        """Takes back what an earlier attempt has written to a new file. Raises CannotStart for a pipe."""
        is_first, self._has_had_an_attempt = not self._has_had_an_attempt, True
        if stat.S_ISFIFO(os.fstat(1).st_mode):
            if not is_first:
                raise CannotStart(
                    "its output is a pipe, and cannot be taken back", "wrap the whole pipeline in bash -o pipefail -c"
                )
        elif is_first:
            self._start = os.lseek(1, 0, os.SEEK_CUR)
        elif not fcntl.fcntl(1, fcntl.F_GETFL) & os.O_APPEND:  # others may have added to such a file
            os.ftruncate(1, self._start)
            os.lseek(1, self._start, os.SEEK_SET)


def _is_a_programs_input(pipe: os.stat_result) -> bool:
    """Cron and ssh also give a pipe, but read it on another descriptor."""
    for process in Path("/proc").iterdir():
        with suppress(OSError):
            if process.name.isdigit() and (process / "fd/0").readlink().name == f"pipe:[{pipe.st_ino}]":
                return True
    return False


ours = WrappedOutput()
