"""Reads a connection service from the files in which libpq looks for it."""

import os
from configparser import ConfigParser, Error

from quzenixd.errors import Misconfigured

_SYSTEM_FOLDERS = ("/etc/postgresql-common", "/etc/sysconfig/pgsql", "/etc")  # where distributions build libpq to look


def parameters(service: str) -> dict[str, str]:
    own = os.environ.get("PGSERVICEFILE") or os.path.expanduser("~/.pg_service.conf")  # noqa: PTH111 (never raises)
    folders = [folder] if (folder := os.environ.get("PGSYSCONFDIR")) else _SYSTEM_FOLDERS
    for path in (own, *(f"{folder}/pg_service.conf" for folder in folders)):
        services = ConfigParser(interpolation=None, delimiters="=", strict=False, default_section="")
        try:
            services.read(path, encoding="utf-8")
        except (Error, UnicodeError):  # their text quotes the line, which may have a password
            raise Misconfigured(f"{path} cannot be read: write [service] and name=value lines") from None
        if service in services:
            return dict(services[service])
    raise Misconfigured(f"the database's service is not defined in {own}, or in the system's pg_service.conf")
