"""Moves all that is stored about a job to its new name.

That is one commit under all jobs' locks. A process that is behind decides nothing until it has the new names.
"""

from collections import defaultdict
from collections.abc import Mapping
from copy import copy

from msgspec.structs import replace

from quzenixd.core.calendar.schedule import AFTER
from quzenixd.core.model.job import Job
from quzenixd.core.model.job_state import JobState, Pause
from quzenixd.core.model.names import Names, Rename
from quzenixd.core.model.reasons import HeldBack, NeedUnmet, Reason
from quzenixd.core.policy import renaming
from quzenixd.core.policy.renaming import NamingFacts, Outlook
from quzenixd.store import documents, history, listings
from quzenixd.store.database import Connection
from quzenixd.store.tables import JOBS

LAST = "SELECT coalesce(max(number), 0) AS last_rename FROM renames"
COLUMNS_WITH_A_NAME = (
    ("jobs", "name"),
    ("jobs", "former_parent"),
    ("runs", "job"),
    ("alerts", "job"),
    ("totals", "job"),
    ("period_totals", "job"),
    ("parent_news", "job"),
    ("parent_news", "parent"),
    ("rerun_slots", "job"),
    ("lost_slots", "job"),
    ("actions", "job"),
    ("fingerprints", "job"),
)
_TABLES_WITH_A_REASON = ("runs", "parent_news", "lost_slots")
_COLUMNS = ", ".join(Rename._fields)


async def last(tx: Connection) -> int:
    return int((await tx.fetch(LAST))[0][0])


async def names(tx: Connection) -> Names:
    return Names([Rename(*row) for row in await tx.fetch(f"SELECT {_COLUMNS} FROM renames ORDER BY number")])


async def facts(tx: Connection, jobs: Mapping[str, Job], previous: Mapping[str, Job], node: str | None) -> NamingFacts:
    """Reads the facts that decide about renames. `node` is given only where the database is shared."""
    known = await names(tx)
    rows = await tx.fetch(f"{JOBS.select} WHERE pause IS NOT NULL OR incident IS NOT NULL")
    states = {row[0]: JOBS.read(row) for row in rows if row[0] not in jobs}
    if wanted := renaming.involved(jobs, known) | renaming.may_inherit(jobs, previous, states):
        states |= await history.jobs(tx, sorted(wanted))
    listed = await listings.jobs_by_node(tx) if node and (states or known.present) else {}
    return NamingFacts.of(known, states, listed, node or "")


async def lock_all_jobs(tx: Connection) -> None:
    """A commit about one job also reads and writes the names of its relatives, so none may be under way."""
    await tx.serialize(["listings"])
    await tx.fetch("SELECT count(*) FROM (SELECT name FROM jobs ORDER BY name FOR UPDATE) locked")


async def write(tx: Connection, before: NamingFacts, outlook: Outlook) -> None:
    """Stores the renames. Call `lock_all_jobs` before the facts are read."""
    stored = set(before.names.renames)
    await tx.write_rows(
        f"INSERT INTO renames ({_COLUMNS}) VALUES ?* "
        "ON CONFLICT (number) DO UPDATE SET job = excluded.job, seed = excluded.seed",
        [each for each in outlook.names.renames if each not in stored],
    )
    if outlook.moves:
        await _move(tx, outlook.moves, before)
    for name, removed in outlook.heirs.items():
        heir = before.states.get(name) or JobState(name)
        await tx.write_rows(JOBS.upsert, [JOBS.row(replace(heir, pauses=_pauses_of_both(heir, removed)))])


async def note_forgotten(tx: Connection, job: str) -> None:
    """Notes that a job is forgotten.

    Call this before the job's rows go. One more row makes each process see that its former names are free.
    """
    if await tx.fetch("SELECT 1 FROM renames WHERE job = ? LIMIT 1", job):
        blank = Rename(await last(tx) + 1, "", "", "")
        await tx.write_rows(f"INSERT INTO renames ({_COLUMNS}) VALUES ?* ON CONFLICT DO NOTHING", [blank])


