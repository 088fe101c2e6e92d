"""A PostgreSQL of our own, in a temporary folder, on a free loopback port."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import asyncpg

from tests.support.servers import in_background

PASSWORD = "canary-pg-password"


def find_programs():
    on_path = shutil.which("initdb")
    found = [Path(on_path)] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return found[-1].resolve().parent if found else None


class Postgres:
    def __init__(self):
        self._programs = find_programs()
        self._folder = Path(tempfile.mkdtemp(prefix="quzenixd-pg-"))
        self._names = itertools.count()
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
        # Bound but not listening: the server can share the port, and nothing else is given it during a restart.
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.bind(("127.0.0.1", 0))
        self.port = self._reservation.getsockname()[1]
        self._run("initdb", "-U", "quzenixd", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "--no-sync")
        self.start()

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=''"
        self._run("pg_ctl", "start", "-w", "-l", "log", "-o", options)

    def stop(self):
        self._run("pg_ctl", "stop", "-w", "-m", "immediate")

    def close(self):
        if (self._folder / "data/postmaster.pid").exists():
            self.stop()
        self._reservation.close()
        shutil.rmtree(self._folder)

    def url(self, name, port=None):
        return f"postgresql://quzenixd:{PASSWORD}@127.0.0.1:{port or self.port}/{name}"

    def new_database(self):
        name = f"test{next(self._names)}"
        self.query("postgres", f"CREATE DATABASE {name}")
        return name

    def query(self, name, sql):
        async def ask():
            connection = await asyncpg.connect(self.url(name))
            try:
                return await connection.fetch(sql)
            finally:
                await connection.close()

        return in_background(ask())

    @contextmanager
    def counting_statements(self):
        """Yields a list, which holds the count afterwards."""

        def set_logging(level):
            self.query("postgres", f"ALTER SYSTEM SET log_statement = '{level}'")
            self.query("postgres", "SELECT pg_reload_conf()")

        start, counted = (self._folder / "log").stat().st_size, []
        set_logging("all")
        yield counted
        set_logging("none")
        counted.append((self._folder / "log").read_bytes()[start:].count(b" LOG:  "))

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, capture_output=True, env={"LC_ALL": "C"})
