"""Talks to this machine's daemon over the control socket."""

import getpass
import http.client
import json
import os
import socket
import time
from collections.abc import Mapping
from typing import TypeVar
from urllib.parse import quote, urlencode

import msgspec

from quzenixd import errors
from quzenixd.errors import NoAnswer, Refused
from quzenixd.host.state_folder import StateFolder
from quzenixd.text.safety import one_line

T = TypeVar("T")


def caller() -> str:
    try:
        return one_line(os.environ.get("SUDO_USER") or getpass.getuser(), 100)
    except (KeyError, OSError):
        return f"user {os.getuid()}"


class Remote:
    def __init__(self, folder: StateFolder, seconds: float = 120) -> None:
        self._folder, self._seconds = folder, seconds

    def read(self, verb: str, job: str | None, given: Mapping[str, str], answer: type[T]) -> T:
        path = f"{_path(verb, job)}?{urlencode(given, errors='replace')}"
        return msgspec.json.decode(self._request("GET", path, None), type=answer)

    def act(self, verb: str, job: str | None, given: Mapping[str, str], answer: type[T]) -> T:
        return msgspec.json.decode(self._request("POST", _path(verb, job), json.dumps(given)), type=answer)

    def _request(self, method: str, path: str, body: str | None) -> bytes:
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
        if response.status >= 400:
            refusal = json.loads(text)
            raise errors.from_answer(refusal["kind"], refusal["error"])
        return text

    def _connect(self) -> socket.socket:
        """Keeps trying to connect for a while, since a daemon that is just starting has no socket yet."""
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
