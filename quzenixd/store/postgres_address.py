"""Reads a postgresql:// URL as libpq does. No error repeats a part that could be a password."""

import os
import re
import ssl
from getpass import getuser
from itertools import cycle
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlencode

from quzenixd.errors import Misconfigured
from quzenixd.host import tls
from quzenixd.store import postgres_service

UNREADABLE = (
    "the database URL cannot be read: write postgresql://user:password@host:port/name, "
    "with any special character in the password percent-encoded"
)
_CONNECT_SECONDS = 5
_URL = re.compile(r"postgres(?:ql)?://(?:([^/?#]*)@)?([^/?#@]*)(/[^?#@]*)?(?:\?([^#]*))?")
_HOST = re.compile(r"(\[[0-9a-fA-F:.%\w]+\]|[^:\[\]]*)(?::([0-9]{0,5}))?")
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
_TARGET = ("host", "hostaddr", "port", "dbname", "user", "password")
_DEFAULT_PORT = "5432"
_OLD_SPELLINGS = {
    ("ssl", "true"): ("sslmode", "require"),
    ("requiressl", "1"): ("sslmode", "require"),
    ("requiressl", "0"): ("sslmode", "prefer"),
}
_FILES = ("sslrootcert", "sslcert", "sslkey", "sslcrl")


class Address(NamedTuple):
    urls: list[str]  # one for each host
    seconds: float  # to connect to one of them
    options: list[str]  # their names
    trust: ssl.SSLContext | None  # None leaves TLS to asyncpg


def parse(url: str) -> Address:
    in_front, in_query = _parameters(url)
    given = in_front | in_query
    if service := given.pop("service", None) or os.environ.get("PGSERVICE"):
        given = postgres_service.parameters(service) | given
    target = {name: given.pop(name) for name in _TARGET if name in given}
    options = _checked(given)
    seconds = _connect_seconds(options.pop("connect_timeout", "0"))
    trust = _system_trust(options)
    servers = _servers(target, options)
    if len(servers) > 1:
        options["target_session_attrs"] = "read-write"  # a standby could claim no slot

    # asyncpg lets the front of a URL win over its query, so it gets nothing but a query.
    login = {name: target[name] for name in ("user", "password", "dbname") if name in target}
    if login.get("dbname") == "":
        login["dbname"] = login.get("user") or os.environ.get("PGUSER") or getuser()
    queries = [urlencode(server | login | options, errors="surrogateescape") for server in servers]
    return Address([f"postgresql://?{query}" for query in queries], seconds, list(options), trust)


def overriding(url: str) -> list[str]:
    """Returns the parameters of the query that take the place of something in front of it. 2.0.0 passed them over."""
    try:
        in_front, in_query = _parameters(url)
    except Misconfigured:
        return []
    if "host" in in_front:
        in_front.setdefault("port", _DEFAULT_PORT)
    if "/?" in url:
        in_front.setdefault("dbname", "")
    return [name for name in _TARGET if name in in_front and in_query.get(name, in_front[name]) != in_front[name]]


def _parameters(url: str) -> tuple[dict[str, str], dict[str, str]]:
    """Returns the URL's parameters in front of the query, and those in it."""
    parts = _URL.fullmatch(url)
    if parts is None:
        raise Misconfigured(UNREADABLE)
    login, host_list, path, query = parts.groups("")
    hosts = [found.groups("") for found in map(_HOST.fullmatch, host_list.split(",")) if found]
    if len(hosts) <= host_list.count(","):
        raise Misconfigured(UNREADABLE)
    user, _, password = login.partition(":")
    in_front = {
        "user": user,
        "password": password,
        "host": ",".join(host.strip("[]") for host, _ in hosts),
        "port": ",".join(port for _, port in hosts),
        "dbname": path[1:],
    }
    return {name: unquote(value) for name, value in in_front.items() if value}, _query(query)


def _query(query: str) -> dict[str, str]:
    found = {}
    for pair in filter(None, query.split("&")):
        name, equals, value = map(unquote, pair.partition("="))
        if not equals or not re.fullmatch(r"[\w.]+", name):
            raise Misconfigured(UNREADABLE)
        name, value = _OLD_SPELLINGS.get((name, value), (name, value))
        found[name] = value
    return found


def _servers(target: dict[str, str], options: dict[str, str]) -> list[dict[str, str]]:
    """Returns the host and the port of each server. One port is for all hosts."""
    hosts = target.get("host", os.environ.get("PGHOST", ""))
    if hosts and target.get("hostaddr") and (options.get("sslmode") or os.environ.get("PGSSLMODE")) == "verify-full":
        raise Misconfigured(
            "the database URL's hostaddr cannot go with sslmode=verify-full and a host: remove hostaddr"
        )
    names = (target.get("hostaddr") or hosts).split(",")
    ports = [port.strip() or _DEFAULT_PORT for port in target.get("port", os.environ.get("PGPORT", "")).split(",")]
    if not all(re.fullmatch("[0-9]{1,5}", port) and 0 < int(port) < 65536 for port in ports):
        raise Misconfigured("the database URL's port must be a number from 1 to 65535")
    if len(ports) not in (1, len(names)):
        raise Misconfigured("the database URL needs one port, or one for each host")
    return [
        {"host": f"[{name}]" if ":" in name and not name.startswith("/") else name, "port": port}
        for name, port in zip(names, cycle(ports))
    ]


def _checked(given: dict[str, str]) -> dict[str, str]:
    options = {name: value for name, value in given.items() if not _PASSED_OVER.fullmatch(name)}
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
    """Builds the context for `sslrootcert=system`, and for `verify-full` with no root certificate of its own.

    asyncpg knows neither.
    """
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
