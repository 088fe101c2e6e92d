"""Results on their way from a parent to a child, the slots of a series of reruns, and how far a chain has come."""

from collections import defaultdict
from collections.abc import Sequence
from math import inf
from operator import itemgetter

from quzenixd.core.calendar.schedule import AFTER
from quzenixd.core.model.decision import ChainProgress, NextRerun, Try, Writer
from quzenixd.core.model.domain_events import FailedRerun
from quzenixd.core.model.job_state import Series
from quzenixd.core.model.reasons import NeedUnmet, Reason
from quzenixd.core.model.runs import ParentResult, Run
from quzenixd.core.policy.file_writers import MOST_WRITERS
from quzenixd.store import documents, history
from quzenixd.store.database import Connection
from quzenixd.store.tables import PARENT_RESULTS, RUNS

_LATEST = 1 << 62
_LAST_ATTEMPT = (
    "FROM attempts WHERE run = runs.seq AND outcome NOT IN ('spawn', 'condition') ORDER BY number DESC LIMIT 1"
)
_WRITERS = f"""
    SELECT {RUNS.columns}, (SELECT outcome {_LAST_ATTEMPT}), (SELECT attempts.finished_at {_LAST_ATTEMPT}),
    seq <= (SELECT last_restored_run FROM lineage)
    FROM runs WHERE job = ? AND attempt > 0 AND "trigger" <> 'cleanup' AND scheduled_at + 0 <= ?
    ORDER BY seq DESC LIMIT {MOST_WRITERS}
"""


async def post(tx: Connection, results: Sequence[ParentResult]) -> None:
    if results:
        for each, seq in zip(results, await tx.reserve("parent_news", len(results)), strict=True):
            each.seq = seq
        await tx.write_rows(PARENT_RESULTS.insert, [PARENT_RESULTS.row(each) for each in results])


async def take(tx: Connection, jobs: list[str]) -> list[ParentResult]:
    """Takes the parents' results for these jobs, oldest first. They are gone if the transaction commits."""
    rows = await tx.fetch(f"DELETE FROM parent_news WHERE job IN (?*) RETURNING {PARENT_RESULTS.columns}", jobs)
    return sorted(map(PARENT_RESULTS.read, rows), key=lambda result: result.seq)


async def jobs_with_results(tx: Connection) -> list[str]:
    return [row[0] for row in await tx.fetch("SELECT DISTINCT job FROM parent_news")]


async def start_nothing(tx: Connection, reason: Reason) -> None:
    await tx.fetch("UPDATE parent_news SET reason = ? WHERE reason IS NULL", documents.write(reason))


async def stored_children(tx: Connection, parents: list[str]) -> list[tuple[str, str]]:
    """Returns a (parent, child) pair for each active job that follows one of these parents."""
    sql = "SELECT schedule, name FROM jobs WHERE active = 1 AND schedule IN (?*)"
    rows = await tx.fetch(sql, [AFTER + parent for parent in parents])
    return [(schedule.removeprefix(AFTER), name) for schedule, name in rows]


async def former_children(tx: Connection, parents: list[str]) -> list[tuple[str, str]]:
    """Returns a (parent, child) pair for each active job that used to follow one of these parents."""
    rows = await tx.fetch("SELECT former_parent, name FROM jobs WHERE active = 1 AND former_parent IN (?*)", parents)
    return [(parent, child) for parent, child in rows]


async def newest_tries(tx: Connection, child: str, jobs: list[str], slots: list[float]) -> dict[str, dict[float, Try]]:
    """Returns the tries by job and slot.

    The order is the record's, since the clock may have been set back. A success that is still on its way to the child
    counts as running, or the child could run twice for it.
    """
    tries: dict[str, dict[float, Try]] = {job: {} for job in jobs}
    if not slots:
        return tries
    # A range, since a list would reach SQLite as JSON, which may round a time. Each half has an index of its own.
    condition, times = ("= ?", slots) if len(slots) == 1 else ("BETWEEN ? AND ?", [min(slots), max(slots)])
    columns = "seq, job, scheduled_at, state, node, step IS NOT NULL"
    select = f"SELECT {columns} FROM runs WHERE job IN (?*) AND scheduled_at {condition}"
    sql = (
        f"""{select} AND attempt > 0 AND "trigger" = 'schedule' UNION ALL """
        f"""{select} AND attempt > 0 AND "trigger" <> 'schedule' AND {history.STANDS_FOR_A_SLOT} UNION ALL """
        f"SELECT {_LATEST}, parent, first, 'running', NULL, FALSE FROM parent_news WHERE job = ? AND reason IS NULL"
    )
    rows = await tx.fetch(sql, jobs, *times, jobs, *times, child)
    for _, job, slot, state, node, has_step in sorted(rows, key=itemgetter(0)):
        tries.setdefault(job, {})[slot] = Try(state, node, bool(has_step))
    return tries


