"""The long-running process: builds the parts, watches them, reloads and shuts down."""

import asyncio
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Literal

from quzenixd import __version__
from quzenixd.config import accepting, last_good
from quzenixd.config.load import Loaded
from quzenixd.config.problems import BadConfig
from quzenixd.core.step import Refused
from quzenixd.core.words import plural
from quzenixd.host import logs, own_process
from quzenixd.host.state_folder import StateFolder
from quzenixd.host.systemd import ServiceManager
from quzenixd.scheduler.context import Bell
from quzenixd.scheduler.engine import WIND_DOWN_SECONDS, Engine
from quzenixd.scheduler.environment import World
from quzenixd.service.actions import Operations
from quzenixd.service.databases import open_database
from quzenixd.service.source import Json, Source
from quzenixd.service.verbs import Verbs
from quzenixd.store import history
from quzenixd.store.database import Misconfigured, Unavailable
from quzenixd.web.servers import Servers

SIGNALS = {signal.SIGHUP, signal.SIGTERM, signal.SIGINT}
Ending = Literal["stop", "restart"]


def serve(path: Path, folder: StateFolder, cli_options: str) -> int:
    """Call this with SIGNALS blocked, so that one sent during the start is not lost."""
    log = logs.for_daemon()
    own_process.tune()
    try:
        loaded, rejected = accepting.at_start(path, folder)
        loop = asyncio.new_event_loop()
        # Threads are made only as needed, so slow lookups of some hosts cannot hold up the others.
        loop.set_default_executor(ThreadPoolExecutor(4096))
        if loop.run_until_complete(_run(path, folder, cli_options, loaded, rejected, log)) == "restart":
            log.flush()
            own_process.execute_anew()
    except (BadConfig, Misconfigured) as error:
        log.error("config_rejected", errors=str(error))
        return os.EX_CONFIG
    except Refused as error:
        log.error("daemon_refused", message=str(error))
        return 1
    except BaseException as error:  # noqa: BLE001
        if isinstance(error, OSError) and error.filename:
            log.error("daemon_refused", message=f"cannot use {error.filename}: {error.strerror}")
        else:
            log.error("daemon_crashed", traceback=logs.bare_traceback(error))
        return 1
    finally:
        log.flush()
    return 0


async def _run(
    path: Path,
    folder: StateFolder,
    cli_options: str,
    loaded: Loaded,
    rejected: BadConfig | None,
    log: logs.Log,
) -> Ending:
    config = loaded.config
    engine = Engine(config, open_database(config, folder), World(folder, log), daemon=True, cli_options=cli_options)
    log.busy = engine.scheduler.in_burst
    return await Daemon(path, folder, engine).run(loaded, rejected)


