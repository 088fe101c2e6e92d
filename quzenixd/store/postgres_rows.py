"""Writes many rows to PostgreSQL in one trip."""

from collections.abc import Sequence
from itertools import chain, compress, count

from quzenixd.store.database import Row, is_storable, storable

_ROWS_AT_ONCE = 32  # the server takes longer to begin a statement than to write a row


class RowWriter:
    """A writer turns one statement with `VALUES ?*` into a statement for a group of rows, and its values.

    Most columns are null on most servers, and binding those would slow a busy node by a sixth. A column is bound from
    when it first has a value, since each new form of the statement has to be prepared.
    """

    def __init__(self, sql: str, types: Sequence[str]) -> None:
        self._sql, self._types = sql, types
        self._bound = [True] + [False] * (len(types) - 1)
        self.statement = self._for_bound_columns()

    def groups(self, rows: Sequence[Row]) -> list[list[object]]:
        """Returns the values for each call of `statement`, which may have changed."""
        rows = list(dict.fromkeys(rows))  # a statement may not update a row twice
        padding = -len(rows) % _ROWS_AT_ONCE
        columns = list(zip(*rows, *rows[-1:] * padding, strict=True))
        bound = [was or column.count(None) < len(column) for was, column in zip(self._bound, columns, strict=True)]
        if bound != self._bound:
            self._bound = bound
            self.statement = self._for_bound_columns()

        values = list(chain.from_iterable(zip(*map(_storable, compress(columns, bound)), strict=True)))
        width = sum(bound)
        return [
            [*values[first * width : (first + _ROWS_AT_ONCE) * width], len(rows) - first]
            for first in range(0, len(rows), _ROWS_AT_ONCE)
        ]

    def _for_bound_columns(self) -> str:
        """The limit leaves out the rows that only fill up the last group."""
        numbers = count(1)
        columns = ",".join(f"column{next(numbers)}" if is_bound else "NULL" for is_bound in self._bound)
        row = ",".join(f"?::{name}" for name in compress(self._types, self._bound))
        values = ",".join([f"({row})"] * _ROWS_AT_ONCE)
        return self._sql.replace("VALUES ?*", f"SELECT {columns} FROM (VALUES {values}) given LIMIT ?")


def _storable(column: Row) -> Row:
    """Looks at the whole column first, since looking at each value would slow a busy node by a tenth."""
    is_text = isinstance(next(filter(None, column), None), str)
    return storable(column) if is_text and not is_storable("".join(filter(None, column))) else column
