"""Talks to this machine's daemon over the control socket."""

import getpass
import http.client
import json
import os
import socket
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlencode

from quzenixd.config.problems import BadConfig, Problem
from quzenixd.core.step import Busy, Refused, UnknownJob
from quzenixd.core.words import one_line
from quzenixd.host.state_folder import StateFolder
from quzenixd.store.database import Unavailable

_ERRORS = {error.__name__: error for error in (Busy, Refused, UnknownJob, Unavailable, ValueError)}


class NoAnswer(Unavailable):
    pass


def caller() -> str:
    try:
        return one_line(os.environ.get("SUDO_USER") or getpass.getuser(), 100)
    except (KeyError, OSError):
        return f"user {os.getuid()}"


class Remote:
    def __init__(self, folder: StateFolder, seconds: float = 120) -> None:
        self._folder, self._seconds = folder, seconds

    def read(self, verb: str, job: str | None, given: Mapping[str, str]) -> Any:
        return self._request("GET", f"{_path(verb, job)}?{urlencode(given, errors='replace')}", None)

    def act(self, verb: str, job: str | None, given: Mapping[str, str]) -> Any:
        return self._request("POST", _path(verb, job), json.dumps(given))

    def _request(self, method: str, path: str, body: str | None) -> Any:
        connection = http.client.HTTPConnection("localhost")
        try:
            connection.sock = self._connect()
            connection.request(method, path, body, {"X-Quzenixd-By": quote(caller())})
            response = connection.getresponse()
            text = response.read()
        except (OSError, http.client.HTTPException):
            raise NoAnswer("the daemon did not answer: it may be stopping, frozen or dead") from None
        finally:
            connection.close()
        if response.headers.get_content_type() != "application/json":
            raise Refused(f"the daemon answered {response.status} {response.reason}")
        answer = json.loads(text)
        if response.status < 400:
            return answer
        if answer["kind"] == "BadConfig":
            raise BadConfig(*(Problem("", order, "", line) for order, line in enumerate(answer["error"].splitlines())))
        raise _ERRORS[answer["kind"]](answer["error"])

    def _connect(self) -> socket.socket:
        """A daemon that is just starting has no socket yet."""
        deadline = time.monotonic() + min(self._seconds, 15)
        while True:
            connection = socket.socket(socket.AF_UNIX)
            connection.settimeout(self._seconds)
            try:
                with self._folder.socket_path() as path:
                    connection.connect(path)
            except OSError:
                connection.close()
                if time.monotonic() > deadline or not self._folder.daemon_running():
                    raise
                time.sleep(0.05)
            else:
                return connection


def _path(verb: str, job: str | None) -> str:
    return f"/api/v1/jobs/{quote(job, safe='', errors='replace')}/{verb}" if job else f"/api/v1/{verb}"
