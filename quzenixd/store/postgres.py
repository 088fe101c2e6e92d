"""The adapter for PostgreSQL."""

import re
from collections.abc import Awaitable, Sequence
from functools import lru_cache
from itertools import count
from typing import Any, TypeVar
from zlib import crc32

from quzenixd.store.database import Database, Misconfigured, Row, Unavailable

try:
    import asyncpg
except ImportError:
    raise Misconfigured("a postgresql:// database needs the extra [postgres]: install quzenixd again with it") from None

T = TypeVar("T")
_CONNECT_SECONDS = 5
_STATEMENT_SECONDS = 8
_LOCK_SPACE = 0x717A  # keeps our advisory locks apart from other programs'
# A node that froze in the middle of a statement does not count as idle, and would keep its locks for hours.
# The statement that waits for those times out, and its node connects anew and runs this.
_END_STUCK_SESSIONS = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE application_name = 'quzenixd' AND datname = current_database() AND usename = current_user
    AND backend_xid IS NOT NULL AND wait_event_type = 'Client' AND state_change < now() - interval '6 seconds'
"""
_REFUSALS = {
    "28": "the server refused the user or the password",
    "3D": "the server has no database of that name: create it",
    "3F": "the user has no schema to create tables in",
    "42501": "the user lacks a privilege: make it the database's owner",
}


def postgres_database(url: str, lease_seconds: float) -> Database:
    return Database(lambda: Postgres(url, lease_seconds), shared=True)


@lru_cache(maxsize=256)
def _dialect(sql: str, columns: int = 0) -> str:
    sql = sql.replace("VALUES ?*", f"VALUES ({','.join('?' * columns)})").replace("IN (?*)", "= ANY(?)")
    numbers = count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql)


class Postgres:
    def __init__(self, url: str, lease_seconds: float) -> None:
        self._url = str(url)
        # A frozen node must not sit on its row locks until the others lose their leases.
        self._idle_milliseconds = round(1000 * min(max(lease_seconds / 6, 0.5), 5))
        self._connection: Any = None

    async def begin(self, *, write: bool) -> None:
        if self._connection is None or self._connection.is_closed():
            await self._connect()
        # Sent with each transaction, so that neither the server's defaults nor a pooler can change them.
        start = (
            "BEGIN ISOLATION LEVEL READ COMMITTED; "
            f"SET LOCAL idle_in_transaction_session_timeout = {self._idle_milliseconds}; "
            "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'"
        )
        await self._run(self._connection.execute(start if write else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"))

    async def commit(self) -> None:
        await self._run(self._connection.execute("COMMIT"))

    async def abort(self) -> None:
        """Dropping the connection needs no answer from a server that may be out of reach."""
        connection, self._connection = self._connection, None
        if connection:
            connection.terminate()

    close = abort

    async def fetch(self, sql: str, *values: object) -> Sequence[Row]:
        rows: Sequence[Row] = await self._run(self._connection.fetch(_dialect(sql), *values))
        return rows

    async def write_rows(self, sql: str, rows: Sequence[Row]) -> None:
        if rows:
            await self._run(self._connection.executemany(_dialect(sql, len(rows[0])), rows))

    async def define(self, statement: str) -> None:
        await self._run(self._connection.execute(re.sub(r"\bINTEGER\b", "BIGINT", statement), timeout=3600))
        if table := re.search(r"CREATE TABLE (\w+) \(\s*seq ", statement):
            await self._run(self._connection.execute(f"CREATE SEQUENCE {table[1]}_seq"))

    async def has_table(self, name: str) -> bool:
        return bool(
            await self.fetch("SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = ?", name)
        )

    async def serialize(self, names: Sequence[str]) -> None:
        numbers = sorted({crc32(name.encode()) >> 1 for name in names})  # in one order, against deadlock
        await self.fetch(f"SELECT pg_advisory_xact_lock({_LOCK_SPACE}, n) FROM unnest(?::int[]) n", numbers)

    async def written_by_others(self) -> bool:
        return True

    async def reserve(self, table: str, count: int) -> Sequence[int]:
        return sorted(
            row[0] for row in await self.fetch(f"SELECT nextval('{table}_seq') FROM generate_series(1, ?)", count)
        )

    async def clock(self) -> float:
        return float((await self.fetch("SELECT extract(epoch FROM clock_timestamp())::float8"))[0][0])

    async def _connect(self) -> None:
        try:
            self._connection = await self._run(
                asyncpg.connect(
                    self._url,
                    timeout=_CONNECT_SECONDS,
                    command_timeout=_STATEMENT_SECONDS,
                    server_settings={"application_name": "quzenixd"},
                )
            )
        except (ValueError, IndexError):
            raise Misconfigured(
                "the database URL cannot be read: write postgresql://user:password@host:port/name, "
                "with any special character in the password percent-encoded"
            ) from None
        await self._run(self._connection.execute(_END_STUCK_SESSIONS))

    async def _run(self, call: Awaitable[T]) -> T:
        """Messages are our own or the server's, never the driver's, which may repeat a part of the URL."""
        try:
            return await call
        except (asyncpg.IntegrityConstraintViolationError, asyncpg.ClientConfigurationError):
            raise
        except asyncpg.PostgresError as error:
            state = error.sqlstate or ""
            if refusal := _REFUSALS.get(state) or _REFUSALS.get(state[:2]):
                raise Misconfigured(f"PostgreSQL: {refusal}") from None
            if state == "42704" and self._connection is None:
                raise Misconfigured("PostgreSQL: the server does not know an option in the URL") from None
            raise Unavailable(f"PostgreSQL: {error.args[0] if error.args else state}") from None
        except TimeoutError:
            raise Unavailable("PostgreSQL did not answer in time") from None
        except OSError as error:
            raise Unavailable(f"cannot reach PostgreSQL: {_reason(error)}") from None
        except (asyncpg.InterfaceError, asyncpg.InternalClientError):
            raise Unavailable("the connection to PostgreSQL was lost") from None


def _reason(error: OSError) -> str:
    if isinstance(error, ConnectionError) or not error.strerror:
        return "the connection was refused or lost; check the host and port if this lasts"
    return error.strerror
