"""What /proc shows of the shell's line in which this call of `wrap` stands."""

import os
import re
import stat
from contextlib import suppress
from pathlib import Path

from quzenixd.holder.process_table import parent_of, read_proc
from quzenixd.shell.programs import WRAPPERS

_SHELLS = ("sh", "dash", "bash", "zsh", "ksh", "busybox")
_PASS_THE_CODE_ON = {*WRAPPERS, "flock", "runuser", "su", "xargs"}
_LINE = re.compile(rb"\0-[a-z]*c[a-z]*\0[^\0]*")
_ASKS_FOR_A_CODE = re.compile(rb"&&|\|\||\b(?:if|while|until)\s|\bset\s+-|^\0-[a-z]*e")
_MOST_STAGES = 20


def may_go_on_after_a_success() -> bool:
    """Returns whether this call's exit code reaches a job, make, a script, or a line that asks for any."""
    if "QUZENIXD_RUN_ID" in os.environ:
        return True
    pid = os.getppid()
    with suppress(OSError):
        while (program := read_proc(f"{pid}/comm").strip().decode(errors="replace")) != "make":
            if program not in _PASS_THE_CODE_ON and not _is_a_shell(pid):
                return False
            if program not in _PASS_THE_CODE_ON and _asks_for_a_code(pid):
                break
            pid = parent_of(pid)
        return True
    return False


def has_made(pipe: os.stat_result) -> bool:
    """Cron and ssh also give a pipe, but are no shell, and read it on another descriptor than their input."""
    return _was_made_by_a_shell(pipe) or _reader_of(pipe) is not None


def emptied_file() -> os.stat_result | None:
    """Returns the file after `>` at the end of this call's pipeline, if nothing has been written through that yet."""
    with suppress(OSError):
        pid = _last_stage()
        output, facts = _output_of(pid), dict(re.findall(rb"(\w+):\s+(\d+)", read_proc(f"{pid}/fdinfo/1")))
        if stat.S_ISREG(output.st_mode) and facts.get(b"pos") == b"0" and not int(facts[b"flags"], 8) & os.O_APPEND:
            return output
    return None


def _asks_for_a_code(shell: int) -> bool:
    line = _LINE.search(read_proc(f"{shell}/cmdline"))
    return line is None or bool(_ASKS_FOR_A_CODE.search(line[0]))


def _last_stage() -> int:
    pid = os.getpid()
    for _ in range(_MOST_STAGES):
        output = _output_of(pid)
        reader = _reader_of(output) if stat.S_ISFIFO(output.st_mode) else None
        if reader is None:
            break
        pid = reader
    return pid


def _was_made_by_a_shell(pipe: os.stat_result) -> bool:
    """The pipe's reader may have failed already, or be another user's. Its maker does not write to it."""
    pid = os.getppid()
    with suppress(OSError):
        while os.path.samestat(pipe, _output_of(pid)):
            pid = parent_of(pid)
        return _is_a_shell(pid)
    return False


def _reader_of(pipe: os.stat_result) -> int | None:
    for process in Path("/proc").iterdir():
        with suppress(OSError):
            if process.name.isdigit() and (process / "fd/0").readlink().name == f"pipe:[{pipe.st_ino}]":
                return int(process.name)
    return None


def _output_of(pid: int) -> os.stat_result:
    return Path(f"/proc/{pid}/fd/1").stat()


def _is_a_shell(pid: int) -> bool:
    return Path(f"/proc/{pid}/exe").readlink().name in _SHELLS
