"""The mapping between the core's records and rows."""

import json
from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from typing import Any, Generic, TypeVar

from msgspec import Struct
from msgspec.structs import astuple

from quzenixd.core.model.alerts import Alert, LostSlots
from quzenixd.core.model.job_state import Debt, JobState, JobSummary, LeftCleanup, Series, Skips, Undone, Unfinished
from quzenixd.core.model.runs import Attempt, Cleanup, Owner, ParentResult, Run, Step, Wait
from quzenixd.core.policy.findings import ReviewedState
from quzenixd.store import documents
from quzenixd.store.database import Connection, Row

T = TypeVar("T", bound=Struct)
_COLUMN_NAMES = {"pauses": "pause", "root_run": "chain"}
_NO_COLUMNS = ("channels",)


def _quoted(names: list[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


class Table(Generic[T]):
    """A table maps records to rows.

    `readers` are for columns that are small, rarely set, and stored as JSON. Their fields stand side by side. `fixed`
    columns never change. Leaving them out of an update spares their indexes.
    """

    def __init__(
        self,
        name: str,
        record: type[T],
        key: list[str],
        fixed: tuple[str, ...] = (),
        readers: Mapping[str, Callable[[str], object]] = {},
    ) -> None:
        fields = [field for field in record.__struct_fields__ if field not in _NO_COLUMNS]
        self._record: Callable[..., T] = record
        self._readers = list(readers.values())
        self._nulls = (None,) * len(readers)
        defaults = dict(zip(reversed(record.__struct_fields__), reversed(record.__struct_defaults__), strict=False))
        self._unset = tuple(defaults[field] for field in readers)

        start = min(map(fields.index, readers), default=len(fields))
        end = start + len(readers)
        self._before, self._json, self._after = slice(start), slice(start, end), slice(end, len(fields))
        assert fields[self._json] == list(readers)

        names = [_COLUMN_NAMES.get(field, field) for field in fields]
        changes = ", ".join(f'"{name}" = excluded."{name}"' for name in names if name not in (*key, *fixed))
        self.name = name
        self.columns = _quoted(names)
        self.select = f"SELECT {self.columns} FROM {name}"
        self.insert = f"INSERT INTO {name} ({self.columns}) VALUES ?* ON CONFLICT ({_quoted(key)}) DO NOTHING"
        self.upsert = self.insert.replace("DO NOTHING", f"DO UPDATE SET {changes}")

    def read(self, row: Row) -> T:
        texts = row[self._json]
        if texts == self._nulls:
            return self._record(*row[self._before], *self._unset, *row[self._after])
        values = []
        for read, text, unset in zip(self._readers, texts, self._unset, strict=True):
            values.append(read(text) if text else unset)
        return self._record(*row[self._before], *values, *row[self._after])

    def row(self, record: T) -> tuple[Any, ...]:
        values = astuple(record)
        others = values[self._json]
        texts = self._nulls if others == self._unset else tuple(map(documents.write, others))
        return values[self._before] + texts + values[self._after]


class JobList(Generic[T]):
    """A list reads all jobs. Each value takes time to fetch, so rarely set ones are fetched only where one is set.

    Those are the fields from `failed_key` up to the last that is stored as JSON. Unset, each is null or 0.
    """

    def __init__(self, record: type[T], readers: Mapping[str, Callable[[str], object]]) -> None:
        self._table = Table("jobs", record, ["name"], (), readers)
        self._record: Callable[..., T] = record
        fields = record.__struct_fields__
        self._start, end = fields.index("failed_key"), max(map(fields.index, readers)) + 1
        self._unset = astuple(self._record(""))[self._start : end]

        names = [_COLUMN_NAMES.get(field, field) for field in fields]
        tests = zip(names[self._start : end], self._unset, strict=True)
        is_plain = " AND ".join(f'"{name}" = 0' if unset == 0 else f'"{name}" IS NULL' for name, unset in tests)
        self._plain = f"SELECT {_quoted(names[: self._start] + names[end:])} FROM jobs WHERE {is_plain}"
        self._others = f"{self._table.select} WHERE NOT ({is_plain})"

    async def read(self, tx: Connection) -> Iterator[T]:
        """The records are made as they are taken, which a caller with very many can do off the loop."""
        record, start, unset = self._record, self._start, self._unset
        plain = (record(*row[:start], *unset, *row[start:]) for row in await tx.fetch(self._plain))
        return chain(plain, map(self._table.read, await tx.fetch(self._others)))


_SUMMARY_READERS = {
    "incident": documents.incident,
    "pauses": documents.pauses,
    "series": documents.reader(Series),
    "debt": documents.reader(Debt),
    "undone": documents.reader(Undone),
    "done_ahead": documents.reader(tuple[tuple[float, float], ...]),
}
_STATE_READERS = _SUMMARY_READERS | {
    "boots": json.loads,
    "skips": documents.reader(Skips),
    "unfinished": documents.reader(Unfinished),
    "left_cleanups": documents.reader(tuple[LeftCleanup, ...]),
    "file_sizes": json.loads,
    "failed_params": json.loads,
}
_RUN_READERS: Mapping[str, Callable[[str], object]] = {
    "reason": documents.reason,
    "failure": documents.failure,
    "step": documents.reader(Step),
    "wait": documents.reader(Wait),
    "params": json.loads,
    "chosen": json.loads,
}
_ATTEMPT_READERS: Mapping[str, Callable[[str], object]] = {
    "detail": documents.cause,
    "files": json.loads,
    "cleanup": documents.reader(Cleanup),
}
JOB_SUMMARIES = Table("jobs", JobSummary, ["name"], (), _SUMMARY_READERS)
ALL_SUMMARIES = JobList(JobSummary, _SUMMARY_READERS)
ALL_UNDER_REVIEW = JobList(ReviewedState, _SUMMARY_READERS | {"skips": _STATE_READERS["skips"]})
JOBS = Table("jobs", JobState, ["name"], (), _STATE_READERS)
PARENT_RESULTS = Table("parent_news", ParentResult, ["seq"], (), {"reason": documents.reason, "chosen": json.loads})
RUNS = Table("runs", Run, ["seq"], ("id", "job", "trigger", "chain"), _RUN_READERS)
ATTEMPTS = Table("attempts", Attempt, ["run", "number"], (), _ATTEMPT_READERS)
ALERTS = Table("alerts", Alert, ["seq"])
LOST_SLOTS = Table("lost_slots", LostSlots, ["job"], (), {"reason": documents.reason})
OWNERS = Table("owners", Owner, ["id"])
