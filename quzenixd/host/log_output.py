"""Where log events go: to the journal, to a terminal, or out as JSON lines."""

import json
import os
import select
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import lru_cache, partial
from typing import Any

from quzenixd.text.log import sentence

_PRIORITIES = {"error": 3, "warning": 4, "info": 6}
_DIM, _GREEN = "2", "32"
_COLOURS = {"error": "31", "warning": "33"}


LogFields = dict[str, Any]
Entries = Sequence[tuple[float, str, str, dict[str, object]]]

_encode = json.JSONEncoder(default=str).encode


def writer() -> Callable[[Entries], None]:
    stream = os.fstat(2)
    if os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}":
        return partial(_write, _as_journal_entry, _journal())
    return partial(_write, _for_terminal if os.isatty(2) else _as_json, _to_stderr)


def _write(render: Callable[[LogFields], Any], deliver: Callable[[list[Any]], None], entries: Entries) -> None:
    deliver([render({"timestamp": at, "level": level, "event": name, **fields}) for at, level, name, fields in entries])


def _as_json(event: LogFields) -> str:
    event["timestamp"] = _iso_time(int(event["timestamp"] * 1000))
    return _encode(event)


@lru_cache(maxsize=1)  # in a burst, many events share a millisecond
def _iso_time(milliseconds: int) -> str:
    return datetime.fromtimestamp(milliseconds / 1000, UTC).isoformat(timespec="milliseconds")


def _for_terminal(event: LogFields) -> str:
    level = event["level"]
    clock = time.strftime("%H:%M:%S", time.localtime(event["timestamp"]))
    line = f"{level:7} {sentence(event)}"
    return f"{_paint(clock, _DIM)} {_paint(line, _colour(level, event))}"


def _colour(level: str, event: LogFields) -> str | None:
    if level in _COLOURS:
        return _COLOURS[level]
    if event["event"] == "job_output":
        return _DIM
    if event.get("state") == "succeeded":
        return _GREEN
    return None


def _paint(text: str, code: str | None) -> str:
    return f"\x1b[{code}m{text}\x1b[0m" if code and not os.environ.get("NO_COLOR") else text


def _as_journal_entry(event: LogFields) -> dict[str, Any]:
    entry = {"message": sentence(event), "priority": _PRIORITIES[event["level"]], "syslog_identifier": "quzenixd"}
    for name, value in event.items():
        if name not in ("timestamp", "level", "line", "message"):
            value = " ".join(value) if isinstance(value, list | tuple) else value
            entry[name] = value.encode(errors="replace").decode() if isinstance(value, str) else value
    return entry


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
