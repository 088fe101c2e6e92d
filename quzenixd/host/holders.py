"""Looks into the holders' folders, as `holder/handover.py` describes them."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count

from quzenixd.core.model.events import HeldAttempt
from quzenixd.core.model.runs import Run
from quzenixd.holder import handover, journal
from quzenixd.holder.folder import Folder
from quzenixd.holder.messages import AttemptReport
from quzenixd.host.state_folder import StateFolder, try_lock

_MOST_REPORT_BYTES = 1 << 20


def name_of(run: Run) -> str:
    """Returns the name of the run's latest attempt, or of the clean-up that it has started to make up for one."""
    name, step = handover.attempt_name(run.seq, run.attempt, run.id), run.step
    if step and step.kind == "cleanup" and (step.attempt or step.cut_off):
        return handover.step_name(name, f"cleanup-{step.cut_off}")
    return name


def mark_of(run: Run) -> tuple[str, str]:
    """Returns QUZENIXD_MARK and QUZENIXD_ATTEMPT. A condition has the number of the attempt that it is asked for."""
    if run.step and run.step.kind == "condition":
        return f"{run.id}-condition", str(run.attempt + 1)
    return run.id, str(run.attempt)


@dataclass
class HolderSurvey:
    """A survey lists what this machine's holders have, besides those of this process."""

    silent_owners: set[str] = field(default_factory=set)  # whose holder lives, and has not listed its attempts
    attempts: dict[str, str] = field(default_factory=dict)  # name → holder
    alive: set[str] = field(default_factory=set)
    dead: set[str] = field(default_factory=set)

    def may_have(self, run: Run) -> bool:
        return run.state == "running" and (run.owner in self.silent_owners or name_of(run) in self.attempts)


class Holders:
    def __init__(self, state: StateFolder) -> None:
        self._state = state
        self._numbers = count(1)
        self._own: set[str] = set()

    def make_folder(self, owner: str) -> Folder:
        """Makes the folder for a holder that is about to start.

        It is locked already, and the holder inherits the lock.
        """
        name = f"{owner}.{next(self._numbers)}"
        self._own = {name}
        with Folder.at(self._state.path) as state:
            folder = state.child(handover.HOLDERS, name, create=True)
        try:
            fcntl.flock(folder.descriptor, fcntl.LOCK_EX)
            folder.make_fifo(handover.ORDERS)
        except OSError:
            os.close(folder.descriptor)
            raise
        return folder

    def disown(self) -> None:
        """Forgets this process's holder, which has gone or was let go."""
        self._own = set()

    def survey(self) -> HolderSurvey:
        """Surveys the other processes' holders, or raises OSError."""
        survey = HolderSurvey()
        with suppress(FileNotFoundError), self._folder() as holders:
            for holder in set(holders.names()) - self._own:
                with suppress(FileNotFoundError, NotADirectoryError), holders.child(holder) as folder:
                    _add_to(survey, holder, folder)
        return survey

    def held_attempts(self) -> list[HeldAttempt]:
        """Returns the attempts that other holders have, oldest first, or raises OSError."""
        found = []
        for name, holder in self.survey().attempts.items():
            report, parts = self.report(holder, name), handover.parse_attempt_name(name)
            if report and parts and not handover.is_step(name):
                seq, number, run_id = parts
                owner, started_at = _owner_of(holder), report.note["started_at"]
                found.append(HeldAttempt(report.job, run_id, seq, number, owner, started_at, report.ended))
        return sorted(found, key=lambda held: (held.seq, held.number))

    def is_alive(self, holder: str) -> bool:
        """Returns whether the holder still has its lock, or raises OSError."""
        with suppress(FileNotFoundError), self._folder(holder) as folder:
            return _is_locked(folder)
        return False

    def report(self, holder: str, name: str) -> AttemptReport | None:
        """Reads the holder's report on an attempt, or raises OSError."""
        with suppress(FileNotFoundError), self._folder(holder) as folder:
            return handover.decode(folder.read(name + handover.REPORT_SUFFIX, _MOST_REPORT_BYTES))
        return None

    def own_report(self, name: str) -> AttemptReport | None:
        """Returns what this process's holder had put on disk of an attempt when it died."""
        with suppress(OSError):
            for holder in self._own:
                with self._folder(holder) as folder:
                    journal.unpack(folder)
                return self.report(holder, name)
        return None

    def order(self, holder: str, *order: object) -> None:
        with suppress(OSError), self._folder(holder) as folder:  # a holder that has gone takes none
            fifo = folder.open(handover.ORDERS, os.O_WRONLY)
            try:
                os.write(fifo, json.dumps(order).encode() + b"\n")
            finally:
                os.close(fifo)

    def remove_report(self, holder: str, name: str) -> None:
        with suppress(OSError), self._folder(holder) as folder:
            folder.remove(name + handover.REPORT_SUFFIX)

    def remove(self, holder: str) -> None:
        with suppress(OSError), self._folder() as holders:
            holders.remove_child(holder)

    def remove_own(self) -> None:
        for holder in self._own:
            self.remove(holder)

    @contextmanager
    def _folder(self, *below: str) -> Iterator[Folder]:
        with Folder.at(self._state.path) as state, state.child(handover.HOLDERS, *below) as folder:
            yield folder


def _owner_of(holder: str) -> str:
    return holder.partition(".")[0]


def _is_locked(folder: Folder) -> bool:
    return not try_lock(folder.descriptor, fcntl.LOCK_SH)


def _add_to(survey: HolderSurvey, holder: str, folder: Folder) -> None:
    """The order of the reads matters, since a list is final only after the holder has died or has said so."""
    alive = _is_locked(folder)
    (survey.alive if alive else survey.dead).add(holder)
    if alive and handover.COMPLETE not in folder.names():
        survey.silent_owners.add(_owner_of(holder))
        return
    if not alive:
        journal.unpack(folder)
    for file in folder.names():
        name = file.removesuffix(handover.REPORT_SUFFIX)
        if name != file and handover.parse_attempt_name(name):
            survey.attempts[name] = holder