async def writers(tx: Connection, job: str, up_to: float = inf) -> list[Writer]:
    """Returns the latest runs that have started the job's action, newest first, for the slots `up_to` that one."""
    found = [Writer(RUNS.read(row[:-3]), *row[-3:]) for row in await tx.fetch(_WRITERS, job, up_to)]
    return [each for each in found if each.outcome or each.run.state == "running"]


async def links(tx: Connection) -> defaultdict[str, dict[str, bool]]:
    """Returns the children of each parent, and whether each still follows it."""
    sql = "SELECT name, schedule, former_parent, active FROM jobs WHERE schedule LIKE ? OR former_parent IS NOT NULL"
    found: defaultdict[str, dict[str, bool]] = defaultdict(dict)
    for name, schedule, former_parent, active in await tx.fetch(sql, AFTER + "%"):
        if former_parent:
            found[former_parent][name] = False
        if schedule.startswith(AFTER):
            found[schedule.removeprefix(AFTER)][name] = bool(active)
    return found


async def has_result(tx: Connection, job: str, parent: str, slot: float) -> bool:
    sql = "SELECT 1 FROM parent_news WHERE job = ? AND parent = ? AND first <= ? AND last >= ?"
    return bool(await tx.fetch(sql, job, parent, slot, slot))


async def progress(tx: Connection, root_run: str) -> ChainProgress:
    # One statement, so that it cannot miss a step that is just passing from the results to the runs.
    going_on = await tx.fetch(
        "SELECT 1 FROM runs WHERE chain = ? AND state IN ('waiting', 'running') "
        "UNION ALL SELECT 1 FROM parent_news WHERE chain = ? LIMIT 1",
        *(root_run, root_run),
    )
    sql = f"{RUNS.select} WHERE chain = ? AND state IN ('failed', 'cancelled', 'skipped') AND rerun = 1 ORDER BY seq"
    broken = [RUNS.read(row) for row in await tx.fetch(sql, root_run)]
    for run in broken:
        if run.state == "failed":
            last = (await history.attempts(tx, [run]))[run.seq][-1]
            return ChainProgress(root_run, bool(going_on), failed=FailedRerun(run.job, run.id, last))
        if isinstance(run.reason, NeedUnmet):
            return ChainProgress(root_run, bool(going_on), failed=FailedRerun(run.job, run.id, None, run.reason))
    states = {run.state for run in broken}
    return ChainProgress(root_run, bool(going_on), cancelled="cancelled" in states, skipped="skipped" in states)


async def keep_rerun_slots(tx: Connection, job: str, slots: Sequence[float]) -> None:
    await tx.fetch("DELETE FROM rerun_slots WHERE job = ?", job)
    rows = [(job, number, slot) for number, slot in enumerate(slots)]
    await tx.write_rows("INSERT INTO rerun_slots (job, number, slot) VALUES ?* ON CONFLICT DO NOTHING", rows)


async def next_rerun(tx: Connection, job: str, series: Series) -> NextRerun | None:
    rows = await tx.fetch("SELECT slot FROM rerun_slots WHERE job = ? AND number = ?", job, series.begun)
    if not rows:
        return None
    slot = rows[0][0]
    latest = await latest_try(tx, job, slot)
    if latest is None:
        return NextRerun(series.id, slot, None, None, succeeded=False)
    return NextRerun(series.id, slot, key_after(latest), latest.pinned_to, latest.state == "succeeded")


async def live_runs(tx: Connection, jobs: list[str]) -> list[Run]:
    sql = f"{RUNS.select} WHERE job IN (?*) AND open = 1 AND state IN ('waiting', 'running')"
    return [RUNS.read(row) for row in await tx.fetch(sql, jobs)]


async def latest_try(tx: Connection, job: str, slot: float) -> Run | None:
    condition = f"job = ? AND scheduled_at = ? AND attempt > 0 AND {history.STANDS_FOR_A_SLOT}"
    rows = await tx.fetch(f"{RUNS.select} WHERE {condition} ORDER BY seq DESC LIMIT 1", job, slot)
    return RUNS.read(rows[0]) if rows else None


def key_after(latest: Run | None) -> str | None:
    """A slot keeps its key until it succeeds."""
    return latest.key or latest.id if latest and latest.state != "succeeded" else None
