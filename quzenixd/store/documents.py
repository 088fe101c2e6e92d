"""The columns that hold JSON, also as format 1 wrote them."""

import json
from collections.abc import Callable
from typing import Any, get_args

import msgspec

from quzenixd.core.model.job_state import Incident, Pause
from quzenixd.core.model.reasons import Cause, Reason, Worded
from quzenixd.core.model.runs import Failure
from quzenixd.core.model.troubles import WordedTrouble

_BY_CODE = {kind.__name__: kind for kind in (*get_args(Reason), *get_args(Cause))}  # quicker than by their union
_encode = json.JSONEncoder(separators=(",", ":")).encode


def write(value: object) -> str | None:
    """Encodes the value in ASCII, which any database can hold."""
    return _encode(msgspec.to_builtins(value)) if value else None


def reason(text: str) -> Reason:
    found: Reason = _coded(text)
    return found


def cause(text: str) -> Cause:
    found: Cause = _coded(text)
    return found


def incident(text: str) -> Incident:
    stored = json.loads(text)
    if "story" in stored:  # format 1
        trouble = WordedTrouble(stored["kind"], stored["cause"], stored["story"])
        stored |= {"trouble": msgspec.to_builtins(trouble), "cause_since": stored["since"]}
    return msgspec.convert(stored, Incident)


def failure(text: str) -> Failure:
    stored = json.loads(text)
    if "lines" in stored:  # format 1
        return Failure(stored["at"], Worded(stored["cause"]), tuple(map(Worded, stored["lines"])), stored["output"])
    return msgspec.convert(stored, Failure)


def pauses(text: str) -> tuple[Pause, ...]:
    stored = json.loads(text)
    if isinstance(stored, dict):  # format 1
        stored = [stored]
    return msgspec.convert(stored, tuple[Pause, ...])


def reader(kind: Any) -> Callable[[str], object]:
    """Returns the reader of a column that format 1 did not have."""
    return lambda text: msgspec.convert(json.loads(text), kind)


def _coded(text: str) -> Any:
    if not text.startswith('{"code":'):  # format 1 holds a sentence
        return Worded(text)
    stored = json.loads(text)
    return msgspec.convert(stored, _BY_CODE[stored["code"]])
