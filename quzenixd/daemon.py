"""The long-running process: builds the parts, watches them, reloads and shuts down."""

import asyncio
import gc
import math
import os
import signal
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal, TypeVar

from quzenixd import __version__
from quzenixd.config import accepting, last_good, rejections
from quzenixd.config.load import Loaded
from quzenixd.config.on_disk import OnDisk, RejectedFiles
from quzenixd.config.renames import refusals
from quzenixd.config.settings import Config
from quzenixd.config.sources import Sources
from quzenixd.config.unit_variables import UnitVariables
from quzenixd.core.policy.renaming import Outlook
from quzenixd.errors import BadConfig, Misconfigured, Problem, Refused, Unavailable, UsageError
from quzenixd.host import logs, own_process
from quzenixd.host.caller import caller
from quzenixd.host.state_folder import StateFolder
from quzenixd.host.systemd import ServiceManager
from quzenixd.host.tasks import Wakeup
from quzenixd.scheduler.databases import open_database
from quzenixd.scheduler.engine import WIND_DOWN_SECONDS, Engine
from quzenixd.scheduler.environment import LONGEST_SLEEP_SECONDS, Role, this_machine
from quzenixd.scheduler.interpreter_watch import InterpreterWatch
from quzenixd.service import reloading
from quzenixd.service.answers import DaemonStatus, Reloaded, Restarting, Surroundings, Tried
from quzenixd.service.source import Source
from quzenixd.service.verbs import Service
from quzenixd.store import actions, history
from quzenixd.text import daemon_alerts
from quzenixd.text.actions import config_note
from quzenixd.text.formats import plural
from quzenixd.text.renames import nothing_to_carry
from quzenixd.web.servers import Servers

T = TypeVar("T")
Ending = Literal["exit", "restart"]
_NAMES_LOGGED = 100
_RECORD_SECONDS = 2


def serve(path: Path, folder: StateFolder, cli_options: str) -> int:
    """Runs the daemon and returns its exit code.

    Call this with the daemon's signals blocked, so that one sent during the start is not lost.
    """
    log = logs.for_daemon()
    own_process.tune()
    try:
        gc.collect()  # making the classes has left garbage
        gc.freeze()  # the modules. A config is never frozen, since what is frozen is never collected

        async def run() -> Ending:
            return await Daemon(path, folder, cli_options, log).run()

        loop = asyncio.new_event_loop()
        # Threads are made only as needed, so slow lookups of some hosts cannot hold up the others.
        loop.set_default_executor(ThreadPoolExecutor(4096))
        if loop.run_until_complete(run()) == "restart":
            log.flush()
            own_process.execute_anew()
    except (BadConfig, Misconfigured) as error:
        log.error("config_rejected", errors=str(error))
        return error.exit_code
    except Refused as error:
        log.error("daemon_refused", message=str(error))
        return error.exit_code
    except BaseException as error:  # noqa: BLE001
        if isinstance(error, OSError) and error.filename:
            log.error("daemon_refused", message=f"cannot use {error.filename}: {error.strerror}")
        else:
            log.error("daemon_crashed", traceback=logs.bare_traceback(error))
        return 1
    finally:
        log.flush()
    return 0


