"""Transactions, migrations, and what an adapter has to provide."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Any, Protocol, TypeVar

from quzenixd.errors import Misconfigured, StateLost, Unavailable
from quzenixd.host.witness import Witness, WitnessMark

T = TypeVar("T")
RETRY_SECONDS = 0.5
SILENT_SECONDS = 15  # a node renews its lease each second
Row = Sequence[Any]
MIGRATIONS = sorted((Path(__file__).parent / "migrations").glob("*.sql"))
_GONE_BACK = "an older copy of the database was restored while in use: restart quzenixd"
_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")


def storable(values: Row) -> list[Any]:
    """Returns the values without the characters that a database cannot hold, so that one job's data fails no commit."""
    return [_UNSTORABLE.sub("\ufffd", value) if isinstance(value, str) else value for value in values]


def is_storable(text: str) -> bool:
    return "\0" not in text and (text.isascii() or not _UNSTORABLE.search(text))


class Connection(Protocol):
    """SQL has `?` for a value and `IN (?*)` for a list. `FOR UPDATE` is dropped where writers take turns anyway."""

    async def begin(self, *, write: bool) -> None:
        """Begins a transaction, and connects first if need be."""

    async def commit(self) -> None: ...

    async def commit_between(self, last: str, query: str) -> Sequence[Row]:
        """Runs a last statement, the commit, and a query after it, in as few trips as can be."""

    async def abort(self) -> None:
        """Gives up the transaction, and never fails."""

    async def close(self) -> None: ...

    async def fetch(self, sql: str, *values: object) -> Sequence[Row]: ...

    async def write_rows(self, sql: str, rows: Sequence[Row]) -> None:
        """Writes many rows.

        `sql` has `VALUES ?*` where the rows go. They are written in order, and some perhaps twice. Rows that have the
        same key must be equal.
        """

    async def define(self, statement: str) -> None: ...

    async def has_table(self, name: str) -> bool: ...

    async def serialize(self, names: Sequence[str]) -> None:
        """Until this transaction ends, no other gets past a call with one of these names."""

    async def written_by_others(self) -> bool:
        """Returns whether another connection may have written since this was last asked."""

    async def reuse_answers(self) -> None:
        """Lets this transaction answer a query from memory, if nothing has been written since it was last asked.

        Each answer is kept until the next write.
        """

    async def reserve(self, table: str, count: int) -> Sequence[int]:
        """Returns rising values for the table's `seq`. None is given twice, whatever has been deleted."""

    async def clock(self) -> float | None:
        """Returns the database's time, if it has one of its own."""


class Database:
    """One connection writes and another reads. Tasks take turns, or they would share a transaction."""

    def __init__(
        self,
        connect: Callable[[], Connection],
        *,
        shared: bool = False,
        witness: Witness | None = None,
        witness_by_id: Callable[[str], Witness] | None = None,
        looks_writable: Callable[[], bool] = lambda: False,
    ) -> None:
        """`looks_writable` says, without writing, that a write would work. By default only a write can tell."""
        self.looks_writable = looks_writable
        self.witnessed = 0  # how many such transactions this process has opened
        self.shared = shared  # between machines
        self.witness = witness
        self.witness_by_id = witness_by_id  # for a shared database, which has to be asked for its id first
        self._writer, self._reader = connect(), connect()
        self._writing, self._reading = asyncio.Lock(), asyncio.Lock()
        self._reading_task: asyncio.Task[Any] | None = None
        self._migrated = False
        self._position = 0  # of this process's latest witnessed commit
        self._has_gone_back = False

    def transaction(self) -> AbstractAsyncContextManager[Connection]:
        return self._use(self._writer, self._writing, write=True)

    def witnessed_transaction(self) -> AbstractAsyncContextManager[Connection]:
        """Opens a transaction that a copy made before it can be seen to lack. See `lineage`."""
        self.witnessed += 1
        return self._use(self._writer, self._writing, write=True, witness=self.witness)

    async def lacks_a_commit(self, tx: Connection) -> bool:
        """Returns whether a copy has been restored into the open file. A witnessed transaction would then fail."""
        return bool((await tx.fetch("SELECT commits FROM lineage"))[0][0] < self._position)

    async def persist(self, work: Callable[[Connection], Awaitable[T]]) -> T:
        """Runs the work in a transaction, and tries again until the database takes it."""
        while True:
            try:
                async with self.transaction() as tx:
                    return await work(tx)
            except Unavailable:
                await asyncio.sleep(2 * RETRY_SECONDS)

    @asynccontextmanager
    async def reading(self) -> AsyncIterator[Connection]:
        """Opens one consistent view, which never holds up a writer. A task that has one open goes on with that."""
        if self._reading_task is asyncio.current_task():
            yield self._reader
            return
        async with self._use(self._reader, self._reading, write=False) as tx:
            self._reading_task = asyncio.current_task()
            try:
                yield tx
            finally:
                self._reading_task = None

    async def stored_format(self) -> int:
        """Returns the database's format, or 0 if it is empty. Unlike any other use, this migrates nothing."""
        async with self._reading:
            return await _read_version(self._reader)

    async def close(self) -> None:
        await self._reader.close()
        await self._writer.close()

    @asynccontextmanager
    async def _use(
        self, connection: Connection, turn: asyncio.Lock, *, write: bool, witness: Witness | None = None
    ) -> AsyncIterator[Connection]:
        async with turn:
            if self._has_gone_back:
                raise StateLost(_GONE_BACK)
            try:
                if not self._migrated:
                    await _migrate(connection)
                    self._migrated = True
                await connection.begin(write=write)
                yield connection
                await (self._commit_witnessed(connection, witness) if witness else connection.commit())
            except BaseException:
                await connection.abort()
                raise

    async def _commit_witnessed(self, connection: Connection, witness: Witness) -> None:
        """A commit on an older copy counts as failed, so nothing is started from it."""
        rows = await connection.commit_between(
            "UPDATE lineage SET commits = commits + 1", "SELECT id, commits FROM lineage"
        )
        line, position = rows[0]
        if position <= self._position:
            self._has_gone_back = True
            witness.note(WitnessMark(line, self._position + 1))  # it stays ahead, so the next start makes the repair
            raise StateLost(_GONE_BACK)
        self._position = position
        witness.note(WitnessMark(line, position))


