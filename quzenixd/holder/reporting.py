"""Where a holder's reports go: to its daemon while that lives, and then into files."""

import os
import time
from math import inf

from quzenixd.holder import handover
from quzenixd.holder.folder import Folder
from quzenixd.holder.journal import CleanupJournal
from quzenixd.holder.messages import AttemptReport, CommandRole, Link

_RETRY_SECONDS = 1


class ResultReporter:
    """A result is the holder's until the daemon has committed it, or it is in a file."""

    def __init__(self, link: Link, folder: Folder | None) -> None:
        """With no folder, nobody can adopt the commands."""
        self.link: Link | None = link
        self.folder = folder
        self._retry_at = inf
        self._journal = CleanupJournal(folder) if folder else None
        self._unsettled: dict[str, AttemptReport] = {}
        self._listed = False

    @property
    def done(self) -> bool:
        return self.link is None and (self.folder is None or (self._listed and not self._unsettled))

    @property
    def write_at(self) -> float:
        """Returns when `flush` next has work on the disk."""
        return self._journal.flush_at if self.link and self._journal else self._retry_at

    def tell(self, *message: object) -> None:
        """Sends a message that only the holder's own daemon needs."""
        if self.link:
            self.link.add(*message)

    def report(self, report: AttemptReport, role: CommandRole) -> None:
        self.tell("report", report.packed())
        if role != "condition":  # only the daemon that asked has use for an answer
            self.keep(report, role)

    def keep(self, report: AttemptReport, role: CommandRole) -> None:
        """Keeps a report for whoever may come after the daemon."""
        if self.folder and (report.ended or self.link is None):
            self._unsettled[report.name] = report
        if self.link and self._journal and report.has_result and (report.cleanup or role == "cleanup"):
            self._journal.add(report)

    def settle(self, name: str) -> None:
        self._unsettled.pop(name, None)
        if self._journal:
            self._journal.drop(name)

    def flush(self) -> None:
        if self.link:
            self.link.flush()
            if self._journal and time.monotonic() >= self._journal.flush_at:
                self._journal.flush()
        elif self.folder and not self.done and (self._retry_at == inf or time.monotonic() >= self._retry_at):
            self._write_files(self.folder)

    def _write_files(self, folder: Folder) -> None:
        self._retry_at = inf
        try:
            for report in list(self._unsettled.values()):
                folder.write(report.name + handover.REPORT_SUFFIX, handover.encode(report), durable=report.has_result)
                del self._unsettled[report.name]
            if not self._listed:
                folder.remove(handover.JOURNAL)
                os.close(folder.create(handover.COMPLETE))
                self._listed = True
        except OSError:
            if folder.is_reachable():
                self._retry_at = time.monotonic() + _RETRY_SECONDS
            else:
                self.folder = None  # the state is gone, and with it anyone who could ask