class Daemon:
    def __init__(self, path: Path, folder: StateFolder, cli_options: str, log: logs.Log) -> None:
        """Reads the config for the start, or raises BadConfig."""
        self._unit = UnitVariables(path)
        loaded, rejected = accepting.at_start(path, folder)
        self._rejected_at_start = rejected and BadConfig(*rejected.problems)  # without the frames that read it
        self._path, self._folder, self._log = path, folder, log
        self._systemd = ServiceManager()
        role = Role(
            daemon=True,
            cli_options=cli_options,
            sends_backlog=True,
            outage_notice=daemon_alerts.outage,
            longest_sleep=min(LONGEST_SLEEP_SECONDS, self._systemd.watchdog_seconds / 4 or math.inf),
            on_turn=self._systemd.feed_watchdog,
        )
        self._engine = Engine(loaded.config, open_database(loaded.config, folder), this_machine(folder, log), role)
        self._engine.follow_upgrade(last_good.of_earlier_release(folder))
        self._servers = Servers(folder, self._engine, Service(self._source, self._engine), self)
        self._interpreter_watch = InterpreterWatch(Path(sys.executable), self._engine.alerter.incidents)
        self._ending = asyncio.get_running_loop().create_future()
        self._stop_signals = 0
        self._reloading = asyncio.Lock()
        self._config_thread = ThreadPoolExecutor(1)
        self._rejected: str | None = None
        self._rejected_files: RejectedFiles | None = None
        self._loaded = loaded
        self._restart_wanted_by: str | None = None
        self._exit_wanted = False
        self._status_wakeup = Wakeup()

    async def run(self) -> Ending:
        tasks, loop = self._engine.tasks, asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGHUP, lambda: tasks.spawn(self._reload_on_signal()))
        loop.add_signal_handler(signal.SIGTERM, self._stop_on_signal)
        loop.add_signal_handler(signal.SIGINT, self._stop_on_signal)
        loop.add_signal_handler(signal.SIGUSR2, self._leave_on_signal)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, own_process.DAEMON_SIGNALS)
        tasks.spawn(self._watch_log())
        starting = tasks.spawn(self._start())
        await asyncio.wait((self._ending, tasks.crash), return_when=asyncio.FIRST_COMPLETED)
        starting.cancel()
        await self._shut_down()
        if tasks.crash.done():
            raise tasks.crash.result()
        self._log.info("daemon_stopped")
        signal.pthread_sigmask(signal.SIG_BLOCK, own_process.DAEMON_SIGNALS)
        return "exit" if self._exit_wanted else "restart"

    async def reload(self, by: str) -> Reloaded:
        """Reloads the config, and does all that can fail before the swap. Raises BadConfig."""
        engine = self._engine
        async with self._reloading:
            if self._ending.done():
                raise Refused("the daemon is stopping")
            self._systemd.reloading()
            try:
                loaded = await self._read_aside(partial(accepting.at_reload, self._path, self._loaded, self._unit))
                outlook = await self._foresee(loaded.config)
                await self._servers.serve_web(loaded.config)
            except BadConfig as error:
                self._reject(error)
                raise
            finally:
                self._systemd.ready("Running")
                self._status_wakeup.wake()
            loaded = loaded.masking_token(self._folder)
            answer = await reloading.answer(engine, loaded, outlook)
            changes = {how: getattr(answer, how) for how in ("added", "changed", "removed")}
            note = config_note(loaded.config.node, answer.jobs, changes, answer.renamed)
            await self._record(by, "reload", note, actions.packed(changes, answer.renamed))
            engine.reconfigure(loaded.config)
            await self._accept(loaded)
            self._end_incident("web", daemon_alerts.web_back())
            with suppress(TimeoutError):  # with the database away, the stored schedules follow later
                await asyncio.wait_for(engine.config_sync.in_line.wait(), 2 if engine.health.problem() else 60)
            logged = {how: names[:_NAMES_LOGGED] for how, names in changes.items()}
            self._log.info("config_reloaded", jobs=answer.jobs, by=by, **logged)
            return answer

    async def try_config(self, dumped: bytes) -> Tried:
        """Tries a config and changes nothing. Raises BadConfig if it would be rejected."""
        try:
            sources = Sources.restore(dumped)
        except last_good.DAMAGE:
            raise UsageError("these are not the files of a config") from None
        async with self._reloading:
            config, warnings = await self._read_aside(partial(accepting.on_trial, sources, self._unit))
            outlook = await self._foresee(config, accepting.WOULD_REJECT)
            return Tried(warnings + [nothing_to_carry(job) for job in outlook.unknown])

    async def surroundings(self) -> Surroundings:
        outdated = await asyncio.to_thread(OnDisk(self._loaded, self._unit).outdated_secrets)
        return Surroundings(__version__, os.environ.get("TZ"), outdated)

    def restart(self, by: str) -> Restarting:
        if self._exit_wanted:
            raise Refused("the daemon is stopping")
        self._restart_wanted_by = by
        self._end()
        return Restarting(self._engine.process.owner, os.getpid())

    async def _record(self, by: str, verb: str, note: str, changes: bytes | None = None) -> None:
        """Records an action before it takes effect. If the database is away, the record follows later."""
        engine = self._engine
        action = actions.ActionRow(engine.clock.now(), by, verb, None, note, engine.config.node, changes)
        storing = engine.tasks.spawn(engine.database.persist(partial(actions.add_once, action=action)))
        await asyncio.wait([storing], timeout=0 if engine.health.database_is_away else _RECORD_SECONDS)

    async def _foresee(self, config: Config, *lead: Problem) -> Outlook:
        """Raises BadConfig for a rename that is refused. With the database away, that shows only later."""
        outlook = await reloading.foresee(self._engine, config)
        if problems := refusals(outlook):
            raise BadConfig(*lead, *problems)
        return outlook

    async def _start(self) -> None:
        engine, rejected = self._engine, self._rejected_at_start
        # A state folder or a database that is away is waited for, and systemd must not give up meanwhile.
        patience = asyncio.get_running_loop().call_later(10, self._systemd.ready, "Waiting for the database")
        async with self._reloading:
            await self._take_state_folder()
            self._loaded = self._loaded.masking_token(self._folder)
            if self._loaded.config is not engine.renames.written:
                engine.reconfigure(self._loaded.config)
            if rejected:
                self._reject(rejected)
            await self._accept(self._loaded, keep=not rejected)
            try:
                await self._servers.serve_web(engine.config)
            except BadConfig as error:  # a port in use must not stop the jobs
                self._log.error("web_failed", message=str(error))
                incidents, notice = engine.alerter.incidents, daemon_alerts.web_down(str(error))
                engine.tasks.spawn(incidents.begin(incidents.of_this_node("web"), notice))
            else:
                self._end_incident("web", daemon_alerts.web_back())
        feeding = engine.tasks.spawn(self._feed_watchdog())
        await engine.start()
        feeding.cancel()
        engine.tasks.spawn(self._interpreter_watch.run())
        jobs = len(engine.config.jobs)
        if not rejected:
            await self._record(caller(), "serve", config_note(engine.config.node, jobs, {}, {}))
        await engine.config_sync.in_line.wait()
        patience.cancel()
        self._log.info("daemon_started", version=__version__, node=engine.config.node, jobs=jobs, pid=os.getpid())
        self._systemd.ready(f"Running {plural(jobs, 'job')}")
        while self._systemd.present:
            self._systemd.status(await self._status_line())
            await self._status_wakeup.sleep(10)

    async def _shut_down(self) -> None:
        engine = self._engine
        grace, was_leaving = engine.config.shutdown_grace_seconds, self._is_leaving()
        if self._exit_wanted:
            self._log.info("daemon_stopping", running=engine.capacity.in_use, leaving=was_leaving)
            self._systemd.stopping(grace + WIND_DOWN_SECONDS)
        elif self._restart_wanted_by is not None:
            await self._record(self._restart_wanted_by, "restart", f"on {engine.config.node}")
            self._log.info("daemon_restarting")
            self._systemd.reloading()
        if not engine.health.database_is_away:  # a reboot may follow an upgrade at once
            await asyncio.wait([engine.tasks.spawn(self._interpreter_watch.check())], timeout=_RECORD_SECONDS)
        await engine.stop(grace, lambda: self._stop_signals > 1, self._is_leaving)
        await self._servers.close()
        await engine.close()
        if was_leaving and not self._is_leaving():
            await engine.end_commands_left()

    async def _take_state_folder(self) -> None:
        """Waits for a folder that cannot be written, since a daemon that exits tells nobody."""
        folder, web = self._folder, self._engine.config.web
        while True:
            began = self._engine.clock.steady()
            try:
                folder.create()
                if not folder.lock_for_daemon():
                    raise Refused(f"another quzenixd is already running on {folder.path}")
                await self._engine.make_room()  # or a disk that old output has filled would stop the start
                if web and not web.token:
                    folder.token()
                await self._servers.open_control_socket()
            except (FileExistsError, NotADirectoryError):
                raise  # a wrong setting, which no waiting mends
            except OSError as error:
                self._engine.health.failed(
                    "monitor", f"cannot use the state folder {folder.path}: {error.strerror}", began
                )
                self._systemd.feed_watchdog()
                await asyncio.sleep(1)
            else:
                return

    async def _feed_watchdog(self) -> None:
        """Keeps the watchdog fed, since migrating a long history may take longer than it waits."""
        while True:
            await asyncio.sleep(1)
            self._systemd.feed_watchdog()

    async def _watch_log(self) -> None:
        await asyncio.wrap_future(self._log.failure)

    async def _read_aside(self, read: Callable[[], T]) -> T:
        """Uses the same thread for each config, since malloc keeps what a thread has freed for that thread."""
        return await asyncio.get_running_loop().run_in_executor(self._config_thread, read)

    async def _accept(self, loaded: Loaded, *, keep: bool = True) -> None:
        self._loaded = loaded
        for warning in (*loaded.warnings, *map(str, loaded.out_of_reach + loaded.tolerated)):
            self._log.warning("config_warning", warning=warning)
        if keep:
            self._rejected = self._rejected_files = None
            self._end_incident("config", daemon_alerts.config_accepted())
            try:
                await asyncio.to_thread(last_good.keep, self._folder, loaded)
            except OSError as error:
                self._log.warning("config_warning", warning=f"cannot keep a copy of the config: {error.strerror}")

    def _reject(self, error: BadConfig) -> None:
        errors = str(error)
        self._log.error("config_rejected", errors=errors)
        if errors != self._rejected and not rejections.was_told(self._folder, errors):
            self._engine.tasks.spawn(self._tell_of_rejection(errors))
        self._rejected, self._rejected_files = errors, RejectedFiles(self._loaded, error)

    async def _tell_of_rejection(self, errors: str) -> None:
        incidents = self._engine.alerter.incidents
        await incidents.begin(incidents.of_this_node("config"), daemon_alerts.config_rejected(errors), again=True)
        if self._rejected:  # or it was mended while the database was away
            rejections.note_told(self._folder, errors)

    def _end_incident(self, topic: str, notice: daemon_alerts.Notice) -> None:
        incidents = self._engine.alerter.incidents
        self._engine.tasks.spawn(incidents.end(incidents.of_this_node(topic), notice))

    async def _reload_on_signal(self) -> None:
        with suppress(BadConfig, Refused):
            await self.reload("SIGHUP")

    def _stop_on_signal(self) -> None:
        self._stop_signals += 1
        self._leave_on_signal()

    def _leave_on_signal(self) -> None:
        self._exit_wanted = True
        self._end()

    def _is_leaving(self) -> bool:
        """Only a real stop ends commands, and only those of the state folder that this process has taken."""
        return not (self._stop_signals and self._folder.locked)

    def _end(self) -> None:
        self._engine.health.begin_stopping()
        if not self._ending.done():
            self._ending.set_result(None)

    def _source(self) -> Source:
        engine = self._engine
        daemon = DaemonStatus(
            running=True,
            node=engine.config.node,
            pid=os.getpid(),
            version=__version__,
            instance=engine.process.owner,
            problem=engine.health.problem(),
            config_error=self._rejected,
            restart_pending=self._restart_wanted_by is not None,
            stopping=engine.health.stopping,
        )
        on_disk = OnDisk(self._loaded, self._unit, self._rejected_files)
        now = engine.clock.now()
        return Source(engine.config, engine.database, engine.outputs, now, daemon, on_disk, engine.peers.sightings)

    async def _status_line(self) -> str:
        parts = [f"Running {plural(len(self._engine.config.jobs), 'job')}"]
        with suppress(Unavailable):
            async with self._engine.database.reading() as tx:
                parts.append(plural(await history.incident_count(tx), "open incident"))
        if self._rejected:
            parts.append("the config file is bad")
        if problem := self._engine.health.problem():
            parts.append(problem)
        return "; ".join(parts)
