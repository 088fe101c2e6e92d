"""The mapping between the core's records and rows."""

import json
from collections.abc import Callable, Mapping
from dataclasses import fields
from operator import attrgetter
from typing import Any, Generic, TypeVar

from quzenixd.core.records import Alert, Attempt, Failure, Incident, JobState, Owner, Pause, Run
from quzenixd.store.database import Row

T = TypeVar("T")


def _quoted(names: list[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def _document(value: Any) -> str:
    return json.dumps(value if type(value) is dict else {name: getattr(value, name) for name in value.__slots__})


class Table(Generic[T]):
    """`documents` are the last columns: small, rarely set, and stored as JSON.

    `fixed` columns never change. Leaving them out of an update spares their indexes.
    """

    def __init__(
        self,
        name: str,
        record: Any,
        key: list[str],
        fixed: tuple[str, ...] = (),
        documents: Mapping[str, Callable[..., object]] = {},
    ) -> None:
        self.name = name
        self._record: Callable[..., T] = record
        names = [field.name for field in fields(record) if field.metadata.get("column", True)]
        self._plain = len(names) - len(documents)
        self._readers = list(documents.values())
        self._empty = (None,) * len(documents)
        self._values = attrgetter(*names)
        assert names[self._plain :] == list(documents)
        changes = ", ".join(f'"{name}" = excluded."{name}"' for name in names if name not in (*key, *fixed))
        self.columns = _quoted(names)
        self.select = f"SELECT {self.columns} FROM {name}"
        self.insert = f"INSERT INTO {name} ({self.columns}) VALUES ?* ON CONFLICT ({_quoted(key)}) DO NOTHING"
        self.upsert = self.insert.replace("DO NOTHING", f"DO UPDATE SET {changes}")

    def read(self, row: Row) -> T:
        texts = row[self._plain :]
        if texts == self._empty:
            return self._record(*row)
        documents = (text and read(**json.loads(text)) for read, text in zip(self._readers, texts, strict=True))
        return self._record(*row[: self._plain], *documents)

    def row(self, record: T) -> tuple[Any, ...]:
        row: tuple[Any, ...] = self._values(record)
        if row[self._plain :] == self._empty:
            return row
        return (*row[: self._plain], *(None if value is None else _document(value) for value in row[self._plain :]))


JOBS: Table[JobState] = Table("jobs", JobState, ["name"], (), {"incident": Incident, "pause": Pause, "boots": dict})
RUNS: Table[Run] = Table("runs", Run, ["seq"], ("id", "job", "trigger"), {"failure": Failure})
ATTEMPTS: Table[Attempt] = Table("attempts", Attempt, ["run", "number"])
ALERTS: Table[Alert] = Table("alerts", Alert, ["seq"])
OWNERS: Table[Owner] = Table("owners", Owner, ["id"])
