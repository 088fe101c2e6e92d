"""This process's holder: started when a command needs it, and let go when it has been idle for a while."""

import asyncio
import os
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from math import inf
from pathlib import Path
from typing import Protocol

from quzenixd.core.secrets import Masker
from quzenixd.execution import wrapped_output
from quzenixd.execution.finished_cleanups import FinishedCleanups
from quzenixd.holder.folder import Folder
from quzenixd.holder.messages import PROTOCOL, AttemptReport, Launch, Link
from quzenixd.host.holders import Holders
from quzenixd.host.state_folder import StateFolder
from quzenixd.host.tasks import until

IDLE_SECONDS = 300
_PARTING_SECONDS = 5
# Without site and the environment's settings, which would cost it time and memory.
_PROGRAM = (
    f"import sys; sys.path.append({str(Path(__file__).parents[2])!r}); "
    f"import quzenixd.holder.main as holder; holder.main({PROTOCOL})"
)
NO_HOLDER = "the process that holds commands did not start. If quzenixd was upgraded or moved, restart it"


class Client(Protocol):
    def on_process(self, process: str) -> None: ...

    def on_output(self, data: bytes) -> None: ...

    def on_report(self, report: AttemptReport) -> None: ...

    def on_holder_died(self, report: AttemptReport | None) -> None:
        """Takes the report that the holder has left on disk, if there is one."""


