"""The adapter for PostgreSQL."""

import re
import ssl
from collections.abc import Awaitable, Callable, Sequence
from functools import lru_cache
from itertools import count
from typing import Any, TypeVar
from uuid import uuid4
from zlib import crc32

from quzenixd.errors import Misconfigured, Unavailable
from quzenixd.host.witness import Witness
from quzenixd.store import postgres_address
from quzenixd.store.database import Database, Row, storable
from quzenixd.store.postgres_rows import RowWriter

try:
    import asyncpg
except ImportError:
    raise Misconfigured("a postgresql:// database needs the extra [postgres]: install quzenixd again with it") from None

from quzenixd.store import postgres_errors

T = TypeVar("T")
_STATEMENT_SECONDS = 8
_LOCK_SPACE = 0x717A  # keeps our advisory locks apart from other programs'
# A node that froze in the middle of a statement does not count as idle, and would keep its locks for hours.
# The statement that waits for those times out, and its node connects anew and runs this.
_END_STUCK_SESSIONS = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE application_name = 'quzenixd' AND datname = current_database() AND usename = current_user
    AND backend_xid IS NOT NULL AND wait_event_type = 'Client' AND state_change < now() - interval '6 seconds'
"""
# A plan that was made while a table was small, or before its statistics, would go on reading all of it for each commit.
# Where there is no index, that makes a plan look costly enough to compile, which takes longer than any of ours runs.
_PLANNING = "SET LOCAL enable_seqscan = off; SET LOCAL jit = off"
_ENCODINGS = ("UTF8", "SQL_ASCII")  # the second stores any bytes as they come


def postgres_database(
    url: str, lease_seconds: float, witness_by_id: Callable[[str], Witness] | None = None
) -> Database:
    """Raises Misconfigured for a URL that cannot work."""
    address = postgres_address.parse(url)
    return Database(lambda: Postgres(address, lease_seconds), shared=True, witness_by_id=witness_by_id)


@lru_cache(maxsize=256)
def _dialect(sql: str) -> str:
    sql = sql.replace("IN (?*)", "= ANY(?)")
    numbers = count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql)


class Postgres:
    def __init__(self, address: postgres_address.Address, lease_seconds: float) -> None:
        self._address = address
        self._has_connected = False
        # A frozen node must not sit on its row locks until the others lose their leases.
        self._idle_milliseconds = round(1000 * min(max(lease_seconds / 6, 0.5), 5))
        self._connection: Any = None
        self._writers: dict[str, RowWriter] = {}  # by statement

    async def begin(self, *, write: bool) -> None:
        if self._connection is None or self._connection.is_closed():
            await self._connect()
        # Sent with each transaction, so that neither the server's defaults nor a pooler can change them.
        start = (
            "BEGIN ISOLATION LEVEL READ COMMITTED; "
            f"SET LOCAL idle_in_transaction_session_timeout = {self._idle_milliseconds}; "
            f"{_PLANNING}; "
            "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'"
        )
        await self._run(self._connection.execute(start if write else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"))

    async def commit(self) -> None:
        await self._run(self._connection.execute("COMMIT"))

    async def commit_between(self, last: str, query: str) -> Sequence[Row]:
        await self._run(self._connection.execute(f"{last}; COMMIT"))
        return await self.fetch(query)

    async def abort(self) -> None:
        """Drops the connection, which needs no answer from a server that may be out of reach."""
        connection, self._connection = self._connection, None
        if connection:
            connection.terminate()

    close = abort

    async def fetch(self, sql: str, *values: object) -> Sequence[Row]:
        rows: Sequence[Row] = await self._run(self._connection.fetch(_dialect(sql), *storable(values)))
        return rows

    async def write_rows(self, sql: str, rows: Sequence[Row]) -> None:
        if rows:
            writer = self._writers.get(sql) or await self._add_writer(sql, len(rows[0]))
            groups = writer.groups(rows)
            await self._run(self._connection.executemany(_dialect(writer.statement), groups))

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

    async def reuse_answers(self) -> None:
        """Does nothing, since every node writes each second."""

    async def reserve(self, table: str, count: int) -> Sequence[int]:
        return sorted(
            row[0] for row in await self.fetch(f"SELECT nextval('{table}_seq') FROM generate_series(1, ?)", count)
        )

    async def clock(self) -> float:
        return float((await self.fetch("SELECT extract(epoch FROM clock_timestamp())::float8"))[0][0])

    async def _add_writer(self, sql: str, columns: int) -> RowWriter:
        """The server knows the columns' types from the statement for one row."""
        for_one_row = sql.replace("?*", f"({','.join('?' * columns)})")
        prepared = await self._run(self._connection.prepare(_dialect(for_one_row)))
        self._writers[sql] = RowWriter(sql, [each.name for each in prepared.get_parameters()])
        return self._writers[sql]

    async def _connect(self) -> None:
        urls, errors = self._address.urls, []
        for url in list(urls):
            try:
                self._connection = await self._connect_to(url)
            except Unavailable as error:
                errors.append(error)
                continue
            urls.sort(key=lambda other: other != url)  # both connections try this one first from now on
            await self._check_server(url)
            return
        # A host that is only down may be the one that takes us, so an outage outranks a refusal.
        raise min(errors, key=lambda error: isinstance(error, Misconfigured))

    async def _connect_to(self, url: str) -> Any:
        address = self._address
        try:
            return await asyncpg.connect(
                url,
                ssl=address.trust,
                timeout=address.seconds,
                command_timeout=_STATEMENT_SECONDS,
                server_settings={"application_name": "quzenixd"},
            )
        except ssl.SSLCertVerificationError as error:  # which is a ValueError too
            raise postgres_errors.translate(error) from None
        except (ValueError, IndexError, OverflowError):
            raise Misconfigured(postgres_address.UNREADABLE) from None
        except postgres_errors.FAILURES as error:
            raise postgres_errors.translate(error, address.options) from None

    async def _check_server(self, url: str) -> None:
        encoding = self._connection.get_settings().server_encoding
        if encoding not in _ENCODINGS:
            raise Misconfigured(
                f"PostgreSQL: the database's encoding is {encoding}, which cannot hold all that jobs print: "
                "use one made with ENCODING 'UTF8'"
            )
        await self._run(self._connection.execute(_END_STUCK_SESSIONS))
        if not self._has_connected:
            await self._check_pool_mode(url)
            self._has_connected = True

    async def _check_pool_mode(self, url: str) -> None:
        """A pooler that mixes up its clients' statements works until it is busy, so this provokes that now."""
        backend = await self._run(self._connection.fetchval("SELECT pg_backend_pid()"))
        if backend == self._connection.get_server_pid():
            return  # there is no pooler
        name = f"quzenixd_{uuid4().hex}"
        statement = await self._run(self._connection.prepare("SELECT 1", name=name))
        await self._run(statement.fetchval())  # until it has run, the pooler keeps the server's connection for us
        other = await self._connect_to(url)
        try:
            await self._run(other.prepare("SELECT 1", name=statement.get_name(), timeout=1))
        except Misconfigured:
            raise
        except Unavailable:
            pass  # the pool is full, which says nothing of its mode
        finally:
            other.terminate()

    async def _run(self, call: Awaitable[T]) -> T:
        try:
            return await call
        except (asyncpg.IntegrityConstraintViolationError, asyncpg.DataError):
            raise  # our own mistake, which no waiting mends
        except postgres_errors.FAILURES as error:
            raise postgres_errors.translate(error) from None
