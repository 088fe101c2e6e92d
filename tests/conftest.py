import gc
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from quzenixd.store.database import Database
from quzenixd.store.sqlite import Sqlite
from tests.oracle import idling
from tests.sim.stage import Stage
from tests.support import fork_server, ordering, servers
from tests.support import postgres as postgres_support
from tests.support.site import Site

_MEMORY = "/dev/shm"  # only the soak waits for a disk

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--soak", action="store_true", help="run the long tests instead of the quick ones")
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")
    parser.addoption("--no-forks", action="store_true", help="start the command as a new interpreter each time")


def pytest_configure(config):
    Site.forks = not (config.getoption("--soak") or config.getoption("--no-forks"))
    if not config.getoption("--soak") and "TMPDIR" not in os.environ and _has_room_for_tests(_MEMORY):
        os.environ["TMPDIR"] = tempfile.tempdir = _MEMORY
    signal.signal(signal.SIGINT, signal.default_int_handler)  # behind a shell's &, children would ignore it
    gc.set_threshold(50_000, 20, 20)
    if Site.forks and not hasattr(config, "workerinput"):
        servers_of_forks = ExitStack()
        servers_of_forks.enter_context(fork_server.running())
        config.add_cleanup(servers_of_forks.close)


def _has_room_for_tests(folder):
    if not os.access(folder, os.W_OK):
        return False
    system = os.statvfs(folder)
    return system.f_bavail * system.f_frsize > 4 * 2**30 and not system.f_flag & os.ST_NOEXEC


def pytest_collection_finish():
    gc.freeze()  # the modules and the tests stay anyway, so no collection need go through them


def pytest_itemcollected(item):
    ordering.keep_with_its_fixtures(item)


def pytest_collection_modifyitems(config, items):
    def wanted(item):
        return bool(item.get_closest_marker("soak")) == config.getoption("--soak")

    config.hook.pytest_deselected(items=[item for item in items if not wanted(item)])
    items[:] = filter(wanted, items)
    if hasattr(config, "workerinput"):
        items[:] = ordering.interleaved(items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"skipped, which --no-skips forbids: {report.longrepr[-1]}"
    return report


@pytest.fixture
def keep():
    """keep(thing) closes the thing after the test."""
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


@pytest.fixture
def site(tmp_path, keep):
    return keep(Site(tmp_path))


@pytest.fixture(scope="session")
def empty_state(tmp_path_factory):
    """A database with only the schema, since the migrations would be most of a short test's work."""
    path = tmp_path_factory.mktemp("empty") / "state.db"

    async def migrate():
        database = Database(lambda: Sqlite(path, path.touch), shared=False)
        async with database.transaction():
            pass
        await database.close()

    servers.in_background(migrate())
    return path


@pytest.fixture
def stage(tmp_path, keep, empty_state):
    stage = keep(Stage(tmp_path))
    shutil.copy(empty_state, stage.path)
    yield stage
    assert not stage.violations


@pytest.fixture
def seldom_polls(stage, monkeypatch):
    """For a test that lets hours pass and is not about the polls, which would be nearly all of its work."""
    idling.stretch(monkeypatch)
    stage.longest_sleep = 60


@pytest.fixture
def target(keep):
    return keep(servers.Target().start())


@pytest.fixture
def hook(keep):
    return keep(servers.Hook().start())


@pytest.fixture
def certificates(tmp_path):
    return servers.Certificates(tmp_path)


def _start_postgres(tmp_path_factory, certificates=None):
    if postgres_support.find_programs() is None:
        pytest.skip("PostgreSQL is not installed (on Debian: apt install postgresql)")
    ours = tmp_path_factory.getbasetemp()
    of_all_workers = ours.parent if "PYTEST_XDIST_WORKER" in os.environ else ours
    return closing(postgres_support.Postgres(certificates, of_all_workers / "postgres-template"))


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    with _start_postgres(tmp_path_factory) as server:
        yield server


@pytest.fixture
def own_postgres(tmp_path_factory, certificates):
    """For a test that stops the server, or needs TLS."""
    with _start_postgres(tmp_path_factory, certificates) as server:
        yield server


@pytest.fixture
def database(postgres):
    return postgres.url(postgres.new_database())


@pytest.fixture
def as_root():
    if os.geteuid() != 0:
        pytest.skip("this test needs root")


@pytest.fixture
def open_folder():
    """One that other users can look into, unlike tmp_path."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        yield Path(folder)


@pytest.fixture
def mounted(as_root):
    """mounted(path, *arguments) mounts a file system there until the end of the test."""
    paths = set()

    def mount(path, *arguments):
        path.mkdir(exist_ok=True)
        if subprocess.run(["mount", *map(str, arguments), path], capture_output=True).returncode:
            pytest.skip("this machine does not let root mount a file system")
        paths.add(path)

    yield mount
    for path in paths:
        subprocess.run(["umount", "--lazy", path], check=True)
