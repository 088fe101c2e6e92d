"""Where a verb is carried out: in the daemon if there is one, else in this process."""

import os
import shlex
import signal
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Protocol, TypeVar, cast

from quzenixd.cli.location import Location
from quzenixd.cli.remote import Remote
from quzenixd.errors import BadConfig, NoAnswer, Problem, Refused
from quzenixd.service.answers import DaemonStatus

if TYPE_CHECKING:
    from quzenixd.config.settings import Config

T = TypeVar("T")
_PATIENCE_SECONDS = 5


class Session(Protocol):
    def read(self, verb: str, job: str | None, given: Mapping[str, str], answer: type[T]) -> T: ...

    def act(self, verb: str, job: str | None, given: Mapping[str, str], answer: type[T]) -> T: ...


def read(location: Location, verb: str, job: str | None, given: Mapping[str, str], answer: type[T]) -> T:
    """The daemon knows best what is in force; without its answer, the record is read directly."""
    location = location.or_personal(create=False)
    daemon = DaemonStatus(running=location.folder.daemon_running())
    if daemon.running:
        try:
            return Remote(location.folder, _PATIENCE_SECONDS).read(verb, job, given, answer)
        except NoAnswer as error:
            daemon.problem = str(error)
    import asyncio

    return cast(T, asyncio.run(_read_record(location, daemon, verb, job, given)))


@contextmanager
def to_act(location: Location, *jobs: str, running: bool = False, recovering: bool = False) -> Iterator[Session]:
    """`running`: the verb starts programs that the config names. `recovering`: a dead owner's run is cleared first."""
    location = location.or_personal(create=False)
    if location.folder.daemon_running():
        yield Remote(location.folder)
        return
    from quzenixd.cli.local import Local
    from quzenixd.scheduler.environment import Role

    owner = location.folder.foreign_owner()
    if running and owner:
        command = shlex.join(["sudo", "-u", owner, "quzenixd", *sys.argv[1:]])
        raise Refused(f"no daemon is running, and it would do this as the user {owner}. Start it, or type: {command}")
    loaded = location.load(optional=not running and location.folder.database.exists(), to_act=running)
    _check_jobs(location, loaded.config, jobs, running)
    # A channel can name a program, so root sends nothing that the daemon's user would have. The daemon sends it later.
    trusted = not owner and not (os.geteuid() == 0 and loaded.sources.writable_by_others())
    role = Role(cli_options=location.cli_options, recovers=frozenset(jobs if recovering else ()), reaches_out=trusted)
    signal.signal(signal.SIGHUP, lambda *_: None)  # a dropped terminal must not end the attempt
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with Local(location.folder, loaded.config, role) as session:
        yield session


def _check_jobs(location: Location, config: "Config", jobs: tuple[str, ...], running: bool) -> None:
    configured = [job for name, job in config.jobs.items() if name in jobs or not jobs]
    if location.denied and configured:
        raise Refused(f"the config's jobs have their state in {location.denied.path}, which you cannot use: try sudo")
    for job in configured:
        if running and jobs and job.fault:
            message = f"with no daemon it would run here, but: {job.fault}"
            raise BadConfig(Problem(str(location.config), 0, f"jobs.{job.name}", message))


async def _read_record(
    location: Location, daemon: DaemonStatus, verb: str, job: str | None, given: Mapping[str, str]
) -> object:
    from quzenixd.scheduler.databases import open_database
    from quzenixd.service.request import Request
    from quzenixd.service.source import Source
    from quzenixd.service.verbs import Service

    config = location.load(optional=os.access(location.folder.database, os.R_OK)).config
    database = open_database(config, location.folder, create=False)
    try:
        return await Service(lambda: Source(config, database, time.time(), daemon)).call(verb, Request(job, given))
    finally:
        await database.close()
