"""One attempt of a command job."""

import asyncio
import fcntl
import os
import pwd
import signal
import subprocess
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from typing import Any

from quzenixd.core.job import Command, Job
from quzenixd.core.reasons import CouldNotStart, KilledBy
from quzenixd.core.records import Attempt, Run
from quzenixd.core.secrets import Masker, shown
from quzenixd.execution.output import Capture
from quzenixd.host import processes
from quzenixd.text.formats import iso
from quzenixd.text.safety import one_line

_READ_BYTES = 1 << 16
# Most commands are gone by then. Until then, their environment is what identifies them after a crash.
_RECORD_PROCESS_SECONDS = 0.05


class CommandAttempt:
    """Watches the process by a pidfd: asyncio's own way waits for the pipe, which a background child may hold."""

    def __init__(
        self, command: Command, job: Job, run: Run, live: Capture, masker: Masker, on_process: Callable[[str], None]
    ) -> None:
        self.live: Capture | None = live
        self._command, self._job, self._run, self._on_process = command, job, run, on_process
        self._capture: Capture | None = live
        self._masker = masker
        self._loop = asyncio.get_running_loop()
        self._exited = asyncio.Event()
        self._process: subprocess.Popen[bytes] | None = None
        self._pipe: int | None = None

    async def run(self) -> Attempt:
        try:
            process = self._spawn()
        except (OSError, KeyError) as error:
            return Attempt("spawn", detail=self._spawn_failure(error))
        recording = self._loop.call_later(_RECORD_PROCESS_SECONDS, self._record, process.pid)
        try:
            await self._exited.wait()
        finally:
            recording.cancel()
        code = process.returncode
        if code < 0:
            return Attempt("signal", detail=KilledBy(-code), signal=-code)
        return Attempt("success" if code in self._command.success_codes else "exit_code", code)

    async def end(self, grace: Callable[[], float], on_stuck: processes.OnStuck) -> None:
        if self._process:
            await processes.end_group(
                self._process.pid, lambda: min(self._command.kill_grace_seconds, grace()), on_stuck
            )
            await self._exited.wait()

    def close(self) -> bytes:
        assert self._capture
        if self._pipe is not None:
            # All that the command wrote is in the pipe by now. A background child's later words are not its output.
            self._read(fcntl.fcntl(self._pipe, fcntl.F_GETPIPE_SZ))
        capture, self._capture = self._capture, None
        return capture.close()

    def _spawn(self) -> "subprocess.Popen[bytes]":
        command = self._command
        arguments = [command.shell, "-c", command.command] if isinstance(command.command, str) else command.command
        setting = self._setting()
        with ExitStack() as child_ends:
            if command.stdin:
                stdin = child_ends.enter_context(os.fdopen(os.memfd_create("stdin"), "w+b"))
                stdin.write(command.stdin.encode(errors="surrogateescape"))
                stdin.seek(0)
                setting["stdin"] = stdin
            self._pipe, output = os.pipe()
            child_ends.callback(os.close, output)
            os.set_blocking(self._pipe, False)
            self._loop.add_reader(self._pipe, self._read)
            self._process = subprocess.Popen(arguments, stdout=output, stderr=output, start_new_session=True, **setting)
        try:
            pidfd = os.pidfd_open(self._process.pid)
        except OSError:
            os.killpg(self._process.pid, signal.SIGKILL)  # what cannot be watched must not run
            self._process.wait()
            raise
        self._loop.add_reader(pidfd, self._reap, self._process, pidfd)
        return self._process

    def _setting(self) -> dict[str, Any]:
        command, run = self._command, self._run
        marks = {
            "QUZENIXD_JOB": run.job,
            "QUZENIXD_RUN_ID": run.key or run.id,
            "QUZENIXD_MARK": run.id,
            "QUZENIXD_ATTEMPT": str(run.attempt),
            "QUZENIXD_SCHEDULED_AT": iso(run.scheduled_at, self._job.timezone),
        }
        if command.inherits:
            with suppress(OSError):  # a file can be read again, and a pipe cannot
                os.lseek(0, _start_of_input(), os.SEEK_SET)
            return {"env": {**command.env, **os.environ, **marks}}
        user = pwd.getpwnam(command.user) if command.user else _OWN_USER
        basics = {"HOME": user.pw_dir, "USER": user.pw_name, "LOGNAME": user.pw_name, "SHELL": command.shell}
        inherited = {"PATH": os.environ.get("PATH", os.defpath), "LANG": os.environ.get("LANG", "C.UTF-8")}
        env = {**basics, **inherited, **command.env, **marks}
        cwd = command.cwd or (user.pw_dir if os.access(user.pw_dir, os.X_OK) else "/")
        setting = {"env": env, "cwd": cwd, "umask": 0o022, "stdin": subprocess.DEVNULL}
        if user.pw_uid != os.geteuid():
            groups = os.getgrouplist(user.pw_name, user.pw_gid)  # or the command would keep root's
            setting |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": groups}
        return setting

    def _spawn_failure(self, error: OSError | KeyError) -> CouldNotStart:
        if isinstance(error, KeyError):
            return CouldNotStart("no such user", shown(self._command.user or ""))
        subject = None
        if isinstance(error.filename, str):
            subject = one_line(self._masker.text(shown(error.filename)))
        return CouldNotStart((error.strerror or "error").lower(), subject)

    def _record(self, pid: int) -> None:
        if identity := processes.identity(pid):
            self._on_process(identity)

    def _reap(self, process: "subprocess.Popen[bytes]", pidfd: int) -> None:
        self._loop.remove_reader(pidfd)
        os.close(pidfd)
        process.wait()
        self._exited.set()

    def _read(self, most: int = _READ_BYTES) -> None:
        """Goes on after the attempt, so that a background child can keep writing."""
        assert self._pipe is not None
        try:
            data = os.read(self._pipe, most)
        except BlockingIOError:
            return
        if not data:
            self._loop.remove_reader(self._pipe)
            os.close(self._pipe)
            self._pipe = None
        elif self._capture:
            self._capture.write(data)


@cache
def _start_of_input() -> int:
    return os.lseek(0, 0, os.SEEK_CUR)


def _own_user() -> pwd.struct_passwd:
    """A container may run under a number that has no name."""
    try:
        return pwd.getpwuid(os.geteuid())
    except KeyError:
        return pwd.struct_passwd((str(os.geteuid()), "", os.geteuid(), os.getegid(), "", "/", ""))


_OWN_USER = _own_user()
