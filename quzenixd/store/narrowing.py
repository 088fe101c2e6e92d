"""A view of the database that holds only some jobs.

Each query gets the tables redefined in front of it, so no query has to know, and none can forget.
"""

import json
import re
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import lru_cache
from typing import cast

from quzenixd.core.calendar.schedule import AFTER
from quzenixd.store import history
from quzenixd.store.database import Connection, Database, Row
from quzenixd.store.renames import COLUMNS_WITH_A_NAME

HIDDEN = "another job"  # no job can have this name
CONDITIONS = {table: "job IN (?*)" for table, column in COLUMNS_WITH_A_NAME if column == "job"} | {
    "jobs": "name IN (?*)",
    "renames": "job IN (?*)",
    "failing_endpoints": "job IS NULL OR job IN (?*)",
    "deliveries": "EXISTS (SELECT 1 FROM {schema}alerts WHERE seq = alert AND job IN (?*))",
}
_NAME_IN_A_REASON = re.compile(r'(?<="job":)"[^"]*"')


class NarrowedDatabase(Database):
    """It serves one request, since it remembers which jobs there were when it was first read."""

    def __init__(self, whole: Database, sees: Callable[[str], bool], configured: Sequence[str]) -> None:
        self.shared, self.witness = whole.shared, whole.witness
        self._whole, self._sees, self._configured = whole, sees, configured
        self._names: list[str] | None = None

    def transaction(self) -> AbstractAsyncContextManager[Connection]:
        raise NotImplementedError("a narrowed database is only read")

    @asynccontextmanager
    async def reading(self) -> AsyncIterator[Connection]:
        async with self._whole.reading() as tx:
            if self._names is None:
                self._names = list({*self._configured, *filter(self._sees, await history.job_names(tx))})
            yield cast(Connection, _NarrowedReader(tx, self._names, self._sees, schema="" if self.shared else "main."))


class _NarrowedReader:
    def __init__(self, tx: Connection, names: list[str], sees: Callable[[str], bool], schema: str) -> None:
        self._tx, self._names, self._sees, self._schema = tx, names, sees, schema

    async def fetch(self, sql: str, *values: object) -> Sequence[Row]:
        narrowed, tables = _narrowed(sql, self._schema)
        rows = await self._tx.fetch(narrowed, *[self._names] * tables, *values)
        return [[self._veiled(value) if type(value) is str else value for value in row] for row in rows]

    def _veiled(self, text: str) -> str:
        """A child's schedule names its parent, and a reason may name any job that stood in the way."""
        if text.startswith(AFTER):
            return text if self._sees(text.removeprefix(AFTER)) else AFTER + HIDDEN
        if text.startswith("{") and '"code":' in text:
            return _NAME_IN_A_REASON.sub(
                lambda name: name[0] if self._sees(json.loads(name[0])) else f'"{HIDDEN}"', text
            )
        return text


@lru_cache(maxsize=256)
def _narrowed(sql: str, schema: str) -> tuple[str, int]:
    """Returns the query, and how many tables it redefines. Only SQLite needs `schema` to reach the real table."""
    words = set(re.findall(r"\w+", sql))
    tables = [
        f"{table} AS NOT MATERIALIZED (SELECT * FROM {schema}{table} WHERE {condition.format(schema=schema)})"
        for table, condition in CONDITIONS.items()
        if table in words
    ]
    if not tables:
        return sql, 0
    rest = f", {sql.removeprefix('WITH ')}" if sql.startswith("WITH ") else f" {sql}"
    return f"WITH {', '.join(tables)}{rest}", len(tables)
