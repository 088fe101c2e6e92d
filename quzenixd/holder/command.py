"""One command in the holder, from its start to its report."""

import os
import resource
import subprocess
import time
from contextlib import suppress
from math import inf
from typing import Literal

from quzenixd.core.secrets import Masker
from quzenixd.holder import handover, priority, process_table
from quzenixd.holder.ending import Termination
from quzenixd.holder.folder import Folder
from quzenixd.holder.memory import MemoryGauge
from quzenixd.holder.memory_file import open_memory_file
from quzenixd.holder.messages import STEP_LOG_VARIABLE, AttemptReport, EndedBy, Launch
from quzenixd.holder.output import Output
from quzenixd.holder.output_files import OutputFiles
from quzenixd.holder.process_table import Family
from quzenixd.holder.search import Search

# Most commands are gone by then. Until then, their mark is what identifies them if the holder dies.
IDENTIFY_SECONDS = 0.05
_STEP_LOG_BYTES = 4096
_NO_GRACE_FACTOR = 1.25  # a command that has this many times its max_memory is killed at once


def boot_time() -> float:
    """Reads the clock for leases, which run on while the machine sleeps."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class HeldCommand:
    def __init__(self, launch: Launch, masker: Masker, state: Folder) -> None:
        self.launch, self.name = launch, launch.name
        self.output = Output(masker, OutputFiles(state, launch.name, launch.max_output), awaited=launch.awaited)
        if handover.is_step(launch.name):  # its output must not pass for the attempt's
            self.output.stop_passing_on()
        self.search = Search(launch.sought)
        self.gauge: MemoryGauge | None = None
        self.pid: int | None = None
        self.pipe: int | None = None
        self.stdin_pipe: int | None = None
        self.unfed = memoryview(launch.stdin or b"")
        self.ending: Termination | None = None
        times_out_at, job = time.monotonic() + launch.timeout, os.fsdecode(launch.env[b"QUZENIXD_JOB"])
        self.report = AttemptReport(
            launch.name, launch.note, None, times_out_at, launch.kill_grace, job=job, stop_signal=launch.stop_signal
        )
        self._family = Family(None, (launch.env[b"QUZENIXD_MARK"], launch.env[b"QUZENIXD_ATTEMPT"]))
        self._group_nice = launch.nice  # until it is set
        self._began = boot_time()
        self._step_log: int | None = None
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def exited(self) -> bool:
        return self.report.status is not None

    def spawn(self, null: int) -> None:
        """Starts the command. If that fails, the report says why."""
        launch, self._began = self.launch, boot_time()
        stdin, child_ends = None if launch.stdin is None else null, []
        try:
            preparation = priority.preparation(launch)
            uid, gid, groups = launch.user if launch.user and not preparation else (None, None, None)
            if launch.stdin:
                stdin, self.stdin_pipe = _pipe(launch)
                child_ends.append(stdin)
                os.set_blocking(self.stdin_pipe, False)
            self.pipe, stdout = _pipe(launch)
            child_ends.append(stdout)
            os.set_blocking(self.pipe, False)
            if launch.logs_steps:
                self._step_log = open_memory_file("steps")
                launch.env[STEP_LOG_VARIABLE.encode()] = b"%d" % self._step_log
            self._process = subprocess.Popen(
                launch.arguments,
                stdin=stdin,
                stdout=None if launch.shares_stdout else stdout,
                stderr=stdout,
                cwd=launch.cwd,
                env=launch.env,
                umask=launch.umask,
                user=uid,
                group=gid,
                extra_groups=groups,
                start_new_session=True,
                pass_fds=() if self._step_log is None else (self._step_log,),
                preexec_fn=preparation,  # the holder has no threads
            )
            self.pid = self._family.session = self._process.pid
            self.gauge = MemoryGauge(self._family, launch.max_memory) if launch.role == "command" else None
        except subprocess.SubprocessError:
            self.report = self.report._replace(error="the daemon may not set its nice, io_class or user")
        except OSError as error:
            self.report = self.report._replace(
                error=(error.strerror or "error").lower(), error_in=_culprit(error, launch)
            )
        for descriptor in child_ends:
            os.close(descriptor)

    def note_exit(self, wait_status: int, usage: resource.struct_rusage, holder_bytes: int) -> None:
        assert self._process
        status = self._process.returncode = os.waitstatus_to_exitcode(wait_status)
        peak = usage.ru_maxrss << 10
        self.report = self.report._replace(
            status=status,
            cpu_seconds=usage.ru_utime + usage.ru_stime,
            peak_memory_bytes=peak if peak > holder_bytes else None,  # a child's figure starts from its parent's
        )

    def identify(self) -> str | None:
        """Returns the process's identity for the record, but only once."""
        if self.report.process or self.pid is None or self.exited:
            return None
        self.report = self.report._replace(process=process_table.identity(self.pid))
        return self.report.process

    def end(self, by: EndedBy, grace: float = inf) -> None:
        """Ends the command. The first cause stands, and a later call can only shorten the grace."""
        if self.ending is None:
            self.ending = Termination(self._family, self.launch.stop_signal, self.launch.kill_grace)
            self.report = self.report._replace(ended_by=by)
        self.ending.hurry(grace)

    def seconds_to_deadline(self) -> float:
        """Returns the seconds to the next deadline, and ends the command if one has passed."""
        to_timeout = self.report.times_out_at - time.monotonic()
        if to_timeout <= 0:
            self.end("timeout")
        if self.gauge and self.gauge.latest > self.gauge.limit:
            self.end("memory", 0 if self.gauge.latest > _NO_GRACE_FACTOR * self.gauge.limit else inf)
        if self.ending:
            return self.ending.next_step_at - time.monotonic()
        if self.pid and self._group_nice is not None:
            if not priority.set_group_nice(self.pid, self._group_nice):
                return min(to_timeout, priority.GROUP_RETRY_SECONDS)
            self._group_nice = None
        return to_timeout

    def report_so_far(self) -> AttemptReport:
        self.identify()
        return self.report._replace(sent_bytes=self.output.sent_bytes, sent_lines=self.output.sent_lines)

    def last_report(self) -> AttemptReport:
        output = self.output
        unfinished_line = bool(output.tail) and not output.tail.endswith(b"\n")
        peak = max(self.report.peak_memory_bytes or 0, self.gauge.peak if self.gauge else 0)
        return self.report._replace(
            duration=boot_time() - self._began,
            peak_memory_bytes=peak or None,
            sent_bytes=output.sent_bytes,
            sent_lines=output.sent_lines,
            output_bytes=output.size,
            output_lines=output.lines + unfinished_line,
            tail=output.tail,
            found=self.search.found,
            step_log=self._take_step_log(),
        )

    def _take_step_log(self) -> str:
        if self._step_log is None:
            return ""
        with open(self._step_log, "rb", buffering=0) as file:
            self._step_log = None
            start = max(os.fstat(file.fileno()).st_size - _STEP_LOG_BYTES, 0)
            return os.pread(file.fileno(), _STEP_LOG_BYTES, start).decode("ascii", errors="replace")


def _pipe(launch: Launch) -> tuple[int, int]:
    ends = os.pipe()
    if launch.user:
        with suppress(PermissionError):
            os.fchown(ends[0], launch.user[0], launch.user[1])  # or the command could not open /dev/stderr
    return ends


def _culprit(error: OSError, launch: Launch) -> Literal["program", "cwd", None]:
    if error.filename is None:
        return None
    return "cwd" if error.filename == launch.cwd else "program"