async def _migrate(connection: Connection) -> None:
    if await _read_version(connection) == len(MIGRATIONS):
        return
    await connection.begin(write=True)
    await connection.serialize(["schema"])  # nodes that start together migrate once
    await connection.define("CREATE TABLE IF NOT EXISTS migrations (version INTEGER PRIMARY KEY)")
    done = await _version(connection)
    shared_time = await connection.clock() if 0 < done < len(MIGRATIONS) else None
    if shared_time is not None:
        await _refuse_beside_older_nodes(connection, shared_time)
    for version, path in enumerate(MIGRATIONS[done:], done + 1):
        for statement in filter(str.strip, path.read_text().split(";\n")):
            await connection.define(statement)
        await connection.fetch("INSERT INTO migrations VALUES (?)", version)
    if shared_time is not None:
        await _shut_out_older_nodes(connection)
    await connection.commit()


async def _refuse_beside_older_nodes(connection: Connection, now: float) -> None:
    """Older nodes could not read the new format. So they keep the jobs going until the last of them is upgraded.

    One that has left for a restart keeps its lease, but has its `ending` already.
    """
    sql = "SELECT node, version FROM owners WHERE role = 'daemon' AND ending IS NULL AND renewed_at BETWEEN ? AND ?"
    for node, version in await connection.fetch(sql, now - SILENT_SECONDS, now + SILENT_SECONDS):
        raise Unavailable(f"the node {node} still runs quzenixd {version}: upgrade or stop it, and this one goes on")


async def _shut_out_older_nodes(connection: Connection) -> None:
    """A node reads the format only at its start, so one that is frozen or cut off would come back with its old rules.

    The server refuses its renewals and its commits instead. That ends it, and its next start sees the format.
    """
    sql = "SELECT quote_literal(id), renewed_at FROM owners WHERE role = 'daemon' AND coalesce(ending, 'died') = 'died'"
    if not (silent := await connection.fetch(f"{sql} FOR UPDATE")):
        return
    ids, last_renewal = ", ".join(row[0] for row in silent), max(row[1] for row in silent)
    checks = {"owners": f"id NOT IN ({ids}) OR renewed_at <= {last_renewal!r}", "commits": f"owner NOT IN ({ids})"}
    name = f"no_older_node_in_format_{len(MIGRATIONS)}"
    for table, check in checks.items():
        await connection.define(f"ALTER TABLE {table} ADD CONSTRAINT {name} CHECK ({check}) NOT VALID")


async def _read_version(connection: Connection) -> int:
    await connection.begin(write=False)
    version = await _version(connection)
    await connection.commit()
    return version


async def _version(connection: Connection) -> int:
    if not await connection.has_table("migrations"):
        return 0
    version: int = (await connection.fetch("SELECT coalesce(max(version), 0) FROM migrations"))[0][0]
    if version > len(MIGRATIONS):
        raise Misconfigured(
            f"the database has format {version}, from a newer quzenixd than this (format {len(MIGRATIONS)}): upgrade"
        )
    return version