async def _move(tx: Connection, moves: dict[str, str], before: NamingFacts) -> None:
    """Each statement serves all the jobs, since some of them read a whole table."""
    formers = list(moves)
    in_the_way = await history.jobs(tx, list(moves.values()))  # they have no history
    await tx.fetch("DELETE FROM jobs WHERE name IN (?*)", list(in_the_way))
    await tx.fetch("DELETE FROM period_totals WHERE job IN (?*)", list(in_the_way))
    await _reword_reasons(tx, moves)
    new_name = "(SELECT renames.job FROM renames WHERE number > ? AND {})"
    for table, column in COLUMNS_WITH_A_NAME:
        lookup = new_name.format(f"former = {table}.{column}")
        await tx.fetch(f"UPDATE {table} SET {column} = {lookup} WHERE {column} IN (?*)", before.names.last, formers)
    lookup = new_name.format(f"former = substr(jobs.schedule, {len(AFTER) + 1})")
    sql = f"UPDATE jobs SET schedule = '{AFTER}' || {lookup} WHERE schedule IN (?*)"
    await tx.fetch(sql, before.names.last, [AFTER + former for former in formers])

    moved = await history.jobs(tx, list(in_the_way))
    merged = [_merged(moved[name], own) if name in moved else own for name, own in in_the_way.items()]
    await tx.write_rows(JOBS.upsert, [JOBS.row(state) for state in merged])


def _merged(moved: JobState, own: JobState) -> JobState:
    """Merges a moved job's state with that of its new name.

    `own` is what the new name had, such as a pause, or a schedule from a reload without the key.
    """
    state = replace(moved, pauses=_pauses_of_both(moved, own))
    if own.active and not moved.active:
        cursor = max(moved.cursor, own.cursor)
        return replace(
            state, active=1, wrapped=own.wrapped, schedule=own.schedule, timezone=own.timezone, cursor=cursor
        )
    return state


def _pauses_of_both(one: JobState, other: JobState) -> tuple[Pause, ...]:
    return tuple(sorted(dict.fromkeys(one.pauses + other.pauses), key=lambda pause: pause.of_all))


async def _reword_reasons(tx: Connection, moves: dict[str, str]) -> None:
    """A chain's reasons are looked for only further down it. Nothing in the record says which jobs need another."""
    below = await _descendants(tx, list(moves))
    for table in _TABLES_WITH_A_REASON if below else ():
        await _reword(tx, table, HeldBack, below, moves)
    rows = await tx.fetch(f"{JOBS.select} WHERE undone IS NOT NULL OR debt IS NOT NULL")
    needing = []
    for state in map(JOBS.read, rows):
        before = copy(state)
        if state.undone:
            state.undone = replace(state.undone, reason=_reworded(state.undone.reason, moves))
        if state.debt:
            state.debt = replace(
                state.debt, owed=replace(state.debt.owed, reason=_reworded(state.debt.owed.reason, moves))
            )
        if state != before:
            await tx.write_rows(JOBS.upsert, [JOBS.row(state)])
            needing.append(state.name)
    if needing:  # older records of other jobs keep the name that was true then
        await _reword(tx, "runs", NeedUnmet, needing, moves)


async def _reword(tx: Connection, table: str, kind: type, jobs: list[str], moves: dict[str, str]) -> None:
    sql = f"SELECT DISTINCT job, reason FROM {table} WHERE job IN (?*) AND reason LIKE ?"
    for job, text in await tx.fetch(sql, jobs, f'{{"code":"{kind.__name__}"%'):
        reworded = documents.write(_reworded(documents.reason(text), moves))
        if reworded != text:
            await tx.fetch(f"UPDATE {table} SET reason = ? WHERE job = ? AND reason = ?", reworded, job, text)


def _reworded(reason: Reason, moves: dict[str, str]) -> Reason:
    if isinstance(reason, HeldBack | NeedUnmet) and reason.job in moves:
        return replace(reason, job=moves[reason.job])
    return reason


async def _descendants(tx: Connection, jobs: list[str]) -> list[str]:
    children = defaultdict(list)
    sql = "SELECT name, schedule, former_parent FROM jobs WHERE schedule LIKE ? OR former_parent IS NOT NULL"
    for name, schedule, former_parent in await tx.fetch(sql, f"{AFTER}%"):
        children[schedule.removeprefix(AFTER)].append(name)
        children[former_parent].append(name)
    found = [child for job in jobs for child in children.pop(job, ())]
    for job in found:
        found += children.pop(job, ())
    return found
