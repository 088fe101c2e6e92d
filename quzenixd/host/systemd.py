"""The service manager: its notification socket (sd_notify), and what it knows of our unit."""

import os
import re
import socket
import time
from contextlib import suppress
from pathlib import Path


def environment_files() -> list[Path]:
    """Returns the environment files of the unit whose main process this is, drop-ins included.

    The list is empty if systemd does not say.
    """
    import subprocess

    if os.environ.get("SYSTEMD_EXEC_PID") != str(os.getpid()):
        return []
    with suppress(OSError, subprocess.SubprocessError):
        if unit := re.search(r"/([^/\n]+\.service)$", groups := Path("/proc/self/cgroup").read_text(), re.MULTILINE):
            manager = "--user" if re.search(r"/user@\d+\.service/", groups) else "--system"
            words = ["systemctl", manager, "show", "--property=EnvironmentFiles", "--", unit[1]]
            answer = os.fsdecode(subprocess.run(words, capture_output=True, timeout=10, check=True).stdout)
            return [Path(path) for path in re.findall(r"^EnvironmentFiles=(.+) \(\w+=\w+\)$", answer, re.MULTILINE)]
    return []


class ServiceManager:
    """This class reports to systemd, and does nothing outside it."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self.present = bool(address)
        watched = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        self.watchdog_seconds = int(os.environ.get("WATCHDOG_USEC", 0)) / 1e6 if watched else 0
        self._fed_at = 0.0

    def ready(self, status: str) -> None:
        self._send(f"READY=1\nSTATUS={status}")

    def status(self, status: str) -> None:
        self._send(f"STATUS={status}")

    def reloading(self) -> None:
        self._send(f"RELOADING=1\nMONOTONIC_USEC={time.monotonic_ns() // 1000}")

    def stopping(self, seconds: float) -> None:
        """Asks for the time that this config's grace needs, whatever the unit says."""
        self._send(f"STOPPING=1\nSTATUS=Stopping\nEXTEND_TIMEOUT_USEC={int(seconds * 1e6)}")

    def feed_watchdog(self) -> None:
        if self.watchdog_seconds and time.monotonic() - self._fed_at >= self.watchdog_seconds / 8:
            self._fed_at = time.monotonic()
            self._send("WATCHDOG=1")

    def _send(self, message: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify:
                notify.sendto(message.encode(), socket.MSG_DONTWAIT, self._address)
