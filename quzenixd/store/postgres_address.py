"""Reads a postgresql:// URL as libpq does. No error repeats a part that could be a password."""

import os
import re
import ssl
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote, urlencode

from quzenixd.errors import Misconfigured
from quzenixd.host import tls

UNREADABLE = (
    "the database URL cannot be read: write postgresql://user:password@host:port/name, "
    "with any special character in the password percent-encoded"
)
_CONNECT_SECONDS = 5
_URL = re.compile(r"postgres(?:ql)?://(?:([^/?#]*)@)?([^/?#@]*)(/[^?#@]*)?(?:\?([^#]*))?")
_HOST = re.compile(r"(\[[0-9a-fA-F:.%\w]+\]|[^:\[\]]*)(:[0-9]{1,5})?")
# libpq's own, which tune a connection and weaken nothing by being left out.
_PASSED_OVER = re.compile(
    r"keepalives\w*|tcp_user_timeout|load_balance_hosts|fallback_application_name|sslcompression|sslsni"
)
_CHOICES = {
    "sslmode": ("disable", "allow", "prefer", "require", "verify-ca", "verify-full"),
    "channel_binding": ("disable", "prefer"),
    "gssencmode": ("disable", "prefer"),
    "target_session_attrs": ("any", "read-write", "primary"),
}
_FILES = ("sslrootcert", "sslcert", "sslkey", "sslcrl")


class Address(NamedTuple):
    urls: list[str]  # one for each host
    seconds: float  # to connect to one of them
    options: list[str]  # their names
    trust: ssl.SSLContext | None  # None leaves TLS to asyncpg


def parse(url: str) -> Address:
    parts = _URL.fullmatch(url)
    if parts is None:
        raise Misconfigured(UNREADABLE)
    login, host_list, database, query = parts.groups("")
    hosts = host_list.split(",")
    if not all(map(_HOST.fullmatch, hosts)):
        raise Misconfigured(UNREADABLE)
    options = _options(query)
    seconds = _connect_seconds(options.pop("connect_timeout", "0"))
    trust = _system_trust(options)
    if len(hosts) > 1:
        options["target_session_attrs"] = "read-write"  # a standby could take no claim
    login = f"{quote(login, safe=':%', errors='surrogateescape')}@" if login else ""
    tail = f"{database}?{urlencode(options)}" if options else database
    return Address([f"postgresql://{login}{host}{tail}" for host in hosts], seconds, list(options), trust)


def _options(query: str) -> dict[str, str]:
    options = {}
    for pair in filter(None, query.split("&")):
        name, equals, value = pair.partition("=")
        if not equals or not re.fullmatch(r"[\w.]+", name):
            raise Misconfigured(UNREADABLE)
        if not _PASSED_OVER.fullmatch(name):
            options[name] = unquote(value)
    for name, choices in _CHOICES.items():
        if options.get(name, choices[0]) not in choices:
            hint = (
                ": remove it, and set sslmode=verify-full instead" if name in ("channel_binding", "gssencmode") else ""
            )
            raise Misconfigured(f"the database URL's {name} can only be one of {', '.join(choices)}{hint}")
    for name in _FILES:
        if name in options and options[name] != "system" and not os.access(options[name], os.R_OK):
            raise Misconfigured(f"the file that the database URL's {name} names cannot be read")
    options.pop("channel_binding", None)
    options.pop("gssencmode", None)
    return options


def _connect_seconds(text: str) -> float:
    """To libpq 0 means for ever, which would never reach the next host."""
    if not re.fullmatch(r"[0-9]{1,4}", text):
        raise Misconfigured("the database URL's connect_timeout must be a whole number of seconds")
    return int(text) or _CONNECT_SECONDS


def _system_trust(options: dict[str, str]) -> ssl.SSLContext | None:
    """For `sslrootcert=system`, and for `verify-full` with no root certificate of its own. asyncpg knows neither."""
    root = options.get("sslrootcert") or os.environ.get("PGSSLROOTCERT")
    mode = options.get("sslmode") or os.environ.get("PGSSLMODE")
    home = Path(os.path.expanduser("~/.postgresql"))  # noqa: PTH111 (never raises)
    if root is None and mode == "verify-ca" and not os.access(home / "root.crt", os.R_OK):
        raise Misconfigured("the database URL's sslmode=verify-ca needs sslrootcert: set that, or use verify-full")
    by_default = root is None and mode == "verify-full" and not os.access(home / "root.crt", os.R_OK)
    if root != "system" and not by_default:
        return None
    context = tls.client_context()
    context.set_alpn_protocols(["postgresql"])
    certificate = options.get("sslcert") or os.environ.get("PGSSLCERT")
    key = options.get("sslkey") or os.environ.get("PGSSLKEY")
    if not certificate and os.access(home / "postgresql.crt", os.R_OK):
        certificate, key = str(home / "postgresql.crt"), key or str(home / "postgresql.key")
    if certificate:
        try:
            context.load_cert_chain(certificate, key, password=options.get("sslpassword", ""))
        except OSError:
            raise Misconfigured("the database URL's sslcert and sslkey cannot be loaded") from None
    return context