class OwnHolder:
    def __init__(self, state: StateFolder, holders: Holders) -> None:
        self.outlives_us = False  # the present one
        self.owing_cleanup: set[str] = set()  # the attempts whose clean-up has yet to end
        self.finished_cleanups = FinishedCleanups()
        self._state, self._holders = state, holders
        self._owner: str | None = None  # with none, the holder has no folder for its reports
        self._hands_over = False
        self._lease = (inf, inf)
        self._link: Link | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._ready = False  # until it says so, it has started nothing
        self._masker: Masker | None = None
        self._clients: dict[str, Client] = {}  # by name, until the result is on disk
        self._idle_timer: asyncio.TimerHandle | None = None

    def hand_over_as(self, owner: str) -> None:
        """Lets a later daemon adopt this daemon's commands. Without this, they end with this process."""
        self._owner, self._hands_over = owner, True

    def leave_reports_as(self, owner: str) -> None:
        """Lets a later process learn how the commands ended, so that it does not repeat their clean-ups."""
        self._owner = owner

    def start_ahead(self) -> None:
        """Lets the holder get ready while the first attempt is committed. Its folder would have to wait for that."""
        if self._link is None and self._owner is None:
            with suppress(OSError):  # the attempt tries again, and reports it
                self._start_process()

    def start(self, launch: Launch, masker: Masker, client: Client) -> None:
        """Has the holder start an attempt. Raises OSError if no holder can be started."""
        if self._idle_timer:
            self._idle_timer.cancel()
            self._idle_timer = None
        if self._link is None:
            self._start_process()
        if masker is not self._masker:
            self._masker = masker
            self.send("secrets", masker.secrets)
        self._clients[launch.name] = client
        if launch.cleanup:
            self.owing_cleanup.add(launch.name)
        self.send("start", tuple(launch))
        if len(self._clients) == 1:  # a lone command need not wait for the rest of the turn
            self._flush()

    def send(self, *message: object) -> None:
        """What is sent in one turn of the loop goes out together."""
        if self._link:
            if not self._link.unsent:
                asyncio.get_running_loop().call_soon(self._flush)
            self._link.add(*message)

    def extend_lease(self, until: float, grace: float) -> None:
        self._lease = until, grace
        self.send("lease", None, until, grace)

    def release(self, name: str) -> None:
        if self._clients.pop(name, None) is None:
            return
        self.send("committed", name)
        if not self._clients:
            # One that got no folder gives way at once to one that may.
            seconds = 0 if self._hands_over and not self.outlives_us else IDLE_SECONDS
            self._idle_timer = asyncio.get_running_loop().call_later(seconds, self._disconnect)

    def kill(self) -> None:
        if self._process:
            self._process.kill()

    async def part(self) -> None:
        """Parts from the holder once it has all that it was sent, and this process has all that it has sent."""
        await until(lambda: not (self._link and self._link.unsent), _PARTING_SECONDS)
        if link := self._link:
            if not (self._hands_over or self._clients):
                self._holders.remove_own()  # no daemon may ever come to do that
            self._process = None  # its end of the socket closing is no death
            with suppress(OSError):
                link.socket.shutdown(socket.SHUT_WR)
            await until(lambda: self._link is None, _PARTING_SECONDS)
            self._disconnect()

    def _start_process(self) -> None:
        with ExitStack() as for_holder:
            ours, theirs = socket.socketpair()
            for_holder.enter_context(theirs)
            try:
                descriptors = [theirs.fileno(), for_holder.enter_context(Folder.at(self._state.path)).descriptor]
                self.outlives_us = False
                with suppress(OSError):  # trouble with the state folder must not keep a job from running
                    if self._owner:
                        descriptors.append(for_holder.enter_context(self._holders.make_folder(self._owner)).descriptor)
                        self.outlives_us = self._hands_over
                self._process = _spawn(descriptors, inherits=not self._hands_over)
            except OSError:
                ours.close()
                self._holders.disown()
                raise
        threading.Thread(target=self._process.wait, name="holder", daemon=True).start()
        self._link, self._ready = Link(ours), False
        asyncio.get_running_loop().add_reader(ours, self._hear)
        if self.outlives_us:
            self.send("outlive")
        if self._lease[0] < inf:
            self.send("lease", None, *self._lease)

    def _flush(self) -> None:
        if self._link is None:
            return
        self._link.flush()
        if self._link.unsent:
            asyncio.get_running_loop().add_writer(self._link.socket, self._flush)
        else:
            asyncio.get_running_loop().remove_writer(self._link.socket)

    def _hear(self) -> None:
        assert self._link
        messages = self._link.receive()
        if messages is None:
            clients = self._clients if self._process else {}
            last_words = {name: self._last_words(name) for name in clients}
            self._disconnect()
            for name, client in clients.items():
                client.on_holder_died(last_words[name])
        for kind, *facts in messages or ():
            if kind == "report":
                report = AttemptReport.unpacked(facts[0])
                self._note_cleanup(report)
                self._clients[report.name].on_report(report)
            elif kind == "ready":
                self._ready = True
            elif kind == "process":
                self._clients[facts[0]].on_process(facts[1])
            else:
                self._clients[facts[0]].on_output(facts[1])

    def _last_words(self, name: str) -> AttemptReport | None:
        if not self._ready:
            return AttemptReport(name, {}, duration=0, error=NO_HOLDER)
        if report := self._holders.own_report(name):
            self._note_cleanup(report)
        return report

    def _note_cleanup(self, report: AttemptReport) -> None:
        if report.ended:
            self.owing_cleanup.discard(report.name)
            self.finished_cleanups.note(report)

    def _disconnect(self) -> None:
        link, self._link = self._link, None
        self._process = self._masker = None
        self._clients, self.owing_cleanup = {}, set()
        if link:
            loop = asyncio.get_running_loop()
            loop.remove_reader(link.socket)
            loop.remove_writer(link.socket)
            link.socket.close()
            self._holders.disown()


def _spawn(descriptors: list[int], *, inherits: bool) -> "subprocess.Popen[bytes]":
    """Starts a holder. With `inherits` it gets this process's input and folder, for a wrapped command."""
    return subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _PROGRAM, *map(str, descriptors)],
        stdin=None if inherits else subprocess.DEVNULL,
        stdout=None if wrapped_output.ours.is_passed_on else subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,  # or whoever reads ours would wait for the holder too
        cwd=None if inherits else "/",
        env={name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ},
        pass_fds=descriptors,
        start_new_session=True,
    )
