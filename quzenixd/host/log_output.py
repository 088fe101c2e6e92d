"""Where log events go: to the journal, to a terminal, or out as JSON lines."""

import json
import os
import select
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

import structlog
from structlog.typing import EventDict, Processor

from quzenixd.text.log import sentence

_PRIORITIES = {"error": 3, "warning": 4, "info": 6}
_DIM, _GREEN = "2", "32"
_COLOURS = {"error": "31", "warning": "33"}


def writer() -> Callable[[Sequence[tuple[float, str, str, dict[str, object]]]], None]:
    stream = os.fstat(2)
    processors: list[Processor] = [structlog.processors.add_log_level]
    if os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}":
        processors.append(_as_journal_entry)
        deliver = _journal()
    else:
        # Not structlog's console renderer: it can print local variables, secrets included.
        as_json = structlog.processors.JSONRenderer(lambda event, **_: _encode(event))
        processors += [_for_terminal] if os.isatty(2) else [_with_iso_time, as_json]
        deliver = _to_stderr
    logger = structlog.wrap_logger(structlog.ReturnLogger(), processors, wrapper_class=structlog.BoundLogger).bind()

    def write(entries: Sequence[tuple[float, str, str, dict[str, object]]]) -> None:
        deliver([getattr(logger, level)(event, timestamp=at, **fields) for at, level, event, fields in entries])

    return write


_encode = json.JSONEncoder(default=str).encode


def _with_iso_time(_: object, level: str, event: EventDict) -> EventDict:
    at = _iso_time(int(event.pop("timestamp") * 1000))
    return {"timestamp": at, "level": level, "event": event["event"], **event}


@lru_cache(maxsize=1)  # in a burst, many events share a millisecond
def _iso_time(milliseconds: int) -> str:
    return datetime.fromtimestamp(milliseconds / 1000, UTC).isoformat(timespec="milliseconds")


def _for_terminal(_: object, level: str, event: EventDict) -> str:
    clock = time.strftime("%H:%M:%S", time.localtime(event["timestamp"]))
    line = f"{level:7} {sentence(event)}"
    return f"{_paint(clock, _DIM)} {_paint(line, _colour(level, event))}"


def _colour(level: str, event: EventDict) -> str | None:
    if level in _COLOURS:
        return _COLOURS[level]
    if event["event"] == "job_output":
        return _DIM
    if event.get("state") == "succeeded":
        return _GREEN
    return None


def _paint(text: str, code: str | None) -> str:
    return f"\x1b[{code}m{text}\x1b[0m" if code and not os.environ.get("NO_COLOR") else text


def _as_journal_entry(_: object, level: str, event: EventDict) -> tuple[tuple[Any, ...], dict[str, Any]]:
    entry = {"message": sentence(event), "priority": _PRIORITIES[level], "syslog_identifier": "quzenixd"}
    for name, value in event.items():
        if name not in ("timestamp", "level", "line", "message"):
            value = " ".join(value) if isinstance(value, list | tuple) else value
            entry[name] = value.encode(errors="replace").decode() if isinstance(value, str) else value
    return (entry,), {}


def _journal() -> Callable[[list[Any]], None]:
    from logging_journald import JournaldTransport

    journal = JournaldTransport(connected=False)

    def send(entries: list[Any]) -> None:
        for entry in entries:
            journal.send(entry.items())

    return send


def _to_stderr(lines: list[Any]) -> None:
    data = memoryview("".join(f"{line}\n" for line in lines).encode(errors="replace"))
    while data:
        select.select([], [2], [])  # another process may have made the descriptor non-blocking
        data = data[os.write(2, data) :]
