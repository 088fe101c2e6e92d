"""Tells an outage, which is waited out, from a bad setting, which is not.

Messages are our own or the server's, never the driver's, which may repeat a part of the URL.
"""

import re
import ssl
from collections.abc import Sequence

import asyncpg

from quzenixd.errors import Misconfigured, Unavailable

_WRONG_LOGIN = "the server refused the user or the password"
_NO_DATABASE = "the server has no database of that name: create it"
_POOL_MODE = "the pooler seems to be in transaction mode (or statement mode): quzenixd needs pool_mode = session"
# By SQLSTATE, or by its class.
_REFUSALS = {
    "28": _WRONG_LOGIN,
    "3D": _NO_DATABASE,
    "3F": "the user has no schema to create tables in",
    "42501": "the user lacks a privilege: make it the database's owner",
    "42P05": _POOL_MODE,  # a prepared statement is there already
    "26000": _POOL_MODE,  # or is gone
}
# To pgbouncer every error is one of the connection, so only its words tell.
_POOLER_REFUSALS = {
    "authentication failed": _WRONG_LOGIN,
    "no such user": _WRONG_LOGIN,
    "no such database": _NO_DATABASE,
    "pooling mode": _POOL_MODE,
    "SSL required": "the pooler asks for TLS: check sslmode",
}
_BAD_OPTION_STATES = ("42704", "22023", "55P02", "42601", "08P01")
FAILURES = (asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError, OSError)


def translate(error: Exception, options: Sequence[str] = ()) -> Unavailable:
    """Turns the driver's error into ours. `options` are those of the URL, if the error came while connecting."""
    if isinstance(error, asyncpg.PostgresError):
        return _from_server(error.sqlstate or "", str(error.args[0]) if error.args else "", options)
    if isinstance(error, ssl.SSLCertVerificationError):
        return Misconfigured(
            f"PostgreSQL's certificate is not trusted ({error.verify_message}): check the host's name and sslrootcert"
        )
    if isinstance(error, TimeoutError):
        return Unavailable("PostgreSQL did not answer in time")
    if isinstance(error, ConnectionError) and "rejected SSL upgrade" in str(error):
        return Misconfigured("PostgreSQL does not offer TLS, which the URL's sslmode asks for")
    if isinstance(error, OSError):
        if isinstance(error, ConnectionError) or not error.strerror:
            reason = "the connection was refused or lost; check the host and port if this lasts"
            return Unavailable(f"cannot reach PostgreSQL: {reason}")
        return Unavailable(f"cannot reach PostgreSQL: {error.strerror}")
    if isinstance(error, asyncpg.TargetServerAttributeNotMatched):
        return Unavailable("PostgreSQL is a standby, or takes no writes")
    return Unavailable("the connection to PostgreSQL was lost")


def _from_server(state: str, message: str, options: Sequence[str]) -> Unavailable:
    if state == "28000" and "pg_hba.conf" in message:
        return Misconfigured("PostgreSQL: pg_hba.conf does not let this user in from here with this sslmode")
    if refusal := _REFUSALS.get(state) or _REFUSALS.get(state[:2]):
        return Misconfigured(f"PostgreSQL: {refusal}")
    if state.startswith("08"):
        for sign, refusal in _POOLER_REFUSALS.items():
            if sign in message:
                return Misconfigured(f"PostgreSQL: {refusal}")
    if options and state in _BAD_OPTION_STATES and re.search("parameter|argument", message):
        words = re.findall(r"[\w.]+", message.lower())
        culprits = [name for name in options if name.lower() in words] or options
        return Misconfigured(f"PostgreSQL: the server does not take the URL's option {' or '.join(culprits)}")
    return Unavailable(f"PostgreSQL: {message or state}")
