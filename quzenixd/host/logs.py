"""structlog's events, queued and then written by a thread: a reader that stalls never stalls a job."""

import json
import logging
import os
import select
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, MutableMapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import structlog

from quzenixd.host.log_text import sentence

Event = MutableMapping[str, Any]

_MOST_QUEUED = 100_000  # in units of about 400 bytes
_LONGEST_DEFERRAL_SECONDS = 3
_LINES_AT_ONCE = 200
_PRIORITIES = {"critical": 2, "error": 3, "warning": 4, "info": 6, "debug": 7}
_COLOURS = {"critical": "1;31", "error": "31", "warning": "33"}


class LogQueue:
    """The last processor of structlog's chain."""

    def __init__(self, write: Callable[[list[Event]], None]) -> None:
        self.busy: Callable[[], bool] = lambda: False  # rendering waits for the end of a burst
        self._write = write
        self._events: deque[Event] = deque()
        self._wake = threading.Event()
        # Each count has one writer, so none needs a lock.
        self._queued = self._written = self._dropped = self._reported = 0
        threading.Thread(target=self._drain, name="log", daemon=True).start()

    def __call__(self, _: object, level: str, event: Event) -> dict[str, Any]:
        if self._queued - self._written >= _MOST_QUEUED:
            self._dropped += 1
        else:
            event["level"], event["timestamp"] = level, time.time()
            self._queued += _weight(event)
            self._events.append(event)
            if not self._wake.is_set():
                self._wake.set()
        return {}

    def flush(self, seconds: float = 3) -> None:
        """Wait for the reader, but only for as long as it makes progress."""
        self.busy = lambda: False
        written, deadline = self._written, time.monotonic() + seconds
        while self._written < self._queued and time.monotonic() < deadline:
            time.sleep(0.005)
            if self._written > written:
                written, deadline = self._written, time.monotonic() + seconds

    def _drain(self) -> None:
        while self._wake.wait():
            time.sleep(0.01)  # the attempt that was just logged is about to start
            self._wake.clear()
            while self._events:
                if self._may_defer():
                    time.sleep(0.05)
                    continue
                events = [self._events.popleft() for _ in range(min(len(self._events), _LINES_AT_ONCE))]
                weight = sum(map(_weight, events))
                if not self._events and (dropped := self._dropped - self._reported):
                    self._reported += dropped
                    events.append(
                        {"event": "log_dropped", "level": "warning", "timestamp": time.time(), "count": dropped}
                    )
                with suppress(OSError):  # with the reader gone there is nobody to tell
                    self._write(events)
                self._written += weight

    def _may_defer(self) -> bool:
        young = 0 <= time.time() - self._events[0]["timestamp"] < _LONGEST_DEFERRAL_SECONDS
        return young and self._queued - self._written < _MOST_QUEUED // 3 and self.busy()


def _weight(event: Event) -> int:
    return 1 + len(event["line"]) // 400 if "line" in event else 1


def _to_stderr(text: str) -> None:
    data = memoryview(text.encode(errors="replace"))
    while data:
        select.select([], [2], [])  # another process may have made the descriptor non-blocking
        data = data[os.write(2, data) :]


def _as_json(events: list[Event]) -> None:
    encode = json.JSONEncoder(default=str).encode
    for event in events:
        event["timestamp"] = datetime.fromtimestamp(event["timestamp"], UTC).isoformat(timespec="milliseconds")
    _to_stderr("".join(encode({"timestamp": 0, "level": 0, "event": 0, **event}) + "\n" for event in events))


def _for_terminal(events: list[Event]) -> None:
    def paint(text: str, code: str | None) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if code and not os.environ.get("NO_COLOR") else text

    for event in events:
        code = "2" if event["event"] == "job_output" else "32" if event.get("state") == "succeeded" else None
        text = paint(f"{event['level']:7} {sentence(event)}", _COLOURS.get(event["level"], code))
        _to_stderr(f"{paint(time.strftime('%H:%M:%S', time.localtime(event['timestamp'])), '2')} {text}\n")


def _to_journal() -> Callable[[list[Event]], None] | None:
    """A writer of native entries, if standard error is the journal."""
    stream = os.fstat(2)
    if os.environ.get("JOURNAL_STREAM") != f"{stream.st_dev}:{stream.st_ino}":
        return None
    from logging_journald import JournaldTransport

    journal = JournaldTransport(connected=False)

    def write(events: list[Event]) -> None:
        for event in events:
            entry = {
                "message": sentence(event),
                "priority": _PRIORITIES[event["level"]],
                "syslog_identifier": "quzenixd",
            }
            for name, value in event.items():
                if name not in ("timestamp", "level", "line", "message"):
                    entry[name] = " ".join(value) if isinstance(value, list | tuple) else value
            journal.send(entry.items())

    return write


class _LibraryLog(logging.Handler):
    """A library's message may hold a URL or a header, so only its source and the error's type are kept."""

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[0].__name__ if record.exc_info and record.exc_info[0] else "an error"
        structlog.get_logger().warning("library_error", message=f"{record.name} reported {error}")


class _Queued:
    """Stands where structlog expects something that prints."""

    def info(self) -> None:
        pass

    debug = warning = error = critical = info


def start(*, quiet: bool = False) -> LogQueue:
    """`quiet` is for the verbs that speak for themselves."""
    terminal = _for_terminal if sys.stderr.isatty() else _as_json
    queue = LogQueue((lambda _: None) if quiet else _to_journal() or terminal)
    structlog.configure(
        processors=[queue],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=lambda *_: _Queued(),
    )
    logging.basicConfig(handlers=[_LibraryLog(logging.ERROR)], force=True)
    return queue
