"""The sums of a period's earlier days, one row for each job. All of them can be worked out again from `totals`.

A row holds only in its job's era, since a correction of the clock can add to a day that had ended.
"""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from quzenixd.core.model.totals import DayRange, Figures, Successes, Totals, from_text
from quzenixd.store.database import Connection
from quzenixd.store.totals import SUMS

COLUMNS = "today, first, job, era, figures"

_SUCCESSES = "CAST(coalesce(sum(succeeded) {0}, 0) AS BIGINT), coalesce(sum(duration_sum) {0}, 0)"
_FEW_JOBS = 20
_read_figures = msgspec.json.Decoder(Figures).decode


class Sums(NamedTuple):
    by_job: dict[str, Figures]
    eras: dict[str, int]


async def add_up(tx: Connection, period: DayRange, names: list[str]) -> Sums:
    """Adds up the earlier days of those jobs that are on record."""
    jobs = await tx.fetch("SELECT name, era, today FROM jobs WHERE name IN (?*) ORDER BY name", names)
    found = {name: Figures() for name, _, _ in jobs}
    days = period.earlier_days
    which, values = await _condition_for(tx, list(found))
    # With a list of days in place of a range, the index also finds the jobs.
    of_jobs = f"FROM totals WHERE day IN (?*) AND {which} GROUP BY job"

    baseline = [day for day in days if day < period.first]
    for name, count, seconds in await tx.fetch(f"SELECT job, {_SUCCESSES.format('')} {of_jobs}", baseline, *values):
        if name in found:
            found[name].earlier = Successes(count, seconds)

    later = _SUCCESSES.format("FILTER (WHERE day >= ?)")
    sql, within = f"SELECT job, {later}, {SUMS} {of_jobs}", [day for day in days if day >= period.first]
    for name, count, seconds, *sums in await tx.fetch(sql, period.middle, period.middle, within, *values):
        if name not in found:
            continue
        figures, whole = found[name], Totals(*sums)
        figures.period, figures.later = whole, Successes(count, seconds)
        figures.earlier.add(whole.succeeded - count, whole.duration_sum - seconds)

    for name, _, today in jobs:  # a day that has ended stays in its job's row until the job next runs
        if today and (latest := from_text(today)).day in days:
            found[name].add(latest, period)
    return Sums(found, {name: era for name, era, _ in jobs})


async def _condition_for(tx: Connection, names: list[str]) -> tuple[str, list[object]]:
    """Returns a condition, with its values, that holds for these jobs and perhaps for some others.

    A list costs a search for each job and day, be there a row or not. A range costs one for each day. So it is better
    where many names lie close together. They must be in the database's order.
    """
    if len(names) > _FEW_JOBS:
        ends: list[object] = [names[0], names[-1]]
        in_range = (await tx.fetch("SELECT count(*) FROM jobs WHERE name BETWEEN ? AND ?", *ends))[0][0]
        if in_range <= 2 * len(names):
            return "job BETWEEN ? AND ?", ends
    return "job IN (?*)", [names]


async def stored(tx: Connection, period: DayRange) -> Iterator[tuple[str, int, Figures]]:
    """Returns each job with its era and figures. They are made as they are taken, which can be done off the loop."""
    rows = await tx.fetch("SELECT job, era, figures FROM period_totals WHERE first = ? AND today = ?", *period)
    return ((job, era, _read_figures(figures)) for job, era, figures in rows)


async def periods(tx: Connection) -> list[DayRange]:
    return [DayRange(*row) for row in await tx.fetch("SELECT first, today FROM period_totals GROUP BY today, first")]


async def extent(tx: Connection) -> tuple[int, int | None]:
    """Returns the number of jobs, and the oldest day that has totals."""
    jobs, oldest_day = (await tx.fetch("SELECT count(*), (SELECT min(day) FROM totals) FROM jobs"))[0]
    return jobs, oldest_day


async def jobs_without(tx: Connection, period: DayRange) -> list[str]:
    row = "SELECT 1 FROM period_totals sums WHERE first = ? AND sums.today = ? AND job = name AND sums.era = jobs.era"
    return [
        name for (name,) in await tx.fetch(f"SELECT name FROM jobs WHERE NOT EXISTS ({row}) ORDER BY name", *period)
    ]


async def lock_jobs(tx: Connection, names: list[str]) -> list[str]:
    """Returns the jobs that are still on record. Until the commit, nobody renames or forgets them."""
    return [
        name for (name,) in await tx.fetch("SELECT name FROM jobs WHERE name IN (?*) ORDER BY name FOR UPDATE", names)
    ]


async def write(tx: Connection, period: DayRange, sums: Sums, names: list[str]) -> None:
    await tx.write_rows(
        f"INSERT INTO period_totals ({COLUMNS}) VALUES ?* "
        "ON CONFLICT (today, first, job) DO UPDATE SET era = excluded.era, figures = excluded.figures",
        [
            (period.today, period.first, name, sums.eras[name], msgspec.json.encode(sums.by_job[name]).decode())
            for name in names
        ],
    )


async def remove(tx: Connection, period: DayRange) -> None:
    await tx.fetch("DELETE FROM period_totals WHERE first = ? AND today = ?", *period)
