"""The adapter for SQLite."""

import json
import sqlite3
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from itertools import chain, compress, count
from pathlib import Path
from typing import Any

import aiosqlite

from quzenixd.errors import Misconfigured, StateLost, Unavailable
from quzenixd.host.witness import Witness
from quzenixd.host.writable import looks_writable
from quzenixd.store.database import Database, Row, storable

_BUSY_SECONDS = 1
_ROWS_AT_ONCE = 128
_SPARE_SEQS = 100  # are noted as given in advance, so that most commits write one page less
# Each size of a statement costs a compilation. Repeating a row makes up a size.
_STATEMENT_SIZES = (1, 2, 3, 4, 8, 12, 16, 32, 48, 64, 96, _ROWS_AT_ONCE)
# A compiled statement of many rows takes about 100 kB, and a busy daemon keeps meeting new shapes of them.
_STATEMENTS_KEPT = 48
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_NO_ACCESS = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)

# For each None, sqlite3 searches at length for an adapter. This one, written in C, gives None back.
sqlite3.register_adapter(type(None), dict[None, None]().get)


def sqlite_database(path: Path, create: Callable[[], None], witness: Witness | None = None) -> Database:
    """Returns the database in this file. `create` makes the file with the right owner and mode, if it is not there."""

    def is_sound() -> bool:
        files = (path, path.with_name(f"{path.name}-wal"))
        return all(map(looks_writable, files)) and (witness is None or witness.can_be_opened())

    return Database(lambda: Sqlite(path, create), witness=witness, looks_writable=is_sound)


def copy_file(path: Path, copy: Path) -> None:
    """Copies the database as it stands at one instant, into one file, without holding up a writer.

    The copy is checked.
    """
    try:
        with (
            closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as source,
            closing(sqlite3.connect(copy)) as target,
        ):
            source.backup(target)
            target.execute("PRAGMA journal_mode = DELETE")
            fault = _fault_in(target)
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF not in _DAMAGE:
            raise Unavailable(f"cannot copy {path}: {error}") from None
        fault = str(error)
    if fault:
        raise Unavailable(f"{path} is damaged ({fault}), so nothing was written. Restore it from an earlier backup")


def holds_a_state(path: Path) -> bool:
    """Returns whether the file is a state of any release. It writes nothing, not even beside the file."""
    query = "SELECT count(*) FROM sqlite_master WHERE name IN ('migrations', 'jobs', 'attempts', 'deliveries')"
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as database:
            return bool(database.execute(query).fetchone() == (4,))
    except sqlite3.Error:
        return False


def _fault_in(database: sqlite3.Connection) -> str | None:
    """Pages are copied as they are, so only a check that reads them all finds damage."""
    (verdict,) = database.execute("PRAGMA integrity_check(1)").fetchone()
    if verdict != "ok":
        return str(verdict).splitlines()[-1]
    if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'migrations'").fetchone():
        return "it holds no state"  # SQLite takes an empty file for a sound database
    return None


@contextmanager
def snapshot(path: Path) -> Iterator[Database]:
    """Yields a private copy, which can be migrated while the file stays as it is."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        copy = Path(folder, path.name)
        copy_file(path, copy)
        yield Database(lambda: Sqlite(copy))


def empty_database() -> Database:
    """Returns a database for reading a state that does not exist yet, without making it."""
    connection = Sqlite(None)
    return Database(lambda: connection)


@lru_cache(maxsize=256)
def _dialect(sql: str) -> str:
    return sql.replace("IN (?*)", "IN (SELECT value FROM json_each(?))").replace(" FOR UPDATE", "")


@lru_cache(maxsize=256)
def _for_rows(sql: str, varies: tuple[bool, ...], rows: int) -> str:
    if not any(varies):
        return sql.replace("?*", f"({','.join('?' * len(varies))})")
    numbers = count(1)
    columns = ",".join(f"column{next(numbers)}" if column_varies else "?" for column_varies in varies)
    values = ",".join([f"({','.join('?' * sum(varies))})"] * rows)
    return sql.replace("VALUES ?*", f"SELECT {columns} FROM (VALUES {values}) WHERE true")


def _statement(sql: str, rows: list[Row]) -> tuple[str, list[object]]:
    """A value that all the rows share is bound once. In a burst most are, and binding holds up the event loop."""
    size = next(size for size in _STATEMENT_SIZES if size >= len(rows))
    columns = list(zip(*rows, *rows[-1:] * (size - len(rows)), strict=True))
    varies = tuple([column.count(column[0]) < size for column in columns])
    shared = [column[0] for column, column_varies in zip(columns, varies, strict=True) if not column_varies]
    return _for_rows(sql, varies, size), [*shared, *chain.from_iterable(zip(*compress(columns, varies), strict=True))]


class _Values(list[object]):
    """These are a statement's values, with the statements that have to run before it."""

    def __init__(self, values: Sequence[object], earlier: list[tuple[str, Sequence[object]]]) -> None:
        super().__init__(values)
        self.earlier = earlier


