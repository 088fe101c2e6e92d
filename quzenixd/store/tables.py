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


def _as_object(record: Any) -> dict[str, object]:
    return {name: getattr(record, name) for name in record.__slots__}


def _document(value: object) -> str | None:
    return json.dumps(value, default=_as_object) if value else None


def _pauses(stored: Any) -> tuple[Pause, ...]:
    """Format 1 holds a single pause, and not a list."""
    return tuple(Pause(**pause) for pause in (stored if isinstance(stored, list) else [stored]))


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
        documents: Mapping[str, Callable[[Any], object]] = {},
    ) -> None:
        self.name = name
        self._record: Callable[..., T] = record
        stored = [field for field in fields(record) if field.metadata.get("column", True)]
        names = [field.metadata.get("column", field.name) for field in stored]
        self._plain = len(names) - len(documents)
        self._readers = list(documents.values())
        self._nulls = (None,) * len(documents)
        self._unset = tuple(field.default for field in stored[self._plain :])
        self._values = attrgetter(*(field.name for field in stored))
        assert names[self._plain :] == list(documents)
        changes = ", ".join(f'"{name}" = excluded."{name}"' for name in names if name not in (*key, *fixed))
        self.columns = _quoted(names)
        self.select = f"SELECT {self.columns} FROM {name}"
        self.insert = f"INSERT INTO {name} ({self.columns}) VALUES ?* ON CONFLICT ({_quoted(key)}) DO NOTHING"
        self.upsert = self.insert.replace("DO NOTHING", f"DO UPDATE SET {changes}")

    def read(self, row: Row) -> T:
        texts = row[self._plain :]
        if texts == self._nulls:
            return self._record(*row[: self._plain])
        documents = (
            read(json.loads(text)) if text else unset
            for read, text, unset in zip(self._readers, texts, self._unset, strict=True)
        )
        return self._record(*row[: self._plain], *documents)

    def row(self, record: T) -> tuple[Any, ...]:
        values: tuple[Any, ...] = self._values(record)
        documents = values[self._plain :]
        if documents == self._unset:
            return values[: self._plain] + self._nulls
        return (*values[: self._plain], *map(_document, documents))


_JOB_DOCUMENTS: dict[str, Callable[[Any], object]] = {
    "incident": lambda stored: Incident(**stored),
    "pause": _pauses,
    "boots": dict,
}
JOBS: Table[JobState] = Table("jobs", JobState, ["name"], (), _JOB_DOCUMENTS)
RUNS: Table[Run] = Table("runs", Run, ["seq"], ("id", "job", "trigger"), {"failure": lambda stored: Failure(**stored)})
ATTEMPTS: Table[Attempt] = Table("attempts", Attempt, ["run", "number"])
ALERTS: Table[Alert] = Table("alerts", Alert, ["seq"])
OWNERS: Table[Owner] = Table("owners", Owner, ["id"])
