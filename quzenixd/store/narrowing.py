"""A view of the database that holds only some jobs.

Each query gets the tables redefined in front of it, so no query has to know, and none can forget.
"""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import lru_cache
from typing import NamedTuple, cast

from quzenixd.core.calendar.parsing import is_pattern
from quzenixd.core.calendar.schedule import AFTER
from quzenixd.store import history
from quzenixd.store.database import Connection, Database, Row
from quzenixd.store.renames import COLUMNS_WITH_A_NAME

HIDDEN = "another job"  # no job can have this name
CONDITIONS = {table: "{job}" for table, column in COLUMNS_WITH_A_NAME if column == "job"} | {
    "jobs": "{name}",
    "renames": "{job}",
    "failing_endpoints": "job IS NULL OR {job}",
    "deliveries": "EXISTS (SELECT 1 FROM {schema}alerts WHERE seq = alert AND {job})",
}
_AS_LIKE = str.maketrans({"*": "%", "?": "_", "%": r"\%", "_": r"\_", "\\": r"\\"})
_MOST_GLOBS = 20
_MANY_ROWS = 500
_NAME_IN_A_REASON = re.compile(r'(?<="job":)"[^"]*"')


class _Filter(NamedTuple):
    """The database matches plain wildcards itself, since a list of very many names would slow each query."""

    globs: list[str]
    names: list[str]


class NarrowedDatabase(Database):
    """It serves one request, since it may remember which jobs there were when it was first read."""

    def __init__(
        self, whole: Database, patterns: Sequence[str], sees: Callable[[str], bool], configured: Iterable[str]
    ) -> None:
        self.shared, self.witness = whole.shared, whole.witness
        self._whole, self._patterns, self._sees, self._configured = whole, patterns, sees, configured
        self._filter: _Filter | None = None

    def transaction(self) -> AbstractAsyncContextManager[Connection]:
        raise NotImplementedError("a narrowed database is only read")

    @asynccontextmanager
    async def reading(self) -> AsyncIterator[Connection]:
        async with self._whole.reading() as tx:
            self._filter = self._filter or await self._make_filter(tx)
            yield cast(Connection, _NarrowedConnection(tx, self._filter, self._sees, shared=self.shared))

    async def _make_filter(self, tx: Connection) -> _Filter:
        globs = [each for each in self._patterns if is_pattern(each)]
        if len(globs) <= _MOST_GLOBS and not any("[" in each for each in globs):
            return _Filter(globs, [each for each in self._patterns if not is_pattern(each)])
        return _Filter([], list({*self._configured, *filter(self._sees, await history.job_names(tx))}))


class _NarrowedConnection:
    def __init__(self, tx: Connection, visible: _Filter, sees: Callable[[str], bool], *, shared: bool) -> None:
        self._tx, self._sees, self._schema = tx, sees, "" if shared else "main."
        tests = ["{0} LIKE ?" if shared else "{0} GLOB ?"] * len(visible.globs)
        self._values: list[object] = [each.translate(_AS_LIKE) if shared else each for each in visible.globs]
        if visible.names or not tests:
            tests.append("{0} IN (?*)")
            self._values.append(visible.names)
        self._test = f"({' OR '.join(tests)})"

    async def fetch(self, sql: str, *values: object) -> Sequence[Row]:
        narrowed, tables = _narrowed(sql, self._schema, self._test)
        rows = await self._tx.fetch(narrowed, *self._values * tables, *values)
        return await asyncio.to_thread(self._veiled_rows, rows) if len(rows) > _MANY_ROWS else self._veiled_rows(rows)

    def _veiled_rows(self, rows: Sequence[Row]) -> Sequence[Row]:
        """Few values need a change, so this finds those first."""
        values: set[object] = set()
        for row in rows:
            values.update(row)
        suspects = [value for value in values if type(value) is str and value.startswith((AFTER, "{"))]
        changes: dict[object, str] = {text: veiled for text in suspects if (veiled := self._veiled(text)) != text}
        if not changes:
            return rows
        return [row if changes.keys().isdisjoint(row) else [changes.get(each, each) for each in row] for row in rows]

    def _veiled(self, text: str) -> str:
        """A child's schedule names its parent, and a reason may name any job that stood in the way."""
        if text.startswith(AFTER):
            return text if self._sees(text.removeprefix(AFTER)) else AFTER + HIDDEN
        if '"code":' in text:
            return _NAME_IN_A_REASON.sub(
                lambda name: name[0] if self._sees(json.loads(name[0])) else f'"{HIDDEN}"', text
            )
        return text


@lru_cache(maxsize=256)
def _narrowed(sql: str, schema: str, test: str) -> tuple[str, int]:
    """Returns the query, and how many tables it redefines. Only SQLite needs `schema` to reach the real table."""
    words = set(re.findall(r"\w+", sql))
    parts = {"schema": schema, "job": test.format("job"), "name": test.format("name")}
    tables = [
        f"{table} AS NOT MATERIALIZED (SELECT * FROM {schema}{table} WHERE {condition.format(**parts)})"
        for table, condition in CONDITIONS.items()
        if table in words
    ]
    if not tables:
        return sql, 0
    rest = f", {sql.removeprefix('WITH ')}" if sql.startswith("WITH ") else f" {sql}"
    return f"WITH {', '.join(tables)}{rest}", len(tables)
