"""The totals of days that have ended, and the cursor of the report that is sent."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from quzenixd.core.model.totals import BASELINE_DAYS, DAYS_KEPT, Totals, from_text
from quzenixd.store.database import Connection, Row

COLUMNS = ", ".join([*Totals.__struct_fields__, "job", "era"])

_COUNTS = ("runs", "failed", "retried", "skipped", "missed", "lost", "succeeded")
SUMS = ", ".join(
    [
        "min(day)",
        *(f"CAST(sum({name}) AS BIGINT)" for name in _COUNTS),
        "sum(duration_sum), max(duration_max), sum(cpu_seconds), max(peak_memory_bytes)",
        "CAST(sum(warned) AS BIGINT)",
    ]
)


class FromRecords(NamedTuple):
    """These are the days that were summed up from the records of 1.0.0, some of which had been pruned."""

    first: int
    last: int


async def add(tx: Connection, rows: Sequence[Row]) -> None:
    """Stores rows that each have the fields of Totals, the job and its era."""
    if rows:
        await tx.write_rows(f"INSERT INTO totals ({COLUMNS}) VALUES ?* ON CONFLICT DO NOTHING", rows)


async def prune(tx: Connection, today: int) -> None:
    await tx.fetch("DELETE FROM totals WHERE day < ?", today - DAYS_KEPT - BASELINE_DAYS)


async def from_day(tx: Connection, first_day: int) -> Iterator[tuple[str, Totals]]:
    """Returns each day with its job. They are made as they are taken, which can be done off the loop."""
    rows = await tx.fetch(f"SELECT {COLUMNS} FROM totals WHERE day >= ?", first_day)
    return ((row[-2], Totals(*row[:-2])) for row in rows)


async def of_day(tx: Connection, jobs: list[str], day: int) -> dict[str, Totals]:
    sql = f"SELECT job, {SUMS} FROM totals WHERE day = ? AND job IN (?*) GROUP BY job"
    return {row[0]: Totals(*row[1:]) for row in await tx.fetch(sql, day, jobs)}


async def running_days(tx: Connection, lost_after: float, only: str | None) -> dict[str, Totals]:
    """Returns the latest day of each active job that has lost a slot since then."""
    sql = "SELECT name, today FROM jobs WHERE lost_at > ? AND active = 1 AND today <> ''"
    rows = await (tx.fetch(f"{sql} AND name = ?", lost_after, only) if only else tx.fetch(sql, lost_after))
    return {name: from_text(today) for name, today in rows}


async def from_records(tx: Connection, first_day: int) -> FromRecords | None:
    one_end = "(SELECT day FROM totals WHERE day >= ? AND era = -1 ORDER BY day {} LIMIT 1)"
    first, last = (await tx.fetch(f"SELECT {one_end.format('ASC')}, {one_end.format('DESC')}", first_day, first_day))[0]
    return None if first is None else FromRecords(first, last)


async def report_cursor(tx: Connection) -> tuple[str, float]:
    """Returns the report's cursor with the schedule that it belongs to, and locks the row."""
    schedule, cursor = (await tx.fetch("SELECT schedule, cursor FROM report FOR UPDATE"))[0]
    return schedule, cursor


async def move_report_cursor(tx: Connection, schedule: str, cursor: float) -> None:
    await tx.fetch("UPDATE report SET schedule = ?, cursor = ?", schedule, cursor)
