"""Tells a person that the daemon's Python has gone, while there is still a daemon to say so."""

import asyncio
import subprocess
from pathlib import Path

from quzenixd.scheduler.daemon_incidents import DaemonIncidents
from quzenixd.text import daemon_alerts

_POLL_SECONDS = 60
_TRIAL_SECONDS = 20


class InterpreterWatch:
    def __init__(self, python: Path, incidents: DaemonIncidents) -> None:
        self._python, self._incidents = python, incidents
        self._working = self._target()

    async def run(self) -> None:
        await self._end()
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            await self.check()

    async def check(self) -> None:
        """Tries the interpreter only once its links lead elsewhere than to one that has worked."""
        target = self._target()
        if target and target == self._working:
            return
        if await asyncio.to_thread(self._runs_quzenixd):
            self._working = target
            await self._end()
        else:
            self._working = None
            notice = daemon_alerts.python_gone(str(self._python))
            await self._incidents.begin(self._incidents.of_this_node("python"), notice)

    async def _end(self) -> None:
        await self._incidents.end(self._incidents.of_this_node("python"), daemon_alerts.python_back())

    def _target(self) -> Path | None:
        try:
            return self._python.resolve(strict=True)
        except (OSError, RuntimeError):
            return None

    def _runs_quzenixd(self) -> bool:
        trial = [str(self._python), "-m", "quzenixd", "--version"]
        try:
            return (
                subprocess.run(trial, cwd="/", capture_output=True, timeout=_TRIAL_SECONDS, check=False).returncode == 0
            )
        except (OSError, subprocess.TimeoutExpired):
            return False