class Daemon:
    def __init__(self, path: Path, folder: StateFolder, engine: Engine) -> None:
        self._path, self._folder, self._engine, self._context = path, folder, engine, engine.context
        self._log, self._systemd = engine.context.log, ServiceManager()
        self._servers = Servers(folder, engine, Verbs(self._source, Operations(engine)), self)
        self._ending: asyncio.Future[Ending] = asyncio.get_running_loop().create_future()
        self._stop_signals = 0
        self._reloading = asyncio.Lock()
        self._rejected: str | None = None
        self._restart_wanted = False
        self._status_bell = Bell()

    async def run(self, loaded: Loaded, rejected: BadConfig | None) -> Ending:
        context, engine, loop = self._context, self._engine, asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGHUP, lambda: context.spawn(self._reload_on_signal()))
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, self._stop_on_signal)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
        engine.health.on_turn = self._systemd.feed_watchdog
        if watchdog := self._systemd.watchdog_seconds:
            engine.scheduler.longest_sleep = min(engine.scheduler.longest_sleep, watchdog / 4)
        self._log.on_failure = lambda error: loop.call_soon_threadsafe(context.fail, error)
        starting = context.spawn(self._start(loaded, rejected))
        await asyncio.wait((self._ending, context.crash), return_when=asyncio.FIRST_COMPLETED)
        starting.cancel()
        grace, signals_to_hurry = context.config.shutdown_grace_seconds, 2
        if self._ending.done() and not self._stop_signals:
            self._log.info("daemon_restarting")
            self._systemd.reloading()
            grace, signals_to_hurry = float("inf"), 1  # for an attempt whose commit was under way
        elif not context.crash.done():
            self._log.info("daemon_stopping", running=sum(engine.places.taken.values()))
            self._systemd.stopping(grace + WIND_DOWN_SECONDS)
        await engine.stop(grace, lambda: self._stop_signals >= signals_to_hurry)
        await self._servers.close()
        await engine.close()
        if context.crash.done():
            raise context.crash.result()
        self._log.info("daemon_stopped")
        signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
        return "stop" if self._stop_signals else "restart"

    async def reload(self) -> Json:
        """Does all that can fail before it swaps. Raises BadConfig."""
        async with self._reloading:
            if self._ending.done():
                raise Refused("the daemon is stopping")
            old = self._context.config
            self._systemd.reloading()
            try:
                loaded, changes = await asyncio.to_thread(accepting.at_reload, self._path, old)
                await self._servers.serve_web(loaded.config)
            except BadConfig as error:
                self._reject(error)
                raise
            finally:
                self._systemd.ready("Running")
                self._status_bell.ring()
            self._engine.reconfigure(loaded.config)
            await self._accept(loaded)
            with suppress(TimeoutError):  # with the database away, the stored schedules follow later
                await asyncio.wait_for(self._engine.roster.in_line.wait(), 2 if self._engine.health.problem() else 60)
            self._log.info("config_reloaded", jobs=len(loaded.config.jobs), **{k: v[:100] for k, v in changes.items()})
            return {"jobs": len(loaded.config.jobs), "warnings": loaded.warnings, **changes}

    def restart(self) -> Json:
        running = sum(self._engine.places.taken.values())
        self._restart_wanted = True
        self._engine.runner.on_idle = lambda: self._end("restart")
        if not running:
            self._end("restart")
        return self._source().daemon | {"running": running}

    async def _start(self, loaded: Loaded, rejected: BadConfig | None) -> None:
        context, engine = self._context, self._engine
        # A state folder or a database that is away is waited for, and systemd must not give up meanwhile.
        patience = asyncio.get_running_loop().call_later(10, self._systemd.ready, "Waiting for the database")
        async with self._reloading:
            await self._take_state_folder()
            if rejected:
                self._reject(rejected)
            await self._accept(loaded, keep=not rejected)
            try:
                await self._servers.serve_web(loaded.config)
            except BadConfig as error:  # a port in use must not stop the jobs
                self._log.error("web_failed", message=str(error))
                engine.raise_alert(
                    "the web page is down", f"{error}\nJobs run, but no ping can arrive. Mend it and reload."
                )
        await engine.start()
        await engine.roster.in_line.wait()
        patience.cancel()
        self._log.info(
            "daemon_started",
            version=__version__,
            node=context.here.node,
            jobs=len(context.config.jobs),
            pid=os.getpid(),
        )
        self._systemd.ready(f"Running {plural(len(context.config.jobs), 'job')}")
        while self._systemd.present:
            self._systemd.status(await self._status_line())
            await self._status_bell.sleep(10)

    async def _take_state_folder(self) -> None:
        """Waits for a folder that cannot be written, since a daemon that exits tells nobody."""
        folder, health, web = self._folder, self._engine.health, self._context.config.web
        while True:
            began = self._context.clock.steady()
            try:
                folder.create()
                if not folder.claim_for_daemon():
                    raise Refused(f"another quzenixd is already running on {folder.path}")
                if web and not web.token:
                    folder.token()
                await self._servers.open_control_socket()
            except (FileExistsError, NotADirectoryError):
                raise  # a wrong setting, which no waiting mends
            except OSError as error:
                reason = f"cannot use the state folder {folder.path}: {error.strerror}"
                health.failed("keeper", Unavailable(reason), began)
                self._systemd.feed_watchdog()
                await asyncio.sleep(1)
            else:
                return

    async def _accept(self, loaded: Loaded, *, keep: bool = True) -> None:
        for warning in (*loaded.warnings, *map(str, loaded.out_of_reach)):
            self._log.warning("config_warning", warning=warning)
        if keep:
            self._rejected = None
            try:
                await asyncio.to_thread(last_good.keep, self._folder, loaded)
            except OSError as error:
                self._log.warning("config_warning", warning=f"cannot keep a copy of the config: {error.strerror}")

    def _reject(self, error: BadConfig) -> None:
        self._log.error("config_rejected", errors=str(error))
        if str(error) != self._rejected:  # the same mistake twice is one alert
            text = f"The jobs go on under the last good config. Mend this and reload:\n\n{error}"
            self._engine.raise_alert("the config was rejected", text)
        self._rejected = str(error)

    async def _reload_on_signal(self) -> None:
        with suppress(BadConfig, Refused):
            await self.reload()

    def _stop_on_signal(self) -> None:
        self._stop_signals += 1
        self._end("stop")

    def _end(self, ending: Ending) -> None:
        self._engine.stop_scheduling()
        if not self._ending.done():
            self._ending.set_result(ending)

    def _source(self) -> Source:
        context = self._context
        daemon = {
            "running": True,
            "node": context.here.node,
            "pid": os.getpid(),
            "version": __version__,
            "instance": context.here.owner,
            "problem": self._engine.health.problem(),
            "config_error": self._rejected,
            "restart_pending": self._restart_wanted,
            "stopping": self._engine.health.stopping,
        }
        return Source(context.config, context.database, context.clock.now(), daemon)

    async def _status_line(self) -> str:
        parts = [f"Running {plural(len(self._context.config.jobs), 'job')}"]
        with suppress(Unavailable):
            async with self._context.database.reading() as tx:
                parts.append(plural(await history.incident_count(tx), "open incident"))
        notes = (self._rejected and "the config file is bad", self._engine.health.problem())
        return "; ".join([*parts, *filter(None, notes)])
