"""The steps of one attempt in the holder: a look at its files, the command, a second look, and the clean-up."""

import time
from math import inf

from quzenixd.core.secrets import Masker
from quzenixd.holder import expected_files, verdict
from quzenixd.holder.command import HeldCommand, boot_time
from quzenixd.holder.expected_files import FileLook, FileState
from quzenixd.holder.folder import Folder
from quzenixd.holder.messages import OUTCOME_VARIABLE, AttemptReport, EndedBy, FoundFile, InputFile, Launch


class AttemptSteps:
    def __init__(self, launch: Launch, masker: Masker, state: Folder, lease: tuple[float, float]) -> None:
        self.launch = launch
        self.command = HeldCommand(launch, masker, state)
        self.running: HeldCommand | None = self.command  # None during the second look
        self.look: FileLook | None = None
        self.lease = lease  # until when, and the grace then
        self._masker, self._state = masker, state
        self._result: AttemptReport | None = None  # the command's
        self._cleanup: HeldCommand | None = None
        self._files_before: list[FileState] = []
        self._began, self._file_time = boot_time(), 0.0
        self._was_forced = False

    def end(self, by: EndedBy, grace: float) -> None:
        """Obeys an order to end.

        A clean-up is what follows such an order, so only a forced end cuts it off, and only one that is news.
        """
        is_newly_forced = grace == 0 and not self._was_forced
        self._was_forced = self._was_forced or is_newly_forced
        if self.running and (self.running.launch.role != "cleanup" or is_newly_forced):
            self.running.end(by, grace)

    def end_cleanup(self, by: EndedBy, grace: float) -> None:
        if self._cleanup:
            self._cleanup.end(by, grace)

    @property
    def cleans_up_regardless(self) -> bool:
        """Returns whether the clean-up is to begin although processes have outlasted the KILL. It may free them."""
        return self._was_forced and self.launch.cleanup is not None and self._cleanup is None

    def seconds_to_deadline(self) -> float:
        """Returns the seconds to the next deadline of the running command, and ends it if one has passed."""
        if self.running is None:
            return inf
        to_lease = inf if self.running.launch.role == "cleanup" else self.lease[0] - boot_time()
        if to_lease <= 0:
            self.running.end("lease", self.lease[1])
            to_lease = inf
        return min(self.running.seconds_to_deadline(), to_lease)

    def seconds_to_give_up_look(self) -> float:
        return self.look.gives_up_at - time.monotonic() if self.look else inf

    def note_files_before(self, sightings: list[FileState]) -> None:
        self._files_before, self._file_time = sightings, expected_files.file_clock()

    def refuse_lost_input(self) -> bool:
        """Returns whether an earlier job's file has been lost, which is then the command's result."""
        sightings = self._files_before[len(self.launch.expected) :]
        for fields, found in zip(self.launch.inputs, sightings, strict=False):  # a look that gave up has none
            file = InputFile(*fields)
            if problem := expected_files.lost_input(file, found, self.launch.note["started_at"]):
                path = self._masker.text(found.path.decode(errors="replace"))
                error = f"the file of {file.job} {problem} (start {file.job} again, or add --force): {path}"
                self.command.report = self.command.report._replace(error=error)
                return True
        return False

    def note_end(self) -> None:
        """Takes the result of the command that was running."""
        assert self.running
        report, self.running = self.running.last_report(), None
        self._result = self._result._replace(cleanup=report) if self._result else report

    def needs_second_look(self) -> bool:
        if not (self.launch.expected and self._result) or self._cleanup:
            return False
        return verdict.judge(self._result).outcome == "success"

    def note_files_after(self, sightings: list[FileState]) -> None:
        """With no command, the files are only measured."""
        assert self._result
        started_at = min(self._file_time, expected_files.file_clock())  # the clock may have been set back
        files = []
        for position, after in enumerate(sightings):
            is_written = True
            if self.launch.arguments:
                is_written = expected_files.is_written(self._files_before[position], after, started_at)
            path = self._masker.text(after.path.decode(errors="replace"))
            files.append(tuple(FoundFile(path, after.size, is_written, after.is_unreadable, after.is_other_kind)))
        self._result = self._result._replace(files=files)

    def begin_cleanup(self) -> bool:
        """Makes the clean-up the running command, if one is owed. A command that never started owes none."""
        assert self._result
        if self.launch.cleanup is None or self._cleanup or self.command.pid is None:
            return False
        launch = Launch(*self.launch.cleanup)
        launch.env[OUTCOME_VARIABLE.encode()] = verdict.judge(self._result).outcome.encode()
        self.running = self._cleanup = HeldCommand(launch, self._masker, self._state)
        return True

    def report_so_far(self) -> AttemptReport:
        if self._cleanup and self._result:
            return self._result._replace(cleanup=self._cleanup.report_so_far())
        return self.command.report_so_far()

    def last_report(self) -> AttemptReport:
        assert self._result
        if self.launch.expected or self._cleanup:
            return self._result._replace(seconds_in_all=boot_time() - self._began)
        return self._result
