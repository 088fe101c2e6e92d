"""Numbers that change with a job's definition.

Whoever reads a stored one could try guesses against it, so it leaves the secrets out. A key is no way out, since
nodes compare these numbers and share nothing but the database.
"""

from collections.abc import Mapping
from dataclasses import replace
from zlib import crc32

from quzenixd.core.model.job import PING_KEYS, ExpectedFile
from quzenixd.core.secrets import Masker, shown

# The record has these in plain text, and is brought into line with them only when the digest changes.
_STORED_KEYS = ("schedule", "notify", "quiet_during", "skip_during")
_TELLING_KEYS = frozenset(
    (
        *("notify", "escalate", "quiet_during", "alert_group", "notify_after_failures", "notify_on_output"),
        *("remind_after_seconds", "remind_every_failures", "flap_seconds", "description", "runbook"),
        *("grace_seconds", "warn_after_seconds", "max_age_seconds", *PING_KEYS),
    )
)
_PLAIN_TYPES = frozenset((str, int, float, bool))


def exact(definition: Mapping[str, object]) -> int:
    """Returns a digest that covers the secrets too. It is the one that 2.0.0 stored."""
    return _digest(sorted(definition.items()))


def without_secrets(definition: Mapping[str, object], masker: Masker) -> int | None:
    """Returns None if the definition has no secret."""
    if masker.is_empty and _PLAIN_TYPES.issuperset(map(type, definition.values())):
        return None
    visible = {key: value if key in _STORED_KEYS else _visible(value, masker) for key, value in definition.items()}
    return None if visible == definition else exact(visible)


def work_of(definition: Mapping[str, object]) -> Mapping[str, object]:
    """Returns the keys that say what a job does. That is the definition itself if it has no others."""
    if _TELLING_KEYS.isdisjoint(definition):
        return definition
    return {key: value for key, value in definition.items() if key not in _TELLING_KEYS}


def of_wrapped(command: tuple[str, ...], masker: Masker) -> tuple[int, int]:
    """Returns the digest without the command's secrets, and the exact one."""
    return _digest(_visible(command, masker)), _digest(command)


def _digest(value: object) -> int:
    return crc32(repr(value).encode(errors="replace"))


def _visible(value: object, masker: Masker) -> object:
    if isinstance(value, str):
        return masker.text(shown(value))
    if type(value) is tuple:
        return tuple([_visible(item, masker) for item in value])
    if type(value) is dict:
        return {name: _visible(item, masker) for name, item in value.items()}
    if isinstance(value, ExpectedFile):
        return replace(value, path=masker.text(shown(value.path)))
    return value
