"""The time zone of a config that sets none."""

import os
import re
import warnings
from typing import NamedTuple
from zoneinfo import ZoneInfo

from quzenixd.core.calendar.schedule import parse_zone
from quzenixd.errors import BadConfig, Problem
from quzenixd.text.safety import one_line

_MACHINE_FILE = "/etc/localtime"
_UTC_AS_A_RULE = re.compile(r"(UTC|GMT)[-+]?00?")
_FOLDERS = re.compile(r"^(/.*/zoneinfo/)?(posix/)?")


class HostZone(NamedTuple):
    zone: ZoneInfo  # with a problem, the machine's
    problem: str | None = None  # why TZ gives none
    moved_from: ZoneInfo | None = None  # what 2.0.0 made of this TZ, if it is another zone


def find() -> HostZone:
    """Returns the zone that TZ names, or else the machine's. Raises BadConfig."""
    guess, typed = _guess(), os.environ.get("TZ")
    name = (typed or "").removeprefix(":")
    if typed is None or name == _MACHINE_FILE:
        return HostZone(guess)
    if not name:
        # The C library takes this for UTC, but it is more often a template's unset variable.
        is_utc = guess.utcoffset(None) is not None and not guess.utcoffset(None)
        return HostZone(guess, None if is_utc else f"TZ is empty, which may mean UTC or {guess.key}")
    try:
        zone = _named(name)
    except ValueError as error:
        return HostZone(guess, f"TZ={one_line(typed, 100)} is not the name of a zone ({error})")
    is_same = zone.key == guess.key or (
        zone.utcoffset(None) is not None and zone.utcoffset(None) == guess.utcoffset(None)
    )
    return HostZone(guess) if is_same else HostZone(zone, moved_from=guess)


def _named(name: str) -> ZoneInfo:
    if _UTC_AS_A_RULE.fullmatch(name):
        return ZoneInfo("UTC")
    if name.startswith("/") and os.path.lexists(name):
        name = os.path.realpath(name)
    name = _FOLDERS.sub("", name)
    zone = parse_zone(name[:100])
    if zone.key != name:  # the commands get TZ too, and the C library minds the letter case
        raise ValueError(f"did you mean {zone.key}?")
    return zone


def _guess() -> ZoneInfo:
    """Asks tzlocal for the host's zone. It passes over a TZ that it does not know."""
    import tzlocal

    try:
        with warnings.catch_warnings(action="ignore"):  # a host with no zone at all is on UTC
            return ZoneInfo(tzlocal.get_localzone_name() or "UTC")
    except (LookupError, ValueError, OSError):
        raise BadConfig(Problem("", 0, "timezone", "the host's time zone has no IANA name: set this key")) from None