class BatchingConnection(sqlite3.Connection):
    """This connection runs several statements in one of aiosqlite's trips to its thread.

    The first error ends the batch.
    """

    def execute(self, sql: str, values: Any = (), /) -> sqlite3.Cursor:
        for statement in getattr(values, "earlier", ()):
            self.execute_one(*statement)
        return self.execute_one(sql, values)

    def execute_one(self, sql: str, values: Sequence[object]) -> sqlite3.Cursor:
        try:
            return super().execute(sql, values)
        except UnicodeEncodeError:  # so rare that looking at every value first would be a waste
            return super().execute(sql, storable(values))


class Sqlite:
    """A statement that returns nothing waits for the next one that does, since each trip waits for a busy loop."""

    def __init__(self, path: Path | None, create: Callable[[], None] = lambda: None) -> None:
        self._path, self._create = path, create
        self._connection: aiosqlite.Connection | None = None
        self._inode: int | None = None
        self._data_version: object = None
        self._waiting: list[tuple[str, Sequence[object]]] = []
        self._next_seq: dict[str, int] = {}  # by table
        self._noted_seq: dict[str, int] = {}  # the highest that `sequences` has as given
        self._next_seq_holds = False  # this transaction has checked that no other connection wrote
        self._answers: dict[tuple[object, ...], Sequence[Row]] = {}  # by statement and values
        self._answered_at: object = None  # how far the database had been written
        self._reuses_answers = False  # in this transaction, until it writes
        self._damage: str | None = None
        self._reopen = False  # a file that was opened while it could not be written stays so

    async def begin(self, *, write: bool) -> None:
        if self._inode and self._present_inode() != self._inode:
            self._damage = f"{self._path} was removed or replaced while in use: restart quzenixd"
        if self._damage:
            raise StateLost(self._damage)
        if self._reopen:
            self._reopen, self._data_version, self._answered_at = False, None, None
            await self.close()
        if self._connection is None:
            await self._open()
        elif self._connection.in_transaction:
            await self.abort()
        self._next_seq_holds = self._reuses_answers = False
        self._waiting = [("BEGIN IMMEDIATE" if write else "BEGIN", ())]

    async def commit(self) -> None:
        await self._run("COMMIT")

    async def commit_between(self, last: str, query: str) -> Sequence[Row]:
        self._waiting += [(last, ()), ("COMMIT", ())]
        return await self._run(query)

    async def abort(self) -> None:
        self._waiting, self._noted_seq = [], {}
        if self._connection:
            with suppress(sqlite3.Error):
                await self._connection.rollback()

    async def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            await connection.close()

    async def fetch(self, sql: str, *values: object) -> Sequence[Row]:
        return await self._run(_dialect(sql), [json.dumps(value) if type(value) is list else value for value in values])

    async def write_rows(self, sql: str, rows: Sequence[Row]) -> None:
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            self._waiting.append(_statement(sql, list(rows[start : start + _ROWS_AT_ONCE])))

    async def define(self, statement: str) -> None:
        await self._run(statement)

    async def has_table(self, name: str) -> bool:
        return bool(await self._run("SELECT 1 FROM sqlite_master WHERE name = ?", [name]))

    async def serialize(self, names: Sequence[str]) -> None:
        """Does nothing, since BEGIN IMMEDIATE has already made writers take turns."""

    async def written_by_others(self) -> bool:
        before, self._data_version = self._data_version, await self._run("PRAGMA data_version")
        if before != self._data_version:
            self._next_seq = {}
        self._next_seq_holds = True
        return before != self._data_version

    async def reuse_answers(self) -> None:
        written = await self._run("SELECT data_version, total_changes() FROM pragma_data_version")
        if written != self._answered_at:
            self._answers, self._answered_at = {}, written
        self._reuses_answers = True

    async def reserve(self, table: str, count: int) -> Sequence[int]:
        first = self._next_seq.get(table) if self._next_seq_holds else None
        spare = _SPARE_SEQS
        if first is None:
            # The table itself is ahead if a daemon of an earlier release still writes to it.
            highest = f"max(last, (SELECT coalesce(max(seq), 0) FROM {table}))"
            first = (await self._run(f"SELECT {highest} + 1 FROM sequences WHERE name = ?", [table]))[0][0]
            self._noted_seq[table] = spare = 0  # the next call may have to ask again, and would skip them
        self._next_seq[table], last = first + count, first + count - 1
        if last > self._noted_seq.get(table, 0):
            self._noted_seq[table] = last + spare
            self._waiting.append(("UPDATE sequences SET last = ? WHERE name = ?", (last + spare, table)))
        return range(first, first + count)

    async def clock(self) -> None:
        return None

    async def _connect(self) -> aiosqlite.Connection:
        address = f"{self._path.absolute().as_uri()}?mode=rw" if self._path else ":memory:"
        return await aiosqlite.connect(
            address,
            uri=True,
            timeout=_BUSY_SECONDS,
            isolation_level=None,
            factory=BatchingConnection,
            cached_statements=_STATEMENTS_KEPT,
        )

    async def _open(self) -> None:
        if sqlite3.sqlite_version_info < (3, 35):
            raise Misconfigured(f"quzenixd needs SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version}")
        try:
            # Only if it is missing: closing any descriptor of the file would drop this process's locks on it.
            if self._path and not self._path.exists():
                self._create()
            self._connection = await self._connect()
        except (OSError, sqlite3.Error) as error:
            raise Unavailable(f"cannot open {self._path}: {getattr(error, 'strerror', error)}") from None
        try:
            for setting in ("journal_mode = WAL", "synchronous = FULL", "journal_size_limit = 16777216"):
                await self._run(f"PRAGMA {setting}")
        except Unavailable:
            await self.close()
            raise
        self._inode = self._present_inode()

    def _present_inode(self) -> int | None:
        try:
            return self._path.stat().st_ino if self._path else None
        except FileNotFoundError:
            return None
        except OSError as error:
            raise Unavailable(f"cannot reach {self._path}: {error.strerror}") from None

    async def _run(self, sql: str, values: Sequence[object] = ()) -> Sequence[Row]:
        if self._waiting or not sql.startswith("SELECT"):
            self._reuses_answers = False
        if not self._reuses_answers:
            return await self._execute(sql, values)
        question = (sql, *values)
        if question not in self._answers:
            self._answers[question] = await self._execute(sql, values)
        return self._answers[question]

    async def _execute(self, sql: str, values: Sequence[object]) -> Sequence[Row]:
        assert self._connection is not None
        earlier, self._waiting = self._waiting, []
        try:
            return list(await self._connection.execute_fetchall(sql, _Values(values, earlier)))
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            self._reopen = self._reopen or code in _NO_ACCESS
            if code in _DAMAGE:
                self._damage = (
                    f"{self._path} is damaged ({error}), and is left as it is: "
                    "stop quzenixd, restore the file or move it away, and start again"
                )
                raise StateLost(self._damage) from None
            if isinstance(error, sqlite3.OperationalError):
                raise Unavailable(f"{self._path}: {error}") from None
            raise
