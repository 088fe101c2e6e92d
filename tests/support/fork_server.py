"""Starts `python -m quzenixd` as a fork of a process that has already imported it.

The tests start the command over a thousand times, and most of each start would go into the same imports. A fork has
its own pid, descriptors, folder and environment, and takes real signals.
"""

import atexit
import ctypes
import gc
import importlib
import json
import os
import pkgutil
import runpy
import select
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_OPTIONS = {"stdin", "stdout", "stderr", "text", "cwd"}
_READ_AT_THE_START = ("PYTHON", "LC_", "LANG", "LD_", "SSL_", "OPENSSL_")
_PROGRAMS = ("quzenixd.__main__", "quzenixd.alerts.channels.apprise_process")
_IMPORTED_ON_DEMAND = ("aiosmtplib", "difflib", "email.generator", "encodings.idna")
_FIRST_ENVIRONMENT = dict(os.environ)
_PIDFD_OPEN = 434  # the same on nearly every architecture
_FOLDER = "FORK_SERVERS"  # the variable that tells xdist's workers where the servers' sockets are


@contextmanager
def running():
    """Runs two servers, each with a hash seed of its own, for this process and its workers."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as servers:
        os.environ[_FOLDER] = folder
        for number in range(2):
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as requests:
                requests.bind(f"{folder}/{number}")
                command = [sys.executable, "-P", __file__, str(requests.fileno())]
                servers.enter_context(
                    subprocess.Popen(command, pass_fds=[requests.fileno()], stdin=subprocess.PIPE, cwd="/")
                )
        yield


def can_start(env, options):
    """Returns whether a fork would be like a new process."""
    changed = {name for name, _ in env.items() ^ _FIRST_ENVIRONMENT.items()}
    if options.keys() - _OPTIONS or any(name.startswith(_READ_AT_THE_START) for name in changed):
        return False
    return not any(Path(options["cwd"]).glob("*.py"))  # which would be imported in place of an installed module


class Fork(subprocess.Popen):
    """Its parent is the server, which reports how it ends. `server` is 0 or 1."""

    def __init__(self, command, server, **options):
        self._server = f"{os.environ[_FOLDER]}/{server}"
        self._request = {"command": command, "cwd": str(options["cwd"]), "env": options["env"]}
        super().__init__(command, **options)

    def _execute_child(self, *arguments):
        pipes = arguments[10:16]
        its_input, _, _, its_output, _, its_errors = pipes
        streams = [own if given == -1 else given for own, given in enumerate((its_input, its_output, its_errors))]
        self._reports, reporting = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with reporting, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as requests:
            requests.connect(self._server)
            request = json.dumps(self._request, default=os.fspath).encode()
            socket.send_fds(requests, [request], [*streams, reporting.fileno()])
        self._close_pipe_fds(*pipes)
        self.pid = int(self._reports.recv(32))

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def wait(self, timeout=None):
        if self.returncode is None:
            self._reports.settimeout(timeout and max(timeout, 0))
            try:
                self.returncode = int(self._reports.recv(32))
            except (TimeoutError, BlockingIOError):
                raise subprocess.TimeoutExpired(self.args, timeout) from None
            self._reports.close()
        return self.returncode


def _prepare():
    """Does once what each fork would otherwise do again: imports, and compiling the templates and the API's routes."""
    gc.disable()
    for module in pkgutil.walk_packages(importlib.import_module("quzenixd").__path__, "quzenixd."):
        if module.name not in _PROGRAMS:
            importlib.import_module(module.name)
    for name in _IMPORTED_ON_DEMAND:
        importlib.import_module(name)

    from aiohttp import web

    from quzenixd.service.verbs import VERBS
    from quzenixd.web import api
    from quzenixd.web.pages.rendering import _templates

    for name in _templates.list_templates():
        _templates.get_template(name)
    web.Application().add_routes(route for verb in VERBS for route in api.routes(verb))
    gc.collect()
    gc.freeze()  # or each fork's collector would copy all of these pages
    gc.enable()


def _wait(*descriptors):
    """The server ends when its input does."""
    ready = select.select([sys.stdin, *descriptors], [], [])[0]
    if sys.stdin in ready:
        os._exit(0)
    return ready


def _serve(requests):
    """Returns only in a fork, with its request."""
    children = {}  # by pidfd, the pid and where its end is reported
    while True:
        for ready in _wait(requests, *children):
            if ready in children:
                _report_end(*children.pop(ready))
                os.close(ready)
                continue
            request, descriptors, _, _ = socket.recv_fds(requests, 1 << 18, 4)
            *streams, reporting = descriptors
            pid = os.fork()
            if pid == 0:
                requests.close()
                _take_streams(streams)
                return json.loads(request)
            os.write(reporting, b"%d" % pid)
            children[_pidfd_open(pid)] = pid, reporting
            for stream in streams:
                os.close(stream)


def _pidfd_open(pid):
    """Makes the system call itself, since some builds of Python lack os.pidfd_open."""
    descriptor = ctypes.CDLL(None).syscall(_PIDFD_OPEN, pid, 0)
    assert descriptor >= 0
    return descriptor


def _report_end(pid, reporting):
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with suppress(OSError):
        os.write(reporting, b"%d" % code)
    os.close(reporting)


def _take_streams(streams):
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        os.dup2(streams[number], number)
        old = getattr(sys, name)
        new = open(number, old.mode, encoding=old.encoding, errors=old.errors, newline="\n", closefd=False)  # noqa: SIM115
        new.reconfigure(line_buffering=name == "stderr" or new.isatty())
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))


def _become(command, cwd, env):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    sys.orig_argv, sys.argv = command, command[2:]
    try:
        runpy.run_module("quzenixd", run_name="__main__", alter_sys=True)
    except SystemExit as leaving:
        if not isinstance(leaving.code, int):
            raise
        _leave(leaving.code)


def _leave(code):
    """Does what the interpreter does at its end, except to take the imported modules apart."""
    threading._shutdown()
    atexit._run_exitfuncs()
    gc.collect()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


if __name__ == "__main__":
    _requests = socket.socket(fileno=int(sys.argv[1]))
    _wait(_requests)  # many runs of the tests need no fork
    _prepare()
    _become(**_serve(_requests))
